"""Proposed classes on real servers: a coding day asks for nothing; deleting and code do."""

import json


def classes(project):
    files = [json.loads(file.read_text()) for file in project.folder.glob("pins/*.json")]
    return {tool["name"]: tool["class"] for pins in files for tool in pins["tools"]}


def having(found, wanted):
    return {name for name, kind in found.items() if kind == wanted}


def test_only_deleting_and_running_code_need_approval(project, tools):
    project.add("files", [tools.program("mcp-server-filesystem"), project.folder])
    project.add("git", [tools.program("mcp-server-git")])
    project.add("browser", [tools.program("playwright-mcp"), "--headless"])
    project.add("memory", [tools.program("mcp-server-memory")])
    project.pin()
    found = classes(project)

    assert having(found, "privileged") == {
        "browser_evaluate",
        "browser_run_code_unsafe",
        "delete_entities",
        "delete_observations",
        "delete_relations",
    }
    reads = {"read_text_file", "list_directory", "directory_tree", "git_status", "git_diff"}
    assert reads <= having(found, "read-only")
    writes = {"write_file", "edit_file", "move_file", "git_add", "git_commit", "git_reset"}
    assert writes | {"browser_navigate", "browser_click"} <= having(found, "internal-write")


def test_a_coding_day_in_the_folder_that_holds_the_pins(project, tools):
    folder = project.folder
    project.append('[approvals]\nhold = "1ms"')
    project.add("files", [tools.program("mcp-server-filesystem"), folder])
    project.add("git", [tools.program("mcp-server-git")])
    project.execute("git", "init", "-q")
    project.execute("git", "config", "user.name", "Tester")
    project.execute("git", "config", "user.email", "tester@example.com")
    project.pin()
    gateway = project.serve()

    def run(server, tool, **arguments):
        result = gateway.call(server, tool, arguments)["result"]
        assert not result.get("isError"), result

    notes, repo = str(folder / "notes.md"), str(folder)
    run("files", "write_file", path=notes, content="We keep pins/ beside pinhold.toml.\n")
    run("files", "edit_file", path=notes, edits=[{"oldText": "keep", "newText": "commit"}])
    run("files", "read_text_file", path=str(project.config))
    run("git", "git_add", repo_path=repo, files=["notes.md"])
    run("git", "git_commit", repo_path=repo, message="Explain pins and trust")
    assert "We commit pins/" in project.execute("git", "show", "HEAD:notes.md").stdout

    before = project.config.read_text()
    (folder / "settings").symlink_to("pinhold.toml")
    held = gateway.call("files", "write_file", {"path": "settings", "content": ""})["result"]
    assert held["isError"]
    assert project.config.read_text() == before
