"""Five real servers, added, pinned and used as a new user would, under default settings."""

import json
from dataclasses import dataclass

import pytest

from .sdks import PYTHON_1, PYTHON_2, TYPESCRIPT_1, TYPESCRIPT_2, Step, call, text_of

NAMES = ["filesystem", "memory", "everything", "git", "time"]


@dataclass
class Server:
    args: list[str]
    # Each step, with text that its result must hold.
    work: list[tuple[Step, str]]


@pytest.fixture
def servers(project):
    work = project.root / "work"
    project.execute("git", "init", "-q", work)
    author = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    project.execute("git", "-C", work, *author, "commit", "--allow-empty", "-m", "Begin the notes")
    note = str(work / "note.txt")
    entity = {"name": "Ann", "entityType": "person", "observations": ["likes tea"]}
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    return {
        "filesystem": Server(
            [str(work)],
            [
                (call("write_file", path=note, content='né "1"\n'), "note.txt"),
                (call("read_text_file", path=note), 'né "1"\n'),
            ],
        ),
        "memory": Server(
            [],
            [(call("create_entities", entities=[entity]), ""), (call("read_graph"), "likes tea")],
        ),
        "everything": Server(
            [],
            [
                (call("echo", message="hello"), "hello"),
                (call("get-sum", a=2, b=3), "5"),
                (call("get-structured-content", location="Chicago"), "temperature"),
                (call("trigger-elicitation-request"), "Ann"),
                (call("trigger-long-running-operation", duration=0.2, steps=2), "completed"),
            ],
        ),
        "git": Server([], [(call("git_log", repo_path=str(work)), "Begin the notes")]),
        "time": Server([], [(call("convert_time", time="12:00", **zones), "21:00")]),
    }


def add(project, name, server):
    # The memory server would otherwise write beside its own code.
    memory = ["--env", f"MEMORY_FILE_PATH={project.root / 'graph.jsonl'}"] * (name == "memory")
    project.run("add", name, *memory, "--", f"mcp-server-{name}", *server.args)


def use(project, sdk, endpoint, work):
    """Runs the steps, and returns the tools that the client then sees."""
    steps = [*(step for step, _ in work), ("tools/list", {})]
    report = sdk.run(project, endpoint, steps)
    *outcomes, listed = report["outcomes"]
    for (step, expected), outcome in zip(work, outcomes, strict=True):
        assert expected in text_of(outcome), (str(sdk), endpoint, step)
        assert "pinhold" not in text_of(outcome), "an honest result was given a warning"
    return {tool["name"]: tool for tool in listed["result"]["tools"]}


def assert_no_alarm(project, gateway):
    project.run("audit")
    status = json.loads(project.run("status", "--format", "json").stdout)
    assert {tool["state"] for tool in status["tools"]} == {"pinned"}
    assert "mcp-poisoning-evt" not in gateway.process.output()


@pytest.mark.parametrize("name", NAMES)
def test_a_server_works_with_each_client_over_both_transports(project, servers, name):
    server = servers[name]
    add(project, name, server)
    project.pin()
    gateway = project.serve()
    direct = use(project, TYPESCRIPT_1, [f"mcp-server-{name}", *server.args], [])
    # Offered only to a client that samples, which pinhold does not claim to by default.
    direct.pop("trigger-sampling-request", None)

    for endpoint in (gateway.endpoint(name), [project.tools.pinhold, "stdio", name]):
        assert use(project, TYPESCRIPT_1, endpoint, server.work) == direct
        for sdk in (TYPESCRIPT_2, PYTHON_1, PYTHON_2):
            # The Python clients declare a kind of elicitation that adds this tool.
            seen = use(project, sdk, endpoint, server.work).keys() - {"trigger-url-elicitation"}
            assert seen == direct.keys(), sdk
    assert_no_alarm(project, gateway)


def test_all_five_work_merged(project, servers):
    work = []
    for name, server in servers.items():
        add(project, name, server)
        for (_, params), expected in server.work:
            # Longer names are shortened, which the wire tests cover.
            if len(merged := f"{name}__{params['name']}") <= 40:
                work.append((call(merged, **params["arguments"]), expected))
    project.pin()
    gateway = project.serve()
    use(project, PYTHON_2, gateway.endpoint(), work)
    tools = use(project, TYPESCRIPT_1, [project.tools.pinhold, "stdio"], work)
    assert {name.split("__")[0] for name in tools} == set(NAMES)
    assert_no_alarm(project, gateway)
