"""Fixtures for tests that need outside programs. Run them with `scripts/test real`."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from support import MockServer, Project, Tools


@pytest.fixture(scope="session")
def tools() -> Tools:
    return Tools.from_environment()


@pytest.fixture
def project(tools: Tools, tmp_path: Path) -> Iterator[Project]:
    with Project(tools, tmp_path) as project:
        yield project
    # pytest shows this only for a test that failed.
    print(project.logs())


@pytest.fixture
def mock() -> Iterator[MockServer]:
    with MockServer() as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Makes a skip a failure, so that a missing program cannot look like a pass."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report
