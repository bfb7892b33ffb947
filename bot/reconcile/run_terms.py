"""The terms that a run starts on, and why they no longer hold."""

import hashlib
import json
from collections.abc import Collection, Sequence
from typing import Any

from bot.clock import now, stamp
from bot.forge.wanted import Wanted
from bot.run_messages import TIME_LIMIT
from bot.store import Session, current, tokens
from bot.store.current import InForce
from bot.store.requests import open_windows, powers_of
from bot.store.runs import RunRecord
from policy_schema import Power
from policy_schema.catalog.powers import beyond, forge_grants
from policy_schema.model.policy import line_key


def terms_of(
    session: Session, in_force: InForce, agent: str, variables: Collection[str]
) -> dict[str, Any]:
    windows = [
        {
            "id": window.id,
            "powers": [line_key(power) for power in sorted(powers_of(window))],
            "approved_by": window.decided_by,
            "until": stamp(window.ends_at),
        }
        for window in open_windows(session, agent)
    ]
    return {
        "powers": sorted(in_force.powers(agent)),
        "windows": windows,
        "variables": sorted(variables),
        "settings": _settings(in_force, agent),
    }


def reasons_to_stop(session: Session, live: Sequence[RunRecord]) -> dict[int, str]:
    """By run. One from before leases is left to the process that watches it."""
    if not (live := [run for run in live if run.lease and not run.stop_reason]):
        return {}
    in_force = current.load(session)
    wanted = current.wanted(session, in_force)
    ids = [each for run in live for each in (*run.token_ids, run.runner_token_id) if each]
    dead = {
        token.id
        for token in tokens.among(session, ids)
        # A run's own tokens expire with its lease, which has an outcome of its own.
        if token.revoked_at or (token.login and token.expires_at and token.expires_at <= now())
    }

    def reason(run: RunRecord) -> str | None:
        if not in_force.is_active(run.agent):
            return f"the agent is {in_force.status(run.agent)}"
        if not wanted.is_active(run.agent):
            return "the agent is no longer active on main"
        if run.runner_token_id in dead:
            return "its runner's token has expired or was revoked"
        if not dead.isdisjoint(run.token_ids):
            return "its token was revoked"
        if run.limit_at and run.limit_at <= now():
            return TIME_LIMIT
        return _changed(wanted, run)

    return {run.id: why for run in live if (why := reason(run))}


def _changed(wanted: Wanted, run: RunRecord) -> str | None:
    assert run.terms
    if wanted.office.by_gateway and not run.git_token_id:
        return "the office has moved to the gateway"
    if run.runner_token_id and not wanted.office.by_gateway:
        return "the office has left the gateway"
    held = frozenset(Power(*power) for power in run.terms["powers"])
    if lost := beyond(held, wanted.powers(run.agent)):
        return f"the agent no longer holds {line_key(min(lost))}"
    for repo, level in forge_grants(held).items() if wanted.reduced else ():
        if wanted.reduced.get((repo.lower(), run.agent), level) != level:
            return f"the agent no longer holds {line_key(Power(f'forge.{level}', repo))}"
    if run.terms["settings"] != _settings(wanted, run.agent):
        return "its run mode, its account or the host's settings changed"
    return None


def _settings(wanted: Wanted, agent: str) -> str:
    office, mode = wanted.office, wanted.policy.agents[agent].run.mode
    parts = mode, office.host.model_dump(), office.adopt.get(agent)
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
