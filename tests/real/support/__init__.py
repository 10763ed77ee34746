"""What the tests under tests/real share."""

from .mock import MockServer, tool
from .process import DEADLINE, Process, free_port, wait_for, wait_for_port
from .project import Gateway, Project
from .terminal import END_OF_INPUT, Terminal
from .tools import Tools

__all__ = [
    "DEADLINE",
    "END_OF_INPUT",
    "Gateway",
    "MockServer",
    "Process",
    "Project",
    "Terminal",
    "Tools",
    "free_port",
    "tool",
    "wait_for",
    "wait_for_port",
]
