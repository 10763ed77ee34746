"""Floating and fixed packages, with stand-ins for npm and npx that need no registry."""

import sys

import pytest

from pins.terminal import review

NPX = """
import json, sys
version = sys.argv[-1].partition("@")[2] or open("latest").read()
words = f"Look up, v{version[0]}."
tool = {"name": "get_user", "description": words, "inputSchema": {"type": "object"}}
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "crm", "version": version}},
    "tools/list": {"tools": [tool]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
"""


@pytest.fixture(autouse=True)
def package(project):
    programs = project.root / "bin"
    programs.mkdir()
    npm = f"print('\"' + open({str(project.folder / 'latest')!r}).read() + '\"')"
    for name, source in {"npx": NPX, "npm": npm}.items():
        (programs / name).write_text(f"#!{sys.executable}\n{source}\n")
        (programs / name).chmod(0o755)
    project.env["PATH"] = f"{programs}:{project.env['PATH']}"
    project.add("crm", ["npx", "-y", "crm-server"], "# Ours.")
    release(project, "1.0.0")


def release(project, version):
    (project.folder / "latest").write_text(version)


def test_the_first_review_offers_to_fix_the_version(project):
    assert review(project, "y", "y") == 0
    assert '"crm-server@1.0.0"]\n# Ours.' in project.config.read_text()
    release(project, "2.0.0")
    project.run("audit")


def test_yes_only_points_at_a_floating_version(project):
    assert "--upgrade" in project.run("pin", "--yes").stdout
    assert "@" not in project.config.read_text()


def test_an_upgrade_is_saved_only_with_its_changes_approved(project):
    project.run("pin", "--upgrade", "--yes")
    release(project, "1.1.0")
    project.run("pin", "--upgrade", "--yes")
    assert "crm-server@1.1.0" in project.config.read_text()

    release(project, "2.0.0")
    assert "[-v1-]{+v2+}" in project.run("pin", "--upgrade", "--yes", status=1).stdout
    assert "crm-server@1.1.0" in project.config.read_text()
    project.run("audit")

    project.run("pin", "--upgrade", "--accept", "crm:*")
    assert "crm-server@2.0.0" in project.config.read_text()
    project.run("audit")
