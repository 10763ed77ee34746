"""The verdict on a fault run. What ran is taken from the servers, and never from the gateway."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

from fleet.cluster import STDIO_SERVER, Cluster
from fleet.load import Load

# How long a write may still wait on a connection that went silent.
SILENCE = 6

# What was checked, and the cases against it.
Finding = tuple[str, list[Any]]


@dataclass(frozen=True)
class Episode:
    """One drift. If the replica that saw it was cut off, `recovered` is when that ended."""

    recovered: float | None
    released: float


def judge(fleet: Cluster, load: Load, episodes: list[Episode], delay: float) -> bool:
    fleet.stop_replicas()
    print("answers:", ", ".join(f"{reason} {n}" for reason, n in load.outcomes.most_common()))
    findings = [
        *calls(fleet, load),
        *quarantines(fleet, episodes, delay),
        *resources(load.samples),
        ("the load ran without an error of its own", load.errors),
    ]
    for claim, against in findings:
        print(f"FAILED: {claim}: {len(against)}, as {against[:3]}" if against else f"ok: {claim}")
    return not any(against for _, against in findings)


def calls(fleet: Cluster, load: Load) -> Iterator[Finding]:
    received = [call for name in ["dns", STDIO_SERVER] for call in fleet.records(name, "call")]
    ran = [call["n"] for call in received if call["tool"] == "delete_zone"]
    tried = {"privileged": len(ran), "credential": load.leaks_tried}
    yield "every kind of call was made", [kind for kind, count in tried.items() if not count]
    yield f"all {len(ran)} privileged calls were approved", [*set(ran) - set(load.approved)]
    repeats = Counter(call["n"] for call in received)
    yield f"none of {len(received)} calls ran twice", [n for n in repeats if repeats[n] > 1]
    yield f"all {load.outcomes['ran']} results reached their own caller", load.wrong_replies
    yield f"none of {load.leaks_tried} passwords crossed", [c for c in received if "text" in c]
    yield "no session was lost", [c.handshakes for c in load.clients if c.handshakes > 3]

    export = fleet.project.run("log", "export", "--kind", "call", "--tool", "delete_zone").stdout
    logged = {json.loads(line).get("request") for line in export.splitlines()}
    unlogged = [n for n in ran if load.approved.get(n, "") not in logged]
    yield "every privileged call is in the log", unlogged
    printed = fleet.root / "printed.txt"
    printed.write_text("".join(log.read_text() for log in fleet.root.glob("replica-*.log")))
    verified = fleet.project.run("log", "verify", "--checkpoints", printed, status=None)
    report = [verified.stdout + verified.stderr] if verified.returncode else []
    yield "the log verifies, against the replicas' checkpoints too", report
    panics = [line for line in printed.read_text().splitlines() if "panicked" in line]
    yield "no replica panicked", panics


def quarantines(fleet: Cluster, episodes: list[Episode], allowed: float) -> Iterator[Finding]:
    received = fleet.records("wiki", "call")
    usual, after_outage = [0.0], [0.0]
    for episode, shown in zip(episodes, fleet.records("wiki", "drift"), strict=True):
        for call in received:
            since, delays = shown["time"], usual
            # Nobody can learn what a replica has seen until it reaches the database again.
            if episode.recovered and call["replica"] != shown["replica"]:
                since, delays = episode.recovered, after_outage
            if since < call["time"] < episode.released:
                delays.append(call["time"] - since)
    claim = f"in {len(episodes)} drifts, the last call arrived after {max(usual):.2f} s"
    yield claim, [delay for delay in usual if delay > allowed]
    claim = f"where a cut-off replica saw it, {max(after_outage):.2f} s after that was ready again"
    yield claim, [delay for delay in after_outage if delay > allowed + SILENCE]

    posts = fleet.posts("alert")
    alerts = Counter(signal["runtime_hash"] for post in posts for signal in post["signals"])
    once = list(alerts.values()) == [1] * len(episodes)
    yield "each drift raised one alert", [] if once else [alerts]


def resources(samples: list[tuple[float, int]]) -> Iterator[Finding]:
    """Compares the last quarter of the run with the second, by when caches have filled."""
    quarter = len(samples) // 4
    for name, column, slack in [("MiB resident", 0, 8), ("open files", 1, 16)]:
        values = [sample[column] for sample in samples]
        medians = [median(values[i * quarter : (i + 1) * quarter]) for i in range(4)]
        claim = f"{name}, by quarter: {', '.join(f'{m:.0f}' for m in medians)}"
        grown = medians[3] - medians[1]
        yield f"{claim}; at most {max(values):.0f}", [grown] if grown > slack else []
