"""Measures each speed target as a ratio within one run: `python -m bench [NAME ...]`."""

import logging
import os
import platform
import sys
from importlib import import_module

from bot import logs

# Each one's module, imported when its turn comes: a child's peak memory is at least its parent's.
BENCHMARKS = {
    "validate": "offline",
    "diff": "offline",
    "audit": "audit",
    "cost": "cost",
    "review": "online",
    "merge": "online",
    "sweep": "online",
    "burst": "online",
    "stops": "stops",
    "gateway": "gateway",
    "mcp": "mcp",
    "github": "github",
}

names = sys.argv[1:] or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}.")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
print("| Work | Measured | Figure | Target | Met |\n|---|---|---|---|---|")
logs.configure(logging.WARNING)
missed = False
for name in names:
    for row in getattr(import_module(f"bench.{BENCHMARKS[name]}"), name)():
        print(row, flush=True)
        missed |= not row.met
sys.exit(missed)
