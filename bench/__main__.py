"""Measures each speed target as a ratio within one run: `python -m bench [NAME ...]`."""

import logging
import os
import platform
import sys

from bench import cost, gateway, github, mcp, offline, online, stops
from bot import logs

BENCHMARKS = {
    "validate": offline.validate,
    "diff": offline.diff,
    "cost": cost.cost,
    "review": online.review,
    "merge": online.merge,
    "sweep": online.sweep,
    "burst": online.burst,
    "stops": stops.stops,
    "gateway": gateway.gateway,
    "mcp": mcp.mcp,
    "github": github.github,
}

names = sys.argv[1:] or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}.")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
print("| Work | Measured | Figure | Target | Met |\n|---|---|---|---|---|")
logs.configure(logging.WARNING)
missed = False
for name in names:
    for row in BENCHMARKS[name]():
        print(row, flush=True)
        missed |= not row.met
sys.exit(missed)
