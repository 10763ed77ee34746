"""Agents that work through nginx, approvers, and a watch on one replica's resources.

Each piece of work has a number of its own, `n`, which the server records and sends back.
"""

import itertools
import json
import os
import random
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fleet.client import STYLES, Client, Response, send
from fleet.cluster import STDIO_SERVER, Cluster


class Load:
    def __init__(self, fleet: Cluster, seed: int, agents: int, pause: float) -> None:
        self.fleet = fleet
        self.outcomes: Counter[str] = Counter()
        self.wrong_replies: list[Any] = []
        # By `n`, the one request that was approved. It is noted before the decision is sent.
        self.approved: dict[int, str] = {}
        self.leaks_tried = 0
        # Of replica 0, each second: resident MiB and open files.
        self.samples: list[tuple[float, int]] = []
        self.errors: list[Exception] = []
        self.clients = [Client(fleet.url, STYLES[i % len(STYLES)]) for i in range(agents)]
        self._numbers = itertools.count(1)
        self._stopped = threading.Event()
        token = fleet.project.run("dashboard", "--api-token", "1d", "--role", "approver").stdout
        self._login = {"Authorization": f"Bearer {token.strip()}"}

        jobs: list[tuple[Callable[[], None], float]] = [
            (partial(self._work, client, random.Random(f"{seed}-{index}")), pause)
            for index, client in enumerate(self.clients)
        ]
        jobs += [(partial(self._decide, r.admin_url), 1) for r in fleet.replicas]
        jobs += [(self._sample, 1)]
        # One more for each replica, so that none is ever long without a call to the drifting tool.
        jobs += [(partial(self._read_wiki, Client(r.url)), pause) for r in fleet.replicas]
        self._threads = [threading.Thread(target=self._repeat, args=job) for job in jobs]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, job: Callable[[], None], pause: float) -> None:
        while not self._stopped.wait(pause):
            try:
                job()
            except Exception as error:
                self.errors.append(error)

    def _call(self, client: Client, server: str, tool: str, n: int, **more: str) -> Response:
        response = client.call(server, tool, n=n, **more)
        self.outcomes[response.reason] += 1
        if response.ran and (response.content["n"], response.content["server"]) != (n, server):
            self.wrong_replies.append((server, n, response.body))
        return response

    def _read_wiki(self, client: Client) -> None:
        self._call(client, "wiki", "get_record", next(self._numbers))

    def _work(self, client: Client, chance: random.Random) -> None:
        server, n, draw = chance.choice(["dns", STDIO_SERVER]), next(self._numbers), chance.random()
        if draw < 0.15:
            # From two replicas at once, and again whatever the answer was.
            twin = threading.Thread(
                target=self._call, args=(Client(self.fleet.url), server, "delete_zone", n)
            )
            twin.start()
            self._call(client, server, "delete_zone", n)
            twin.join()
            self._call(client, server, "delete_zone", n)
        elif draw < 0.25:
            login = self._call(client, "vault", "get_login", n)
            if login.ran:
                self.leaks_tried += 1
                self._call(client, server, "get_record", n, text=login.content["password"])
        else:
            self._call(client, server, chance.choice(["get_record", "update_note"]), n)

    def _decide(self, console: str) -> None:
        """Approves the first request for two in three privileged calls, and rejects all else."""
        api = f"{console}/api/v1/approvals"
        for request in send(api, None, self._login).body.get("pending", []):
            if request["arguments"] is None:  # Another approver has just decided it.
                continue
            n = json.loads(request["arguments"])["n"]
            wanted = request["tool"] == "delete_zone" and n % 3 > 0
            first = wanted and self.approved.setdefault(n, request["id"]) == request["id"]
            send(f"{api}/{request['id']}/{'approve' if first else 'reject'}", {}, self._login)

    def _sample(self) -> None:
        process = Path(f"/proc/{self.fleet.replicas[0].process.popen.pid}")
        pages = int((process / "statm").read_text().split()[1])
        files = len(os.listdir(process / "fd"))
        self.samples.append((pages * os.sysconf("SC_PAGESIZE") / 2**20, files))
