"""What knowing the caller costs, and what a quorum costs."""

import base64
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median

from examples.mesh.stage import Mesh

from .load import SETTLE, Invalid, Session, calls_at, compact, cpu_over_http, wrk
from .rig import CORES, Rig, Settings, cpu_seconds, on_cores, rig
from .rows import SMALL, Figure, Figures, interleaved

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
    with rig(settings, "json", 100) as anonymous, rig(settings, "json", 100) as known:
        token = require_a_jwt(known)
        sides = (anonymous, anonymous.pinhold()), (known, replace(known.pinhold(), token=token))
        for bench, proxy in sides:
            wrk(bench, proxy.url, SMALL, 16, seconds=1, token=proxy.token)
        without, with_one = interleaved(
            settings, *(partial(cpu_over_http, *side, SMALL, 16) for side in sides)
        )
    detail = f"{with_one:.1f} µs with a JWT of {len(token)} bytes, {without:.1f} µs with none"
    yield Figure("CPU added by a cached identity", (with_one / without - 1) * 100, "%", 10, detail)


def quorum(settings: Settings) -> Figures:
    with (
        rig(settings, "json", 100, pinned=False) as bench,
        contextlib.ExitStack() as exits,
        on_cores(*CORES),
    ):
        mesh = Mesh(settings.pinhold, bench.project.root, exits, f'url = "{bench.mock_url}"')
        nodes = mesh.alice, mesh.gateway, mesh.guard, *mesh.auditors
        pids = [node.process.pid for node in nodes if node.process]
        direct = Session(bench.mock_url)

        def run(in_flight: int) -> tuple[float, float]:
            """CPU ms per call over all seven processes, and the median latency in ms."""
            calls, before = calls_at(direct), sum(map(cpu_seconds, pids))
            end, number = time.monotonic() + settings.seconds, 0
            started: dict[int, float] = {}
            latencies = []
            while (running := time.monotonic() < end) or started:
                if running and len(started) < in_flight:
                    started[number := number + 1] = time.perf_counter()
                    mesh.alice.send({"id": number, "method": SMALL.method, "params": SMALL.params})
                    continue
                reply = mesh.alice.reply()
                latencies.append(time.perf_counter() - started.pop(reply["id"]))
            time.sleep(SETTLE)
            if calls_at(direct) - calls != number:
                raise Invalid(f"not all of {number} calls reached the mock: {reply}")
            return (sum(map(cpu_seconds, pids)) - before) / number * 1e3, median(latencies) * 1e3

        run(16)
        loaded = median(run(16)[0] for _ in range(settings.runs))
        alone, latency = map(median, zip(*(run(1) for _ in range(settings.runs)), strict=True))
        mesh.guard.stop()
        if "pinhold/votes" not in mesh.guard.run("log", "export", "--tool", "update_small", "-n1"):
            raise Invalid("the calls were not voted on")
    detail = f"16 calls in flight; one at a time, {alone:.2f} ms and a latency of {latency:.1f} ms"
    yield Figure("CPU, 3 of 4 auditors, all seven processes", loaded, "ms", 2, detail)


ROWS: dict[str, Callable[[Settings], Figures]] = {"identity": identity, "quorum": quorum}
