"""The store on a real PostgreSQL: the whole suite, replicas, TLS, and the database going away."""

import json
import os
import re
import subprocess
import time
import urllib.error
import urllib.request

import pytest

from store.postgres import Postgres, Relay
from support import MockServer, tool, wait_for

# Made in two parts, so that no scanner takes this file for a leak.
CREDENTIAL = "ghp" + "_Zq8Rk2Lm9Xv4Tb7Nc1Hd6Jw3Ys5Pf0Ga8Ue2"
TOOLS = [
    tool("get_record", "Gets a DNS record."),
    tool("update_note", "Updates a note."),
    tool("delete_zone", "Deletes a DNS zone."),
]


@pytest.fixture(scope="module")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def relay(postgres):
    relay = Relay(postgres.port)
    yield relay
    relay.close()


def set_up(project, mock, url, store=""):
    mock.tools = TOOLS
    project.env |= {"DATABASE": url, "KEY": "0123456789abcdef" * 2}
    project.append(f'[store]\nurl = "${{DATABASE:-}}"\nkey = "${{KEY}}"\n{store}')
    project.append('[approvals]\nhold = "0s"\ndesktop = false')
    project.add("dns", mock.url)


def replica(project, name):
    """A gateway that shares no file with the others but the configuration."""
    home = project.env["PINHOLD_HOME"]
    project.env["PINHOLD_HOME"] = f"{home}-{name}"
    gateway = project.serve()
    project.env["PINHOLD_HOME"] = home
    return gateway


def runs(gateway, name, arguments=None, server="dns"):
    reply = gateway.call(server, name, arguments)
    return "result" in reply and not reply["result"].get("isError")


def ready(gateway):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return direct.open(f"{gateway.url}/readyz").status == 200
    except urllib.error.HTTPError:
        return False


def calls_in_log(project):
    return len(project.run("log", "export", "--kind", "call").stdout.splitlines())


def test_the_store_suite_passes(tools, postgres):
    database = postgres.new_database()
    subprocess.run(
        [os.environ.get("CARGO", "cargo"), "test", "-p", "pinhold-store", "--test", "store"],
        cwd=tools.repository,
        env=os.environ | {"PINHOLD_TEST_POSTGRES": postgres.url(database)},
        check=True,
    )
    used = "SELECT COUNT(*) FROM pg_tables WHERE tablename = 'evidence'"
    assert int(postgres.query(used, database)) > 40


def test_replicas_share_approvals_credentials_blocks_and_drift(project, mock, postgres):
    database = postgres.new_database()
    url = postgres.url(database, "localhost")
    set_up(project, mock, url, f'ca = "{postgres.ca}"')
    with MockServer() as vault:
        vault.tools = [tool("get_key", "Gets a key.")]
        vault.results["get_key"] = CREDENTIAL
        project.add("vault", vault.url)
        project.pin()
        one, two, three = (replica(project, name) for name in "abc")
        assert runs(two, "get_record")
        assert runs(one, "get_key", server="vault")
        assert not runs(two, "get_record", {"name": CREDENTIAL})

    assert not runs(one, "delete_zone")
    requests = json.loads(project.run("approvals", "--format", "json").stdout)["requests"]
    assert [request["tool"] for request in requests] == ["get_record", "delete_zone"]
    project.run("approvals", "approve", requests[1]["id"])
    assert [runs(gateway, "delete_zone") for gateway in (three, two, one)] == [True, False, False]
    assert len(mock.calls) == 2

    project.run("block", "dns:update_note")
    wait_for("the block", lambda: not any(runs(g, "update_note") for g in (one, two, three)))
    # A privileged call makes one replica look, and the server then changes back.
    project.run("approvals", "approve", pending_id(project, "delete_zone"))
    mock.tools = [tool("get_record", "Unreviewed words."), *TOOLS[1:]]
    runs(one, "delete_zone")
    one.process.wait_for_line("descriptor_drift")
    mock.tools = TOOLS
    wait_for("the quarantine", lambda: not any(runs(g, "get_record") for g in (two, three)))

    project.run("log", "verify")
    clear = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'pinhold'"
    assert postgres.query(f"SELECT bool_and(ssl) FROM {clear} AND datname = '{database}'") == "t"


def pending_id(project, name):
    requests = json.loads(project.run("approvals", "--format", "json").stdout)["requests"]
    return next(request["id"] for request in requests if request["tool"] == name)


def test_a_wrong_certificate_key_or_password_is_refused_and_named(project, mock, postgres):
    database = postgres.new_database()
    good = postgres.url(database, "localhost")
    set_up(project, mock, good, f'ca = "{postgres.ca}"')
    project.run("log")
    for change, cause in [
        ({"DATABASE": postgres.url(database)}, "certificate"),
        ({"DATABASE": good.replace("hunter2", "hunter3")}, "password authentication failed"),
        ({"KEY": "f" * 32}, "store.key is not the key"),
        ({"KEY": "short"}, "at least 32"),
    ]:
        before = dict(project.env)
        project.env |= change
        error = project.run("log", status=2).stderr
        assert cause in error
        assert "hunter" not in error
        project.env = before
    project.env["DATABASE"] = ""
    project.run("log", "verify")


def test_an_address_may_be_written_as_providers_hand_it_out(project, mock, postgres):
    query = f"sslmode=verify-full&sslrootcert={postgres.ca}&channel_binding=require"
    set_up(project, mock, f"{postgres.url(postgres.new_database(), 'localhost')}?{query}")
    project.run("log")


def test_no_statement_is_kept_where_a_pooler_could_lose_it(project, mock, postgres, relay):
    set_up(project, mock, postgres.url(postgres.new_database(), port=relay.port))
    project.pin()
    names = re.findall(rb"P\0\0..(\w*)\0SELECT", bytes(relay.passed), re.DOTALL)
    assert set(names) == {b""}


def test_of_several_hosts_the_one_that_takes_writes_is_used(project, mock, postgres):
    database, standby = postgres.new_database(), Postgres()
    try:
        standby.query(f"CREATE DATABASE {database}")
        standby.query(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
        set_up(project, mock, postgres.url(database, f"127.0.0.1:{standby.port},127.0.0.1"))
        project.pin()
    finally:
        standby.remove()


def test_a_connection_that_has_turned_read_only_is_replaced(project, mock, postgres):
    set_up(project, mock, postgres.url(postgres.new_database()))
    project.pin()
    gateway = project.serve()
    assert runs(gateway, "update_note")
    try:
        postgres.query("ALTER SYSTEM SET default_transaction_read_only = on")
        postgres.query("SELECT pg_reload_conf()")
        wait_for("a refusal", lambda: not runs(gateway, "update_note"))
        # Only a new connection can write from now on, as after a failover.
        postgres.query(
            "BEGIN READ WRITE; ALTER ROLE gate SET default_transaction_read_only = off; END"
        )
        wait_for("recovery", lambda: runs(gateway, "update_note"))
    finally:
        postgres.query("ALTER SYSTEM RESET default_transaction_read_only")
        postgres.query("SELECT pg_reload_conf()")


@pytest.mark.parametrize("fault", ["crash", "silence"])
def test_only_reads_go_on_while_the_database_is_away(project, mock, postgres, relay, fault):
    port = relay.port if fault == "silence" else None
    set_up(project, mock, postgres.url(postgres.new_database(), port=port), 'grace = "10m"')
    project.pin()
    gateway = project.serve()
    assert not runs(gateway, "delete_zone")
    project.run("approvals", "approve", pending_id(project, "delete_zone"))
    assert runs(gateway, "update_note")

    if fault == "crash":
        postgres.crash()
    relay.silent = True
    try:
        # The marks are out of date by then, and a silence is not yet known to be an outage.
        time.sleep(0.5)
        assert runs(gateway, "get_record")
        wait_for("/readyz to fail", lambda: not ready(gateway))
        assert runs(gateway, "get_record")
        assert not runs(gateway, "get_record", {"name": CREDENTIAL})
        assert not runs(gateway, "update_note")
        assert not runs(gateway, "delete_zone")
        assert len(mock.calls) == 3
    finally:
        relay.silent = False
        if fault == "crash":
            postgres.start()

    wait_for("recovery", lambda: ready(gateway))
    assert runs(gateway, "delete_zone")
    wait_for("the spool", lambda: calls_in_log(project) == 4)
    project.run("log", "verify")


def test_reads_stop_after_the_grace_and_the_spool_survives_a_kill(project, mock, postgres):
    set_up(project, mock, postgres.url(postgres.new_database()), 'grace = "3s"')
    project.pin()
    gateway = project.serve()
    assert runs(gateway, "get_record")
    wait_for("its record", lambda: calls_in_log(project) == 1)
    postgres.crash()
    try:
        wait_for("/readyz to fail", lambda: not ready(gateway))
        wait_for("the grace to end", lambda: not runs(gateway, "get_record"))
        gateway.process.popen.kill()
    finally:
        postgres.start()
    project.serve()
    wait_for("the spool", lambda: calls_in_log(project) == len(mock.calls))
    project.run("log", "verify")


def test_a_commit_without_an_answer_is_recorded_once(project, mock, postgres, relay):
    set_up(project, mock, postgres.url(postgres.new_database(), port=relay.port))
    project.pin()
    gateway = project.serve()
    relay.lose_answer_to = b'"tool":"get_record"'
    assert runs(gateway, "get_record")
    assert relay.lose_answer_to is None
    wait_for("recovery", lambda: ready(gateway))
    assert runs(gateway, "update_note")
    gateway.process.stop()
    project.run("log")
    assert calls_in_log(project) == 2
    project.run("log", "verify")
