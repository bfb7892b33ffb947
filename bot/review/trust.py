"""Brings the policy in force up to date with main. Being on main is not approval.

Each move is judged afresh, by the rules in force before it. An approved one comes into force; any
other can only narrow.
"""

from bot.connection import Bot
from bot.errors import BotError
from bot.review import history
from bot.review.examine import main_reading, proposer_of
from bot.review.ruling import Approved, judge
from bot.review.steps import record
from bot.store.in_force import InForce
from bot.store.tables import Reviewed, Step
from policy_schema.effect import narrow


def advance(bot: Bot) -> InForce:
    with bot.store.lock("trust"):
        now = bot.in_force()
        tip = bot.mirror.fetch_branch(now.anchor.branch)
        if tip is None or tip == now.commit:
            return now
        repo = bot.forge.repo(bot.settings.repo)
        if repo is None or repo.id != now.anchor.repo_id:
            raise BotError(
                f"{bot.settings.repo} is not the repo that this database was set up for; "
                "correct POLICYBOT_REPO, or run `policybot trust` to accept it"
            )
        # Another replica may have judged it, and a force-push taken it off the branch since.
        bot.mirror.fetch_by_id(now.commit, "refs/seen/judged")
        for move in history.moves(bot, now.anchor.branch, now.commit, tip):
            _take(bot, now, move)
            now = bot.in_force()
        return now


def _take(bot: Bot, now: InForce, move: history.Move) -> None:
    tree, pull = bot.mirror.commit(move.commit).tree, move.pull
    step = Step(commit=move.commit)
    ruling: Approved | str = f"it was {'force-' * move.forced}pushed, not merged"
    if pull:
        step.pull, step.merged_by = pull.number, pull.merged_by.login if pull.merged_by else None
        step.proposer = proposer_of(bot, pull).name
        ruling = judge(bot, now, pull, tree)
    if isinstance(ruling, Approved):
        policy, step.reviewers = ruling.policy, list(ruling.reviewers)
    else:
        step.unapproved = ruling
        policy = narrow(now.policy, main_reading(bot, now), bot.mirror.read(tree, now.office))
    with bot.store.begin() as session:
        record(session, now, step, policy)
        if pull:
            session.merge(Reviewed(number=pull.number, open=False))
