"""Builds the filter, and runs it in a real Envoy with several workers."""

import json
import os
import subprocess
from urllib.parse import urlsplit

import pytest

from support import Gateway, free_port, wait_for_port

TYPES = "type.googleapis.com/envoy.extensions.filters"


@pytest.fixture(scope="session")
def wasm(tools):
    # Used where the machine's own toolchain cannot get the wasm32 target.
    path = f"{tools.folder / 'wasm/bin'}{os.pathsep}{os.environ['PATH']}"
    target = tools.repository / "target/envoy"
    build = "cargo build -q --locked --release -p pinhold-envoy --target wasm32-unknown-unknown"
    env = {**os.environ, "PATH": path, "CARGO_TARGET_DIR": str(target)}
    subprocess.run(build.split(), cwd=tools.repository, env=env, check=True)
    return target / "wasm32-unknown-unknown/release/pinhold_envoy.wasm"


def address(port):
    return {"socket_address": {"address": "127.0.0.1", "port_value": port}}


def cluster(name, url):
    endpoint = {"endpoint": {"address": address(urlsplit(url).port)}}
    assignment = {"cluster_name": name, "endpoints": [{"lb_endpoints": [endpoint]}]}
    return {"name": name, "load_assignment": assignment}


def listener(port, wasm, settings):
    plugin = {
        "vm_config": {"code": {"local": {"filename": str(wasm)}}},
        "configuration": {
            "@type": "type.googleapis.com/google.protobuf.StringValue",
            "value": json.dumps(settings),
        },
    }
    if settings.get("holdHeaders"):
        plugin["allow_on_headers_stop_iteration"] = True
    route = {"match": {"prefix": "/"}, "route": {"cluster": "mcp", "timeout": "0s"}}
    manager = {
        "@type": f"{TYPES}.network.http_connection_manager.v3.HttpConnectionManager",
        "stat_prefix": "mcp",
        "route_config": {"virtual_hosts": [{"name": "mcp", "domains": ["*"], "routes": [route]}]},
        "http_filters": [
            {
                "name": "pinhold",
                "typed_config": {"@type": f"{TYPES}.http.wasm.v3.Wasm", "config": plugin},
            },
            {"name": "router", "typed_config": {"@type": f"{TYPES}.http.router.v3.Router"}},
        ],
    }
    chain = {"filters": [{"name": "http", "typed_config": manager}]}
    return {"address": address(port), "filter_chains": [chain]}


@pytest.fixture
def envoy(project, tools, wasm):
    """Takes the filter's settings and each cluster's URL; `mcp` is the server."""

    def start(settings, **clusters):
        port = free_port()
        resources = {
            "listeners": [listener(port, wasm, settings)],
            "clusters": [cluster(name, url) for name, url in clusters.items()],
        }
        config = project.root / "envoy.json"
        config.write_text(json.dumps({"static_resources": resources}))
        options = ["--concurrency", "3", "--disable-hot-restart"]
        process = project.start(tools.program("envoy"), "-c", config, *options)
        process.wait_for_line("starting main dispatch loop")
        wait_for_port(port)
        return Gateway(process, f"http://127.0.0.1:{port}", "")

    return start
