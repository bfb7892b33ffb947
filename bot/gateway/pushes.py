"""What only the forge can say of a push, and the record of it.

The forge does not say who made a branch, so the gateway notes each that it lets an agent create.
People can delete that one and use its name. So a branch is the agent's only while it holds the
commit at which the agent left it.
"""

from collections.abc import Mapping
from contextlib import suppress

from bot.context import Bot
from bot.forge.errors import ForgeError
from bot.forge.values import Repo
from bot.gateway.admission import Admission
from bot.gateway.protocol import Push, RefUpdate
from bot.parallel import each
from bot.store import branches, ledger
from bot.store.branches import AgentBranch
from policy_schema.model.problems import listing


def objections(bot: Bot, admission: Admission, repo: Repo, push: Push) -> dict[str, str]:
    """By ref, for a push whose names have passed. In a vault every branch is the agent's."""
    if admission.is_vault:
        return {}
    forge, agent = bot.forge, admission.agent
    names = [update.branch for update in push.updates]
    with bot.store.begin() as session:
        known = branches.named(session, repo, names)
    ruled, tips = forge.under_rules(repo.full_name, names), _tips(bot, repo, push)
    moved = [u.branch for u in push.updates if not u.deletes]
    merging = forge.set_to_merge(repo.full_name, moved) if moved else {}
    anew = f"push your work to a new branch, such as {agent}/<topic>"

    def objection(update: RefUpdate) -> str | None:
        name, tip = update.branch, tips[update.branch]
        # Some people's disks ignore case.
        if name.casefold() == repo.default_branch.casefold():
            return f"only people push to the default branch; {anew}"
        if name in ruled:
            return f"the repo has a rule for this branch, so only people push to it; {anew}"
        if tip and not _is_agents(bot, repo, known.get(name), agent, tip):
            return f"you did not create this branch, or someone has replaced it since; {anew}"
        if tip != (None if update.creates else update.old):
            return "the branch has changed meanwhile; fetch it and push again"
        if number := merging.get(name):
            return (
                f"pull request {number} is set to merge when its checks succeed, and would merge "
                f"this unreviewed; ask a person to cancel that, or {anew}"
            )
        return None

    found = zip(push.updates, each(objection, push.updates), strict=True)
    return {update.ref: reason for update, reason in found if reason}


def _is_agents(bot: Bot, repo: Repo, record: AgentBranch | None, agent: str, tip: str) -> bool:
    if record is None or record.agent != agent:
        return False
    name, main = repo.full_name, f"refs/heads/{repo.default_branch}"
    # A commit that has been merged is in every later branch, whoever makes it.
    return tip in record.commits or any(
        bot.forge.contains(name, tip, commit) and not bot.forge.contains(name, main, commit)
        for commit in record.commits
    )


def claim(bot: Bot, admission: Admission, repo: Repo, push: Push) -> None:
    """Before the forge hears of the push, so that a crash leaves no branch without its agent."""
    with bot.store.begin() as session:
        for update in push.updates:
            ends = [commit for commit in (update.old, update.new) if commit.strip("0")]
            branches.save(session, repo, update.branch, admission.agent, ends)


def record(bot: Bot, admission: Admission, repo: Repo, push: Push) -> None:
    """Ledgers the updates that the forge now shows. If it does not answer, all, as unconfirmed."""
    agent, tips = admission.agent, None
    with suppress(ForgeError):
        tips = _tips(bot, repo, push)
    done = [update for update in push.updates if tips is None or _shows(tips, update)]
    with bot.store.begin() as session:
        for update in push.updates if tips and not admission.is_vault else ():
            if update in done and not update.deletes:
                branches.save(session, repo, update.branch, agent, [update.new])
            elif update in done or update.creates:
                branches.forget(session, repo, update.branch, agent)
        if not done:
            return
        what = listing([_in_words(update) for update in done], most=5)
        ledger.record(
            session,
            "git.pushed",
            f"{agent} {'pushed' if tips else 'may have pushed'} to {repo.name}: {what}",
            agent=agent,
            actor=agent,
            repo=repo.name,
            refs=[vars(update) for update in done],
            confirmed=tips is not None,
            token=admission.token_id,
        )


def _shows(tips: Mapping[str, str | None], update: RefUpdate) -> bool:
    return update.old != update.new and tips[update.branch] == (
        None if update.deletes else update.new
    )


def _tips(bot: Bot, repo: Repo, push: Push) -> dict[str, str | None]:
    names = [update.branch for update in push.updates]
    tips = each(lambda name: bot.forge.tip_in_git(repo.full_name, name), names)
    return dict(zip(names, tips, strict=True))


def _in_words(update: RefUpdate) -> str:
    return f"{update.branch} {'deleted' if update.deletes else f'at {update.new[:7]}'}"
