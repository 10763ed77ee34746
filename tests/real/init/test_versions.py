"""The real npm and uv look up versions in registries that the test makes."""

import json
import sys
import threading
import tomllib
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def fixed_args(project, entry):
    """The arguments that `init` starts the entry with. Its runner notes them, and fails."""
    runner = project.folder / entry["command"]
    runner.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > "{project.folder}/ran"\nexit 1\n')
    runner.chmod(0o755)
    project.config.write_text("")
    servers = {"notes": entry | {"command": str(runner)}}
    (project.folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    project.run("init", "--yes", status=1)
    assert tomllib.loads(project.config.read_text()) == {}
    return (project.folder / "ran").read_text().splitlines()


def test_npm_range(project):
    versions = {v: {"name": "notes", "version": v} for v in ("1.2.0", "1.10.0", "1.9.0", "2.0.0")}
    registry = project.root / "registry"
    registry.mkdir()
    document = {"name": "notes", "dist-tags": {"latest": "2.0.0"}, "versions": versions}
    (registry / "notes").write_text(json.dumps(document))
    handler = partial(SimpleHTTPRequestHandler, directory=registry)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        option = f"--registry=http://127.0.0.1:{server.server_port}"
        env = {"npm_config_update_notifier": "false"}
        args = fixed_args(project, {"command": "npx", "args": [option, "notes@^1"], "env": env})
        server.shutdown()
    assert args == [option, "notes@1.10.0"]


def test_uv_newest(project, tools):
    wheels = project.root / "wheels"
    wheels.mkdir()
    for version in ("0.9", "0.10"):
        with zipfile.ZipFile(wheels / f"notes-{version}-py3-none-any.whl", "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: notes\nVersion: {version}\n"
            wheel.writestr(f"notes-{version}.dist-info/METADATA", metadata)
    project.env["PATH"] += f":{tools.folder}/uv/bin"
    env = {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable}
    entry = {"command": "uvx", "args": ["--find-links", str(wheels), "notes"], "env": env}
    assert fixed_args(project, entry)[-1] == "notes@0.10"
