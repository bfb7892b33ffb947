"""Whether a power could have been used without the office seeing it.

Pure. `unused` and `evidence` both ask here, so they call the same powers unknown.
"""

from collections.abc import Collection
from dataclasses import dataclass

from bot.last_use import CUT_COMMAND, IN_RUNS
from policy_schema import CATALOG, Power
from policy_schema.catalog.profiles import BASIC

# By the code that the JSON of `unused` gives.
UNOBSERVED = {
    "upgrade": "the period began before the upgrade that notes every use",
    "direct": "on `forge_access: direct`, git does not pass the office",
    "adopted": "an adopted account can reach the forge with its own password",
    "commands": "commands can use it unseen",
    "outside-runs": "only `policybot run` shows it, and the agent had a token of its own",
    "no-run": "only `policybot run` shows it, and the agent had no run",
    "long-command": "a command was too long to be recorded whole",
}


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    """Each was so for one agent at some time in a period."""

    before_upgrade: bool = False
    direct: bool = False
    adopted: bool = False
    could_run_commands: bool = False
    had_run: bool = False
    had_own_token: bool = False


def why_unobserved(power: Power, then: Circumstances, in_runs: Collection[Power]) -> str | None:
    """A key of UNOBSERVED. `in_runs` are the commands and hosts that it used in the period."""
    name = power.capability
    is_vault = name == "vault.write"
    by_git = bool(CATALOG[name].grant) or is_vault
    by_commands = (
        (name == "net.egress" and then.could_run_commands)
        # Any command can write a file, and so can a download.
        or (is_vault and bool(in_runs))
        or (name == "forge.read" and any(map(_reads_unnamed_files, in_runs)))
    )
    doubts = {
        "upgrade": then.before_upgrade,
        "direct": by_git and then.direct,
        "adopted": by_git and then.adopted,
        "commands": by_commands,
        "outside-runs": (name in IN_RUNS or is_vault) and then.had_own_token,
        "no-run": name in IN_RUNS and not then.had_run,
        "long-command": name == "shell" and CUT_COMMAND in in_runs,
    }
    return next((reason for reason, applies in doubts.items() if applies), None)


def _reads_unnamed_files(used: Power) -> bool:
    """A program can read a clone that no call names. The basic commands name what they read."""
    return used.capability == "shell" and used.target not in BASIC
