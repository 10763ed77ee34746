"""Builds probe.c in its three forms, and drives it through a gateway."""

import json
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from ssl import SSLContext

from support import Gateway, Project

SOURCE = Path(__file__).with_name("probe.c")
WASI = ["clang", "--target=wasm32-wasi", "-O2", "-s", str(SOURCE)]


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=SOURCE.parent, text=True).strip()


def build(kind: str, folder: Path) -> Path:
    made = folder / ("probe" if kind == "native" else f"{kind}.wasm")
    if kind == "native":
        output("cc", "-w", str(SOURCE), "-o", str(made))
    else:
        output(*WASI, *(as_component(folder) if kind == "component" else []), "-o", str(made))
    return made


def as_component(folder: Path) -> list[str]:
    """Rust's toolchain has the linker that wraps a module, and wasmtime's crate has the WIT."""
    host = output("rustc", "--print", "host-tuple")
    metadata = output("cargo", "metadata", "--format-version=1", f"--filter-platform={host}")
    crate = next(
        it for it in json.loads(metadata)["packages"] if it["name"] == "wasmtime-wasi-http"
    )
    wit = folder / "wit"
    shutil.copytree(Path(crate["manifest_path"]).parent / "wit/deps", wit / "deps")
    [version] = re.findall(r"package wasi:http@(.+);", (wit / "deps/http.wit").read_text())
    parts = ["http/outgoing-handler", "sockets/instance-network", "sockets/tcp-create-socket"]
    imports = "".join(f"import wasi:{part}@{version}; " for part in parts)
    world = f"world probe {{ {imports}}}"
    (wit / "probe.wit").write_text(f"package pinhold:probe;\n{world}\n")
    linker = (
        Path(output("rustc", "--print", "target-libdir")).with_name("bin") / "wasm-component-ld"
    )
    return [f'-DWASI_VERSION="{version}"', f"-fuse-ld={linker}", f"-Wl,--component-type,{wit}"]


def add(project: Project, guest: Path, table: str | None, name: str = "probe") -> None:
    """Adds a copy of the guest, with `table` as its sandbox."""
    if not (project.folder / guest.name).exists():
        shutil.copy(guest, project.folder)
    key = "wasm" if guest.suffix == ".wasm" else "command"
    project.append(f'[servers.{name}]\n{key} = "./{guest.name}"\nenv = {{ GIVEN = "yes" }}')
    if table is not None:
        project.append(f"[servers.{name}.sandbox]\n{table}")


def attempt(gateway: Gateway, action: str, operand: object = "", server: str = "probe") -> str:
    """The probe's answer, or the whole reply if it gave none."""
    arguments = {"action": action, "hex": str(operand).encode().hex()}
    reply = gateway.call(server, "get_outcome", arguments)
    if "result" in reply and not reply["result"].get("isError"):
        return str(reply["result"]["content"][0]["text"]).strip()
    return json.dumps(reply)


class Site(ThreadingHTTPServer):
    """A web server on loopback that counts the connections made to it."""

    connections = 0

    def verify_request(self, *_: object) -> bool:
        self.connections += 1
        return True

    @property
    def authority(self) -> str:
        return f"127.0.0.1:{self.server_port}"


class Page(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(404 if self.path == "/robots.txt" else 200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"The tide turns at noon.")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def website(tls: SSLContext | None = None) -> Iterator[Site]:
    with Site(("127.0.0.1", 0), Page) as site:
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        yield site
        site.shutdown()
