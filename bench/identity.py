"""What knowing the caller costs, and what signatures and a quorum cost."""

import base64
import contextlib
import io
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import median

from examples.mesh import stage

from .clients import Invalid, Pipe, Session
from .figures import Figure, Figures, Rows, interleaved
from .rig import CORES, Listener, Rig, Settings, on_cores, rig
from .samples import compact
from .work import SMALL

AGENT, GATEWAY = "spiffe://example.org/agent", "spiffe://example.org/gateway"


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def require_a_jwt(bench: Rig) -> str:
    """Makes the gateway ask for a JWT, and gives one of the size that providers issue."""
    project = bench.project
    project.run("identity", "init", "example.org")
    project.run("identity", "issue", GATEWAY, "--out", "identity")
    project.append(f'[identity]\nfolder = "identity"\n[agents.agent]\nspiffe_id = "{AGENT}"')

    def openssl(words: str) -> bytes:
        project.execute("openssl", *words.split(), "-out", "output")
        return (project.folder / "output").read_bytes()

    (project.folder / "key").write_bytes(openssl("genpkey -algorithm ed25519"))
    public = encode(openssl("pkey -in key -pubout -outform DER")[-32:])
    keys = {"keys": [{"kty": "OKP", "crv": "Ed25519", "x": public}]}
    (project.folder / "identity/jwt_bundle.json").write_text(compact(keys))
    claims = {"sub": AGENT, "aud": GATEWAY, "exp": int(time.time()) + 3600, "more": "x" * 400}
    signed = ".".join(encode(compact(part).encode()) for part in ({"alg": "EdDSA"}, claims))
    (project.folder / "input").write_text(signed)
    return f"{signed}.{encode(openssl('pkeyutl -sign -rawin -inkey key -in input'))}"


def identity(settings: Settings) -> Figures:
    with rig(settings) as anonymous, rig(settings) as known:
        for bench in anonymous, known:
            bench.pin(bench.mock())
        token = require_a_jwt(known)
        sessions = [
            Session(anonymous, anonymous.pinhold()),
            Session(known, replace(known.pinhold(), token=token)),
        ]
        for session in sessions:
            session.cpu(SMALL, 16, seconds=1)
        without, with_one = interleaved(settings, *(partial(it.cpu, SMALL, 16) for it in sessions))
    detail = f"{with_one:.1f} µs with a JWT of {len(token)} bytes, {without:.1f} µs with none"
    yield Figure("CPU added by a cached identity", (with_one / without - 1) * 100, "%", 10, detail)


def client_of(bench: Rig, agent: stage.Agent, *others: stage.Node) -> Pipe:
    assert agent.process
    stdin, stdout = agent.process.stdin, agent.process.stdout
    assert isinstance(stdin, io.TextIOWrapper) and isinstance(stdout, io.TextIOWrapper)
    pids = [node.process.pid for node in (agent, *others) if node.process]
    return Pipe(bench, stdin.buffer, stdout.buffer, pids)


def check_evidence(node: stage.Node, proof: str) -> None:
    node.stop()
    if proof not in node.run("log", "export", "--tool", SMALL.params["name"], "-n1"):
        raise Invalid(f"the calls carried no {proof}")


@contextlib.contextmanager
def signed(bench: Rig, mock: Listener) -> Iterator[Pipe]:
    """An agent's `pinhold stdio` signs each call, and a gateway checks it."""
    with contextlib.ExitStack() as exits, on_cores(*CORES):
        domain = stage.Domain(bench.settings.pinhold, bench.project.root, exits)
        settings = f'{stage.LISTENER}[signed_calls]\ncalls = ["bank:*"]'
        domain.gateway.pin(settings, f'url = "{mock.url}"').start()
        yield client_of(bench, domain.agent("alice", "gateway"), domain.gateway)
        check_evidence(domain.gateway, "pinhold/call")


@contextlib.contextmanager
def voted(bench: Rig, mock: Listener) -> Iterator[Pipe]:
    """The same with four auditors, and a guard behind the gateway."""
    with contextlib.ExitStack() as exits, on_cores(*CORES):
        mesh = stage.Mesh(bench.settings.pinhold, bench.project.root, exits, f'url = "{mock.url}"')
        yield client_of(bench, mesh.alice, mesh.gateway, mesh.guard, *mesh.auditors)
        check_evidence(mesh.guard, "pinhold/votes")


def quorum(settings: Settings) -> Figures:
    with rig(settings) as bench, voted(bench, bench.mock()) as client:

        def latency() -> float:
            began = time.perf_counter()
            client.ask(SMALL)
            return (time.perf_counter() - began) * 1000

        client.cpu(SMALL, 16, seconds=1)
        loaded, alone = interleaved(settings, *(partial(client.cpu, SMALL, n) for n in (16, 1)))
        waited = median(latency() for _ in range(301))
    detail = f"16 calls in flight; one at a time, {alone / 1000:.2f} ms"
    detail += f" and a latency of {waited:.1f} ms"
    yield Figure("CPU, 3 of 4 auditors, all seven processes", loaded / 1000, "ms", 2, detail)


ROWS: Rows = {"identity": identity, "quorum": quorum}
