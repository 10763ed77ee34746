"""Drives `pinhold pin` on a pseudo-terminal."""

import os
import pty
import subprocess
from collections.abc import Callable

from support import Project

END_OF_INPUT = "\x04"


def review(
    project: Project, *answers: str, before_answering: Callable[[], None] = lambda: None
) -> int:
    """Runs `pin`, types each answer at the next question, and returns the exit status."""
    ours, theirs = pty.openpty()
    command = [str(project.tools.pinhold), "pin"]
    env = project.env | {"NO_COLOR": "1"}
    with subprocess.Popen(
        command, cwd=project.folder, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        try:
            for answer in answers:
                screen = b""
                while not screen.endswith((b"/q] ", b"[y/N] ")):
                    screen += os.read(ours, 4096)
                print(screen.decode())
                before_answering()
                os.write(ours, (answer if answer == END_OF_INPUT else f"{answer}\n").encode())
            return process.wait(timeout=60)
        finally:
            process.kill()
            os.close(ours)
