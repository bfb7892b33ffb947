"""Carries out a plan: revoke, provision, protect, read back, grant.

A failure stops only what depends on it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.gitea.planner import actions as act
from bot.forge.gitea.writes import Writer
from bot.forge.plans import PROTECT, PROVISION, REVOKE, Action, Finding, Outcome, Plan
from bot.parallel import Progress, each, quietly
from bot.store import Store, ledger

_PREPARES_A_VAULT = act.CreateVault, act.StopWorkflows, act.WriteVaultFiles


class Applier:
    def __init__(self, writer: Writer, store: Store, overtaken: Callable[[], bool]) -> None:
        self.writer, self.store, self.overtaken = writer, store, overtaken
        self.outcome = Outcome()
        self.no_account: set[str | None] = set()
        self.no_vault: set[str | None] = set()
        self.unprotected: set[str | None] = set()
        # People whom the forge would not admit to the policy repo.
        self.refused: set[str] = set()

    def run(self, plan: Plan, progress: Progress = quietly) -> Outcome:
        self.outcome.findings += plan.findings
        stages: dict[str, Callable[[int], bool]] = {
            "Revoking": lambda phase: phase == REVOKE,
            "Preparing accounts": lambda phase: phase == PROVISION,
            "Protecting and granting": lambda phase: phase > PROVISION,
        }
        for what, belongs in stages.items():
            # One writer for each repo and each account: the forge loses concurrent edits.
            ordered = sorted((a for a in plan.actions if belongs(a.phase)), key=_lane)
            lanes = [list(lane) for _, lane in groupby(ordered, _lane)]
            each(self._in_turn, lanes, progress, what)
        return self.outcome

    def _in_turn(self, actions: Iterable[Action]) -> None:
        for action in actions:
            # Protection is never dropped: a vault may be lying open for it.
            widens = action.phase not in (REVOKE, PROTECT)
            if widens and (self.outcome.overtaken or self.overtaken()):
                self.outcome.overtaken = True
                self.no_vault |= (
                    {action.repo_name} if isinstance(action, _PREPARES_A_VAULT) else set()
                )
            else:
                self._attempt(
                    replace(action, repo=action.repo or self.writer.created.get(action.repo_name))
                )

    def _attempt(self, action: Action) -> None:
        if isinstance(action, act.ProtectPolicy) and self.refused:
            if (rest := action.without(self.refused)) is None:
                return
            action = rest
        try:
            self._check_ready(action)
            remember = self.writer.write(action)
        except BotError as error:
            self.outcome.findings.append(self._finding(action, error))
            if isinstance(action, act.CreateAccount | act.Restrict | act.Unlock):
                self.no_account.add(action.agent)
            elif isinstance(action, _PREPARES_A_VAULT):
                self.no_vault.add(action.repo_name)
            elif isinstance(action, act.ProtectionChange):
                self.unprotected.add(action.repo_name)
                self._contain(action)
            elif isinstance(action, act.Grant) and self._read_instead(action):
                self._attempt(replace(action, level="read"))
            return
        with self.store.begin() as session:
            if remember:
                remember(session)
            ledger.record(session, action.kind, action.text, agent=action.agent, **_data(action))
        self.outcome.done.append(action)

    def _finding(self, action: Action, error: BotError) -> Finding:
        status = error.status if isinstance(error, ForgeError) else None
        if isinstance(action, act.Admit) and action.state_hidden and status == 500:
            self.refused.add(action.login)
            return action.withheld()
        return action.failure(str(error))

    def _check_ready(self, action: Action) -> None:
        if not isinstance(action, act.Grant):
            return
        if action.agent in self.no_account:
            raise BotError("its account is not ready")
        if action.repo_name in self.no_vault:
            raise BotError("the vault is not ready")
        if action.level == "write" and action.repo_name in self.unprotected:
            raise BotError(f"{action.where} is not protected")

    def _read_instead(self, grant: act.Grant) -> bool:
        return (
            grant.repo_name in self.unprotected and grant.level == "write" and grant.had == "none"
        )

    def _contain(self, action: act.ProtectionChange) -> None:
        """Agents lose write if the repo is seen to be open. A failed read takes nothing."""
        if not action.exposed or action.repo is None:
            return
        try:
            if self.writer.keeps_agents_out(action, action.repo):
                return
        except ForgeError:
            return
        # Agents that share an account are lowered at one stroke.
        accounts = {login: agent for agent, login in action.exposed}
        for login, agent in accounts.items():
            self._attempt(
                act.Lower(
                    agent=agent,
                    login=login,
                    repo_name=action.repo_name,
                    repo=action.repo,
                    level="read",
                )
            )
        for agent, login in action.exposed:
            name = login if len(accounts) == len(action.exposed) else agent
            text = f"{name} is not given write on {action.where}: it is not protected"
            self.outcome.findings.append(Finding("withheld", text, action.repo_name, agent))


def _data(action: Action) -> dict[str, Any]:
    """Only the ledger says which of a machine account's grants are the bot's own."""
    data: dict[str, Any] = {"repo": action.where or None}
    if action.shared and action.repo:
        data["repo_id"] = action.repo.id
        if isinstance(action, act.Grant):
            data["level"] = action.level
    return data


def _lane(action: Action) -> tuple[str, str]:
    # Accounts sort first, so a leaver is locked before anything else is done.
    return action.repo_name or "", "" if action.repo_name else action.login
