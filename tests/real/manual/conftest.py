import pytest


@pytest.fixture
def sh(project, tools):
    """Runs shell text, with the binary under test as `pinhold`, and returns what it printed."""
    programs = project.root / "bin"
    programs.mkdir()
    (programs / "pinhold").symlink_to(tools.pinhold)
    project.env["PATH"] = f"{programs}:{project.env['PATH']}"

    def run(script, status=0):
        return project.execute("bash", "-e", "-o", "pipefail", "-c", script, status=status).stdout

    return run
