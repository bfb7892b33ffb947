"""One pull request as an agent reads it. Each page has a part of the thread and one of the diff.

The two are paged apart, so that a comment that arrives between two calls moves no line of the diff.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing

from bot.forge.collaboration import CheckResult, Collaboration, PullWithText
from bot.office import diffs, paging
from bot.office.granted import Authorship, GrantedRepo
from bot.office.operation import Result, conflict, not_found

DIFF_ROOM, THREAD_ROOM, CHECKS_ROOM, OBJECTIONS_ROOM = 18_000, 10_000, 3_000, 1_000


def summary(place: GrantedRepo, pull: PullWithText) -> Result:
    return summaries(place, [pull])[0]


def summaries(place: GrantedRepo, pulls: Sequence[PullWithText]) -> list[Result]:
    written = place.authorship_of_pulls(pulls)
    return [_summary(place, pull, written[pull.number]) for pull in pulls]


def _summary(place: GrantedRepo, pull: PullWithText, written: Authorship) -> Result:
    return {
        "repo": place.repo.name,
        "number": pull.number,
        "title": pull.title,
        **written.who,
        "author": pull.author.login,
        "head": pull.head_branch,
        "base": pull.base,
        "state": "open" if pull.open else "merged" if pull.merge_commit else "closed",
        "url": pull.url,
    }


def require_pulls(place: GrantedRepo) -> None:
    if not place.repo.has_pulls:
        raise conflict(f"Pull requests are switched off on {place.name}. Tell a lead.")


def find(place: GrantedRepo, forge: Collaboration, number: int) -> PullWithText:
    require_pulls(place)
    pull = forge.pull(place.path, number)
    if pull is None:
        forge.access(place.path)  # Raises if it is the repo that the account cannot see.
        raise not_found(
            f"{place.name} has no pull request {number}. forge_list_prs lists those that it has."
        )
    return pull


def read(place: GrantedRepo, number: int, page: int) -> Result:
    with place.as_agent("pull requests") as forge:
        pull = find(place, forge, number)
        commit = forge.diff_commit(place.path, pull)
        with closing(forge.diff(place.path, number)) as chunks:
            diff, more_diff = diffs.page_of(chunks, page, DIFF_ROOM)
        comments = [place.shown(each) for each in forge.pull_thread(place.path, number)]
        checks = _checks(forge.checks(place.path, commit)) if page == 1 else {}
    written = place.authorship_of_pulls([pull])[pull.number]
    thread, pages = paging.thread_page(written.text, comments, page, THREAD_ROOM)
    if diff is None and page > pages:
        raise paging.past_the_end(page)
    result = {
        **_summary(place, pull, written),
        **({"edited": True} if written.edited else {}),
        "commit": commit,
        "draft": pull.draft,
        "locked": pull.locked,
        "changes_requested": paging.fitting(_objections(comments, commit), OBJECTIONS_ROOM),
        **checks,
        **thread,
        "diff": diff or "",
        "page": page,
        **paging.turning(page + 1 if more_diff or page < pages else None),
    }
    if pull.open and commit != pull.head:
        result["note"] = (
            f"The forge's diff ends at {commit}, though the branch is at {pull.head}. Read it "
            "again shortly; if it stays behind, a push to the branch mends it."
        )
    return result


def _checks(found: list[CheckResult]) -> Result:
    """Those that need attention come first, in case not all fit."""
    ranks = {"failure": 0, "error": 0, "success": 2, "skipped": 2}
    shown = paging.fitting(
        (
            {
                "name": check.name[:100],
                "state": check.state[:20],
                "description": check.description[:150],
                "url": check.url[:200],
            }
            for check in sorted(found, key=lambda check: (ranks.get(check.state, 1), check.name))
        ),
        CHECKS_ROOM,
    )
    return {"checks": shown, "checks_left_out": len(found) - len(shown)}


def _objections(comments: Iterable[Result], commit: str) -> list[Result]:
    """Each reviewer whose latest verdict asks for changes, the most recent first.

    An agent cannot approve, so each of its reviews is a verdict, as whichever account it wrote.
    """
    latest = {
        (each["agent"], None if each["agent"] else each["author"]): each
        for each in comments
        if each["kind"] in ("approval", "request_for_changes")
        or (each["kind"] == "review" and each["agent"])
    }
    return [
        {key: each[key] for key in ("author", "written_by", "agent")}
        | {"pushed_since": each.get("commit", commit) != commit}
        for each in sorted(latest.values(), key=lambda each: each["at"], reverse=True)
        if each["kind"] == "request_for_changes" and not each.get("dismissed")
    ]
