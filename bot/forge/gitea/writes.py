"""Makes one write of a plan and reads it back: the forge drops fields and names without a word.

Whatever the next pass needs in order to recognise a write is stored before that write is made, so
the process can be killed at any point.
"""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from bot.errors import BotError
from bot.forge.errors import NotAsWrittenError
from bot.forge.gitea import remember, vaults
from bot.forge.gitea.client.writer import Forge
from bot.forge.gitea.observe import effective_rule
from bot.forge.gitea.planner import actions as act
from bot.forge.gitea.planner import allowlists, tags
from bot.forge.gitea.values import Rule
from bot.forge.plans import Action, Lock
from bot.forge.records import RuleRecord, marked_description, marked_email
from bot.forge.values import Repo, can_write
from bot.store import Store
from bot.store.accounts import Account
from bot.store.bindings import Binding
from bot.store.rules import ManagedRule, MaskedGrant, TaggedRepo

Remember = Callable[[Session], object] | None


def create_own_repo(forge: Forge, store: Store, org: str, name: str, description: str) -> Repo:
    with store.begin() as session:
        row = session.get(Binding, ("own", name))
        # A request that timed out may yet land, so its nonce is used again.
        nonce = row.nonce if row and row.nonce and row.forge_id is None else secrets.token_hex(8)
        session.merge(Binding(kind="own", name=name, forge_id=None, nonce=nonce, created=None))
    repo = forge.create_repo(org, name, marked_description(description, nonce))
    _expect(repo.private)
    with store.begin() as session:
        session.merge(remember.binding("own", name, repo, nonce))
    return repo


class Writer:
    def __init__(self, forge: Forge, store: Store, org: str) -> None:
        self.forge, self.store, self.org = forge, store, org
        # The vaults made in this pass, by name.
        self.created: dict[str | None, Repo] = {}

    def write(self, action: Action) -> Remember:
        """Returns what is to be stored along with the ledger's entry."""
        if action.repo_name is None:
            return self._write_account(action)
        if isinstance(action, act.CreateVault):
            description = f"The vault of the agent {action.agent}"
            repo = create_own_repo(self.forge, self.store, self.org, action.repo_name, description)
            self.created[action.repo_name] = repo
            return None
        if action.repo is None:
            raise BotError("the vault was not created")
        return self._write_repo(action, action.repo)

    def _write_account(self, action: Action) -> Remember:
        forge, login = self.forge, action.login
        match action:
            case Lock():
                self._note(action.record.login, locked=True)
                self._set_locked(login, True)
            case act.Unlock():
                self._set_locked(login, False)
                return lambda session: _note(session, action.record.login, locked=False)
            case act.DeleteTokens():
                for token in action.tokens:
                    forge.delete_token(login, token.id)
                _expect(not set(forge.tokens(login)) & set(action.tokens))
            case act.CreateAccount():
                with self.store.begin() as session:
                    row = session.get(Account, login)
                    nonce = (row and row.user_id is None and row.nonce) or secrets.token_hex(8)
                    fresh = {"user_id": None, "created": None, "confined": False, "locked": False}
                    session.merge(Account(login=login, agent=action.agent, nonce=nonce, **fresh))
                user = forge.create_user(login, marked_email(login, nonce))
                with self.store.begin(exclusive=True) as session:
                    remember.free_id(session, user, login)
                    _note(session, login, user_id=user.id, created=user.created)
                return self._confine(login, login)
            case act.Restrict():
                return self._confine(login, action.record.login)
        return None

    def _write_repo(self, action: Action, repo: Repo) -> Remember:
        forge, name, login = self.forge, repo.full_name, action.login
        match action:
            case act.Revoke():
                forge.revoke(name, login)
                _expect(not forge.is_collaborator(name, login))
            case act.Lower() | act.Grant():
                return self._set_level(action, repo)
            case act.GrantOnPolicyRepo():
                forge.grant(name, login, "write")
                _expect(can_write(forge.level(name, login)))
            case act.AllowPulls() | act.DistrustManualMerges():
                forge.configure_pulls(name)
                found = forge.repo(name)
                _expect(found is not None and found.has_pulls and not found.detects_manual_merges)
            case act.ProtectTags():
                self._protect_tags(action, repo)
            case act.WriteVaultFiles():
                self._seed(action, repo)
            case act.Protect():
                return self._protect(action, repo)
        return None

    def _confine(self, login: str, key: str) -> Remember:
        self.forge.confine_user(login)
        _expect((user := self.forge.user(login)) is not None and user.restricted)
        return lambda session: _note(session, key, confined=True)

    def _set_locked(self, login: str, locked: bool) -> None:
        self.forge.set_locked(login, locked)
        _expect((user := self.forge.user(login)) is not None and user.locked == locked)

    def _set_level(self, action: act.Grant | act.Lower, repo: Repo) -> Remember:
        name, login = repo.full_name, action.login
        level: Literal["read", "write"] = action.level
        self.forge.grant(name, login, level)
        # Read on a public repo looks the same with or without a grant.
        if action.masked or (level == "read" and not repo.private):
            _expect(self.forge.is_collaborator(name, login))
        if action.masked:
            return lambda s: s.merge(MaskedGrant(repo_id=repo.id, agent=action.agent, level=level))
        shown = self.forge.level(name, login)
        if shown == "none":
            # Leaving a team voids an account's direct grants, and repeating one changes nothing.
            self.forge.revoke(name, login)
            self.forge.grant(name, login, level)
            shown = self.forge.level(name, login)
        if level == "read" and can_write(shown) and isinstance(action, act.Grant):
            # A forge that ignores the level gives write, which nobody approved.
            self.forge.revoke(name, login)
        _expect(shown == level)
        unmask = delete(MaskedGrant).filter_by(repo_id=repo.id, agent=action.agent)
        return lambda session: session.execute(unmask)

    def _seed(self, action: act.WriteVaultFiles, repo: Repo) -> None:
        name = repo.full_name
        if action.repo_name not in self.created:
            _, rule = effective_rule(self.forge, repo, self.forge.rules(name))
            if rule:
                if any(u.login == action.login for u in self.forge.collaborators(name)):
                    self.forge.grant(name, action.login, "read")
                    _expect(not can_write(self.forge.level(name, action.login)))
                lifted = replace(rule, can_push=True, protected_files="", priority=None, others={})
                self.forge.update_rule(
                    name, replace(lifted, push=replace(rule.push, enabled=False))
                )
        vaults.seed(self.forge, repo, action.files)
        _expect(vaults.is_seeded(self.forge, repo, action.files))

    def _protect(self, action: act.Protect, repo: Repo) -> Remember:
        rule, name = action.change.rule, repo.full_name
        if action.record is not None:
            with self.store.begin() as session:
                # Until the write is seen to hold, the rule may still have its old stand-ins.
                old = session.get(ManagedRule, (repo.id, rule.name))
                both = {**action.record.stand_ins, **(old.stand_ins if old else {})}
                created = old.created if old and action.change.exists else None
                _keep(session, repo, rule, action.record._replace(stand_ins=both, created=created))
        if not action.change.exists:
            self.forge.create_rule(name, rule)
        if action.change.exists or rule.priority is not None:
            self.forge.update_rule(name, rule)
        found = self._holds(action, repo)
        if found is None:
            raise NotAsWrittenError
        record = action.record and action.record._replace(created=found.created)
        return record and (lambda session: _keep(session, repo, rule, record))

    def _protect_tags(self, action: act.ProtectTags, repo: Repo) -> None:
        forge, name = self.forge, repo.full_name
        with self.store.begin() as session:
            session.merge(TaggedRepo(repo_id=repo.id))
        for rule in action.sent:
            (forge.update_tag_rule if rule.id else forge.create_tag_rule)(name, rule)
        for rule in action.stale:
            forge.delete_tag_rule(name, rule)
        _expect(set(filter(tags.is_ours, forge.tag_rules(name))) == set(action.rules))

    def keeps_agents_out(self, action: act.ProtectionChange, repo: Repo) -> bool:
        """Whether it holds against agents, even if it leaves out a human."""
        if isinstance(action, act.Protect):
            return self._holds(action, repo, for_humans=False) is not None
        assert isinstance(action, act.ProtectTags)
        return tags.admit_no_more(self.forge.tag_rules(repo.full_name), action.rules)

    def _holds(self, action: act.Protect, repo: Repo, *, for_humans: bool = True) -> Rule | None:
        """The forge's rule, if it is all that the action asked for."""
        wanted, rules = action.change.rule, self.forge.rules(repo.full_name)
        found = next((rule for rule in rules if rule.name == wanted.name), None)
        if action.branch:
            _, found = effective_rule(
                self.forge, replace(repo, default_branch=action.branch), rules
            )
        writers = action.writers if for_humans else allowlists.NOBODY
        return None if found is None or allowlists.differs(wanted, found, writers) else found

    def _note(self, login: str, **values: object) -> None:
        with self.store.begin() as session:
            _note(session, login, **values)


def _keep(session: Session, repo: Repo, rule: Rule, record: RuleRecord) -> None:
    if record.allowlists or record.made or record.stand_ins:
        values = {**record._asdict(), "allowlists": sorted(record.allowlists)}
        session.merge(ManagedRule(repo_id=repo.id, name=rule.name, **values))
    else:
        session.execute(delete(ManagedRule).filter_by(repo_id=repo.id, name=rule.name))


def _note(session: Session, login: str, **values: object) -> None:
    session.execute(update(Account).where(Account.login == login).values(**values))


def _expect(shown: bool) -> None:
    if not shown:
        raise NotAsWrittenError
