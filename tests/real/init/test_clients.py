"""Each client's sample file goes through `init`, and an official SDK starts what it then says."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from support import tool

TOKEN = "correct-horse-battery"
CLIENTS = {
    "claude_desktop.json": ".config/Claude/claude_desktop_config.json",
    "claude_code.json": ".claude.json",
    "cursor.json": ".cursor/mcp.json",
    "vscode.jsonc": ".config/Code/User/mcp.json",
    "windsurf.json": ".codeium/windsurf/mcp_config.json",
    "codex.toml": ".codex/config.toml",
    "gemini.jsonc": ".gemini/settings.json",
    "zed.jsonc": ".config/zed/settings.json",
}


def read(path):
    text = path.read_text()
    if path.suffix == ".toml":
        return tomllib.loads(text)
    string = r'("(?:\\.|[^"\\])*")'
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(f"{string}|{extra}", lambda found: found[1] or "", text, flags=re.DOTALL)
    return json.loads(text)


def launches(node):
    """Every command below `node`, with its placeholders filled in as a client would."""
    if not isinstance(node, dict):
        return
    if "args" in node:
        env = {name: str(value) for name, value in (node.get("env") or {}).items()}
        env = {name: re.sub(r"\$\{.*?\}|\$\w+", "filled", value) for name, value in env.items()}
        env |= dict.fromkeys(node.get("env_vars", []), "filled")
        yield {"command": node.get("command") or node["path"], "args": node["args"], "env": env}
    for child in node.values():
        yield from launches(child)


def call(project, launch, name):
    script = Path(__file__).with_name("start-entry.mjs")
    request = json.dumps({"name": name, "arguments": {}})
    return json.loads(project.execute("node", script, json.dumps(launch), request).stdout)


@pytest.mark.parametrize("sample", CLIENTS)
def test_adopt_call_and_undo(project, tools, mock, sample):
    mock.tools = [tool("get_user", "Look up a user.")]
    mock.results["get_user"] = "Ana"
    text = (tools.repository / "crates/pinhold/tests/init/files" / sample).read_text()
    for mark, value in {
        "@PROGRAM@": tools.program("node"),
        "@ADDRESS@": str(Path(tools.program("mcp-server-memory")).resolve()),
        "@URL@": mock.url,
        "@PROJECT@": str(project.folder),
        "@TOKEN@": TOKEN,
    }.items():
        text = text.replace(mark, value)
    file = project.home / CLIENTS[sample]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    project.env["CRM_TOKEN"] = "from-the-shell"

    project.run("init", "--yes")

    entries = list(launches(read(file)))
    assert len(entries) == (1 if sample == "claude_desktop.json" else 2)
    for launch in entries:
        assert Path(launch["command"]).samefile(tools.pinhold)
        if launch["args"][1] == "crm":
            assert call(project, launch, "get_user")["result"]["content"][0]["text"] == "Ana"
        else:
            reply = call(project, launch, "read_graph")
            assert "create_entities" in reply["tools"]
            assert "entities" in reply["result"]["structuredContent"]

    project.run("init", "--undo")
    assert file.read_text() == text
