"""Puts a fleet under load through seeded faults, then judges it by its servers' own records.

The seed fixes the order and length of the faults and each agent's work, though not their timing.
Every kind of fault happens at least once, however short the run. Replica 0 is never restarted, so
that a leak in it would show.
"""

import argparse
import contextlib
import errno
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from fleet.client import Client
from fleet.cluster import STDIO_SERVER, Cluster, Replica
from fleet.judge import Episode, judge
from fleet.load import Load
from support import wait_for


@contextlib.contextmanager
def disk(size: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        options = f"size={size},mode=755"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def full(folder: Path) -> Iterator[None]:
    with tempfile.TemporaryFile(dir=folder, buffering=0) as ballast:
        size = max(1, shutil.disk_usage(folder).free - 2**20)
        os.posix_fallocate(ballast.fileno(), 0, size)
        ballast.seek(size)
        try:
            while True:
                ballast.write(bytes(4096))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        yield


@contextlib.contextmanager
def cut_off(*replicas: Replica) -> Iterator[None]:
    for replica in replicas:
        replica.relay.silent = True
    wait_for("/readyz to fail", lambda: not any(replica.is_ready() for replica in replicas))
    yield
    for replica in replicas:
        replica.relay.silent = False


class Faults:
    def __init__(self, fleet: Cluster, seed: int, disks: list[Path], longest: float) -> None:
        self.fleet = fleet
        self.chance = random.Random(f"{seed}-fleet")
        self.server_chance = random.Random(f"{seed}-servers")
        self.database_disk, self.replica_disk = disks
        self.longest = longest
        self.episodes: list[Episode] = []
        self.done: Counter[str] = Counter()

    def last(self) -> None:
        time.sleep(self.chance.uniform(1, self.longest))

    def replica_killed(self) -> None:
        replica = self.chance.choice(self.fleet.replicas[1:])
        replica.process.popen.kill()
        replica.process.popen.wait()
        self.last()
        replica.start()

    def replica_restarted(self) -> None:
        replica = self.chance.choice(self.fleet.replicas[1:])
        replica.process.popen.terminate()
        assert replica.process.popen.wait() == 0, replica.process.output()
        replica.start()

    def database_crashed(self) -> None:
        self.fleet.postgres.crash()
        self.last()
        self.fleet.postgres.start()

    def database_cut_off(self) -> None:
        with cut_off(*self.fleet.replicas):
            self.last()

    def database_disk_full(self) -> None:
        with full(self.database_disk):
            self.last()
        # PostgreSQL gives up if it is its own log that finds no room.
        time.sleep(1)
        if not self.fleet.postgres.is_running():
            self.fleet.postgres.start()

    def cut_off_with_a_full_disk(self) -> None:
        with full(self.replica_disk), cut_off(self.chance.choice(self.fleet.replicas)):
            self.last()

    def drift(self) -> None:
        self.fleet.show_drift(self.chance.choice(self.fleet.replicas), len(self.episodes) + 1)
        self.end_episode(recovered=None)

    def drift_while_cut_off(self) -> None:
        replica = self.chance.choice(self.fleet.replicas)
        with cut_off(replica):
            self.fleet.show_drift(replica, len(self.episodes) + 1)
            self.last()
        self.fleet.wait_until_ready()
        self.end_episode(recovered=time.time())

    def end_episode(self, recovered: float | None) -> None:
        def all_say(reason: str) -> bool:
            clients = (Client(replica.url) for replica in self.fleet.replicas)
            return all(c.call("wiki", "get_record", n=0).reason == reason for c in clients)

        wait_for("the quarantine", lambda: all_say("tool_poisoned"))
        time.sleep(3)
        self.episodes.append(Episode(recovered, released=time.time()))
        self.fleet.project.run("release", "wiki:get_record")
        wait_for("the release", lambda: all_say("ran"))

    def server_crashed(self) -> None:
        name = self.server_chance.choice(["dns", STDIO_SERVER])
        order = self.fleet.order(name, "crash")
        wait_for("a call to crash on", lambda: not order.exists())
        if name != STDIO_SERVER:
            self.fleet.servers[name].popen.wait()
            time.sleep(self.server_chance.uniform(0, 2))
            self.fleet.start_server(name)

    def server_hung(self) -> None:
        order = self.fleet.order(self.server_chance.choice(["dns", "vault", STDIO_SERVER]), "hang")
        time.sleep(self.server_chance.uniform(1, 6))
        order.unlink()

    def inflict(self, fault: Callable[[], None]) -> None:
        print(time.strftime("%T"), fault.__name__.replace("_", " "), file=sys.stderr, flush=True)
        fault()
        self.done[fault.__name__] += 1

    def on_the_fleet(self, seconds: float) -> None:
        kinds: list[Callable[[], None]] = [
            self.replica_killed,
            self.replica_restarted,
            self.database_crashed,
            self.database_cut_off,
            self.database_disk_full,
            self.cut_off_with_a_full_disk,
            self.drift,
            self.drift_while_cut_off,
        ]
        end, first = time.monotonic() + seconds, True
        while first or time.monotonic() < end:
            for fault in self.chance.sample(kinds, len(kinds)):
                if first or time.monotonic() < end:
                    self.inflict(fault)
                    self.fleet.wait_until_ready()
                    self.last()
            first = False

    def on_the_servers(self, over: threading.Event, errors: list[Exception]) -> None:
        try:
            while not over.wait(self.server_chance.uniform(1, 2 * self.longest)):
                turn = self.done["server_crashed"] > self.done["server_hung"]
                self.inflict(self.server_hung if turn else self.server_crashed)
        except Exception as error:
            errors.append(error)


def main() -> int:
    parser = argparse.ArgumentParser(prog="examples/fleet/run faults", description=__doc__)
    option = parser.add_argument
    option("--seed", type=int, default=1)
    option("--seconds", type=float, default=0, help="how long to go on after each kind was tried")
    option("--longest", type=float, default=12, help="the longest fault or calm (default: 12 s)")
    option("--agents", type=int, default=6)
    option("--pause", type=float, default=0.25, help="between an agent's calls (default: 0.25 s)")
    option("--delay", type=float, default=1, help="allowed for a quarantine (default: 1 s)")
    args = parser.parse_args()

    root = Path(tempfile.mkdtemp(prefix="fleet-"))
    print(f"Logs and records are in {root} until the run has passed.", file=sys.stderr)
    with disk("400m") as database, disk("16m") as homes, Cluster(root, database, homes) as fleet:
        fleet.postgres.query("ALTER SYSTEM SET max_wal_size = '64MB'")
        fleet.postgres.query("SELECT pg_reload_conf()")
        faults, over = Faults(fleet, args.seed, [database, homes], args.longest), threading.Event()
        load = Load(fleet, args.seed, args.agents, args.pause)
        servers = threading.Thread(target=faults.on_the_servers, args=(over, load.errors))
        servers.start()
        try:
            faults.on_the_fleet(args.seconds)
        finally:
            over.set()
            servers.join()
            load.stop()
            shutil.copy(fleet.postgres.folder / "log", root / "postgres.log")
        print("faults:", ", ".join(f"{kind} {n}" for kind, n in sorted(faults.done.items())))
        passed = judge(fleet, load, faults.episodes, args.delay)
    if passed:
        shutil.rmtree(root)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
