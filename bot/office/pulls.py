"""Pull requests on granted repos, made as the agent, so the forge applies its rights as well."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field
from pygit2 import reference_is_valid_name

from bot.forge.errors import ForgeError
from bot.forge.values import Pull, Repo
from bot.office.operation import (
    Arguments,
    Body,
    Call,
    Line,
    Result,
    conflict,
    denied,
    invalid,
    operation,
)
from bot.office.places import bound_repo, own_login
from bot.store import ledger
from policy_schema import Power
from policy_schema.catalog.powers import forge_grants, holds
from policy_schema.model.problems import listing, show


class NewPull(Arguments):
    repo: Line = Field(description="A repo that you hold forge.write on, by its bare name.")
    head: Line = Field(description="The branch that you pushed.")
    title: Line
    body: Body | Literal[""] = ""
    base: Line | None = Field(None, description="Default: the repo's default branch.")


@operation("POST", "/pulls")
def forge_open_pr(call: Call, args: NewPull) -> Result:
    """Open a pull request from a branch that you pushed. A human merges it."""
    repo, forge, agent = _granted(call, args.repo, "forge.write"), call.bot.forge, call.caller.name
    base = args.base or repo.default_branch
    if args.head == base:
        raise invalid(f"`head` is the branch that you pushed, and cannot be {show(base)} itself.")
    for branch in (args.head, base):
        if not reference_is_valid_name(f"refs/heads/{branch}"):
            raise invalid(f"{show(branch)} is not a branch's name.")
        if forge.branch(repo.full_name, branch) is None:
            raise invalid(f"{repo.name} has no branch {show(branch)}. Push it first.")
    try:
        with _as_agent(call, repo) as login:
            pull = call.bot.identity.acting_as(login).open_pull(
                repo.full_name, args.head, base, args.title, args.body
            )
    except ForgeError as error:
        if error.status == 409:
            raise conflict(f"{args.head} has a pull request already; a push updates it.") from None
        raise
    with call.bot.store.begin() as session:
        text = f"{agent} opened {repo.name}#{pull.number}"
        ledger.record(session, "pull.opened", text, agent=agent, actor=agent, url=pull.url)
    return _summary(repo, pull)


class PullFilter(Arguments):
    repo: Line | None = Field(None, description="Omit for every repo that you hold.")
    state: Literal["open", "closed", "all"] = "open"


@operation("GET", "/pulls")
def forge_list_prs(call: Call, args: PullFilter) -> Result:
    """List the latest 50 pull requests of each repo that you were granted."""
    if args.repo:
        repos = [_granted(call, args.repo, "forge.read")]
    else:
        repos = [
            repo
            for name in forge_grants(call.caller.powers)
            if (repo := bound_repo(call, "repo", name)) and not repo.empty
        ]
    pulls = []
    for repo in repos:
        with _as_agent(call, repo) as login:
            found = call.bot.identity.acting_as(login).latest_pulls(repo.full_name, args.state)
        pulls += [_summary(repo, pull) for pull in found]
    return {"pulls": pulls}


@contextmanager
def _as_agent(call: Call, repo: Repo) -> Iterator[str]:
    login = own_login(call)
    try:
        yield login
    except ForgeError as error:
        if error.status not in (403, 404):
            raise
        raise conflict(
            f"The forge does not let you use pull requests on {repo.name}. A new grant takes "
            "a moment, so try again shortly, or tell a lead."
        ) from None


def _granted(call: Call, name: str, capability: str) -> Repo:
    name, powers = (
        name.lower().removeprefix(f"{call.in_force.office.org.lower()}/"),
        call.caller.powers,
    )
    if not holds(powers, Power(capability, name)):
        held = [repo for repo in forge_grants(powers) if holds(powers, Power(capability, repo))]
        raise denied(
            f"Your {capability} does not cover {show(name)}, only {listing(held, most=20)}.",
            capability,
        )
    repo = bound_repo(call, "repo", name)
    if repo is None:
        raise conflict(f"{name} is not available on the forge. Tell a lead.")
    return repo


def _summary(repo: Repo, pull: Pull) -> Result:
    return {
        "repo": repo.name,
        "number": pull.number,
        "title": pull.title,
        "author": pull.author.login,
        "head": pull.head_branch,
        "base": pull.base,
        "state": "open" if pull.open else "merged" if pull.merge_commit else "closed",
        "url": pull.url,
    }
