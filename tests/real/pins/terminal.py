"""Drives `pinhold pin` on a pseudo-terminal."""

from collections.abc import Callable

from support import Project, Terminal


def review(
    project: Project, *answers: str, before_answering: Callable[[], None] = lambda: None
) -> int:
    """Runs `pin`, types each answer at the next question, and returns the exit status."""
    with Terminal(project, project.tools.pinhold, "pin") as terminal:
        for answer in answers:
            terminal.wait_for()
            before_answering()
            terminal.type(answer)
        return terminal.status()
