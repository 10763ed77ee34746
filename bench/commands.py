"""The command line and the console, with many tools and with a long log."""

import time
import urllib.request
from collections.abc import Iterator
from statistics import median

from .clients import Invalid, Session
from .figures import Cost, Figure, Figures, Growth, Rows
from .rig import CORES, SERVER, Rig, Settings, memory, on_cores, rig
from .samples import tool
from .work import LIST, SMALL

Costs = Iterator[tuple[str, Cost]]

PAGES = {
    "overview": "/?range=30d",
    "a server": f"/servers/{SERVER}",
    "tools": "/tools?q=record&page=2",
    "drift": "/drift",
    "evidence": "/evidence?kind=call",
    "a search with no match": "/evidence?q=nothing-has-this",
}


def cost_of(bench: Rig, *args: str, less: float = 0) -> Cost:
    # GNU time, because a child of this process would inherit our own peak.
    timed = ["sh", "-c", 'exec time -f%M "$@" >/dev/null', "sh", str(bench.settings.pinhold)]
    with on_cores(*CORES):
        began = time.perf_counter()
        done = bench.project.execute(*timed, *args)
        elapsed = (time.perf_counter() - began) * 1e6
    return Cost(elapsed - less, int(done.stderr.split()[-1]) / 1024)


def middle(costs: list[Cost]) -> Cost:
    return Cost(median(it.time for it in costs), median(it.memory for it in costs))


def with_tools(settings: Settings, tools: int) -> Costs:
    """`pin` and `audit` are given less the time that the mock takes to list."""
    with rig(settings, tools=tools) as bench:
        bench.add(mock := bench.mock())
        session = Session(bench, mock)
        began = time.perf_counter()
        session.post(LIST)
        own = (time.perf_counter() - began) * 1e6
        yield "pin", cost_of(bench, "pin", "--yes", less=own)
        yield "audit", cost_of(bench, "audit", less=own)
        yield "verify", cost_of(bench, "verify")
        yield "status", cost_of(bench, "status")
        yield "scan", cost_of(bench, "scan", "replies/tools.list")


def medians(settings: Settings, tools: int) -> dict[str, Cost]:
    runs = [dict(with_tools(settings, tools)) for _ in range(settings.runs)]
    return {name: middle([run[name] for run in runs]) for name in runs[0]}


def review(settings: Settings) -> Figures:
    costs = medians(settings, 1_000)
    for name in "pin", "audit":
        elapsed = costs[name].time / 1000
        yield Figure(f"`{name}`, 1,000 tools", elapsed, "ms", 100, "beyond the server's time")


def commands(settings: Settings) -> Figures:
    usual, tenfold = medians(settings, 1_000), medians(settings, 10_000)
    for name in usual:
        yield Growth(f"`{name}`, 1,000 tools", usual[name], tenfold[name])


def visit(bench: Rig, token: str, page: str) -> Cost:
    request = urllib.request.Request(bench.gateway.admin_url + page)
    request.add_header("Authorization", f"Bearer {token}")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    began = time.perf_counter()
    with opener.open(request) as response:
        if b"</html>" not in response.read():
            raise Invalid(f"{page} is not a whole page")
    elapsed = (time.perf_counter() - began) * 1e6
    return Cost(elapsed, memory(bench.gateway.process.popen.pid, "VmHWM"))


def with_history(settings: Settings, tools: int, records: int) -> Costs:
    """Fills the log with real calls, to a server of which one tool in 25 has changed."""
    with rig(settings, tools=tools) as bench:
        bench.pin(None)
        changed = {it["name"] for it in bench.tools[1::25]}
        bench.list_tools(
            [tool(it["name"], "thirty") if it["name"] in changed else it for it in bench.tools]
        )
        session = Session(bench, bench.pinhold())
        expected = session.expected(SMALL)
        while (missing := records - session.calls()) > 0:
            session.wrk(SMALL, expected, 16, seconds=1, most=missing)
        bench.gateway.process.stop()

        for args in ("log", "verify"), ("log", "export"), ("log", "--search", "nothing-has-this"):
            costs = [cost_of(bench, *args) for _ in range(settings.runs)]
            yield f"`{' '.join(args[:2])}`", middle(costs)

        def first_visits() -> list[Cost]:
            with on_cores(*CORES):
                bench.gateway = bench.project.serve()
            bench.gateway.request(SERVER, "tools/list")
            token = bench.project.run("dashboard", "--api-token").stdout.strip()
            costs = [visit(bench, token, page) for page in PAGES.values()]
            bench.gateway.process.stop()
            return costs

        runs = [first_visits() for _ in range(settings.runs)]
        for name, *costs in zip(PAGES, *runs, strict=True):
            yield f"Console: {name}", middle(costs)


def history(settings: Settings) -> Figures:
    sizes = (500, 100_000), (5_000, 1_000_000)
    usual, tenfold = (dict(with_history(settings, *size)) for size in sizes)
    for name in usual:
        yield Growth(f"{name}, 100,000 records", usual[name], tenfold[name])


TARGETS: Rows = {"review": review}
ROWS: Rows = {"commands": commands, "history": history}
