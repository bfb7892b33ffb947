"""`forge.write` in words, with a forge token and through the gateway."""

from collections.abc import Iterator, Sequence

from policy_schema.catalog.globs import by_repo, glob_in
from policy_schema.model.layout import is_slug
from policy_schema.model.problems import listing

# Stands in a sentence for the agent's own prefix. It has a space, so no glob can hold it.
ANY_SLUG = "<its slug>"

TOKEN_STAKES = (
    "Where it can write, it can push to, merge into, force-push and delete any branch without a "
    "rule, people's included; move and delete tags; edit and delete releases and wiki pages; edit "
    "or close people's pull requests and rewrite their comments.",
    "It can post any commit status there, push workflow files, which run with no approval, and "
    "rename a branch of its own to an unused name that a rule covers. Its approvals count only on "
    "branches without a rule, but stay counted if it then retargets the pull request to main.",
    "If it pushes to a person's approved branch that is set to merge when checks succeed, its "
    "commit can reach main with no further human act.",
)
GATEWAY_STAKES = (
    "A push starts the repo's CI on code that nobody has reviewed, workflow files that it pushes "
    "included.",
)


def with_token(targets: Sequence[str]) -> str:
    said = []
    if repos := _repos(targets):
        said.append(
            f"push branches and tags, publish releases and open pull requests on {listing(repos)}"
        )
    if globs := _globs(targets):
        said.append(
            f"push {globs} through the gateway (no list of branches limits its forge token)"
        )
    return ", and ".join(said)


def by_gateway(targets: Sequence[str]) -> str:
    repos, globs = _repos(targets), by_repo(targets)
    if not repos:
        return f"push its own branches matching {_globs(targets)}"
    own = f"{ANY_SLUG}/"
    if globs.keys() == set(repos) and len(set(globs.values())) == 1:
        where = f"{listing([own, *globs[repos[0]]])} to {listing(repos)}"
    else:
        where = f"{own} to {listing(repos)}" + (f", also {_globs(targets)}" if globs else "")
    return f"push its own branches under {where}, and open pull requests"


def glob_warnings(target: str) -> Iterator[str]:
    if (glob := glob_in(target)).startswith("*") or _could_match_a_slug(glob):
        yield (
            f"With {glob} it can create a branch whose name passes for a colleague's, or for one "
            "that a workflow releases from."
        )


def _could_match_a_slug(glob: str) -> bool:
    """Whether the glob's first part has a star and could match an agent's slug.

    What follows ** is ignored, since it can fall in a later part.
    """
    first, crossing, _ = glob.partition("/")[0].partition("**")
    first += crossing
    return "*" in first and any(is_slug(first.replace("*", filling)) for filling in ("a", ""))


def _repos(targets: Sequence[str]) -> list[str]:
    return [target for target in targets if not glob_in(target)]


def _globs(targets: Sequence[str]) -> str:
    """Such as "docs/** to billing and ledger, also fix-* to website"."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for repo, globs in by_repo(targets).items():
        alike.setdefault(globs, []).append(repo)
    return ", also ".join(f"{listing(globs)} to {listing(repos)}" for globs, repos in alike.items())
