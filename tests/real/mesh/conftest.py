import pytest

from support import MockServer, Project, tool


@pytest.fixture
def notes(project: Project, mock: MockServer) -> MockServer:
    """The pinned server `notes`, with the one tool `get_note`."""
    mock.tools = [tool("get_note", "Get a note.")]
    project.add("notes", mock.url)
    project.pin()
    return mock
