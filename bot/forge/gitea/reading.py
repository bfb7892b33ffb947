"""What agents have after a pass: what it observed, with the writes that it read back. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.forge.gitea.planner import actions as act
from bot.forge.gitea.planner.state import AgentAccount, Observed, RepoState, TeamAccess
from bot.forge.plans import Action, Lock, Outcome
from bot.forge.readings import (
    SHARED,
    AccountReading,
    AccountState,
    ForgeReading,
    RepoReading,
    TeamReading,
    pairs_in,
)
from bot.forge.values import Level


def after(observed: Observed, planned: Sequence[Action], outcome: Outcome) -> ForgeReading:
    reading = ForgeReading(_accounts(observed))
    if not observed.scope.everything:
        for repo, agent in pairs_in(observed.scope):
            account = reading.accounts.get(SHARED) or reading.accounts.get(agent)
            if account and account.login:
                reading.grants[account.login, repo] = None
    # A name in the policy stays with its repo, whichever other repo is called so by now.
    names: dict[int, str] = {}
    for state in sorted(observed.repos, key=lambda state: state.repo is None):
        if state.repo:
            taken = state.name in reading.repos
            names[state.repo.id] = f"{state.name}~{state.repo.id}" if taken else state.name
            _add_repo(reading, observed, state, names[state.repo.id])
        elif state.name not in reading.repos:
            _add_repo(reading, observed, state, state.name)
    # A write that failed may have been made all the same. Without a failure, none was tried.
    unsure = [a for a in planned if outcome.failed or isinstance(a, act.Revoke)]
    for actions, read_back in ((unsure, False), (outcome.done, True)):
        for action in actions:
            if action.repo_name is None:
                _change_account(reading, action, read_back)
            else:
                name = names.get(action.repo.id if action.repo else 0, action.repo_name)
                _change_repo(reading, observed, action, name, read_back)
    return reading


def _accounts(observed: Observed) -> dict[str, AccountReading]:
    swept, machine = observed.scope.everything, observed.machine
    if machine and machine.in_use:
        state: AccountState | None = "open" if machine.user and machine.token_works else "unusable"
        state = None if machine.token_works is None else state
        if machine.user is None:
            return {SHARED: AccountReading(state=state, complete=swept)}
        login, restricted = machine.user.login.lower(), machine.user.restricted
        return {SHARED: AccountReading(login, state, restricted, complete=swept)}
    found = dict.fromkeys(observed.looked_up, AccountReading(complete=swept))
    # The last one counts: the account that it should have, or else one that is still open.
    for account in sorted(observed.accounts, key=lambda a: (bool(a.access), _state(a) == "open")):
        if user := None if account.shared else account.user:
            found[account.agent] = AccountReading(
                user.login.lower(), _state(account), user.restricted, user.admin, swept
            )
    return found


def _state(account: AgentAccount) -> AccountState:
    if account.user is None:
        return "missing"
    return "locked" if account.user.locked else "open" if account.user.active else "deactivated"


def _add_repo(reading: ForgeReading, observed: Observed, state: RepoState, name: str) -> None:
    repo, swept = state.repo, observed.scope.everything
    teams = state.protection.teams if state.protection else None
    teams = observed.teams.get(repo.id, teams) if repo else ()
    for team in teams or ():
        if team.name not in reading.teams:
            reading.teams[team.name] = TeamReading(team.level, sorted(team.agents))
    listed = None if teams is None else sorted(team.name for team in teams)
    reading.repos[name] = RepoReading.of(repo, listed, complete=swept)
    for agent in state.agents or ():
        account = reading.accounts.get(SHARED) or reading.accounts.get(agent)
        if account and account.login:
            # A collaborator whose grant was not looked at may hold anything.
            held = account.login in state.agent_logins
            reading.grants[account.login, name] = "some" if held else "none"
    for user_id, level in state.grants.items():
        holder = observed.by_user_id[user_id]
        login = holder.login.lower()
        if repo and _is_masked(level, login, teams or ()):
            key = repo.id, holder.login if holder.shared else holder.agent
            written = observed.stored.masked.get(key)
            level = "read" if written == "read" else "write" if written else level
        reading.grants[login, name] = level


def _is_masked(level: Level, login: str, teams: Iterable[TeamAccess]) -> bool:
    """The forge then shows the team's level in place of the grant's."""
    return any(team.shown == level and login in team.agents for team in teams)


def _change_account(reading: ForgeReading, action: Action, read_back: bool) -> None:
    agent, login = action.agent or "", action.login.lower()
    if (account := reading.accounts.get(agent)) is None or SHARED in reading.accounts:
        return
    if isinstance(action, act.CreateAccount):
        made = AccountReading(login, "open", complete=True)
        reading.accounts[agent] = made if read_back else AccountReading(state=None)
    elif account.login != login:
        return
    elif isinstance(action, Lock | act.Unlock):
        state: AccountState = "locked" if isinstance(action, Lock) else "open"
        reading.accounts[agent] = replace(account, state=state if read_back else None)
    elif isinstance(action, act.Restrict) and read_back:
        reading.accounts[agent] = replace(account, restricted=True)


def _change_repo(
    reading: ForgeReading, observed: Observed, action: Action, name: str, read_back: bool
) -> None:
    key = action.login.lower(), name
    if isinstance(action, act.CreateVault):
        # A team that has every repo has this one too, and no read has shown it yet.
        reading.repos[name] = RepoReading(name, None, complete=read_back)
    elif isinstance(action, act.Grant | act.Lower):
        reading.grants[key] = action.level if read_back else None
    elif isinstance(action, act.Revoke):
        known = observed.levels.get((action.repo.id, key[0])) if action.repo else None
        reading.grants[key] = "none" if read_back else known or "some"
