"""Background processes, and waiting on conditions so that no test depends on speed."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

DEADLINE = 180.0

T = TypeVar("T")

_PORTS = iter(random.sample(range(20000, 32768), 5000))


def wait_for(what: str, probe: Callable[[], T | None]) -> T:
    """Polls until `probe` returns something true, and returns that."""
    end = time.monotonic() + DEADLINE
    while not (value := probe()):
        assert time.monotonic() < end, f"timed out waiting for {what}"
        time.sleep(0.1)
    return value


def free_port() -> int:
    """A port for a program that cannot choose its own. It is given out once, and is below the
    range from which the system serves other sockets, so nothing takes it before that program."""
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def wait_for_port(port: int) -> None:
    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(f"port {port}", listening)


class Process:
    """A program in its own process group, with stdout and stderr in one log file."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, cwd: Path, env: Mapping[str, str]
    ) -> None:
        self.log = log
        with log.open("wb") as sink:
            self.popen = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,
            )

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_for_line(self, text: str) -> str:
        """Waits for a whole line of output that contains `text`, and returns it."""

        def probe() -> str | None:
            ended = self.popen.poll() is not None
            lines = self.output().split("\n")[:-1]
            found = next((line for line in lines if text in line), None)
            assert found or not ended, f"exited without {text!r}:\n{self.output()}"
            return found

        return wait_for(repr(text), probe)

    def stop(self) -> int:
        """Ends it with SIGTERM, or failing that SIGKILL, and returns its status."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.popen.poll() is None:
                os.killpg(self.popen.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.popen.wait(20)
        return self.popen.wait()
