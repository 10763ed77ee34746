"""`init` with a person at a real pseudo-terminal."""

import json
import urllib.request

from support import Terminal, tool


def init(project, url, *answers):
    """Runs `init` on one remote entry. An answer is typed at the next question or, if it is a
    function, given the address of the login page. Returns the exit status and the entry."""
    file = project.folder / ".mcp.json"
    file.write_text(json.dumps({"mcpServers": {"crm": {"url": url}}}))
    with Terminal(project, project.tools.pinhold, "init") as terminal:
        for answer in answers:
            if callable(answer):
                answer(terminal.wait_for(rb"(http\S+/auth\?\S+)\s")[1].decode())
            else:
                terminal.wait_for()
                terminal.type(answer)
        return terminal.status(), json.loads(file.read_text())["mcpServers"]["crm"]


def test_the_entry_changes_only_after_both_answers_are_yes(project, mock):
    mock.tools = [tool("get_user", "Look up a user.")]
    assert init(project, mock.url, "") == (1, {"url": mock.url})
    assert init(project, mock.url, "y", "n") == (1, {"url": mock.url})
    status, entry = init(project, mock.url, "y", "y")
    assert (status, entry["args"][:2]) == (0, ["stdio", "crm"])


def test_a_server_behind_oauth_is_adopted_in_the_same_run(project, tools):
    provider = project.start("node", tools.repository / "tests/real/oauth/provider.mjs")
    url = provider.wait_for_line("serving ").split()[-1]

    def log_in(page):
        browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
        for form in (None, b"prompt=login&login=alice&password=any", b"prompt=consent"):
            with browser.open(page, form) as response:
                page = response.url

    status, entry = init(project, url, "y", "y", log_in, "y", "y")
    assert (status, entry["args"][:2]) == (0, ["stdio", "crm"])
    project.run("audit")
