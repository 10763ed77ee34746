"""The manual's configuration, rules and command lines are ones that the binary takes."""

import json
import re
import shlex
import tomllib

import pytest

from manual.pages import PAGES, Page, lines

PLACEHOLDERS = {"ADDR": "127.0.0.1:1", "CLASS": "read-only", "ROLE": "viewer", "TIME": "1h"}


def blocks(language):
    return [
        pytest.param(code, id=f"{page}-{number}")
        for page in PAGES
        for number, code in enumerate(page.blocks(language), 1)
        if "[[case]]" not in code
    ]


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {inline(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)


def completed(fragment):
    """Adds what a page leaves out because it has been shown elsewhere."""
    config = tomllib.loads(fragment)
    for server in config.get("servers", {}).values():
        if not server.keys() & {"command", "url", "wasm"}:
            server["url"] = "https://example.com/mcp"
    config.setdefault("identity", {"folder": "identity"})
    return "".join(f"{key} = {inline(value)}\n" for key, value in config.items())


def load(project, fragment, status=0):
    project.config.write_text(completed(fragment))
    # This command reads the whole configuration, and contacts nothing that it names.
    return project.run("policy", "init", status=status)


@pytest.mark.parametrize("code", blocks("toml"))
def test_toml_loads(project, code):
    load(project, code)


def test_the_example_of_a_mistake_is_what_is_printed(project):
    project.append('[watch]\nintervall = "5s"')
    shown = Page("docs/configuration.md").block("", "intervall")
    assert project.run("policy", "init", status=2).stderr == shown


@pytest.mark.parametrize("code", blocks("rego"))
def test_rego_compiles(project, code):
    (project.folder / "page.rego").write_text(code)
    case = 'name = "a plain call"\nserver = "crm"\ntool = "get_user"\nexpect = "allow"'
    (project.folder / "page.cases.toml").write_text(f"[[case]]\n{case}\n")
    project.run("policy", "test", ".")


@pytest.mark.parametrize("code", blocks("json"))
def test_json_parses(code):
    assert json.loads(code)


def commands(project):
    listed = project.run("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    return set(re.findall(r"^  (\S+)", listed, re.MULTILINE)) - {"help"}


def command_lines(page, names):
    """The arguments of each `pinhold …` in code, and of each span such as `trust add FILE`."""
    code = [line for block in page.blocks("sh", "console", "yaml") for line in lines(block)]
    spans = [f"pinhold {s}" if s.split()[0] in names and " " in s else s for s in page.spans]
    for line in code + spans:
        found = re.search(r"(?:^|[$:-] |\$\()pinhold ([a-z][^#|>;&)]*)", line)
        if found and " = " not in line:
            words = shlex.split(re.sub(r"[][…]|\.\.\.", "", found[1]))
            yield tuple(PLACEHOLDERS.get(word, word) for word in words)


def complaint(project, words):
    """The parser stops at `--help`, having checked all before it, so nothing is run."""
    ours = words[: words.index("--")] if "--" in words else words
    error = project.run(*ours, "--help", status=None).stderr
    # Prose may name an option without giving its value.
    return "" if "a value is required" in error else error


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_parser_takes_each_command_line(project, page):
    for words in set(command_lines(page, commands(project))):
        assert not complaint(project, words), words


def test_a_wrong_snippet_would_be_noticed(project):
    found = set(command_lines(Page("docs/ci.md"), commands(project)))
    assert {("audit", "--format", "sarif"), ("pin", "--propose")} <= found
    for wrong in ["pins", "pin --acept x", "audit --format xml", "trust ad x", "export a b"]:
        assert complaint(project, wrong.split()), wrong
    assert "refrsh" in load(project, '[servers.crm.source]\nrefrsh = "5m"', status=2).stderr


def test_the_table_of_commands_is_complete(project):
    table = Page("docs/commands.md").text.partition("\n## ")[0]
    cells = " ".join(re.findall(r"^\| (`[^|]+)\|", table, re.MULTILINE))
    assert set(re.findall(r"[\w-]+", cells)) == commands(project)
