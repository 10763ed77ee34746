from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import pytest

from support import Project, Tools

from .guests import Site, build, website
from .users import acting_as


@pytest.fixture(scope="session")
def guests(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    return cache(lambda kind: build(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture
def native(guests: Callable[[str], Path]) -> Path:
    return guests("native")


@pytest.fixture
def site() -> Iterator[Site]:
    with website() as site:
        yield site


@pytest.fixture(params=["root", "user"])
def either(request: pytest.FixtureRequest, tools: Tools, tmp_path: Path) -> Iterator[Project]:
    """A project whose pinhold runs as root, and then one where it runs as an ordinary user."""
    with Project(acting_as(request.param, tools, tmp_path), tmp_path) as project:
        yield project
    print(project.logs())
