"""Keeps one pull request open for each agent that holds powers which it does not use."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import yaml

from bot.context import Bot
from bot.errors import BotError
from bot.forge.values import PROPOSALS, Pull
from bot.office.proposals import push_proposal
from bot.review.main import main_reading
from bot.reviewing import review_pulls
from bot.store import ledger, reviews
from bot.store.current import InForce
from bot.trust import judging
from bot.unused import wording
from bot.unused.report import IdlePower, UnusedReport, report
from policy_schema import Power
from policy_schema.catalog.powers import holds, minimal
from policy_schema.diff.effect import assess
from policy_schema.model.layout import personnel_path
from policy_schema.model.policy import line_key
from policy_schema.read.trimming import trimmed

# No slug starts with an underscore, so no agent's proposal is ever taken for one of these.
_BRANCHES = f"{PROPOSALS}_unused/"
_BRANCH = re.compile(rf"{_BRANCHES}(.+)-[0-9a-f]{{8}}")


@dataclass(frozen=True)
class Proposed:
    agent: str
    state: Literal["opened", "updated", "unchanged", "closed", "failed"]
    number: int | None = None
    url: str | None = None
    error: str | None = None
    # What the open pull request takes away or makes a read, each as "capability target".
    powers: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Narrowing:
    data: bytes
    taken: list[IdlePower]
    left: list[IdlePower]


def propose(bot: Bot, days: float, by: str) -> tuple[UnusedReport, list[Proposed]]:
    """One agent's failure does not stop the others."""
    with bot.store.lock("propose unused"):
        in_force, found = judging.advance(bot), report(bot, days)
        if found.step != in_force.step:
            raise BotError("the policy changed just now, and nothing was proposed; try again")
        done = list(_for_each(bot, in_force, found, by))
    numbers = [each.number for each in done if each.number and each.state in ("opened", "updated")]
    with suppress(BotError):  # The server's own review follows in any case.
        review_pulls(bot, numbers)
    return found, done


def left_out(found: UnusedReport, done: Sequence[Proposed]) -> list[IdlePower]:
    """The unused powers that their agents' own files cannot give up one by one."""
    taken = {(each.agent, key) for each in done for key in each.powers}
    failed = {each.agent for each in done if each.error}
    return [
        power
        for power in found.unused
        if power.agent not in failed and (power.agent, line_key(power.idle.power)) not in taken
    ]


def _for_each(bot: Bot, in_force: InForce, found: UnusedReport, by: str) -> Iterator[Proposed]:
    unused: dict[str, list[IdlePower]] = {}
    for power in found.unused:
        unused.setdefault(power.agent, []).append(power)
    pulls = {
        named[1]: pull
        for pull in bot.forge.open_pulls(bot.settings.repo)
        if (named := _BRANCH.fullmatch(pull.head_branch)) and pull.author.id == bot.forge.me.id
    }
    for agent in sorted(unused.keys() | pulls.keys()):
        pull = pulls.get(agent)
        try:
            if agent in unused and (change := _narrowing(bot, in_force, found, unused[agent])):
                text = wording.pull_text(found, agent, change.taken, change.left)
                done = _submit(bot, in_force, agent, pull, change.data, text, by)
                yield replace(done, powers=tuple(line_key(p.idle.power) for p in change.taken))
            elif pull:
                yield _close(bot, agent, pull, by)
        except BotError as error:
            failed = Proposed(agent, "failed", error=str(error))
            yield replace(failed, number=pull.number, url=pull.url) if pull else failed


def _narrowing(
    bot: Bot, in_force: InForce, found: UnusedReport, unused: Sequence[IdlePower]
) -> _Narrowing | None:
    """None if the agent's own file names none of them."""
    agent, main = unused[0].agent, main_reading(bot, in_force)
    path = personnel_path(agent)
    old = bot.mirror.file(in_force.commit, path)
    if not (old and main.office and agent in main.agents):
        raise BotError(f"{path} or office.yaml is not valid on main; `policybot validate` says why")
    idle = frozenset(power.idle.power for power in unused)
    reads = [power.idle.power.target for power in unused if power.idle.keeps_read]
    kept = minimal(found.periods[agent].powers) - idle | {Power("forge.read", r) for r in reads}

    def may_go(power: Power) -> bool:
        return holds(idle, power) and not holds(kept, power)

    try:
        data = trimmed(old[1], main.office, may_go, reads)
    except (yaml.YAMLError, RecursionError, ValueError):
        raise BotError(f"{path} cannot be changed in place; narrow it by hand") from None
    merged = bot.mirror.read_with(in_force.commit, {path: data}, in_force.office)
    assessment = assess(in_force.policy, main, merged, windows=in_force.windows)
    if assessment.blocking or assessment.effect.widens or agent not in merged.agents:
        raise BotError(f"taking them out of {path} would do more than narrow; do it by hand")
    after = merged.agents[agent].powers
    taken = [power for power in unused if not holds(after, power.idle.power)]
    left = [power for power in unused if power not in taken]
    return _Narrowing(data, taken, left) if taken else None


def _submit(
    bot: Bot, in_force: InForce, agent: str, pull: Pull | None, data: bytes, text: str, by: str
) -> Proposed:
    repo, title = bot.settings.repo, f"Take unused powers from {agent}"
    branch = pull.head_branch if pull else f"{_BRANCHES}{agent}-{secrets.token_hex(4)}"
    pushed = push_proposal(bot, branch, pull, in_force.commit, personnel_path(agent), data, title)
    forge = bot.forge.acting_as_bot()
    if pull:
        forge.edit_pull(repo, pull.number, None, text)
    opened = pull or bot.forge.open_pull(repo, branch, in_force.policy_repo.branch, title, text)
    stored = forge.pull(repo, opened.number)
    if not (stored and stored.open and stored.body.strip() == text.strip()):
        raise BotError(f"pull request {opened.number} is not as it was written; try again")
    state: Literal["opened", "updated"] = "updated" if pull else "opened"
    if pushed:
        _record(bot, f"proposal.{state}", agent, opened, by)
    return Proposed(agent, state if pushed else "unchanged", opened.number, opened.url)


def _close(bot: Bot, agent: str, pull: Pull, by: str) -> Proposed:
    repo = bot.settings.repo
    bot.forge.close_issue(repo, pull.number)
    after = bot.forge.pull(repo, pull.number)
    if after and (after.open or after.merged_at):
        state = "is still open" if after.open else "was merged just now"
        raise BotError(f"pull request {pull.number} is out of date, and {state}")
    with bot.store.begin() as session:
        reviews.close(session, pull.number)
    _record(bot, "proposal.withdrawn", agent, pull, by)
    with suppress(BotError):
        why = "Closed by `policybot unused --propose`: these powers no longer count as unused."
        bot.forge.post_comment(repo, pull.number, why)
    return Proposed(agent, "closed", pull.number, pull.url)


def _record(bot: Bot, kind: str, agent: str, pull: Pull, by: str) -> None:
    with bot.store.begin() as session:
        text = f"#{pull.number} {pull.title}"
        ledger.record(session, kind, text, agent=agent, actor=by, pull=pull.number, url=pull.url)
