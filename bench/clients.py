"""Clients over HTTP and stdio. A figure counts only if every reply was the mock's."""

import contextlib
import http.client
import json
import ssl
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from .rig import PROXY_CORE, SERVER, Listener, Rig, cpu_seconds, memory, on_cores
from .work import COUNT, HANDSHAKE, MODERN, OPEN, OPENED, Dialect, Work

# Time for the evidence writer to finish what the last calls queued.
SETTLE = 0.3


class Invalid(Exception):
    """The run did not do the work that it was to measure."""


def result_in(reply: bytes) -> Any:
    message = json.loads(reply[reply.index(b"{") :])
    if "result" not in message or message["result"].get("isError"):
        raise Invalid(f"a request failed: {reply[:500]!r}")
    return message["result"]


class Client(ABC):
    """`pids` are the processes whose cost is measured."""

    def __init__(self, rig: Rig, dialect: Dialect, pids: list[int]) -> None:
        self.rig, self.dialect, self.pids = rig, dialect, pids
        if not dialect.modern:
            self.ask(OPEN)
            self.send(OPENED)

    @abstractmethod
    def send(self, message: bytes) -> None: ...

    @abstractmethod
    def post(self, work: Work) -> bytes: ...

    @abstractmethod
    def flood(self, work: Work, expected: bytes, in_flight: int, seconds: int) -> int:
        """Repeats `work` with ever new ids, and returns the number of replies."""

    def message(self, work: Work) -> bytes:
        return f'{{"jsonrpc":"2.0","id":0{work.after_id(self.dialect)}'.encode()

    def ask(self, work: Work) -> Any:
        return result_in(self.post(work))

    def calls(self) -> int:
        return int(self.ask(COUNT)["content"][0]["text"])

    def expected(self, work: Work) -> bytes:
        """The end of a reply to `work`, once one has been seen to hold the mock's own result."""
        reply = self.post(work)
        result, own = result_in(reply), work.result or {"tools": self.rig.tools}
        result.pop("resultType", None)
        if result != own:
            raise Invalid(f"this is not the mock's result: {reply[-500:]!r}")
        return reply[reply.index(b'"result"') :]

    def cpu(self, work: Work, in_flight: int, seconds: int = 0) -> float:
        """CPU µs per request."""
        expected, calls = self.expected(work), self.calls()
        before = sum(map(cpu_seconds, self.pids))
        replies = self.flood(work, expected, in_flight, seconds or self.rig.settings.seconds)
        time.sleep(SETTLE)
        spent = sum(map(cpu_seconds, self.pids)) - before
        if work.method == "tools/call" and self.calls() - calls < replies:
            raise Invalid(f"not all of {replies} calls reached the mock")
        return spent / replies * 1e6

    def peak(self) -> float:
        return sum(memory(pid, "VmHWM") for pid in self.pids)


class Session(Client):
    """A session on one HTTP connection, which wrk joins with more."""

    def __init__(self, rig: Rig, listener: Listener) -> None:
        self.url = urlsplit(listener.url)
        self.connection = http.client.HTTPConnection(self.url.netloc, timeout=120)
        if self.url.scheme == "https":
            trust = ssl.create_default_context(cafile=rig.project.folder / "ca.pem")
            self.connection = http.client.HTTPSConnection(self.url.netloc, context=trust)
        self.headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": MODERN if listener.dialect.modern else HANDSHAKE,
        }
        if listener.token:
            self.headers["Authorization"] = f"Bearer {listener.token}"
        super().__init__(rig, listener.dialect, [listener.pid])

    def headers_for(self, work: Work) -> dict[str, str]:
        mirrored = {"Mcp-Method": work.method, "Mcp-Name": work.name(self.dialect)}
        return self.headers | (mirrored if self.dialect.modern else {})

    def exchange(self, body: bytes, headers: dict[str, str]) -> bytes:
        self.connection.request("POST", self.url.path, body, headers)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response.read()

    def send(self, message: bytes) -> None:
        self.exchange(message, self.headers)

    def post(self, work: Work) -> bytes:
        return self.exchange(self.message(work), self.headers_for(work))

    def listen(self) -> http.client.HTTPResponse:
        self.connection.request("GET", self.url.path, headers=self.headers)
        response = self.connection.getresponse()
        if response.status != 200:
            raise Invalid(f"a stream was refused with {response.status}")
        return response

    def flood(self, work: Work, expected: bytes, in_flight: int, seconds: int) -> int:
        return self.wrk(work, expected, in_flight, seconds)[0]

    def latency(self, work: Work) -> float:
        """The median in µs, on one connection."""
        return self.wrk(work, self.expected(work), 1, self.rig.settings.seconds)[1]

    def wrk(
        self, work: Work, expected: bytes, connections: int, seconds: int, most: int = 0
    ) -> tuple[int, float]:
        """The number of replies, which ends at about `most`, and their median latency in µs."""
        # The gateway closes a connection that is silent for long. The next request opens another.
        self.connection.close()
        project, url = self.rig.project, self.url.geturl()
        body, reply = project.root / "body", project.root / "expected"
        body.write_text(work.after_id(self.dialect))
        reply.write_bytes(expected)
        script = Path(__file__).with_name("load.lua")
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"-s{script}"]
        headers = [part for header in self.headers_for(work).items() for part in header]
        output = project.execute(
            "wrk", *options, url, "--", body, reply, str(most), *headers
        ).stdout
        good, bad, median, sample = output.split("outcome\t")[1].split("\t", 3)
        if int(bad) or not int(good):
            raise Invalid(f"{bad} requests to {url} failed and {good} did not: {sample}")
        return int(good), float(median)


class Pipe(Client):
    """A client of a stdio process."""

    def __init__(self, rig: Rig, stdin: IO[bytes], stdout: IO[bytes], pids: list[int]) -> None:
        self.stdin, self.stdout = stdin, stdout
        super().__init__(rig, Dialect(), pids)

    def send(self, message: bytes) -> None:
        self.stdin.write(message + b"\n")
        self.stdin.flush()

    def post(self, work: Work) -> bytes:
        self.send(self.message(work))
        return self.stdout.readline()

    def flood(self, work: Work, expected: bytes, in_flight: int, seconds: int) -> int:
        rest = work.after_id(self.dialect).encode()
        end, sent, answered = time.monotonic() + seconds, 0, 0
        while (running := time.monotonic() < end) or answered < sent:
            if running and sent - answered < in_flight:
                sent += 1
                self.send(b'{"jsonrpc":"2.0","id":%d%b' % (sent, rest))
            elif (reply := self.stdout.readline()).endswith(expected):
                answered += 1
            else:
                raise Invalid(f"a call failed: {reply[:500]!r}")
        return answered


@contextlib.contextmanager
def pipe(rig: Rig, cores: tuple[int, ...] = (PROXY_CORE,)) -> Iterator[Pipe]:
    """A client of a new `pinhold stdio`."""
    with on_cores(*cores), (rig.project.root / "stdio.log").open("ab") as log:
        process = subprocess.Popen(
            [rig.settings.pinhold, "stdio", SERVER],
            cwd=rig.project.folder,
            env=rig.project.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        )
    with process:
        assert process.stdin and process.stdout
        yield Pipe(rig, process.stdin, process.stdout, [process.pid])
