"""What only the forge can say of a push.

The forge does not say who made a branch, so the gateway notes each that it lets an agent create.
People can delete that one and use its name. So a branch is the agent's only while it holds the
commit at which the agent left it.
"""

from collections.abc import Iterable
from itertools import accumulate

from bot.context import Bot
from bot.forge.values import Repo
from bot.gateway.protocol import Push, RefUpdate
from bot.parallel import each, in_background
from bot.store import branches
from bot.store.current import InForce
from bot.trust.bound import account_of


def objections(bot: Bot, in_force: InForce, agent: str, repo: Repo, push: Push) -> dict[str, str]:
    """By ref, for a push to a granted repo whose names have passed."""
    reasons = each(_OnTheForge(bot, in_force, agent, repo, push).objection, push.updates)
    return {u.ref: reason for u, reason in zip(push.updates, reasons, strict=True) if reason}


def tips(bot: Bot, repo: Repo, names: Iterable[str]) -> dict[str, str | None]:
    listed = list(names)
    found = each(lambda name: bot.forge.tip_in_git(repo.full_name, name), listed)
    return dict(zip(listed, found, strict=True))


def _above(name: str) -> list[str]:
    """The first few names that a branch lies under. Git refuses the push for any other."""
    return list(accumulate(name.split("/")[:-1], "{}/{}".format))[:3]


class _OnTheForge:
    def __init__(self, bot: Bot, in_force: InForce, agent: str, repo: Repo, push: Push) -> None:
        self.bot, self.in_force, self.agent, self.repo = bot, in_force, agent, repo
        names, example = [update.branch for update in push.updates], f"{agent}/topic"
        with bot.store.begin() as session:
            known = branches.named(session, repo, names)
        self.left_at = {name: row.commits for name, row in known.items() if row.agent == agent}
        # All at once, since the push waits for them.
        pulls = in_background(lambda: bot.forge.open_pulls(repo.full_name))
        ruled = in_background(lambda: bot.forge.under_rules(repo.full_name, [*names, example]))
        created = [update.branch for update in push.updates if update.creates]
        tagged = in_background(lambda: [n for n in created if bot.forge.has_tag(repo.full_name, n)])
        self.tips = tips(bot, repo, {*names, *(a for name in created for a in _above(name))})
        self.pulls, self.ruled, self.tagged = pulls(), ruled(), tagged()
        self.anew = f"push your work to a new branch, such as {agent}/<topic>"
        if example in self.ruled:
            self.anew = f"a rule also covers the branches under {agent}/, so tell a lead"

    def objection(self, update: RefUpdate) -> str | None:
        name = update.branch
        # Some people's disks ignore case.
        if name.casefold() == self.repo.default_branch.casefold():
            return f"only people push to the default branch; {self.anew}"
        if name in self.ruled:
            return f"the repo has a rule for this branch, so only people push to it; {self.anew}"
        tip = self.tips[name]
        if tip and not self._is_agents(name, tip):
            return f"you did not create this branch, or someone has replaced it since; {self.anew}"
        if tip != (None if update.creates else update.old):
            return "the branch has changed meanwhile; fetch it and push again"
        if update.deletes:
            return self._to_deleting(name, update.old)
        return self._to_adding(name) or (self._to_creating(name) if update.creates else None)

    def _is_agents(self, name: str, tip: str) -> bool:
        left_at, contains = self.left_at.get(name, []), self.bot.forge.contains
        repo, main = self.repo.full_name, f"refs/heads/{self.repo.default_branch}"
        # A commit that has been merged is in every later branch, whoever makes it.
        return tip in left_at or any(
            contains(repo, tip, commit) and not contains(repo, main, commit) for commit in left_at
        )

    def _to_adding(self, name: str) -> str | None:
        for pull in self.pulls:
            from_it = (pull.head_repo, pull.head_branch) == (self.repo.full_name, name)
            if from_it and self.bot.forge.is_set_to_merge(self.repo.full_name, pull.number):
                return (
                    f"pull request {pull.number} is set to merge when its checks succeed, and "
                    f"would merge this unreviewed; ask a person to cancel that, or {self.anew}"
                )
        return None

    def _to_creating(self, name: str) -> str | None:
        # `git clone --branch` would take the branch in the tag's place.
        if name in self.tagged:
            return "a tag has this name; choose another"
        for other in _above(name):
            if self.tips[other]:
                return (
                    f"there is a branch {other}, so git allows none under {other}/; choose another "
                    "name, or tell a lead"
                )
        return None

    def _to_deleting(self, name: str, tip: str) -> str | None:
        if tip not in self.left_at[name]:
            return "someone has added to this branch since your last push, so leave it to them"
        pulls = [pull for pull in self.pulls if name in (pull.head_branch, pull.base)]
        account = account_of(self.bot, self.in_force, self.agent) if pulls else None
        for pull in pulls:
            if account is None or pull.author.id != account.id:
                return f"that would close pull request {pull.number}, which is someone else's"
        return None
