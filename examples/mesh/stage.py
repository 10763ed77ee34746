"""The processes of the mesh. Each has its own folder, identity, pins, signing key and state."""

import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any

DOMAIN = "example.org"
AUDITORS = [f"auditor-{number}" for number in range(1, 5)]
PATIENCE = 120

COMMON = """
[identity]
folder = "identity"
"""

LISTENER = f"""
[serve]
mutual_tls = true

[agents.alice]
spiffe_id = "spiffe://{DOMAIN}/alice"

[agents.bob]
spiffe_id = "spiffe://{DOMAIN}/bob"
servers = []
"""

BEHIND_THE_GATEWAY = f"""
[agents.gateway]
spiffe_id = "spiffe://{DOMAIN}/gateway"
forwards = true
"""

REQUIREMENTS = f"""
[signed_calls]
calls = ["bank:*"]

[signed_approvals]
calls = ["privileged"]
approvers = ["spiffe://{DOMAIN}/dana"]

[approvals]
hold = "0s"
desktop = false

[quorum]
calls = ["internal-write", "privileged"]
needed = 3
deadline = "60s"
"""


def spiffe(name: str) -> str:
    return f"spiffe://{DOMAIN}/{name}"


class Node:
    """One party's folder, and its running process."""

    def __init__(self, mesh: "Domain", name: str) -> None:
        self.mesh, self.name = mesh, name
        self.folder = mesh.root / name
        self.folder.mkdir()
        self.identity = self.folder / "identity"
        home = str(self.folder / "home")
        self.env = {"PATH": os.environ["PATH"], "HOME": home, "PINHOLD_HOME": home, "USER": name}
        self.port = 0
        self.process: subprocess.Popen[str] | None = None
        mesh.exits.callback(self.stop)

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    def run(self, *args: str | Path) -> str:
        command = [self.mesh.pinhold, *args]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{self.name}: {args} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def issue(self, id: str = "", ttl: str = "1h", authority: str = "authority") -> "Node":
        options = "--authority", self.mesh.root / authority, "--out", self.identity
        self.run("identity", "issue", id or self.name, "--ttl", ttl, *options)
        return self

    def pin(self, settings: str, server: str) -> "Node":
        (self.folder / "pinhold.toml").write_text(f"{COMMON}{settings}\n[servers.bank]\n{server}\n")
        self.run("pin", "--yes")
        return self

    def spawn(self, *args: str) -> Path:
        log = self.folder / "log"
        with log.open("w") as sink:
            self.process = subprocess.Popen(
                [self.mesh.pinhold, *args],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=sink,
                text=True,
            )
        return log

    def start(self) -> "Node":
        """Listens on a free port, and after a stop on the same one."""
        role = ["auditor"] if self.name in AUDITORS else ["serve", "--admin-listen", "127.0.0.1:0"]
        log = self.spawn(*role, "--listen", f"127.0.0.1:{self.port}")
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"listening on https://[\d.]+:(\d+)\D", log.read_text())):
            if not self.process or self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.name} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        self.port = int(found[1])
        return self

    def stop(self, crash: bool = False) -> None:
        if process := self.process:
            self.process = None
            with process:
                process.kill() if crash else process.terminate()


class Agent(Node):
    """An agent that knows only MCP over stdio. The `pinhold stdio` beside it signs its calls."""

    def connect(self, audience: str = "guard") -> "Agent":
        server = self.mesh.gateway_entry() + f'sign_for = "{spiffe(audience)}"'
        # Holding calls for a person is the gateway's part.
        self.pin("[enforce]\ncalls = false", server)
        self.spawn("stdio", "bank")
        client = {"name": "agent", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send({"method": "notifications/initialized"})
        return self

    def send(self, message: dict[str, Any]) -> None:
        assert self.process and self.process.stdin
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def reply(self) -> Any:
        assert self.process and self.process.stdout
        while "id" not in (message := json.loads(self.process.stdout.readline())):
            pass
        return message

    def ask(self, method: str, **params: Any) -> Any:
        self.send({"id": 1, "method": method, "params": params})
        return self.reply()

    def call(self, tool: str, **arguments: Any) -> Any:
        return self.ask("tools/call", name=tool, arguments=arguments)


class Domain:
    """A trust domain: dana, who runs its authority, and a gateway that is yet to be started."""

    def __init__(self, pinhold: Path, root: Path, exits: contextlib.ExitStack) -> None:
        self.pinhold, self.root, self.exits = pinhold, root, exits
        self.dana = Node(self, "dana")
        self.dana.run("identity", "init", DOMAIN, "--authority", root / "authority")
        self.dana.issue()
        self.gateway = Node(self, "gateway").issue()

    def gateway_entry(self) -> str:
        return f'url = "{self.gateway.url}/mcp/bank"\nspiffe_id = "{spiffe("gateway")}"\n'

    def agent(self, folder: str, audience: str = "guard") -> Agent:
        agent = Agent(self, folder)
        agent.issue("alice")
        return agent.connect(audience)


class Mesh(Domain):
    """agent ▶ gateway ▶ guard ▶ server, and four auditors of which three must agree.

    `server` is the TOML by which the guard reaches the server. Every auditor but the last, which
    approves whatever it is shown, applies `policy`.
    """

    def __init__(
        self, pinhold: Path, root: Path, exits: contextlib.ExitStack, server: str, policy: str = ""
    ) -> None:
        super().__init__(pinhold, root, exits)
        self.auditors = [Node(self, name).issue() for name in AUDITORS]
        for auditor in self.auditors:
            settings = LISTENER + BEHIND_THE_GATEWAY
            if policy and auditor is not self.auditors[-1]:
                (auditor.folder / "rules.rego").write_text(policy)
                settings += '[policy]\nfiles = ["rules.rego"]'
            auditor.pin(settings, server).start()

        def panel(with_urls: bool) -> str:
            return "".join(
                f'[[quorum.auditors]]\nspiffe_id = "{spiffe(auditor.name)}"\n'
                + (f'url = "{auditor.url}"\n' if with_urls else "")
                for auditor in self.auditors
            )

        self.guard = Node(self, "guard").issue()
        self.guard.pin(LISTENER + BEHIND_THE_GATEWAY + REQUIREMENTS + panel(False), server).start()
        guard = f'url = "{self.guard.url}/mcp/bank"\nspiffe_id = "{spiffe("guard")}"'
        self.gateway.pin(LISTENER + REQUIREMENTS + panel(True), f"{guard}\nguarded = true").start()
        self.alice = self.agent("alice")
