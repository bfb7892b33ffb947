"""Puts a revocation that failed in the ledger: once, however often and by whomever it is retried.

What an agent may still have is remembered by part: its account with its vault, a repo, or a run's
token. A part is forgotten once it is mended, so that its next failure is news again. None of this
may hold up a stop: if the database does not take it, the next attempt records it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from bot.context import Bot
from bot.forge.plans import REVOKE, Finding, Outcome, Plan
from bot.forge.wanted import Scope
from bot.store import failed_stops, ledger
from bot.store.database import FAILURES
from policy_schema.model.layout import vault_name

# No repo has either name.
ACCOUNT, _RUN = "", "run "
_PATIENCE = 1.0


class FailedRevocation(NamedTuple):
    agent: str
    part: str
    why: str


def run_token(run_id: int) -> str:
    return f"{_RUN}{run_id}"


def of_stop(scope: Scope, agent: str, findings: Iterable[Finding]) -> list[FailedRevocation]:
    """A failure that names none of the agent's repos stands for all that it was to lose."""
    repos = sorted(repo for repo, holder in scope.grants if holder == agent)
    whole = [ACCOUNT] if agent in scope.agents else repos
    failed = [(_part(agent, f.repo), f.text) for f in findings if f.kind == "failed"]
    return [
        FailedRevocation(agent, part, why)
        for named, why in failed
        for part in ([named] if named in repos else whole)
    ]


def of_pass(plan: Plan, outcome: Outcome) -> list[FailedRevocation]:
    """A sweep also takes away what no chore asked for, such as a grant that was made by hand."""
    failed = [finding.text for finding in outcome.findings if finding.kind == "failed"]
    return [
        FailedRevocation(loser, _part(loser, action.repo_name), text)
        for action in plan.actions
        # What the machine account loses in a sweep may have been no agent's.
        if action.phase == REVOKE and (loser := action.agent or action.login)
        for text in failed
        if text.startswith(action.failure("").text)
    ]


def record(bot: Bot, failures: Sequence[FailedRevocation]) -> None:
    """One event for each agent. While its account is known to be open, the rest is no news."""
    if not failures:
        return
    with _if_possible(bot):
        with bot.store.begin() as session:
            if failed_stops.every(session) >= {(f.agent, f.part) for f in failures}:
                return
        with bot.store.begin(exclusive=True) as session:
            known = failed_stops.every(session)
            new: dict[str, dict[str, str]] = {}
            for agent, part, why in failures:
                if (agent, part) not in known:
                    new.setdefault(agent, {}).setdefault(part, why)
            for agent, whys in new.items():
                failed_stops.add(session, agent, whys)
                if (agent, ACCOUNT) not in known:
                    left = f"{agent} may still have access"
                    if bot.identity.is_shared:
                        left = f"a grant that {agent} has lost may be left on the forge"
                    text = f"{left}: {next(iter(whys.values()))}"
                    ledger.record(session, "revocation.failed", text, agent=agent)


def settle(bot: Bot, scope: Scope, findings: Iterable[Finding]) -> None:
    """Work answers for its scope: what it found no failure in is mended."""
    failed = [finding for finding in findings if finding.kind == "failed"]

    def is_mended(agent: str, part: str) -> bool:
        visited = scope.everything or (
            (part, agent) in scope.grants if part else agent in scope.agents
        )
        return visited and not part.startswith(_RUN) and not _bear_on(failed, agent, part)

    forget(bot, is_mended)


def forget(bot: Bot, is_mended: Callable[[str, str], bool]) -> None:
    with _if_possible(bot), bot.store.begin() as session:
        failed_stops.remove(session, [p for p in failed_stops.every(session) if is_mended(*p)])


def _bear_on(failed: Iterable[Finding], agent: str, part: str) -> bool:
    return any(
        _part(agent, finding.repo) in (ACCOUNT, part) or (finding.agent and part == ACCOUNT)
        for finding in failed
        if finding.agent in (agent, None)
    )


def _part(agent: str, repo: str | None) -> str:
    return ACCOUNT if repo in (None, vault_name(agent)) else str(repo).lower()


@contextmanager
def _if_possible(bot: Bot) -> Iterator[None]:
    with suppress(*FAILURES), bot.store.impatient(_PATIENCE):
        yield
