"""The processes under test, each on its own core, and the kernel's figures about them."""

import contextlib
import itertools
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import Project, Tools, free_port, wait_for_port

from .samples import compact, tool
from .work import COUNT, HANDSHAKE, MODERN, SMALL, Dialect, Work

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
    client_max_body_size 32m;
    client_body_buffer_size 32m;
    keepalive_requests 1000000000;
    upstream mock {{ server {upstream}; keepalive 64; keepalive_requests 1000000000; }}
    server {{
        listen 127.0.0.1:{port} {tls};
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
class Listener:
    """An MCP endpoint over HTTP, and the process behind it."""

    url: str
    pid: int
    dialect: Dialect = field(default_factory=Dialect)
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


def keep_children_off_the_core_of(pid: int) -> None:
    for child in subprocess.getoutput(f"pgrep -P {pid}").split():
        os.sched_setaffinity(int(child), [LOAD_CORE])
        keep_children_off_the_core_of(int(child))


def cpu_seconds(pid: int) -> float:
    """The process's CPU clock over all its threads, as `clock_getcpuclockid` names it."""
    return time.clock_gettime(~pid << 3 | 2)


def memory(pid: int, field: str = "VmRSS") -> float:
    """Resident memory in MiB; its peak is `VmHWM`."""
    words = Path(f"/proc/{pid}/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) / 1024


class Rig:
    """A project with default settings, and a mock that has the results of `works` ready."""

    def __init__(
        self, settings: Settings, project: Project, tools: int, works: Sequence[Work], modern: bool
    ) -> None:
        self.settings, self.project, self.modern = settings, project, modern
        self.replies = project.folder / "replies"
        self.replies.mkdir()
        results = {work.params["name"]: work.result for work in (SMALL, *works) if work.result}
        for name, result in results.items():
            self.answer(name, result)
        others = (f"update_record_{number:05}" for number in itertools.count())
        names = itertools.chain(results, [COUNT.params["name"]], others)
        self.list_tools([tool(name) for name in sorted(itertools.islice(names, tools))])

        info = {"name": "bench", "version": "1.0.0"}
        opening: dict[str, Any] = {"capabilities": {"tools": {}}}
        if modern:
            meta = {"io.modelcontextprotocol/serverInfo": info}
            self.answer("server.discover", opening | {"supportedVersions": [MODERN], "_meta": meta})
        else:
            self.answer("initialize", opening | {"protocolVersion": HANDSHAKE, "serverInfo": info})

    def answer(self, name: str, result: dict[str, Any]) -> None:
        """Sets a result for the mocks that start from now on."""
        if self.modern:
            caching = {"ttlMs": 0, "cacheScope": "private"} if "." in name else {}
            result = result | {"resultType": "complete"} | caching
        (self.replies / name).write_text(compact(result))

    def list_tools(self, tools: list[dict[str, Any]]) -> None:
        self.tools = tools
        self.answer("tools.list", {"tools": tools})

    def mock(self, transport: str = "json") -> Listener:
        process = self.project.start(self.settings.mock, transport, self.replies)
        return Listener(process.wait_for_line("http://"), process.popen.pid, Dialect(self.modern))

    def add(self, server: Listener | None, toml: str = "", name: str = SERVER) -> None:
        """Adds a mock that is listening, or else one on stdio."""
        command = [str(self.settings.mock), "stdio", str(self.replies)]
        self.project.add(name, server.url if server else command, toml)

    def pin(self, server: Listener | None, toml: str = "") -> None:
        self.add(server, toml)
        self.project.pin()
        self.project.run("classify", f"{SERVER}:update_*", "internal-write")

    def pinhold(self) -> Listener:
        with on_cores(PROXY_CORE):
            self.gateway = self.project.serve()
        return Listener(self.gateway.endpoint(SERVER), self.gateway.process.popen.pid)

    def nginx(self, mock: Listener, core: int = PROXY_CORE, tls: str = "") -> Listener:
        port = free_port()
        config = self.project.root / f"nginx-{port}.conf"
        config.write_text(NGINX.format(upstream=mock.url.split("/")[2], port=port, tls=tls))
        with on_cores(core):
            process = self.project.start("nginx", "-p", config.parent, "-e", "stderr", "-c", config)
        wait_for_port(port)
        scheme = "https" if tls else "http"
        return Listener(f"{scheme}://127.0.0.1:{port}/mcp", process.popen.pid, mock.dialect)


@contextlib.contextmanager
def rig(settings: Settings, *works: Work, tools: int = 100, modern: bool = False) -> Iterator[Rig]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Project(Tools(settings.pinhold, Path(folder)), Path(folder)) as project,
        on_cores(LOAD_CORE),
    ):
        yield Rig(settings, project, tools, works, modern)
