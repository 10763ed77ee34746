"""Driving requests over HTTP and stdio. A figure counts only if every reply was the mock's."""

import contextlib
import http.client
import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .rig import PROXY_CORE, SERVER, Proxy, Rig, cpu_seconds, on_cores

VERSION = "2025-06-18"
ARGUMENTS = {"record": 4711, "title": "Renew the support contract", "status": "waiting"}
# Time for the evidence writer to finish what the last calls queued.
SETTLE = 0.5


class Invalid(Exception):
    """The run did not do the work that it was to measure."""


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


@dataclass(frozen=True)
class Work:
    method: str
    params: dict[str, Any]

    def after_id(self) -> str:
        return f',"method":"{self.method}","params":{compact(self.params)}}}'

    def message(self, number: int = 0) -> bytes:
        return f'{{"jsonrpc":"2.0","id":{number}{self.after_id()}'.encode()


def call(tool: str, **more: str) -> Work:
    return Work("tools/call", {"name": tool, "arguments": ARGUMENTS | more})


LIST = Work("tools/list", {})
CLIENT = {"name": "bench", "version": "1.0.0"}
OPEN = Work("initialize", {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": CLIENT})
OPENED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'


def result_in(reply: bytes) -> Any:
    message = json.loads(reply[reply.index(b"{") :])
    if "result" not in message or message["result"].get("isError"):
        raise Invalid(f"a request failed: {reply[:500]!r}")
    return message["result"]


class Session:
    """A client's session on one HTTP connection."""

    def __init__(self, url: str, token: str = "") -> None:
        self.url = url
        self.path = urlsplit(url).path
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
        self.headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": VERSION,
        }
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        self.ask(OPEN)
        self.post(OPENED)

    def post(self, body: bytes) -> bytes:
        self.connection.request("POST", self.path, body, self.headers)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response.read()

    def ask(self, work: Work) -> Any:
        return result_in(self.post(work.message()))

    def listen(self) -> http.client.HTTPResponse:
        self.connection.request("GET", self.path, headers=self.headers)
        response = self.connection.getresponse()
        if response.status != 200:
            raise Invalid(f"a stream was refused with {response.status}")
        return response


def unordered(result: Any) -> Any:
    """pinhold serves tools in its own stable order."""
    return sorted(result["tools"], key=lambda tool: tool["name"]) if "tools" in result else result


def calls_at(client: "Session | Pipe") -> int:
    return int(client.ask(call("get_count"))["content"][0]["text"])


def wrk(
    rig: Rig, url: str, work: Work, connections: int, seconds: int, token: str = ""
) -> tuple[int, float]:
    """The number of replies, and their median latency in µs."""
    direct, session = Session(rig.mock_url), Session(url, token)
    result = session.ask(work)
    if unordered(result) != unordered(direct.ask(work)):
        raise Invalid(f"{url} does not return the mock's result")
    body, expected = rig.project.root / "body", rig.project.root / "expected"
    body.write_text(work.after_id())
    expected.write_text(f'"result":{compact(result)}')

    before = calls_at(direct)
    script = Path(__file__).with_name("load.lua")
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"-s{script}"]
    headers = [part for header in session.headers.items() for part in header]
    output = rig.project.execute("wrk", *options, url, "--", body, expected, *headers).stdout
    good, bad, median, sample = output.split("outcome\t")[1].split("\t", 3)
    if int(bad) or not int(good):
        raise Invalid(f"{bad} requests to {url} failed and {good} did not: {sample}")
    if work.method == "tools/call" and calls_at(direct) - before < int(good):
        raise Invalid(f"not all of {good} calls reached the mock")
    return int(good), float(median)


def cpu_over_http(rig: Rig, proxy: Proxy, work: Work, connections: int) -> float:
    """CPU µs per request."""
    before = cpu_seconds(proxy.pid)
    replies, _ = wrk(rig, proxy.url, work, connections, rig.settings.seconds, proxy.token)
    time.sleep(SETTLE)
    return (cpu_seconds(proxy.pid) - before) / replies * 1e6


class Pipe:
    """A client of a stdio process."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.pid, self.stdin, self.stdout = process.pid, process.stdin, process.stdout
        self.ask(OPEN)
        self.send(OPENED)

    def send(self, message: bytes) -> None:
        self.stdin.write(message + b"\n")
        self.stdin.flush()

    def post(self, message: bytes) -> bytes:
        self.send(message)
        return self.stdout.readline()

    def ask(self, work: Work) -> Any:
        return result_in(self.post(work.message()))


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
        yield Pipe(process)


def cpu_over_stdio(client: Pipe, work: Work, in_flight: int, seconds: int) -> float:
    """CPU µs per request, sending one new request for each reply."""
    expected = f'"result":{compact(client.ask(work))}'.encode()
    template = b'{"jsonrpc":"2.0","id":%d' + work.after_id().encode()
    calls, before = calls_at(client), cpu_seconds(client.pid)
    end, sent, answered = time.monotonic() + seconds, 0, 0
    while (running := time.monotonic() < end) or answered < sent:
        if running and sent - answered < in_flight:
            sent += 1
            client.send(template % sent)
        elif expected in (reply := client.stdout.readline()):
            answered += 1
        else:
            raise Invalid(f"a call failed: {reply[:500]!r}")
    time.sleep(SETTLE)
    spent = cpu_seconds(client.pid) - before
    if calls_at(client) - calls != sent:
        raise Invalid(f"not all of {sent} calls reached the mock")
    return spent / sent * 1e6
