"""Our own server as a WASI module and as a component."""

import shutil
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import wait_for

from .checks import FOLDERS, check_files, lay_out
from .guests import add, attempt, website

LIMITS = 'memory = "16MiB"\ncpu = "2s"\n'


def check_limits(project, gateway):
    """The server `other` is the same guest."""
    with ThreadPoolExecutor() as pool:
        spinning = pool.submit(attempt, gateway, "spin", "out/spinning")
        wait_for("the loop", (project.folder / "out/spinning").exists)
        assert attempt(gateway, "env", "GIVEN", "other") == "ok yes"
        assert "exited" in spinning.result()
    gateway.process.wait_for_line("2s of CPU time")
    wait_for("a new start", lambda: attempt(gateway, "env", "GIVEN") == "ok yes")
    assert "exited" in attempt(gateway, "hog")
    gateway.process.wait_for_line("more than its 16 MiB")
    assert attempt(gateway, "env", "GIVEN", "other") == "ok yes"
    wait_for("a new start", lambda: attempt(gateway, "env", "GIVEN") == "ok yes")


def start(project, guest, table):
    lay_out(project)
    add(project, guest, FOLDERS + LIMITS + table)
    project.pin()
    add(project, guest, None, "other")
    project.pin()
    return project.serve()


def test_a_module(project, guests):
    gateway = start(project, guests("module"), "")
    check_files(project, gateway)
    assert attempt(gateway, "env", "HOME") == "failed unset"
    assert attempt(gateway, "read", "docs/note", "other").startswith("failed")
    check_limits(project, gateway)

    # The running gateway keeps to the code that was pinned, which it has compiled once.
    [compiled] = Path(project.env["PINHOLD_HOME"]).glob("cache/wasm-1/*")
    written = compiled.stat().st_mtime_ns
    project.run("audit")
    assert compiled.stat().st_mtime_ns == written
    with (project.folder / "module.wasm").open("ab") as file:
        file.write(b"\x00\x02\x01x")
    assert "`hash`" in project.run("verify", status=1).stdout
    shutil.rmtree(compiled.parent)
    attempt(gateway, "hog")
    assert "ok" not in attempt(gateway, "env", "GIVEN").split()
    gateway.process.wait_for_line("has changed since it was checked")


def test_a_component(project, guests, site):
    key, certificate = project.root / "key.pem", project.root / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost"
    leaf = ["-addext", "basicConstraints=CA:false"]
    project.execute("openssl", *request.split(), *leaf, "-keyout", key, "-out", certificate)
    project.env["SSL_CERT_FILE"] = str(certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with website(tls) as secure:
        port = secure.server_port
        domains = f'domains = ["{site.authority}", "localhost:{port}", "127.0.0.1:{port}"]'
        gateway = start(project, guests("component"), domains)
        assert attempt(gateway, "get-securely", f"localhost:{port}") == "ok 200"
        assert attempt(gateway, "get-securely", secure.authority) == "failed to get"
    check_files(project, gateway)
    assert attempt(gateway, "get", f"localhost:{site.server_port}") == "failed to get"
    assert attempt(gateway, "get", site.authority, "other") == "failed to get"
    assert attempt(gateway, "connect", site.server_port).startswith("failed")
    assert site.connections == 0
    assert attempt(gateway, "get", site.authority) == "ok 200"
    line = f'"localhost:{site.server_port}"]'
    wait_for("the denial", lambda: line in project.run("explain", "probe", status=None).stdout)
    check_limits(project, gateway)


@pytest.mark.parametrize(
    ("content", "table", "complaint"),
    [
        (None, "", "cannot be read"),
        (b"(module)", "", "not binary WebAssembly"),
        (b"\0asm\1\0\0\0", "", "exports no `_start`"),
        (b"\0asm\1\0\0\0", 'read = ["."]', "closed to every server"),
    ],
)
def test_what_cannot_run_is_explained(project, content, table, complaint):
    if content:
        (project.folder / "a.wasm").write_bytes(content)
    project.append(f'[servers.a]\nwasm = "a.wasm"\n[servers.a.sandbox]\n{table}')
    done = project.run("pin", "--yes", status=2)
    assert complaint in done.stdout + done.stderr
