"""The processes under test, each on its own core, and the kernel's figures about them."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support import Project, Tools, free_port, wait_for_port

SERVER = "bench"
CORES = sorted(os.sched_getaffinity(0))
LOAD_CORE, PROXY_CORE = CORES[0], CORES[-1]

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    keepalive_requests 1000000000;
    upstream mock {{ server {upstream}; keepalive 64; keepalive_requests 1000000000; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://mock;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
            proxy_buffer_size 64k;
            proxy_buffers 8 64k;
        }}
    }}
}}
"""


@dataclass(frozen=True)
class Settings:
    pinhold: Path
    mock: Path
    seconds: int
    runs: int


@dataclass(frozen=True)
class Proxy:
    url: str
    pid: int
    token: str = ""


@contextlib.contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """Processes started inside inherit these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def cpu_seconds(pid: int) -> float:
    """The process's CPU clock over all its threads, as `clock_getcpuclockid` names it."""
    return time.clock_gettime(~pid << 3 | 2)


def memory(pid: int, field: str = "VmRSS") -> float:
    """Resident memory in MiB; its peak is `VmHWM`."""
    words = Path(f"/proc/{pid}/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) / 1024


class Rig:
    """A project with default settings whose one server is the mock."""

    def __init__(self, settings: Settings, project: Project, transport: str, tools: int) -> None:
        self.settings = settings
        self.project = project
        self.mock_command = [str(settings.mock), transport, str(tools)]
        self.mock_url = ""
        if transport != "stdio":
            self.mock_url = project.start(*self.mock_command).wait_for_line("http://")
        project.add(SERVER, self.mock_url or self.mock_command)

    def pin(self) -> None:
        self.project.pin()
        self.project.run("classify", f"{SERVER}:update_*", "internal-write")

    def pinhold(self) -> Proxy:
        with on_cores(PROXY_CORE):
            gateway = self.project.serve()
        return Proxy(gateway.endpoint(SERVER), gateway.process.popen.pid)

    def nginx(self) -> Proxy:
        port, config = free_port(), self.project.root / "nginx.conf"
        config.write_text(NGINX.format(upstream=self.mock_url.split("/")[2], port=port))
        with on_cores(PROXY_CORE):
            process = self.project.start("nginx", "-p", config.parent, "-e", "stderr", "-c", config)
        wait_for_port(port)
        return Proxy(f"http://127.0.0.1:{port}/mcp", process.popen.pid)


@contextlib.contextmanager
def rig(settings: Settings, transport: str, tools: int, pinned: bool = True) -> Iterator[Rig]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Project(Tools(settings.pinhold, Path(folder)), Path(folder)) as project,
        on_cores(LOAD_CORE),
    ):
        made = Rig(settings, project, transport, tools)
        if pinned:
            made.pin()
        yield made
