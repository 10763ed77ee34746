"""A program on a pseudo-terminal, for the commands that ask a person."""

import contextlib
import os
import pty
import re
import signal
import subprocess
from pathlib import Path
from typing import Self

from .process import DEADLINE
from .project import Project

END_OF_INPUT = "\x04"
QUESTION = rb"(\[y/N\]|/q\]) $"


class Terminal:
    """What it shows is printed, so pytest has it for a test that fails."""

    def __init__(self, project: Project, *command: str | Path) -> None:
        self._screen, theirs = pty.openpty()
        env = project.env | {"NO_COLOR": "1", "BROWSER": "true"}
        self._process = subprocess.Popen(
            command,
            cwd=project.folder,
            env=env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._screen)

    def wait_for(self, pattern: bytes = QUESTION) -> re.Match[bytes]:
        """Reads new output until it matches."""
        shown = b""
        while not (found := re.search(pattern, shown)):
            more = b""
            # Linux reports the end of a terminal as an error.
            with contextlib.suppress(OSError):
                more = os.read(self._screen, 4096)
            assert more, f"it ended without {pattern!r}:\n{shown.decode(errors='replace')}"
            shown += more
        print(shown.decode(errors="replace"))
        return found

    def type(self, line: str) -> None:
        os.write(self._screen, (line if line == END_OF_INPUT else f"{line}\n").encode())

    def status(self) -> int:
        return self._process.wait(DEADLINE)
