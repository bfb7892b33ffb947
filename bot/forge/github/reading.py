"""What the agents' App reaches after a pass. Which agent may use that is the gateway's. Pure."""

from collections.abc import Sequence

from bot.forge.github.state import Seen
from bot.forge.plans import NOT_GRANTED, Action, CreateVault
from bot.forge.readings import SHARED, AccountReading, ForgeReading, RepoReading, pairs_in
from policy_schema import Office


def after(office: Office, seen: Seen, done: Sequence[Action]) -> ForgeReading:
    swept = seen.scope.everything
    if seen.agents is None or not office.by_gateway:
        unread = any(f.kind == "failed" and f.agent == NOT_GRANTED for f in seen.findings)
        account = AccountReading(state=None if unread else "unusable", complete=swept)
    else:
        account = AccountReading(seen.agents.login.lower(), "open", complete=swept)
    reading = ForgeReading({SHARED: account})
    reading.grants = {(account.login, repo): None for repo, _ in pairs_in(seen.scope)}
    made = {action.repo_name for action in done if isinstance(action, CreateVault)}
    for state in seen.repos:
        repo = RepoReading.of(state.repo, [], complete=swept)
        if state.name in made:
            repo = RepoReading(state.name, [], complete=swept)
        reading.repos[state.name] = repo
        if state.kind != "policy":
            reached = repo.called and state.is_wanted and not (state.obstacle or state.out_of_reach)
            reading.grants[account.login, state.name] = "write" if reached else "none"
    return reading
