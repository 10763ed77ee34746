"""Measures what each kind of call costs PostgreSQL, from the database's own counters."""

import itertools
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from fleet.client import Client, send
from fleet.cluster import Cluster

COUNTERS = "SELECT pg_snapshot_xmax(pg_current_snapshot()), pg_current_wal_insert_lsn() - '0/0'"
QUIET = {'interval = "2s"': 'interval = "4m"', 'hold = "2s"': 'hold = "0s"', "webhook =": "#"}


def measure(fleet: Cluster, name: str, count: int, at_once: int, job: Callable[[], bool]) -> None:
    def counters() -> list[int]:
        time.sleep(1)
        return [int(value) for value in fleet.postgres.query(COUNTERS).split("|")]

    assert job()
    before, began = counters(), time.monotonic()
    with ThreadPoolExecutor(at_once) as pool:
        assert all(pool.map(lambda _: job(), range(count)))
    rate = count / (time.monotonic() - began)
    writes, log = ((now - then) / count for now, then in zip(counters(), before, strict=True))
    print(f"| {name} | {rate:.0f} | {writes:.3f} | {log:.0f} |", flush=True)


with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), edits=QUIET) as fleet:
    fleet.postgres.crash()
    fleet.postgres.start(fsync=True)
    time.sleep(1)
    fleet.wait_until_ready()
    replica, numbers = fleet.replicas[0], itertools.count()
    client, api = Client(replica.url), f"{replica.admin_url}/api/v1/approvals"
    token = fleet.project.run("dashboard", "--api-token", "1h", "--role", "approver").stdout
    login = {"Authorization": f"Bearer {token.strip()}"}
    decisions: list[float] = []

    def ordinary() -> bool:
        return client.call("dns", "update_note", n=next(numbers)).ran

    def approved() -> bool:
        n = next(numbers)
        client.call("dns", "delete_zone", n=n)
        [request] = send(api, None, login).body["pending"]
        began = time.monotonic()
        send(f"{api}/{request['id']}/approve", {}, login)
        decisions.append(time.monotonic() - began)
        return client.call("dns", "delete_zone", n=n).ran

    print("| Call | Calls a second | Write transactions each | WAL bytes each |\n|---|---|---|---|")
    measure(fleet, "Ordinary", 2000, 8, ordinary)
    measure(fleet, "New credential", 20, 1, lambda: client.call("vault", "get_login", n=1).ran)
    measure(fleet, "Approved", 50, 1, approved)
    print(f"\nA decision, which is one durable write: {median(decisions) * 1000:.1f} ms (median)")
