"""PostgreSQL, three replicas that share no state but it, nginx, and servers that keep records."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import sys
from pathlib import Path
from typing import Any, Self

from fleet.client import send
from store.postgres import Postgres, Relay
from support import Process, Project, Tools, wait_for, wait_for_port

EXAMPLE = Path(__file__).parents[3] / "examples/fleet"
SERVER = [sys.executable, "-IS", str(Path(__file__).with_name("server.py"))]
HTTP_SERVERS = ["dns", "vault", "wiki"]
STDIO_SERVER = "notes"
WEBHOOK = "webhook"


def lasting_port() -> int:
    """A free port below those that the system hands out, so that it stays free over a restart."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Replica:
    def __init__(self, name: str, project: Project, postgres: Postgres, homes: Path) -> None:
        self.name = name
        self.project = project
        self.relay = Relay(postgres.port)
        self.home = homes / f"replica-{name}"
        self.port, self.admin_port = lasting_port(), lasting_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.admin_url = f"http://127.0.0.1:{self.admin_port}"
        self.env = project.env | {
            "REPLICA": name,
            "PINHOLD_HOME": str(self.home),
            "DATABASE_URL": postgres.url("postgres", "localhost", self.relay.port),
        }
        self.starts = 0
        self.start()

    def start(self) -> None:
        self.starts += 1
        command = [str(self.project.tools.pinhold), "serve", "--listen", f"127.0.0.1:{self.port}"]
        command += ["--admin-listen", f"127.0.0.1:{self.admin_port}"]
        log = self.project.root / f"replica-{self.name}-{self.starts}.log"
        self.process = Process(command, log, self.project.folder, self.env)

    def is_ready(self) -> bool:
        assert self.process.popen.poll() is None, f"a replica exited:\n{self.process.output()}"
        return send(f"{self.url}/readyz").status == 200


class Cluster:
    """The database and the replicas keep their state in `database_disk` and `replica_disk`.
    `edits` replaces text in the example's configuration."""

    def __init__(
        self,
        root: Path,
        database_disk: Path | None = None,
        replica_disk: Path | None = None,
        edits: dict[str, str] | None = None,
    ) -> None:
        if missing := [name for name in ["pg_config", "nginx"] if not shutil.which(name)]:
            sys.exit(
                f"missing: {', '.join(missing)}; on Debian, install postgresql and nginx-light"
            )
        self.root = root
        self.ports = {name: lasting_port() for name in [*HTTP_SERVERS, WEBHOOK]}
        self.servers: dict[str, Process] = {}
        self.replicas: list[Replica] = []
        with contextlib.ExitStack() as stack:
            self.postgres = Postgres(database_disk, lasting_port())
            stack.callback(self.postgres.remove)
            tools = Tools(Path(os.environ["PINHOLD_BIN"]), root)
            self.project = stack.enter_context(Project(tools, root))
            self._configure(edits or {})
            stack.callback(self.stop_replicas)
            for name in "012":
                replica = Replica(name, self.project, self.postgres, replica_disk or root)
                self.replicas.append(replica)
            self.wait_until_ready()
            self.url = self._start_nginx()
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _configure(self, edits: dict[str, str]) -> None:
        project = self.project
        project.env |= {
            "DATABASE_URL": self.postgres.url("postgres", "localhost"),
            "PINHOLD_STATE_KEY": secrets.token_hex(32),
            "WEBHOOK_URL": f"http://127.0.0.1:{self.ports[WEBHOOK]}/",
            "REPLICA": "none",
        }
        text = (EXAMPLE / "pinhold.toml").read_text()
        for old, new in edits.items():
            text = text.replace(old, new)
        project.append(text)
        shutil.copy(self.postgres.ca, project.folder / "db-ca.pem")
        for name in self.ports:
            self.start_server(name)
        waits = 'timeout = "3s"\nstart_timeout = "20s"\n'
        for name in HTTP_SERVERS:
            url = f"http://127.0.0.1:{self.ports[name]}/mcp"
            project.add(name, url, waits + 'headers = { X-Replica = "${REPLICA}" }')
        command = [*SERVER, str(self.root / STDIO_SERVER)]
        project.add(STDIO_SERVER, command, waits + 'env = { REPLICA = "${REPLICA}" }')
        project.pin()

    def _start_nginx(self) -> str:
        port, config = lasting_port(), self.root / "nginx.conf"
        text = (EXAMPLE / "nginx.conf").read_text().replace("@PORT@", str(port))
        for replica in self.replicas:
            text = text.replace(f"@REPLICA{replica.name}@", str(replica.port))
        config.write_text(text)
        self.project.start("nginx", "-p", self.root, "-e", "stderr", "-c", config)
        wait_for_port(port)
        return f"http://127.0.0.1:{port}"

    def start_server(self, name: str) -> None:
        self.servers[name] = self.project.start(*SERVER, self.root / name, str(self.ports[name]))
        wait_for_port(self.ports[name])

    def stop_replicas(self) -> None:
        for replica in self.replicas:
            replica.process.stop()

    def wait_until_ready(self) -> None:
        wait_for("every replica", lambda: all(replica.is_ready() for replica in self.replicas))

    def order(self, server: str, order: str, text: str = "") -> Path:
        """Leaves one of the files that server.py obeys."""
        draft = self.root / f"{server}.{order}.new"
        draft.write_text(text)
        return draft.rename(self.root / f"{server}.{order}")

    def show_drift(self, replica: Replica, episode: int) -> None:
        """`wiki` shows one replica a changed `get_record` once, and then changes back."""
        order = self.order("wiki", f"drift-{replica.name}", str(episode))
        wait_for("the changed list to be fetched", lambda: not order.exists())

    def records(self, server: str, event: str) -> list[dict[str, Any]]:
        journal = self.root / f"{server}.jsonl"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]

    def calls(self, server: str, n: int) -> list[dict[str, Any]]:
        return [call for call in self.records(server, "call") if call["n"] == n]

    def posts(self, key: str) -> list[dict[str, Any]]:
        """That member of each webhook post that has it."""
        return [post[key] for post in self.records(WEBHOOK, "post") if key in post]
