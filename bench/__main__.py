"""Measures pinhold beside nginx, on Linux with two cores or more and nothing else running.

Exits with 1 if a figure misses its target, and with 2 if one could not be measured.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import commands, contents, identity, routes, targets
from .clients import Invalid
from .rig import CORES, Settings

TABLES = {
    "targets": targets.ROWS | commands.TARGETS | identity.ROWS,
    "routes": routes.ROWS,
    "sizes": contents.ROWS | commands.ROWS,
}
ROWS = {name: row for table in TABLES.values() for name, row in table.items()}
DEBIAN_PACKAGES = {
    "nginx": "nginx-light",
    "wrk": "wrk",
    "time": "time",
    "pgrep": "procps",
    "openssl": "openssl",
    "pg_config": "postgresql",
    "clang": "clang lld wasi-libc libclang-rt-dev-wasm32",
}


def build(package: str) -> Path:
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
    output = subprocess.check_output([*command, "-p", package], cwd=Path(__file__).parents[1])
    made = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(filter(None, made)))


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "CPU")
    return f"{model}, {len(CORES)} cores, load average {os.getloadavg()[0]:.1f}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    choices = "; ".join(f"{table} ({', '.join(rows)})" for table, rows in TABLES.items())
    parser.add_argument("rows", nargs="*", metavar="NAME", help=f"tables or their rows: {choices}")
    parser.add_argument("--binary", type=Path, help="a pinhold to use instead of building one")
    parser.add_argument("--mock", type=Path, help="the same for pinhold-bench")
    parser.add_argument("--seconds", type=int, default=1, help="the length of a run (default: 1)")
    parser.add_argument("--runs", type=int, default=3, help="runs per figure (default: 3)")
    args = parser.parse_args()
    chosen = [row for name in args.rows or TABLES for row in TABLES.get(name, [name])]
    if unknown := set(chosen) - set(ROWS):
        parser.error(f"nothing is named {', '.join(unknown)}; choose from {choices}")
    if missing := [package for name, package in DEBIAN_PACKAGES.items() if not shutil.which(name)]:
        parser.error(f"programs are missing; on Debian: apt-get install {' '.join(missing)}")

    pinhold, mock = args.binary or build("pinhold"), args.mock or build("pinhold-bench")
    settings = Settings(pinhold.resolve(), mock.resolve(), args.seconds, args.runs)
    print(machine())
    status = 0
    header: tuple[str, ...] = ()
    for row in chosen:
        try:
            for figure in ROWS[row](settings):
                if header != figure.HEADER:
                    header = figure.HEADER
                    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
                print(f"| {' | '.join(figure.cells())} |", flush=True)
                status = max(status, int(not figure.met))
        except Invalid as cause:
            print(f"{row} could not be measured: {cause}", file=sys.stderr)
            status = 2
    return status


sys.exit(main())
