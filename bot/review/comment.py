"""The words of a review: its comment, receipt and status line, and the terminal and JSON forms.

The layout is in templates/comments. There, every value passes through `markdown.prose` unless a
filter has made it Markdown already, so a forgotten filter cannot let a proposal's text through.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from bot.forge.wording import Wording
from bot.resources import TEMPLATES
from bot.review import markdown
from bot.review.grouping import by_text, grouped
from bot.review.settings_diff import COLLEAGUES_SHOWN, settings_of
from bot.review.verdict import Receipt, Verdict
from policy_schema import Problem
from policy_schema.diff import Diff
from policy_schema.diff.cautions import is_standing
from policy_schema.diff.effect import Assessment
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.problems import listing, with_full_stop

MARKER = "<!-- policybot:review -->"
ALSO_APPROVES = " It also approves what waits on main."
# What starts the line of a change.
RISKY, WIDENS, NARROWS = "🔺", "\N{HEAVY PLUS SIGN}", "\N{HEAVY MINUS SIGN}"
# In characters. Past it a review gives up links and settings, but never a widening. Where even that
# is more than the forge takes, `fitting` cuts the comment.
ROOM = 60_000
_ROOM_FOR_SETTINGS = 24_000
_LONGEST_HEADLINE = 200
_NOT_IN_JSON = ("why", "values", "general")
_SIGNS = {"widens": "+", "narrows": "-"}


def render(verdict: Verdict) -> str:
    if not _names_fill_the_room(verdict):
        text = _render(verdict, _ROOM_FOR_SETTINGS, tight=False)
        if len(text) <= ROOM:
            return f"{MARKER}\n{text}"
    return f"{MARKER}\n{_render(verdict, _ROOM_FOR_SETTINGS // 3, tight=True)}"


def render_receipt(receipt: Receipt) -> str:
    return fill("receipt.md.j2", receipt=receipt)


def whole(review: str, receipt: str) -> str:
    return f"{(review or MARKER).rstrip()}\n\n{receipt}".strip()


def render_cut(whole: str, **left_out: int) -> str:
    """What heads a comment that holds only a part of the review."""
    return fill("cut.md.j2", whole=whole, **left_out).strip()


def headline(verdict: Verdict) -> str:
    """One plain line, for the commit status."""
    assessment = verdict.assessment
    if verdict.valid and assessment:
        text = f"{_progress(verdict)} {with_full_stop(_heading(assessment))}"
        if assessment.approves_waiting and not _risk_waits(assessment):
            text += ALSO_APPROVES
    elif verdict.refusals or not assessment:
        text = " ".join(["Invalid.", *verdict.refusals[:1]])
    else:
        first = assessment.blocking[0]
        errors = _count(len(assessment.blocking), "error")
        text = f"Invalid: {errors}. {first.file}:{first.line}: {first.message}"
    text = markdown.visible(text)
    return text if len(text) <= _LONGEST_HEADLINE else text[: _LONGEST_HEADLINE - 3] + "..."


def describe(diff: Diff) -> str:
    """Plain text for a terminal, with nothing cut."""
    lines = [with_full_stop(_risk(diff))]
    if diff.office_changes:
        lines.append(OFFICE_FILE)
        lines += [f"  {_SIGNS[c.direction]} {c.field} {c.text}" for c in diff.office_changes]
    for group in grouped(diff.changes):
        lines.append(", ".join(group.agents))
        for change in group.changes:
            lines.append(f"  {_SIGNS[change.direction]} {change.text}")
            if change.capability == "instructions":
                lines += [f"      | {line}" for line in change.targets[0].split("\n") if line]
    for agents, texts in by_text(diff.warnings):
        lines += [f"Warnings for {', '.join(agents)}", *(f"  ! {text}" for text in texts)]
    return "\n".join(map(markdown.visible, [*lines, *diff.notes]))


def as_json(
    diff: Diff, problems: Iterable[Problem], wording: Wording | None = None
) -> dict[str, Any]:
    rephrased = (wording or Wording()).rephrased
    return {
        "risk": diff.risk,
        "reason": diff.reason,
        "changes": [
            {key: value for key, value in vars(change).items() if key not in _NOT_IN_JSON}
            | {
                "text": rephrased(change.text) if change.capability == "status" else change.text,
                "targets": [target for target in change.targets if target],
                "sources": [source._asdict() for source in change.sources],
            }
            for change in diff.changes
        ],
        "office_changes": [dict(vars(change)) for change in diff.office_changes],
        "warnings": [
            {"agent": agent, "text": rephrased(text) if standing else text, "standing": standing}
            for agent, text in diff.warnings
            for standing in [is_standing(text)]
        ],
        "notes": list(diff.notes),
        "problems": [dict(vars(problem)) for problem in problems],
    }


def _names_fill_the_room(verdict: Verdict) -> bool:
    """Whether the changed agents' slugs alone, with their separators, exceed `ROOM`."""
    agents = verdict.assessment.own.agents if verdict.assessment else ()
    return sum(len(slug) + 2 for slug in agents) > ROOM


def _render(verdict: Verdict, room: int, tight: bool) -> str:
    assessment, settings = verdict.assessment, None
    own = grouped(assessment.own.changes) if assessment else []
    if assessment and verdict.valid:
        changes = assessment.effect.changes
        groups = own if changes is assessment.own.changes else grouped(changes)
        # One agent of each group first, so that every kind of change has an example.
        slugs = [next(iter(group.agents)) for group in groups] + list(assessment.effect.agents)
        settings = settings_of(
            list(dict.fromkeys(slugs)), verdict.in_force, assessment.target, room
        )
    return fill(
        "review.md.j2",
        verdict=verdict,
        assessment=assessment,
        settings=settings,
        own_groups=own,
        progress=_progress(verdict),
        heading=_heading(assessment) if assessment else "",
        own_risk=with_full_stop(_risk(assessment.own))
        if assessment and _risk_waits(assessment)
        else "",
        link=partial(_link, verdict),
        tight=tight,
    )


def _heading(assessment: Assessment) -> str:
    """A pull request is headed by its own change, unless what it approves besides is riskier."""
    if _risk_waits(assessment):
        return _risk(assessment.waiting, ", from what waits on main")
    own, effect = assessment.own, assessment.effect
    return _risk(own if assessment.approves_waiting and own.risk == effect.risk else effect)


def _risk_waits(assessment: Assessment) -> bool:
    return (
        assessment.approves_waiting
        and assessment.waiting.risk == assessment.effect.risk != assessment.own.risk
    )


def _risk(diff: Diff, source: str = "") -> str:
    if not diff:
        return "No power changes"
    reason = diff.reason if diff.reason.endswith("...") else diff.reason.removesuffix(".")
    return f"{diff.risk.capitalize()} risk{source}: {reason}"


def _progress(verdict: Verdict) -> str:
    approvals = verdict.approvals
    asked = f"{listing(approvals.objecting, most=3)} asked for changes"
    if approvals.held:
        return f"Valid, but held: {asked}."
    needs = []
    if approvals.missing:
        noun = "more approving review" if approvals.given else "approving review"
        needs.append(_count(approvals.missing, noun))
    if repos := [repo for each in approvals.lacking for repo in each.repos]:
        needs.append(f"an owner's review for {listing(repos, most=2)}")
    if needs:
        text = f"Valid; needs {', and '.join(needs)}."
    elif approvals.needed or approvals.reviewers:
        text = "Valid and approved."
    else:
        text = "Valid; needs no review."
    return (
        f"{text} It widens nothing, so is not held, but {asked}." if approvals.objecting else text
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _some_of(logins: Sequence[str], number: int = 1) -> str:
    if number == 1:
        return listing(logins, "or", 10)
    return f"{number} of " * (number < len(logins)) + listing(logins, most=10)


def _link(verdict: Verdict, file: str, line: int, label: str = "") -> Markup:
    base = verdict.head_url if file in verdict.paths else verdict.main_url or verdict.head_url
    text = markdown.prose(label) or f"line&nbsp;{line}"
    if not base:
        return Markup(text if label else f"line {line}")
    return Markup(f"[{text}]({markdown.line_url(base, file, line)})")


def fill(template: str, **values: object) -> str:
    text = _environment().get_template(template).render(values)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES / "comments"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else markdown.prose(str(value)),
    )
    environment.filters |= {
        "code": lambda text: Markup(markdown.code(text)),
        "block": lambda text, language: Markup(markdown.block(text, language)),
        "quoted": lambda text: [Markup(line) for line in markdown.quoted(text)],
        "listing": listing,
        "count": _count,
        "some_of": _some_of,
        "grouped": grouped,
        "by_text": by_text,
        "standing": lambda warnings, so: [w for w in warnings if is_standing(w.text) == so],
    }
    environment.tests |= {"about_deny_lists": lambda note: note.startswith("The deny list")}
    environment.globals |= {"OFFICE_FILE": OFFICE_FILE, "COLLEAGUES_SHOWN": COLLEAGUES_SHOWN}
    signs = {"RISKY": RISKY, "WIDENS": WIDENS, "NARROWS": NARROWS}
    environment.globals |= {name: Markup(sign) for name, sign in signs.items()}
    return environment
