"""The configuration that the manifests use, and backup and restore as docs/deploy.md has them."""

import shutil

import pytest

from fleet.client import Client, send
from store.postgres import Postgres
from support import tool


@pytest.fixture
def postgres():
    server = Postgres()
    yield server
    server.remove()


def test_the_kubernetes_configuration_serves_its_agent_and_nobody_else(project, mock, postgres):
    mock.tools = [tool("get_record", "Gets a record.")]
    shutil.copy(project.tools.repository / "deploy/kubernetes/pinhold.toml", project.config)
    project.env |= {"CRM_URL": mock.url, "CRM_TOKEN": "crm"}
    project.pin()
    project.env |= {
        "DATABASE_URL": postgres.url("postgres"),
        "PINHOLD_STATE_KEY": "0123456789abcdef" * 4,
        "METRICS_TOKEN": "metrics-0123456789abcdef",
        "SUPPORT_BOT_TOKEN": "bot-0123456789abcdef",
    }
    gateway = project.serve()
    assert send(f"{gateway.url}/readyz", None, {"Host": "10.1.2.3:7400"}).status == 200
    call, host = {"name": "get_record"}, {"Host": "mcp.example.com"}
    assert Client(gateway.url).request("crm", "tools/call", call, host).status == 401
    login = {"Authorization": "Bearer bot-0123456789abcdef", **host}
    assert Client(gateway.url).request("crm", "tools/call", call, login).ran
    assert len(mock.calls) == 1


@pytest.mark.parametrize("store", ["postgres", "sqlite"])
def test_a_restored_backup_has_the_blocks_and_shows_what_was_lost(project, mock, postgres, store):
    mock.tools = [tool("get_record", "Gets a record."), tool("get_note", "Gets a note.")]
    url = postgres.url(postgres.new_database()) if store == "postgres" else ""
    project.env |= {"DATABASE_URL": url, "KEY": "0123456789abcdef" * 4}
    project.append('[store]\nurl = "${DATABASE_URL:-}"\nkey = "${KEY}"')
    project.add("dns", mock.url)
    project.pin()
    project.run("block", "dns:get_note")
    gateway, home = project.serve(), project.env["PINHOLD_HOME"]
    assert Client(gateway.url).call("dns", "get_record").ran

    if url:
        project.execute("pg_dump", "--format=custom", "--file=backup", url)
    else:
        gateway.process.stop()
        project.execute("cp", "-a", home, "backup")
    gateway.process.stop()
    project.run("block", "--agent", "later")
    (project.folder / "later.txt").write_text(project.run("log", "checkpoint").stdout)

    shutil.rmtree(home)
    if url:
        url = project.env["DATABASE_URL"] = postgres.url(postgres.new_database())
        project.execute("pg_restore", "--no-owner", "--dbname", url, "backup")
    else:
        project.execute("cp", "-a", "backup", home)
    project.run("log", "verify")
    project.run("log", "verify", "--checkpoints", "later.txt", status=1)
    client = Client(project.serve().url)
    assert client.call("dns", "get_note").reason == "blocked"
    assert client.call("dns", "get_record").ran
    project.run("log", "verify")
