"""Three promises, each tried across replicas and judged by what the servers received."""

import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from fleet.client import Client, send
from fleet.cluster import Cluster
from support import wait_for


def held_on_one_approved_on_another_run_on_the_third(fleet: Cluster) -> None:
    one, two, three = fleet.replicas
    assert Client(one.url).call("dns", "delete_zone", n=1).reason == "approval_pending"
    assert not fleet.calls("dns", n=1)

    link = urlsplit(wait_for("the webhook", lambda: fleet.posts("actions"))[0]["approve_url"])
    assert send(f"{two.admin_url}{link.path}?{link.query}", {}).status == 200
    assert Client(three.url).call("dns", "delete_zone", n=1).ran
    for replica in fleet.replicas:
        assert Client(replica.url).call("dns", "delete_zone", n=1).reason == "approval_pending"
    assert [call["replica"] for call in fleet.calls("dns", n=1)] == [three.name]


def a_credential_read_through_one_is_held_on_another(fleet: Cluster) -> None:
    one, two, _ = fleet.replicas
    password = Client(one.url).call("vault", "get_login", n=2).content["password"]
    sent = Client(two.url).call("dns", "get_record", n=3, text=password)
    assert sent.reason == "approval_pending"
    assert not fleet.calls("dns", n=3)


def a_session_needs_no_sticky_routing(fleet: Cluster) -> None:
    client = Client(fleet.url, "session")
    assert all(client.call("dns", "get_record", n=4).ran for _ in range(6))
    assert client.handshakes == 1
    assert len({call["replica"] for call in fleet.calls("dns", n=4)}) == 3


def drift_seen_by_one_blocks_on_all(fleet: Cluster) -> None:
    clients = [Client(replica.url) for replica in fleet.replicas]
    assert all(client.call("wiki", "get_record", n=5).ran for client in clients)
    fleet.show_drift(fleet.replicas[0], episode=1)

    def all_refuse() -> bool:
        return all(c.call("wiki", "get_record", n=5).reason == "tool_poisoned" for c in clients)

    wait_for("the quarantine", all_refuse)
    assert Client(fleet.url).call("wiki", "get_record", n=6).reason == "tool_poisoned"
    assert not fleet.calls("wiki", n=6)
    assert [shown["replica"] for shown in fleet.records("wiki", "drift")] == ["0"]
    wait_for("the alert", lambda: fleet.posts("alert"))
    time.sleep(1)
    assert len(fleet.posts("alert")) == 1


def the_log_verifies(fleet: Cluster) -> None:
    fleet.project.run("log", "verify")


with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
    print(f"PostgreSQL, three replicas and nginx are up, at {cluster.url}/mcp")
    for check in [
        held_on_one_approved_on_another_run_on_the_third,
        a_credential_read_through_one_is_held_on_another,
        a_session_needs_no_sticky_routing,
        drift_seen_by_one_blocks_on_all,
        the_log_verifies,
    ]:
        check(cluster)
        print("ok:", check.__name__.replace("_", " "), flush=True)
