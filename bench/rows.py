"""The measurements. Each yields figures, with the target that each must not exceed."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from sandbox import guests

from .load import (
    LIST,
    SETTLE,
    Invalid,
    Session,
    Work,
    call,
    cpu_over_http,
    cpu_over_stdio,
    pipe,
    result_in,
    wrk,
)
from .rig import CORES, LOAD_CORE, SERVER, Rig, Settings, memory, on_cores, rig

SMALL = call("update_small")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    target: float
    detail: str = ""


Figures = Iterator[Figure]


def interleaved(settings: Settings, *measures: Callable[[], float]) -> list[float]:
    """The median of each measure, taking them in turn so that noise falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(settings.runs)]
    return [median(values) for values in zip(*rounds, strict=True)]


def cpu(
    name: str,
    target: float,
    work: Work,
    settings: Settings,
    transport: str = "json",
    tools: int = 100,
) -> Figures:
    connections = 16 if work is SMALL else 4
    with rig(settings, transport, tools) as bench:
        proxies = bench.nginx(), bench.pinhold()
        for proxy in proxies:
            wrk(bench, proxy.url, work, connections, seconds=1)
        nginx, pinhold = interleaved(
            settings, *(partial(cpu_over_http, bench, p, work, connections) for p in proxies)
        )
    detail = f"pinhold {pinhold:.1f} µs, nginx {nginx:.1f} µs"
    yield Figure(f"CPU, {name}", pinhold / nginx, "× nginx", target, detail)


def latency(settings: Settings) -> Figures:
    with rig(settings, "json", 100) as bench:

        def at(url: str) -> float:
            return wrk(bench, url, SMALL, 1, settings.seconds)[1]

        urls = bench.mock_url, bench.nginx().url, bench.pinhold().url
        direct, nginx, pinhold = interleaved(settings, *(partial(at, url) for url in urls))
    added = (pinhold - direct) / (nginx - direct)
    detail = f"pinhold +{pinhold - direct:.0f} µs, nginx +{nginx - direct:.0f} µs"
    yield Figure("Added median latency, small call", added, "× nginx", 1.25, detail)


def stdio(settings: Settings) -> Figures:
    with (
        rig(settings, "json", 100) as web,
        rig(settings, "stdio", 100) as local,
        pipe(local) as client,
    ):
        client.ask(SMALL)
        keep_children_off_the_core_of(client.pid)
        over_http, over_stdio = interleaved(
            settings,
            partial(cpu_over_http, web, web.pinhold(), SMALL, 16),
            partial(cpu_over_stdio, client, SMALL, 16, settings.seconds),
        )
    detail = f"stdio {over_stdio:.1f} µs, HTTP {over_http:.1f} µs"
    yield Figure(
        "CPU, small call, stdio on both sides", over_stdio / over_http, "× HTTP", 1, detail
    )


def keep_children_off_the_core_of(pid: int) -> None:
    for child in subprocess.getoutput(f"pgrep -P {pid}").split():
        os.sched_setaffinity(int(child), [LOAD_CORE])
        keep_children_off_the_core_of(int(child))


def start(settings: Settings) -> Figures:
    with rig(settings, "stdio", 100) as bench:

        def once() -> float:
            began = time.perf_counter()
            with pipe(bench, tuple(CORES)) as client:
                reply = client.post(LIST.message())
                elapsed = time.perf_counter() - began
            if len(result_in(reply)["tools"]) != 100:
                raise Invalid("the first list was incomplete")
            return elapsed * 1000

        times = [once() for _ in range(7 * settings.runs)]
    detail = f"median of {len(times)}, the server's own start included"
    yield Figure("`stdio` start to first list, 100 tools", median(times), "ms", 15, detail)


def confined(settings: Settings) -> Figures:
    def started(bench: Rig, work: Work) -> float:
        began = time.perf_counter()
        with pipe(bench, tuple(CORES)) as client:
            client.ask(work)
            return (time.perf_counter() - began) * 1000

    def busy(bench: Rig) -> float:
        with pipe(bench) as client:
            client.ask(SMALL)
            keep_children_off_the_core_of(client.pid)
            return cpu_over_stdio(client, SMALL, 16, settings.seconds)

    many = replace(settings, runs=7 * settings.runs)
    with rig(settings, "stdio", 100) as free, rig(settings, "stdio", 100, pinned=False) as held:
        held.project.append(f"[servers.{SERVER}.sandbox]")
        held.pin()
        without, within = interleaved(many, *(partial(started, it, SMALL) for it in (free, held)))
        detail = f"start to first call: {within:.1f} ms, unconfined {without:.1f} ms"
        yield Figure("Confinement adds to a start", within - without, "ms", 30, detail)
        without, within = interleaved(settings, *(partial(busy, it) for it in (free, held)))
        detail = f"confined {within:.1f} µs, unconfined {without:.1f} µs"
        yield Figure("CPU, small call to a confined server", within / without, "×", 1.1, detail)

    with rig(settings, "stdio", 1, pinned=False) as bench:
        module = guests.build("module", bench.project.folder)
        bench.project.config.write_text(f'[servers.{SERVER}]\nwasm = "{module.name}"\n')
        bench.project.pin()
        work = call("get_outcome", action="env", hex="")
        [elapsed] = interleaved(many, partial(started, bench, work))
    detail = "a C module; the gateway's own start included"
    yield Figure("Start to first call, cached module", elapsed, "ms", 20, detail)


def idle(settings: Settings) -> Figures:
    with rig(settings, "json", 100) as bench:
        proxy = bench.pinhold()
        session = Session(proxy.url)
        session.ask(LIST)
        session.ask(SMALL)
        time.sleep(2)
        yield Figure(
            "Memory, idle, 100 tools", memory(proxy.pid), "MiB", 20, "after one list and call"
        )


def streams(settings: Settings) -> Figures:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with rig(settings, "json", 50, pinned=False) as bench:
        servers = [SERVER, *(f"{SERVER}{number}" for number in range(1, 200))]
        for server in servers[1:]:
            bench.project.add(server, bench.mock_url)
        bench.pin()
        proxy = bench.pinhold()
        merged = proxy.url.removesuffix(f"/{SERVER}")
        if len(Session(merged).ask(LIST)["tools"]) != 10_000:
            raise Invalid("the list was incomplete")
        urls = [merged] * 5_000 + [f"{merged}/{server}" for server in servers] * 25
        opened = [Session(url).listen() for url in urls]
        time.sleep(SETTLE)
        if len(os.listdir(f"/proc/{proxy.pid}/fd")) < len(opened):
            raise Invalid("the streams did not stay open")
        peak = memory(proxy.pid, "VmHWM")
        detail = f"a session for each stream, half of them of all servers; peak {peak:.0f} MiB"
        name = "Memory, 200 servers, 10,000 tools and streams"
        yield Figure(name, memory(proxy.pid), "MiB", 300, detail)


def command_cost(bench: Rig, *args: str) -> tuple[float, float]:
    """Wall time in ms, and peak memory in MiB."""
    # GNU time, because a child of this process would inherit our own peak.
    with on_cores(*CORES):
        began = time.perf_counter()
        done = bench.project.execute("time", "-f%M", bench.settings.pinhold, *args)
        return (time.perf_counter() - began) * 1000, int(done.stderr.split()[-1]) / 1024


def review_costs(settings: Settings, tools: int) -> dict[str, tuple[float, float]]:
    """The cost of a first `pin` and of `audit`, less the time that the mock takes to list."""
    samples: dict[str, list[tuple[float, float]]] = {"pin": [], "audit": []}
    for _ in range(settings.runs):
        with rig(settings, "json", tools, pinned=False) as bench:
            began = time.perf_counter()
            Session(bench.mock_url).post(LIST.message())
            own = (time.perf_counter() - began) * 1000
            for args in (["pin", "--yes"], ["audit"]):
                elapsed, peak = command_cost(bench, *args)
                samples[args[0]].append((elapsed - own, peak))
    return {
        name: (median(ms for ms, _ in costs), median(peak for _, peak in costs))
        for name, costs in samples.items()
    }


def growth(name: str, small: tuple[float, float], large: tuple[float, float], unit: str) -> Figures:
    for what, index, scale in (("time", 0, unit), ("memory", 1, "MiB")):
        detail = f"{small[index]:.0f} to {large[index]:.0f} {scale}"
        yield Figure(f"Ten times the {name}: {what}", large[index] / small[index], "×", 12, detail)


def review(settings: Settings) -> Figures:
    small, large = review_costs(settings, 1_000), review_costs(settings, 10_000)
    for name in small:
        yield Figure(
            f"`{name}`, 1,000 tools", small[name][0], "ms", 100, "beyond the server's time"
        )
        yield from growth(f"tools in `{name}`", small[name], large[name], "ms")


def scale(settings: Settings) -> Figures:
    def cost(work: Work) -> tuple[float, float]:
        with rig(settings, "json", 100) as bench:
            proxy = bench.pinhold()
            wrk(bench, proxy.url, work, 4, seconds=1)
            [spent] = interleaved(settings, partial(cpu_over_http, bench, proxy, work, 4))
            return spent, memory(proxy.pid, "VmHWM")

    def with_note(lines: int) -> Work:
        return call(
            "update_small", note='The customer asked for a "revised" quote today.\n' * lines
        )

    yield from growth("result", cost(call("update_1m")), cost(call("update_10m")), "µs")
    yield from growth("arguments", cost(with_note(2_000)), cost(with_note(20_000)), "µs")


ROWS: dict[str, Callable[[Settings], Figures]] = {
    "small": partial(cpu, "small call", 2.0, SMALL),
    "sse": partial(cpu, "small call, SSE upstream", 1.8, SMALL, transport="sse"),
    "64k": partial(cpu, "64 KiB result", 2.25, call("update_64k")),
    "1m": partial(cpu, "1 MiB result", 2.5, call("update_1m")),
    "list100": partial(cpu, "list of 100 tools", 1.0, LIST),
    "list1000": partial(cpu, "list of 1,000 tools", 1.0, LIST, tools=1_000),
    "latency": latency,
    "stdio": stdio,
    "start": start,
    "confined": confined,
    "idle": idle,
    "streams": streams,
    "review": review,
    "scale": scale,
}
