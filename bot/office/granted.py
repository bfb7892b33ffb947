"""A repo that the calling agent holds, the account as which it acts there, and who wrote what.

Under a shared account the forge would allow whatever any agent may do, so `granted` is the only
check. It comes first in every forge tool.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from bot.clock import stamp
from bot.forge.collaboration import Collaboration, Contribution, PullWithText
from bot.forge.errors import ForgeError, OutOfReachError
from bot.forge.values import Repo, User
from bot.office import signing
from bot.office.lengths import require_fit
from bot.office.operation import Call, Result, conflict, denied, invalid
from bot.office.places import bound_repo, own_account
from bot.store import accounts, ledger, machine_account, pulls
from bot.store.current import InForce
from policy_schema import Power
from policy_schema.catalog.powers import forge_grants, holds
from policy_schema.model.problems import listing, show


@dataclass(frozen=True)
class Authorship:
    """Who wrote a text, and the text without the office's line."""

    # `author`, `written_by` and `agent`, as results give them.
    who: Result
    text: str
    deed: str | None = None
    # Of a pull request: its text is not what the office last wrote.
    edited: bool = False

    @property
    def agent(self) -> str | None:
        agent: str | None = self.who["agent"]
        return agent


@dataclass(frozen=True)
class GrantedRepo:
    call: Call
    capability: str
    # As the policy knows it. The forge may have renamed it since.
    name: str
    repo: Repo
    account: User
    # By account id: the agent whose own account it is, and whether agents share it or once did.
    _holders: dict[int, tuple[str | None, bool]] = field(default_factory=dict)

    @property
    def agent(self) -> str:
        return self.call.caller.name

    @property
    def path(self) -> str:
        return self.repo.full_name

    @property
    def is_shared(self) -> bool:
        return self.call.bot.identity.is_shared

    @contextmanager
    def as_agent(self, what: str) -> Iterator[Collaboration]:
        try:
            yield self.call.bot.identity.acting_as(self.account.login)
        except ForgeError as error:
            if error.status not in (403, 404) or isinstance(error, OutOfReachError):
                raise
            raise conflict(
                f"The forge does not let you use {what} on {self.name}. A new grant takes "
                "a moment, so try again shortly, or tell a lead."
            ) from None

    def confirm(self) -> None:
        """For after a wait, in which the power may have been taken away."""
        powers = _powers_left(self.call, self.call.bot.in_force())
        if not holds(powers, Power(self.capability, self.name)):
            raise denied(f"You lost {self.capability} while this call waited.", self.capability)

    def require_unarchived(self) -> None:
        if self.repo.archived:
            raise conflict(f"{self.name} is archived, so it can only be read. Tell a lead.")

    def require_unlocked(self, number: int, locked: bool) -> None:
        """The forge lets a writer past a lock, and the bot too."""
        if locked:
            raise conflict(
                f"A person has locked {self.name}#{number}, so agents can only read it. "
                "Tell a lead if it needs a change."
            )

    def sign(self, text: str, deed: str = signing.WROTE, what: str = "`body`") -> str:
        """It may refuse the text, so it comes before a call's first write."""
        in_review = self.capability == "forge.review"
        # Asking for the forge's own address costs a request.
        url = self.call.bot.forge.web_url(self.path) if signing.has_address(text) else ""
        host = urlsplit(url).hostname or ""
        signed = signing.sign(
            self.agent, text, deed, confined=self.is_shared, in_review=in_review, host=host
        )
        return require_fit(self.call, text, signed, what)

    def check_title(self, title: str) -> None:
        if self.is_shared and (word := signing.refers_elsewhere(title)):
            raise invalid(
                f"{show(word)} has the form of a link to an issue (owner/repo#12, or its address), "
                "which a title cannot hold here. Reword it, or put it in the body. A plain #12 "
                "is fine."
            )

    def record(self, kind: str, did: str, number: int, url: str, **data: Any) -> None:
        agent = self.agent
        data |= {"repo": self.name, "number": number, "url": url}
        with self.call.bot.store.begin() as session:
            text = f"{agent} {did} {self.repo.name}#{number}"
            ledger.record(session, kind, text, agent=agent, actor=agent, **data)

    def authorship_of_pulls(self, found: Collection[PullWithText]) -> dict[int, Authorship]:
        """By number."""
        with self.call.bot.store.begin() as session:
            records = pulls.records(session, self.repo, found)
        return {
            pull.number: replace(
                self.authorship(pull.author, pull.body, records[pull.number].agent),
                edited=records[pull.number].is_edited("body", pull.body),
            )
            for pull in found
        }

    def authorship(
        self, author: User | None, text: str, on_record: str | None = None
    ) -> Authorship:
        """`on_record` is the agent that the ledger names. Without one the account decides.

        The office's line is believed only on the shared account, where no agent can type it.
        """

        def by(kind: str, agent: str | None = None) -> Result:
            return {"author": author and author.login, "written_by": kind, "agent": agent}

        if author is None or author.id < 1:
            return Authorship(by("unknown"), text)
        if author.id == self.call.bot.forge.me.id:
            return Authorship(by("office"), text)
        agent, is_machine = (on_record, False) if on_record else self._holder_of(author)
        if agent is None and not is_machine:
            return Authorship(by("person"), text)
        signed = signing.read(text)
        agent = agent or (signed.agent if signed else None)
        if signed and signed.agent == agent:
            return Authorship(by("agent", agent), signed.text, signed.deed)
        return Authorship(by("agent", agent), text)

    def shown(self, each: Contribution) -> Result:
        written = self.authorship(each.author, each.text)
        objects = each.kind == "review" and written.deed == signing.REQUESTS_CHANGES
        on_line = (
            {"file": each.file[:1000], "line": each.line, "side": each.side} if each.file else {}
        )
        flags = {"commit": each.commit, "dismissed": each.dismissed, "edited": each.edited}
        return {
            **written.who,
            "at": stamp(each.at),
            "kind": "request_for_changes" if objects else each.kind,
            **on_line,
            **{name: value for name, value in flags.items() if value},
            "text": written.text,
        }

    def _holder_of(self, user: User) -> tuple[str | None, bool]:
        if user.id not in self._holders:
            with self.call.bot.store.begin() as session:
                agent = accounts.agent_behind(session, user)
                self._holders[user.id] = agent, machine_account.is_or_was(session, user)
        return self._holders[user.id]


def _powers_left(call: Call, in_force: InForce) -> frozenset[Power]:
    """Its powers on repos, less what main has taken away and has yet to be judged."""
    agent, wanted = call.caller.name, call.bot.wanted(in_force)
    left: set[Power] = set()
    for power in wanted.powers(agent):
        for repo, level in forge_grants([power]).items():
            if kept := wanted.reduced.get((repo.lower(), agent), level):
                left.add(power if kept == level else Power("forge.read", repo))
    return frozenset(left)


def granted(call: Call, name: str, capability: str) -> GrantedRepo:
    name = name.lower().removeprefix(f"{call.in_force.office.org.lower()}/")
    powers = _powers_left(call, call.in_force)
    if not holds(powers, Power(capability, name)):
        held = [repo for repo in forge_grants(powers) if holds(powers, Power(capability, repo))]
        raise denied(
            f"Your {capability} does not cover {show(name)}, only {listing(held, most=20)}.",
            capability,
        )
    call.bot.uses.note(call.caller.name, Power(capability, name))
    repo = bound_repo(call, "repo", name)
    if repo is None:
        raise conflict(f"{name} is not available on the forge. Tell a lead.")
    return GrantedRepo(call, capability, name, repo, own_account(call))


def every_granted(call: Call) -> list[GrantedRepo]:
    """The repos that it can read, and that are there."""
    names = forge_grants(_powers_left(call, call.in_force))
    found = {name: repo for name in names if (repo := bound_repo(call, "repo", name))}
    if not found:
        return []
    call.bot.uses.note(call.caller.name, *(Power("forge.read", name.lower()) for name in found))
    account = own_account(call)
    return [GrantedRepo(call, "forge.read", name, repo, account) for name, repo in found.items()]
