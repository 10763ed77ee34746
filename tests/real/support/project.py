"""A scratch project with its own home, in which the real binary runs."""

import json
import os
import re
import subprocess
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .process import DEADLINE, Process
from .tools import Tools


@dataclass
class Gateway:
    """A running `pinhold serve`. The URLs have no path."""

    process: Process
    url: str
    admin_url: str

    def endpoint(self, server: str = "") -> str:
        return f"{self.url}/mcp/{server}".rstrip("/")

    def request(self, server: str, method: str, params: dict[str, Any] | None = None) -> Any:
        """Sends one request with no handshake, and returns the whole JSON-RPC reply."""
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        request = urllib.request.Request(
            self.endpoint(server), json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=DEADLINE) as response:
            text = response.read().decode()
            if response.headers.get_content_type() == "text/event-stream":
                text = re.findall(r"^data: ?(.+)$", text, re.MULTILINE)[-1]
        return json.loads(text)

    def call(self, server: str, tool: str, arguments: dict[str, Any] | None = None) -> Any:
        return self.request(server, "tools/call", {"name": tool, "arguments": arguments or {}})


class Project:
    """Commands run in `folder` with `env`, which a test may change. Leaving the `with` block
    stops whatever was started."""

    def __init__(self, tools: Tools, root: Path) -> None:
        self.tools = tools
        self.root = root
        self.folder = root / "project"
        self.home = root / "home"
        self.config = self.folder / "pinhold.toml"
        self.folder.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "USER": "tester",
            "PINHOLD_HOME": str(root / "pinhold-home"),
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        }
        self._processes: list[Process] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes):
            process.stop()

    def logs(self) -> str:
        """The end of what each background process printed."""
        return "".join(f"--- {p.popen.args!r}\n{p.output()[-4000:]}\n" for p in self._processes)

    def append(self, toml: str) -> None:
        """Appends to pinhold.toml."""
        with self.config.open("a") as file:
            file.write(f"{toml}\n")

    def add(self, name: str, endpoint: str | Sequence[str | Path], toml: str = "") -> None:
        """Adds a server by URL or by command, with more TOML for its table."""
        if isinstance(endpoint, str):
            lines = f"url = {json.dumps(endpoint)}"
        else:
            program, *args = map(str, endpoint)
            lines = f"command = {json.dumps(program)}\nargs = {json.dumps(args)}"
        self.append(f"\n[servers.{name}]\n{lines}\n{toml}")

    def execute(
        self, *command: str | Path, status: int | None = 0, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Runs any program to its end, and asserts its exit status unless that is None."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=3 * DEADLINE,
            check=False,
        )
        assert status in (None, done.returncode), (
            f"{command} exited with {done.returncode}:\n{done.stdout[-6000:]}{done.stderr[-6000:]}"
        )
        return done

    def run(
        self, *args: str | Path, status: int | None = 0, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """The same for `pinhold`."""
        return self.execute(self.tools.pinhold, *args, status=status, stdin=stdin)

    def pin(self) -> None:
        self.run("pin", "--yes")

    def start(self, *command: str | Path) -> Process:
        """Starts any program in the background."""
        log = self.root / f"process-{len(self._processes)}.log"
        self._processes.append(Process(command, log, self.folder, self.env))
        return self._processes[-1]

    def serve(self, admin_port: int = 0) -> Gateway:
        listen = ["--listen", "127.0.0.1:0", "--admin-listen", f"127.0.0.1:{admin_port}"]
        process = self.start(self.tools.pinhold, "serve", *listen)

        def origin(label: str) -> str:
            return re.findall(r"https?://[^/\s]+", process.wait_for_line(f"{label} on http"))[0]

        return Gateway(process, origin("listening"), origin("console"))
