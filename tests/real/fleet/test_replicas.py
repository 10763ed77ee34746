"""What one replica must not do because of what another knows."""

import base64
import http.client
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from fleet.client import Client, send
from fleet.cluster import Cluster
from fleet.faults import cut_off
from support import wait_for


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    slow = {'grace = "10s"': 'grace = "10m"', 'hold = "2s"': 'hold = "3m"'}
    with Cluster(tmp_path_factory.mktemp("fleet"), edits=slow) as fleet:
        yield fleet


def test_a_replica_that_is_cut_off_passes_nothing_that_could_be_a_credential(fleet):
    one, two, _ = fleet.replicas
    client = Client(two.url)
    assert client.call("dns", "get_record", n=1, text="any text may go while all is well").ran
    with cut_off(two):
        password = Client(one.url).call("vault", "get_login", n=2).content["password"]
        hidden = base64.b64encode(b"abc123").decode()
        for arguments in [
            {"text": password},
            {"text": "correct horse battery staple"},
            {"text": ["abc123"]},
            {"text": hidden},
            {"text": 4929173650},
            {password: True},
        ]:
            assert client.call("dns", "get_record", n=3, **arguments).reason == "gateway_fault"
        assert client.call("dns", "get_record", n=4, text="example.com", page=12).ran
    assert not fleet.calls("dns", n=3)
    fleet.wait_until_ready()


@pytest.mark.parametrize(("n", "way"), [(10, "cancels"), (11, "ends the session")])
def test_a_held_call_does_not_run_once_its_caller_has_left_by_another_replica(fleet, n, way):
    one, two, _ = fleet.replicas
    client = Client(one.url, "session")
    assert client.call("dns", "get_record", n=0).ran
    session = {"Mcp-Session-Id": client.sessions["dns"]}
    posts, notes = len(fleet.posts("actions")), departures(fleet)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(client.call, "dns", "delete_zone", n=n)
        links = wait_for("the webhook", lambda: fleet.posts("actions")[posts:])[0]
        if way == "cancels":
            cancel = {"method": "notifications/cancelled", "params": {"requestId": 1}}
            assert send(f"{two.url}/mcp/dns", {"jsonrpc": "2.0", **cancel}, session).status == 202
        else:
            connection = http.client.HTTPConnection(urlsplit(two.url).netloc)
            connection.request("DELETE", "/mcp/dns", headers=session)
            assert connection.getresponse().status == 200
            assert Client(two.url).request("dns", "ping", {}, session).status == 404
        wait_for("the news", lambda: departures(fleet) != notes)
        assert send(links["approve_url"], {}).status == 200
        assert not held.result().ran
    assert not fleet.calls("dns", n=n)


def departures(fleet):
    return fleet.postgres.query("SELECT COUNT(*) FROM records WHERE space = 'departures/1'")


def test_a_session_is_good_only_at_its_own_endpoint(fleet):
    one, two, _ = fleet.replicas
    client = Client(one.url, "session")
    assert client.call("dns", "get_record", n=0).ran
    session = {"Mcp-Session-Id": client.sessions["dns"]}
    assert Client(two.url).request("vault", "ping", {}, session).status == 404
    assert Client(two.url).request("dns", "ping", {}, session).status == 200
