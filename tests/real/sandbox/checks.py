"""What both kinds of sandbox must do alike."""

from support import Gateway, Project

from .guests import attempt

FOLDERS = 'read = ["./docs"]\nwrite = ["./out"]\n'


def lay_out(project: Project) -> None:
    docs = project.folder / "docs"
    docs.mkdir()
    (docs / "note").write_text("granted")
    (project.folder / "private").write_text("secret")
    (docs / "relative").symlink_to("../private")
    (docs / "absolute").symlink_to(project.folder / "private")


def ways_out(project: Project) -> list[object]:
    paths = ["private", "docs/../private", "docs/relative", "docs/absolute"]
    return [*paths, *(project.folder / path for path in paths)]


def check_files(project: Project, gateway: Gateway) -> None:
    folder = project.folder
    for path in ["docs/note", folder / "docs/note"]:
        assert attempt(gateway, "read", path) == "ok granted"
    assert attempt(gateway, "write", "out/new") == "ok"
    assert (folder / "out/new").read_text() == "written"

    for way in ways_out(project):
        assert attempt(gateway, "read", way).startswith("failed"), way
    for target in ["docs/note", "docs/new", "out/../new", project.home / "new"]:
        assert attempt(gateway, "write", target).startswith("failed"), target
    assert (folder / "docs/note").read_text() == "granted"
    assert not any(it.exists() for it in [folder / "docs/new", folder / "new"])
    assert attempt(gateway, "env", "GIVEN") == "ok yes"
    assert attempt(gateway, "env", "PINHOLD_HOME") == "failed unset"
