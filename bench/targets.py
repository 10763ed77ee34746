"""The figures that have a target of their own."""

import os
import resource
import time
from dataclasses import replace
from functools import partial

from sandbox import guests

from .clients import SETTLE, Invalid, Pipe, Session, pipe, result_in
from .figures import Figure, Figures, Rows, interleaved
from .rig import CORES, SERVER, Rig, Settings, keep_children_off_the_core_of, memory, rig
from .samples import prose, text
from .work import LIST, SMALL, Work, call


def cpu(
    name: str,
    target: float,
    work: Work,
    settings: Settings,
    transport: str = "json",
    tools: int = 100,
) -> Figures:
    connections = 16 if work is SMALL else 4
    with rig(settings, work, tools=tools) as bench:
        bench.pin(mock := bench.mock(transport))
        sessions = [Session(bench, proxy) for proxy in (bench.nginx(mock), bench.pinhold())]
        for session in sessions:
            session.cpu(work, connections, seconds=1)
        nginx, pinhold = interleaved(
            settings, *(partial(session.cpu, work, connections) for session in sessions)
        )
    detail = f"pinhold {pinhold:.1f} µs, nginx {nginx:.1f} µs"
    yield Figure(f"CPU, {name}", pinhold / nginx, "× nginx", target, detail)


def latency(settings: Settings) -> Figures:
    with rig(settings) as bench:
        bench.pin(mock := bench.mock())
        sessions = [Session(bench, it) for it in (mock, bench.nginx(mock), bench.pinhold())]
        direct, nginx, pinhold = interleaved(
            settings, *(partial(session.latency, SMALL) for session in sessions)
        )
    added = (pinhold - direct) / (nginx - direct)
    detail = f"pinhold +{pinhold - direct:.0f} µs, nginx +{nginx - direct:.0f} µs"
    yield Figure("Added median latency, small call", added, "× nginx", 1.25, detail)


def busy(client: Pipe) -> float:
    client.ask(SMALL)
    keep_children_off_the_core_of(client.pids[0])
    return client.cpu(SMALL, 16)


def stdio(settings: Settings) -> Figures:
    with rig(settings) as web, rig(settings) as local:
        web.pin(web.mock())
        local.pin(None)
        with pipe(local) as client:
            over_http, over_stdio = interleaved(
                settings, partial(Session(web, web.pinhold()).cpu, SMALL, 16), partial(busy, client)
            )
    detail = f"stdio {over_stdio:.1f} µs, HTTP {over_http:.1f} µs"
    name = "CPU, small call, stdio on both sides"
    yield Figure(name, over_stdio / over_http, "× HTTP", 1, detail)


def started(bench: Rig, work: Work) -> float:
    """The ms from starting `pinhold stdio` to its reply."""
    began = time.perf_counter()
    with pipe(bench, tuple(CORES)) as client:
        reply = client.post(work)
        elapsed = time.perf_counter() - began
    if result_in(reply).get("tools", bench.tools) != bench.tools:
        raise Invalid("the first list was incomplete")
    return elapsed * 1000


def start(settings: Settings) -> Figures:
    many = replace(settings, runs=7 * settings.runs)
    with rig(settings) as bench:
        bench.pin(None)
        [elapsed] = interleaved(many, partial(started, bench, LIST))
    detail = f"median of {many.runs}, the server's own start included"
    yield Figure("`stdio` start to first list, 100 tools", elapsed, "ms", 15, detail)


SANDBOX = 'sandbox = { read = ["replies"] }'


def confined(settings: Settings) -> Figures:
    many = replace(settings, runs=7 * settings.runs)
    with rig(settings) as free, rig(settings) as held:
        free.pin(None)
        held.pin(None, SANDBOX)
        without, within = interleaved(many, *(partial(started, it, SMALL) for it in (free, held)))
        detail = f"start to first call: {within:.1f} ms, unconfined {without:.1f} ms"
        yield Figure("Confinement adds to a start", within - without, "ms", 30, detail)
        with pipe(free) as first, pipe(held) as second:
            without, within = interleaved(settings, partial(busy, first), partial(busy, second))
        detail = f"confined {within:.1f} µs, unconfined {without:.1f} µs"
        yield Figure("CPU, small call to a confined server", within / without, "×", 1.1, detail)

    with rig(settings) as bench:
        module = guests.build("module", bench.project.folder)
        bench.project.append(f'[servers.{SERVER}]\nwasm = "{module.name}"')
        bench.project.pin()
        work = call("get_outcome", action="env", hex="")
        [elapsed] = interleaved(many, partial(started, bench, work))
    detail = "a C module; the gateway's own start included"
    yield Figure("Start to first call, cached module", elapsed, "ms", 20, detail)


def idle(settings: Settings) -> Figures:
    with rig(settings) as bench:
        bench.pin(bench.mock())
        session = Session(bench, gateway := bench.pinhold())
        session.ask(LIST)
        session.ask(SMALL)
        time.sleep(2)
        detail = (
            f"after one list and call; {memory(gateway.pid, 'RssAnon'):.1f} MiB is not a file's"
        )
        yield Figure("Memory, idle, 100 tools", memory(gateway.pid), "MiB", 20, detail)


def streams(settings: Settings) -> Figures:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with rig(settings, tools=50) as bench:
        servers, mock = [SERVER, *(f"{SERVER}{number}" for number in range(1, 200))], bench.mock()
        for server in servers[1:]:
            bench.add(mock, name=server)
        bench.pin(mock)
        gateway = bench.pinhold()
        merged, *alone = (replace(gateway, url=bench.gateway.endpoint(it)) for it in ("", *servers))
        if len(Session(bench, merged).ask(LIST)["tools"]) != 10_000:
            raise Invalid("the list was incomplete")
        opened = [Session(bench, it).listen() for it in [merged] * 5_000 + alone * 25]
        time.sleep(SETTLE)
        if len(os.listdir(f"/proc/{gateway.pid}/fd")) < len(opened):
            raise Invalid("the streams did not stay open")
        peak = memory(gateway.pid, "VmHWM")
        detail = f"a session for each stream, half of them of all servers; peak {peak:.0f} MiB"
        name = "Memory, 200 servers, 10,000 tools and streams"
        yield Figure(name, memory(gateway.pid), "MiB", 300, detail)


ROWS: Rows = {
    "small": partial(cpu, "small call", 2.0, SMALL),
    "sse": partial(cpu, "small call, SSE upstream", 1.8, SMALL, transport="sse"),
    "64k": partial(cpu, "64 KiB result", 2.25, call("update_large", text(prose(64 << 10)))),
    "1m": partial(cpu, "1 MiB result", 2.5, call("update_large", text(prose(1 << 20)))),
    "list100": partial(cpu, "list of 100 tools", 1.0, LIST),
    "list1000": partial(cpu, "list of 1,000 tools", 1.0, LIST, tools=1_000),
    "latency": latency,
    "stdio": stdio,
    "start": start,
    "confined": confined,
    "idle": idle,
    "streams": streams,
}
