"""A run's record as plain text. Every line is made printable, and none is read as markup."""

from collections.abc import Sequence

from bot.masking import shortened
from bot.office import run_wording as words
from bot.office.operation import Result
from policy_schema.model.problems import listing, printable

# Unless the whole is asked for.
_MOST_ROWS, _MOST_CALLS, _WIDEST, _LONGEST_TEXT = 6, 14, 200, 600


def story(run: Result, *, whole: bool) -> str:
    page = _StoryLines(whole)
    page.lines.append(f"Run {run['id']} of {run['agent']} {words.ending(run)}")
    _terms(page, run)
    if note := words.DETAILS.get(run["details"]):
        page.lines += ["", note]
    page.text("Asked", run["prompt"])
    if run["details"] == "kept":
        _calls(page, run)
    on_direct = run["forge_access"] == "direct"
    page.events("Pushes", run, "pushes", words.ON_DIRECT if on_direct else "none")
    if on_direct and run["pushes"]:
        page.lines.append(f"  {words.ON_DIRECT}")
    page.events("Pull requests", run, "pulls", "none through the office" if on_direct else "none")
    page.events("Denials", run, "denials", "none")
    page.events("Also", run, "events")
    page.events("Meanwhile", run, "meanwhile")
    page.text("Closing words", run["closing"])
    if more := words.left_out(run):
        page.lines += ["", f"Not shown: {more}. `policybot ledger --all --kind KIND` has them."]
    if page.is_cut:
        page.lines += ["", f"Shortened. `policybot runs show {run['id']} --all` shows the rest."]
    return "\n".join(map(printable, page.lines))


class _StoryLines:
    """What an agent wrote is always indented, so that it cannot pass for a heading."""

    def __init__(self, whole: bool) -> None:
        self.whole, self.is_cut = whole, False
        self.lines: list[str] = []

    def fact(self, name: str, value: str) -> None:
        self.lines.append(f"  {name:<10}{self.cut(value, _WIDEST)}")

    def cut(self, text: str, most: int) -> str:
        if self.whole or len(text) <= most:
            return text
        self.is_cut = True
        return shortened(text, most)

    def section(
        self, heading: str, rows: Sequence[str], most: int = _MOST_ROWS, first: Sequence[int] = ()
    ) -> None:
        """Of too many rows it keeps those in `first`, then the ones nearest to either end."""
        ranked = sorted(range(len(rows)), key=lambda n: min(n, len(rows) - 1 - n))
        kept = list(dict.fromkeys([*first, *ranked]))[: None if self.whole else most]
        self.lines += ["", heading]
        following = 0
        for n in (*sorted(kept), len(rows)):
            # A gap of one row takes as much room as the row.
            if n - following > 1:
                self.is_cut = True
                self.lines.append(f"  … {n - following:,} more")
                following = n
            self.lines += [f"  {row}".rstrip() for row in rows[following : n + 1]]
            following = n + 1

    def text(self, heading: str, text: str | None) -> None:
        if text:
            self.section(heading, self.cut(text, _LONGEST_TEXT).expandtabs().splitlines())

    def events(self, heading: str, run: Result, name: str, if_none: str = "") -> None:
        if run[name]:
            rows = [
                f"{words.clock(event['at'])}  {self.cut(words.deed(run, event), _WIDEST)}"
                + _more(run, event)
                for event in run[name]
            ]
            firsts = {event["kind"]: n for n, event in reversed(list(enumerate(run[name])))}
            opened = [n for n, event in enumerate(run[name]) if event["kind"].endswith(".opened")]
            self.section(heading, rows, max(_MOST_ROWS, len(firsts)), [*firsts.values(), *opened])
        elif if_none:
            self.lines += ["", f"{heading}: {if_none}"]


def _terms(page: _StoryLines, run: Result) -> None:
    where = f" on {run['machine']}" if run["machine"] else ""
    page.fact("Started", f"{words.moment(run['started_at'])} UTC by {run['by']}{where}")
    if run["ended_at"]:
        page.fact("Ended", f"{words.moment(run['ended_at'])} UTC, after {words.duration(run)}")
    page.fact("Cost", words.cost(run))
    if run["powers"] is None:
        return
    page.fact("Policy", f"commit {run['commit']}")
    page.fact("Powers", ", ".join(run["powers"]) or "none")
    for window in run["windows"]:
        until = f"until {words.moment(window['until'])} UTC"
        page.fact("Window", f"{listing(window['powers'])}, by {window['approved_by']} {until}")
    if not run["windows"]:
        page.fact("Windows", "none")
    if run["variables"]:
        page.fact("Variables", ", ".join(run["variables"]))


def _calls(page: _StoryLines, run: Result) -> None:
    calls = run["calls"]
    if not calls:
        page.lines += ["", f"Tool calls: {words.tally(run) or 'none'}"]
        return
    width = len(str(calls[-1]["number"]))
    rows = [
        f"{words.clock(call['at'])}  {call['number']:>{width}}  {call['outcome']:<10}  "
        + page.cut(f"{call['tool']} {call['target']}", _WIDEST // 2)
        for call in calls
    ]
    amiss = [n for n, call in enumerate(calls) if call["outcome"] != "ok"]
    page.section(f"Tool calls: {words.tally(run)}", rows, _MOST_CALLS, amiss[-_MOST_CALLS // 3 :])


def _more(run: Result, event: Result) -> str:
    if event["kind"] == "run.denied":
        return f" (by the {event['by']})"
    if words.someone_else(run, event):
        return f" (by {event['actor']})"
    return f"  {words.address(event)}" if event["kind"].endswith(".opened") else ""
