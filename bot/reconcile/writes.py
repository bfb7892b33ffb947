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
from bot.forge import Forge
from bot.forge.types import Repo, Rule, can_write
from bot.reconcile import actions as act
from bot.reconcile import identity, memory, protection, tags, vault
from bot.reconcile.actions import Action
from bot.reconcile.observe import effective_rule
from bot.reconcile.state import Kept
from bot.store import Store
from bot.store.tables import Account, Binding, KeptRule, MaskedGrant, TaggedRepo

Remember = Callable[[Session], object] | None


class NotAsWrittenError(BotError):
    def __init__(self) -> None:
        super().__init__("the forge accepted the write, but does not show it")


def create_own_repo(forge: Forge, store: Store, org: str, name: str, description: str) -> Repo:
    with store.begin() as session:
        row = session.get(Binding, ("own", name))
        # A request that timed out may yet land, so its nonce is used again.
        nonce = row.nonce if row and row.nonce and row.forge_id is None else secrets.token_hex(8)
        session.merge(Binding(kind="own", name=name, forge_id=None, nonce=nonce, created=None))
    repo = forge.create_repo(org, name, identity.marked_description(description, nonce))
    _expect(repo.private)
    with store.begin() as session:
        session.merge(memory.binding("own", name, repo, nonce))
    return repo


class Writer:
    def __init__(self, forge: Forge, store: Store, org: str) -> None:
        self.forge, self.store, self.org = forge, store, org
        # The vaults made in this pass, by name.
        self.created: dict[str | None, Repo] = {}

    def write(self, action: Action) -> Remember:
        """Returns what is to be stored along with the ledger's entry."""
        if action.site is None:
            return self._write_account(action)
        if isinstance(action, act.CreateVault):
            description = f"The vault of the agent {action.agent}"
            repo = create_own_repo(self.forge, self.store, self.org, action.site, description)
            self.created[action.site] = repo
            return None
        if action.repo is None:
            raise BotError("the vault was not created")
        return self._write_repo(action, action.repo)

    def _write_account(self, action: Action) -> Remember:
        forge, login = self.forge, action.login
        match action:
            case act.Lock():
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
                user = forge.create_user(login, identity.marked_email(login, nonce))
                with self.store.begin(exclusive=True) as session:
                    memory.free_id(session, user, login)
                    _note(session, login, user_id=user.id, created=user.created)
                return self._confine(login, login)
            case act.Confine():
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
            case act.Admit():
                forge.grant(name, login, "write")
                _expect(can_write(forge.level(name, login)))
            case act.AllowPulls() | act.DistrustManualMerges():
                forge.configure_pulls(name)
                found = forge.repo(name)
                _expect(found is not None and found.has_pulls and not found.detects_manual_merges)
            case act.ProtectTags():
                self._protect_tags(action, repo)
            case act.Seed():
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

    def _seed(self, action: act.Seed, repo: Repo) -> None:
        name = repo.full_name
        if action.site not in self.created:
            _, rule = effective_rule(self.forge, repo, self.forge.rules(name))
            if rule:
                if any(u.login == action.login for u in self.forge.collaborators(name)):
                    self.forge.grant(name, action.login, "read")
                    _expect(not can_write(self.forge.level(name, action.login)))
                lifted = replace(rule, can_push=True, protected_files="", priority=None, others={})
                self.forge.update_rule(
                    name, replace(lifted, push=replace(rule.push, enabled=False))
                )
        vault.seed(self.forge, repo, action.files)
        _expect(vault.is_seeded(self.forge, repo, action.files))

    def _protect(self, action: act.Protect, repo: Repo) -> Remember:
        rule, name = action.placement.rule, repo.full_name
        if action.kept is not None:
            with self.store.begin() as session:
                # Until the write is seen to hold, the rule may still have its old stand-ins.
                old = session.get(KeptRule, (repo.id, rule.name))
                both = {**action.kept.stand_ins, **(old.stand_ins if old else {})}
                created = old.created if old and action.placement.exists else None
                _keep(session, repo, rule, action.kept._replace(stand_ins=both, created=created))
        if not action.placement.exists:
            self.forge.create_rule(name, rule)
        if action.placement.exists or rule.priority is not None:
            self.forge.update_rule(name, rule)
        found = self._holds(action, repo)
        if found is None:
            raise NotAsWrittenError
        kept = action.kept and action.kept._replace(created=found.created)
        return kept and (lambda session: _keep(session, repo, rule, kept))

    def _protect_tags(self, action: act.ProtectTags, repo: Repo) -> None:
        forge, name = self.forge, repo.full_name
        with self.store.begin() as session:
            session.merge(TaggedRepo(repo_id=repo.id))
        for rule in action.sent:
            (forge.update_tag_rule if rule.id else forge.create_tag_rule)(name, rule)
        for rule in action.stale:
            forge.delete_tag_rule(name, rule)
        _expect(set(filter(tags.is_ours, forge.tag_rules(name))) == set(action.rules))

    def keeps_agents_out(self, action: act.Protection, repo: Repo) -> bool:
        """Whether it holds against agents, even if it leaves out a human."""
        if isinstance(action, act.Protect):
            return self._holds(action, repo, for_humans=False) is not None
        assert isinstance(action, act.ProtectTags)
        return tags.admit_no_more(self.forge.tag_rules(repo.full_name), action.rules)

    def _holds(self, action: act.Protect, repo: Repo, *, for_humans: bool = True) -> Rule | None:
        """The forge's rule, if it is all that the action asked for."""
        wanted, rules = action.placement.rule, self.forge.rules(repo.full_name)
        found = next((rule for rule in rules if rule.name == wanted.name), None)
        if action.branch:
            _, found = effective_rule(
                self.forge, replace(repo, default_branch=action.branch), rules
            )
        writers = action.writers if for_humans else protection.NOBODY
        return None if found is None or protection.differs(wanted, found, writers) else found

    def _note(self, login: str, **values: object) -> None:
        with self.store.begin() as session:
            _note(session, login, **values)


def _keep(session: Session, repo: Repo, rule: Rule, kept: Kept) -> None:
    if kept.allowlists or kept.made or kept.stand_ins:
        values = {**kept._asdict(), "allowlists": sorted(kept.allowlists)}
        session.merge(KeptRule(repo_id=repo.id, name=rule.name, **values))
    else:
        session.execute(delete(KeptRule).filter_by(repo_id=repo.id, name=rule.name))


def _note(session: Session, login: str, **values: object) -> None:
    session.execute(update(Account).where(Account.login == login).values(**values))


def _expect(shown: bool) -> None:
    if not shown:
        raise NotAsWrittenError
