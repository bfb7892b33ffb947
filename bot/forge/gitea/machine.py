"""Which account is the machine account, which all agents share. It only reads.

The agents' token says whose it is, and the bot's records say which account it has taken over. Only
one on record ever loses a grant, and a dead or missing token holds up no revocation.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from bot.errors import BotError
from bot.forge.errors import ForgeError, UnreachableError
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.planner.state import Machine
from bot.forge.gitea.values import Team
from bot.forge.plans import ELSEWHERE, NOT_GRANTED, NOT_REVOKED, Finding
from bot.forge.records import FORMER_MACHINE, MACHINE, Bound, is_bound, is_human
from bot.forge.values import Repo, User
from bot.forge.wanted import Wanted
from policy_schema import Office
from policy_schema.model.layout import vault_name
from policy_schema.model.problems import listing

VARIABLE = "POLICYBOT_AGENTS_TOKEN"
NOT_SET = (
    f"{VARIABLE} is not set; set it, or run `policybot trust` with a site admin's token to give "
    "each agent an account of its own"
)


def org_owners(forge: ForgeReader, org: str) -> frozenset[int]:
    teams = (team for team in forge.teams(org) if team.name == "Owners")
    return frozenset(user.id for team in teams for user in forge.team_members(team.id))


def held_by(forge: ForgeReader, org: str, user: User) -> Iterator[Team | Repo]:
    """Its teams in the org, and the repos there on which it has a direct grant."""
    for team in forge.teams(org):
        if any(member.id == user.id for member in forge.team_members(team.id)):
            yield team
    reached = forge.shared_with(user.id)
    for repo in forge.repos(org):
        # No search shows a read grant on a repo that is not private.
        possible = repo.id in reached or not repo.private
        if possible and forge.is_collaborator(repo.full_name, user.login):
            yield repo


def on_taking_over(forge: ForgeReader, wanted: Wanted, user: User) -> Iterator[str]:
    """What it means for an account to become the machine account. Nothing, if it holds nothing."""
    active = [a for a in wanted.policy.agents if wanted.is_active(a) and wanted.office.by_gateway]
    given = wanted.union() if active else {}
    given |= dict.fromkeys(map(vault_name, active), "write")
    held = list(held_by(forge, wanted.office.org, user))
    lost = []
    for repo in (each for each in held if isinstance(each, Repo)):
        has, gets = forge.level(repo.full_name, user.login), given.get(repo.name.lower())
        if gets is None or has not in (gets, "read", "none"):
            lost.append(f"{has} on {repo.name}" + f" (it keeps {gets})" * bool(gets))
    if lost:
        yield f"it loses {listing(sorted(lost), most=len(lost))}"
    if held:
        yield "it is kept off protected branches, as any agent is"
    if teams := [each.name for each in held if isinstance(each, Team)]:
        yield f"take it out of {listing(teams, most=len(teams))}, since policybot changes no team"


def on_leaving(forge: ForgeReader, org: str, user: User) -> str:
    repos = sorted(each.name for each in held_by(forge, org, user) if isinstance(each, Repo))
    return f"{user.login} loses its grants" + (
        f" on {listing(repos, most=len(repos))}" if repos else ""
    )


@dataclass(frozen=True)
class MachineFinder:
    forge: ForgeReader
    office: Office
    bindings: Mapping[tuple[str, str], Bound]
    # Gives the ids of the org's owners.
    owners: Callable[[], frozenset[int]]

    def find(self, token_holder: Callable[[], User], *, may_take_over: bool) -> Machine:
        """With `may_take_over`, an office's first account needs no `trust` if it holds nothing."""
        try:
            holder = token_holder()
        except UnreachableError:
            raise
        except BotError as error:
            return self._unconfirmed(error)
        if self.is_on_record(holder):
            return self._kept(holder)
        left = self.left(MACHINE, FORMER_MACHINE)
        old = next(filter(self.is_on_record, left), None)
        if why := self.barred(holder):
            obstacle = f"{_whose(holder)}, which {why}; give it the token of an account for agents"
        elif on_record := self._on_record(MACHINE):
            obstacle = (
                f"{_whose(holder)}, not to {old.login if old else min(on_record)}, the account on "
                "record; `policybot trust` binds it"
            )
        elif not may_take_over or any(held_by(self.forge, self.office.org, holder)):
            obstacle = (
                f"{_whose(holder)}, which holds access in {self.office.org} already; "
                "`policybot trust` shows what it would lose, and binds it"
            )
        else:
            return Machine(holder, tuple(user for user in left if user.id != holder.id))
        return Machine(
            None, left, (_not_granted(obstacle),), holder, replaced=old.id if old else None
        )

    def is_on_record(self, user: User) -> bool:
        return any(is_bound(user, *each) for each in self._on_record(MACHINE).items())

    def barred(self, user: User) -> str | None:
        """Why agents may not be this account. Only its own token shows it to be a site admin."""
        if user.id == self.forge.me.id:
            return "is the bot's own account"
        if user.admin:
            return "is a site admin"
        if is_human(user, self.office, self.forge.me, self.bindings):
            return "is an approver, a lead or an owner in office.yaml"
        return f"is an owner of {self.office.org}" if user.id in self.owners() else None

    def left(self, *kinds: str) -> tuple[User, ...]:
        """The accounts on record under these kinds, without those that are people's by now."""
        found = (user for kind in kinds for user in self._accounts(kind))
        return tuple({user.id: user for user in found if not self.barred(user)}.values())

    def _kept(self, user: User, *findings: Finding) -> Machine:
        left = tuple(other for other in self.left(FORMER_MACHINE) if other.id != user.id)
        try:
            why = self.barred(user)
        except ForgeError as error:
            # It was no owner when it was bound, and a revocation may be waiting.
            text = f"the owners of {self.office.org}: {error}"
            why, findings = None, (*findings, Finding("notice", text))
        if why is None:
            return Machine(user, left, findings)
        text = f"the machine account {user.login} {why}"
        kept = Finding("withheld", f"{text}, so no grant is taken from it", agent=NOT_REVOKED)
        fix = f"undo that, or give {VARIABLE} another account's token and run `policybot trust`"
        return Machine(None, left, (_not_granted(f"{text}; {fix}"), kept), user)

    def _unconfirmed(self, error: BotError) -> Machine:
        transient = isinstance(error, ForgeError) and error.transient
        works = None if transient else False
        if user := next(self._accounts(MACHINE), None):
            text = f"agents cannot reach the forge as {user.login}: {error}"
            kept = self._kept(user, Finding("withheld", text, ELSEWHERE))
            return replace(kept, token_works=works)
        finding = _not_granted(f"the account behind {VARIABLE} is unknown: {error}")
        if transient:
            finding = replace(finding, kind="failed")
        return Machine(None, self.left(FORMER_MACHINE), (finding,), token_works=works)

    def _on_record(self, kind: str) -> dict[str, Bound]:
        return {login: bound for (its, login), bound in self.bindings.items() if its == kind}

    def _accounts(self, kind: str) -> Iterator[User]:
        for login, bound in self._on_record(kind).items():
            found = self.forge.user_by_id(bound.forge_id or 0, login)
            if found and is_bound(found, login, bound):
                yield found


def _whose(holder: User) -> str:
    return f"{VARIABLE} belongs to {holder.login}"


def _not_granted(obstacle: str) -> Finding:
    return Finding("withheld", f"agents get no grant: {obstacle}", agent=NOT_GRANTED)
