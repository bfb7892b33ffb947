"""What changes for one agent: its status, its powers, how it runs, and the host around it."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from policy_schema.catalog import CATALOG, Risk
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import (
    beyond,
    by_capability,
    runs_commands,
)
from policy_schema.catalog.pushing import ANY_SLUG
from policy_schema.diff.agent_state import AgentState
from policy_schema.diff.changes import Change, Direction, Value
from policy_schema.diff.forge_access import token_use
from policy_schema.diff.office_diff import line_of
from policy_schema.diff.power_wording import described
from policy_schema.diff.settings import MODES, budget_in_words, tighter
from policy_schema.model.agent_names import account_name
from policy_schema.model.layout import OFFICE_FILE, personnel_path
from policy_schema.model.models import Budget, Run
from policy_schema.model.policy import (
    Personnel,
    SourceLine,
    in_role,
    source_in,
)

_DEFAULT_RUN = Run()

# An agent, a capability, a direction and one target: the unit in which two diffs can overlap.
ChangeKey = tuple[str, str, Direction, str]


@dataclass(frozen=True)
class AgentDiff:
    slug: str
    old: AgentState
    new: AgentState
    office_lines: Mapping[str, int]
    leave_out: Set[ChangeKey]

    def changes(self) -> list[Change]:
        settings = [*self._settings(), *self._token(), *self._host()] if self.new.active else []
        found = [*self._status(), *self._powers("widens"), *settings, *self._powers("narrows")]
        if not self.leave_out:
            return found
        return [
            change
            for change in found
            if any(self._wanted(change.capability, change.direction, t) for t in change.targets)
        ]

    def _wanted(self, capability: str, direction: Direction, target: str) -> bool:
        return (self.slug, capability, direction, target) not in self.leave_out

    def _where(self, keys: Sequence[str]) -> tuple[str, int, tuple[SourceLine, ...]]:
        """The file, the line and the sources of a change to these powers or settings."""
        now, file = self.new.personnel, personnel_path(self.slug)
        if now is None:
            return file, 1, ()
        inherits = now.extends and ("instructions" in keys or not now.lines.keys() >= set(keys))
        if not inherits and now.groups.keys().isdisjoint(keys):
            return file, min(now.lines.get(key, 1) for key in keys), ()
        found = {source for key in keys for source in self._sources(now, key)}
        if len(found) == 1:
            (only,) = found
            return only.file, only.line or 1, (only,) if only.via else ()
        first, *others = sorted(found, key=lambda s: (s.line is None, s.file, s.line or 0, s.via))
        sources = (first, *(source for source in others if source.line))
        return first.file, first.line or 1, sources if any(s.via for s in sources) else ()

    def _sources(self, now: Personnel, key: str) -> Iterator[SourceLine]:
        source = source_in(now, self.office_lines, key)
        if group := now.groups.get(key):
            repo, had = repo_in(key.partition(" ")[2]), self.old.office.repo_groups.get(group)
            if had is not None and repo.lower() not in map(str.lower, had):
                # It is the group that has grown.
                line = self.office_lines.get(f"repo_groups.{group} {repo}")
                source = SourceLine(OFFICE_FILE, line, source.via) if line else source
        yield source
        if key == "instructions" and (inherited := in_role(now, self.office_lines, key)):
            yield inherited

    def _setting(
        self,
        key: str,
        widens: bool,
        text: str,
        value: str,
        risk: Risk,
        values: tuple[Value, ...] = (),
    ) -> Change:
        direction: Direction = "widens" if widens else "narrows"
        file, line, sources = self._where([key.partition(".")[0]])
        return Change(
            self.slug, key, direction, text, (value,), risk, file, line, "", values, sources
        )

    def _from_office(self, key: str, field: str, widens: bool, text: str, value: str) -> Change:
        direction: Direction = "widens" if widens else "narrows"
        risk: Risk = "high" if widens else "low"
        line = line_of(field, self.office_lines)
        return Change(self.slug, key, direction, text, (value,), risk, OFFICE_FILE, line)

    def _status(self) -> Iterator[Change]:
        was, now = self.old.personnel, self.new.personnel
        if now and now.active and not self.old.active:
            account = account_name(self.new.office, self.slug)
            adopted = self.slug in self.new.office.adopt
            whose = f"the existing account {account}" if adopted else "a forge account"
            # Only the bot knows whether they do, and they can only on `gateway`.
            whose += " (unless agents share one)" * self.new.office.by_gateway
            start = f"becomes active (was {was.status})" if was else "is hired"
            text = f"{start}, with {whose}, a vault and {budget_in_words(now.budget)}"
            value = f"active, {account.lower()}, {budget_in_words(now.budget)}"
            values = now.status, account.lower(), *_values(now.budget)
            yield self._setting("status", True, text, value, "low", values)
        elif self.old.active and not self.new.active:
            status = now.status if now else "removed"
            text = f"is {status} and cannot run"
            yield self._setting(
                "status", False, text, status, "low", (now.status if now else None,)
            )

    def _powers(self, direction: Direction) -> Iterator[Change]:
        widens = direction == "widens"
        more, less = self.new.powers, self.old.powers
        if not widens:
            more, less = less, more
        moved = beyond(more, less)
        if self.leave_out:
            moved = frozenset(p for p in moved if self._wanted(p.capability, direction, p.target))
        by_gateway = (self.new if widens else self.old).office.by_gateway
        for name, named in by_capability(moved).items():
            text, risk, why, keys = described(name, named, less, widens, by_gateway)
            file, line, sources = self._where(keys)
            values: tuple[Value, ...] = ()
            general = ""
            if by_gateway and CATALOG[name].grant:
                # So that an approval given for the gateway does not count for a forge token.
                values = ("through the gateway",)
                if ANY_SLUG in text:
                    general = text
                    text, why = text.replace(ANY_SLUG, self.slug), why.replace(ANY_SLUG, self.slug)
            yield Change(
                self.slug,
                name,
                direction,
                text,
                named,
                risk,
                file,
                line,
                why,
                values,
                sources,
                general,
            )

    def _token(self) -> Iterator[Change]:
        old, new = self.old.office, self.new.office
        if old.forge_access == new.forge_access:
            return
        if use := token_use(self.old.powers, self.new.powers, old.by_gateway):
            text = f"can {'no longer' if new.by_gateway else 'now'} {use.text}"
            change = self._from_office("forge_access", "forge_access", old.by_gateway, text, "")
            yield replace(change, targets=use.repos, values=use.values)

    def _settings(self) -> Iterator[Change]:
        now, was = self.new.personnel, self.old.active
        assert now
        # What was written while the agent was not active has never been shown to anyone.
        run, instructions = (was.run, was.instructions) if was else (_DEFAULT_RUN, "")
        if now.run.mode != run.mode:
            widens = MODES.index(now.run.mode) > MODES.index(run.mode)
            text = f"runs in mode {now.run.mode}" + (
                f" (was {run.mode})" if was else ", not default"
            )
            yield self._setting("run.mode", widens, text, now.run.mode, "medium")
        if now.run.model != run.model:
            model, old_model = (
                f"model {r.model}" if r.model else "the default model" for r in (now.run, run)
            )
            text = f"runs on {model}" + (f" (was {old_model})" if was else "")
            yield self._setting("run.model", True, text, now.run.model or "", "low")
        if (written := now.instructions.strip()) != instructions.strip():
            text = "has new instructions" if written else "loses all its instructions"
            yield self._setting("instructions", True, text, written, "medium")
        if self.old.personnel and (budget := self.old.personnel.budget) != now.budget:
            widens = tighter(budget, now.budget) != now.budget
            text = f"has {budget_in_words(now.budget)} (had {budget_in_words(budget)})"
            risk: Risk = "medium" if widens else "low"
            yield self._setting(
                "budget", widens, text, budget_in_words(now.budget), risk, _values(now.budget)
            )
        old, new = (account_name(side.office, self.slug).lower() for side in (self.old, self.new))
        if was and old != new:
            text = f"acts as the forge account {new} (was {old})"
            text += ", unless agents share one" * self.new.office.by_gateway
            yield self._from_office("account", f"adopt.{self.slug}", True, text, new)

    def _host(self) -> Iterator[Change]:
        old, new = self.old.office, self.new.office
        if old is new or not runs_commands(self.new.powers):
            return
        if old.host.sandbox != new.host.sandbox:
            off = old.host.sandbox
            text = f"can {'now' if off else 'no longer'} run commands outside the sandbox"
            yield self._from_office("host.sandbox", "host.sandbox", off, text, str(not off).lower())
        for key in ("office_url",) if new.by_gateway else ("forge_url", "office_url"):
            was, now = (urlsplit(getattr(office, key)).hostname or "" for office in (old, new))
            if was != now:
                text = f"can now reach {now} as the {key.removesuffix('_url')} (was {was})"
                yield self._from_office(key, key, True, text, now)
        for key in ("host.state_dir", "host.homes_dir"):
            was, now = (getattr(office.host, key.removeprefix("host.")) for office in (old, new))
            if was != now:
                text = f"is no longer kept out of {was}"
                yield self._from_office(key, key, True, text, now)


def _values(budget: Budget | None) -> tuple[Value, Value]:
    return (budget.daily_usd, budget.mode) if budget else (None, None)
