"""`init` with a person at a real pseudo-terminal."""

import json
import os
import pty
import re
import subprocess
import urllib.request

from support import tool

QUESTION = re.compile(rb"(\[y/N\]|/q\]) $")


def init(project, url, *answers):
    """Runs `init` on one remote entry. An answer is typed at the next question or, if it is a
    function, given the address of the login page. Returns the exit status and the entry."""
    file = project.folder / ".mcp.json"
    file.write_text(json.dumps({"mcpServers": {"crm": {"url": url}}}))
    ours, theirs = pty.openpty()
    env = project.env | {"NO_COLOR": "1", "BROWSER": "true"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    command = [project.tools.pinhold, "init"]
    with subprocess.Popen(command, cwd=project.folder, env=env, **streams) as process:
        os.close(theirs)
        try:
            for answer in answers:
                awaited = re.compile(rb"(http\S+/auth\?\S+)\s") if callable(answer) else QUESTION
                screen = b""
                while not (found := awaited.search(screen)):
                    screen += os.read(ours, 4096)
                print(screen.decode())
                if callable(answer):
                    answer(found[1].decode())
                else:
                    os.write(ours, f"{answer}\n".encode())
            return process.wait(timeout=60), json.loads(file.read_text())["mcpServers"]["crm"]
        finally:
            process.kill()
            os.close(ours)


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
