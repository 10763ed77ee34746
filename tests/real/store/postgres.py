"""A PostgreSQL server of the test's own, and a relay that can be made to fail."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from support import free_port


class Postgres:
    """Takes a password over TCP, with or without TLS. Its certificate names `localhost` only."""

    def __init__(self, parent: Path | None = None, port: int | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir=parent))
        self.port = port or free_port()
        self.ca = self.folder / "ca.pem"
        self._databases = 0
        self._user = None
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._user = pwd.getpwnam("postgres").pw_uid
            os.chown(self.folder, self._user, -1)
        self._programs = Path(self._run("pg_config", "--bindir").strip())

        (self.folder / "password").write_text("hunter2")
        login = ["-U", "gate", "-A", "scram-sha-256", "--pwfile", "password"]
        self._run(self._programs / "initdb", "-D", "data", "-N", "-E", "UTF8", *login)
        new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        self._run(*f"{new} -subj /CN=authority -keyout ca.key -out ca.pem".split())
        signed = "-sha384 -CA ca.pem -CAkey ca.key -keyout data/server.key -out data/server.crt"
        uses = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false"
        self._run(*f"{new} -subj /CN=localhost {signed} {uses}".split())
        self.start()

    def start(self, fsync: bool = False) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c ssl=on -c max_connections=200"
        options += f" -c fsync={fsync}"
        self._run(self._programs / "pg_ctl", "-D", "data", "-wl", "log", "-o", options, "start")

    def crash(self) -> None:
        self._run(self._programs / "pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def is_running(self) -> bool:
        return (self.folder / "data/postmaster.pid").exists()

    def remove(self) -> None:
        with contextlib.suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self.folder)

    def url(self, database: str, host: str = "127.0.0.1", port: int | None = None) -> str:
        return f"postgres://gate:hunter2@{host}:{port or self.port}/{database}"

    def query(self, sql: str, database: str = "postgres") -> str:
        return self._run("psql", "-XAtc", sql, self.url(database)).strip()

    def new_database(self) -> str:
        self._databases += 1
        self.query(f"CREATE DATABASE test{self._databases}")
        return f"test{self._databases}"

    def _run(self, *command: str | Path) -> str:
        return subprocess.run(
            command, cwd=self.folder, user=self._user, check=True, text=True, stdout=subprocess.PIPE
        ).stdout


class Relay:
    """Passes connections on to a port on this machine."""

    def __init__(self, target: int) -> None:
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        # While set, everything is swallowed, as by a network that has failed.
        self.silent = False
        # The next commit of a transaction that holds these bytes is made, but gets no answer.
        self.lose_answer_to: bytes | None = None
        self.passed = bytearray()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._target))
                except ConnectionError:
                    client.close()
                    continue
                for ends in [(client, server), (server, client)]:
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        doomed = False
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.lose_answer_to and self.lose_answer_to in data:
                    self.lose_answer_to, doomed = None, True
                if doomed and b"COMMIT\0" in data:
                    source.shutdown(socket.SHUT_RDWR)
                if not self.silent:
                    self.passed += data
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
