"""What an auditor runs, as whole processes, on one record and on one that is ten times as long."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import Row, medians, timed
from bench.offline import runner

DAYS = 100


def audit():
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "evidence")
        folders = {days: Path(scratch, str(days)) for days in (1, DAYS, 10 * DAYS)}
        for days, folder in folders.items():
            # In a process of its own: a child's peak memory is at least its parent's.
            runner(scratch, [])("-m", "bench.long_record", folder, str(days))
        yesterday = (folders[1] / "yesterday").read_text()
        whole = "--from", "2000-01-01", "--to", "2999-01-01"
        commands = {
            "`ledger --all --csv`": ("ledger", "--all", "--csv"),
            "`ledger --search`, with no match": ("ledger", "--search", "a7 nowhere"),
            "`evidence` for the whole record": ("evidence", *whole, "--out", out),
            "`who-can --at DATE`": ("who-can", "forge.read", "--at", yesterday),
            "`unused` for the whole record": ("unused", "--days", "{days}"),
        }

        def trial(args, days, peaks):
            shutil.rmtree(out, ignore_errors=True)
            run = runner(scratch, peaks, _settings(folders[days]))
            given = (str(days) if arg == "{days}" else arg for arg in args)
            return timed(lambda: run("-m", "bot", *given))

        for work, args in commands.items():
            peaks = {days: [] for days in folders}
            trials = (partial(trial, args, days, peaks[days]) for days in folders)
            floor, short, long = medians(*trials, rounds=3)
            times = f"{long:.2f} s against {short:.2f} s; one day {floor:.2f} s"
            yield Row(work, times, long / short, "x", 10)
            # Without the warm-up round, which compiles the program.
            less, more = (max(peaks[days][1:]) for days in (DAYS, 10 * DAYS))
            yield Row(
                "Its peak memory", f"{more:.0f} MiB against {less:.0f}", more / less, "x", 1.1
            )


def _settings(folder):
    """None of these commands asks the forge."""
    return {
        "POLICYBOT_FORGE_URL": "http://127.0.0.1:1",
        "POLICYBOT_FORGE_TOKEN": "unused",
        "POLICYBOT_REPO": "northwind/policy",
        "POLICYBOT_DATA_DIR": str(folder),
        "POLICYBOT_DATABASE_URL": f"sqlite:///{folder}/policybot.db",
    }
