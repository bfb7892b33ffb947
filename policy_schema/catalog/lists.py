"""The parameters that are lists: repos, groups, branches, recipients and hosts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from policy_schema.catalog import globs
from policy_schema.catalog.parameters import ANYONE, BARE, Listed, Parsed, Valued
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.fields import NAME_PATTERN, REPO_PATTERN
from policy_schema.model.layout import OFFICE_FILE, SLUG_RULE, is_slug
from policy_schema.model.problems import BadValueError, Place, listing, show
from policy_schema.model.suggest import Speller
from policy_schema.model.yaml_text import flow

_VIA = "pull_request"
# These set a group and a glob apart from a repo, whose name has no space.
_GROUP, _BRANCH = "group ", "branch "
_BRANCHES_KEY = Speller(["branches", "branch"])
_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
# A last label that starts with a letter rules out every spelling of an IPv4 address.
_HOST_PATTERN = (
    rf"(?!(?:.*\.)?localhost(?:\.localdomain)?$)(?=.{{1,253}}$)"
    rf"(?:\*\.{_LABEL}\.)?(?:{_LABEL}\.)*(?=[a-zA-Z]){_LABEL}"
)
_HOST = re.compile(_HOST_PATTERN)


class Groups(Listed):
    """The `groups` of an entry that takes repos."""

    keys = ("groups",)
    noun = "group"

    def value(self, text: str, names: Vocabulary) -> str:
        if text.lower() in names.groups or "repo_groups" in names.unread:
            return _GROUP + text.lower()
        if repo := names.repos.get(text.lower()):
            message = f"{show(text)} is a repo, not a group."
            raise BadValueError("unknown-group", message, "Move it to `repos`.", repo)
        meant = names.group_speller.nearest(text)
        fix = f"Remove it, or have a human add it to repo_groups in {OFFICE_FILE}."
        if meant:
            fix = f"Write `{meant}`."
        elif names.groups:
            fix += f" The groups are {listing(map(flow, names.groups), most=8)}."
        message = f"{show(text)} is not one of the repo_groups in {OFFICE_FILE}."
        raise BadValueError("unknown-group", message, fix, meant and _GROUP + meant)


class Repos(Listed):
    """Repos, groups of them, or both. A group is one value, as a shell profile is."""

    keys: tuple[str, ...] = ("repos", "groups")
    noun = "repo"
    example = ("some-repo",)

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if not isinstance(given, dict) or "groups" not in given:
            super().read(given, place, names, parsed)
            return
        rest = {key: value for key, value in given.items() if key != "groups"}
        if rest.keys() - {"via"}:
            super().read(rest, place, names, parsed)
        else:
            self.unwrap(rest, place, parsed)
        Groups().read({"groups": given["groups"]}, place, names, parsed)

    def value(self, text: str, names: Vocabulary) -> str:
        if repo := names.repos.get(text.lower()):
            return repo
        if "repos" in names.unread and ":" not in text and not text.startswith(_BRANCH):
            return text
        if text.lower() in names.groups:
            message = f"{show(text)} is a group, not a repo."
            fix = "Move it to `groups`."
            raise BadValueError("unknown-repo", message, fix, _GROUP + text.lower())
        bare = text.rstrip("/").rpartition("/")[2].removesuffix(".git")
        meant = names.repo_speller.nearest(bare)
        fix = f"Remove it, or have a human add it to repos in {OFFICE_FILE}."
        if names.repos and not meant:
            fix += f" The list has {listing(map(flow, names.repos.values()), most=8)}."
        message = f"{show(text.rpartition('@')[2])} is not one of the repos in {OFFICE_FILE}."
        raise BadValueError("unknown-repo", message, fix, meant)

    def group(self, value: str) -> str:
        return value.removeprefix(_GROUP) if value.startswith(_GROUP) else ""

    def targets(self, value: str, names: Vocabulary) -> Sequence[str]:
        return names.groups.get(group, ()) if (group := self.group(value)) else (value,)

    def write(self, values: Sequence[str]) -> dict[str, object]:
        repos = [value for value in values if not self.group(value)]
        lists = {"repos": repos, "groups": list(filter(None, map(self.group, values)))}
        return {key: items for key, items in lists.items() if items}

    def schema(self, **more: object) -> dict[str, Any]:
        repos, groups = map(self.list_schema, (REPO_PATTERN, NAME_PATTERN))
        schema = self.object_schema(repos=repos, groups=groups, **more)
        return schema | {"required": [], "anyOf": [{"required": [key]} for key in Repos.keys]}


class Branches(Valued):
    """The `branches` of an entry. Left empty it adds none, so deleting the last glob narrows."""

    noun = "branch"

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if isinstance(given, list | tuple) and len(given) > globs.MOST_GLOBS:
            message = f"branches has {len(given)} globs, and the limit is {globs.MOST_GLOBS}."
            fix = 'Put the branches under a few prefixes, such as "docs/**".'
            parsed.fault("bad-parameters", place, message, fix)
        elif isinstance(given, dict):
            message, fix = "branches takes a list.", 'Write it like `branches: ["docs/**"]`.'
            parsed.fault("bad-parameters", place, message, fix)
        elif isinstance(given, list | tuple):
            for index, item in enumerate(given):
                self.add(item, (*place, index), names, parsed)
        elif given is not None:
            parsed.fault("bad-parameters", place, "branches takes a list, even for one glob.")
            for item in given.split(",") if isinstance(given, str) and given else ():
                self.add(item, place, names, parsed)

    def value(self, text: str, names: Vocabulary) -> str:
        try:
            return _BRANCH + globs.checked(text)
        except BadValueError as error:
            error.repair = error.repair and _BRANCH + error.repair
            raise

    def shown(self, value: str) -> str:
        return show(value.removeprefix(_BRANCH))


class ReposByPullRequest(Repos):
    """Each glob of `branches` counts on each repo of the entry."""

    keys = (*Repos.keys, "branches", "via")

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if not isinstance(given, dict):
            super().read(given, place, names, parsed)
            return
        keys = [key for key in given if _BRANCHES_KEY.slip(str(key))]
        rest = {key: value for key, value in given.items() if key not in keys}
        super().read(rest, place, names, parsed)
        if given.get("via", _VIA) != _VIA:
            message = f"via can only be {_VIA}, not {show(given['via'])}."
            parsed.fault("bad-parameters", (*place, "via"), message)
        for key in keys:
            if key != "branches":
                message = f"{parsed.name} has no parameter {show(key)}."
                parsed.fault("unknown-parameter", (*place, key), message)
            Branches().read(given[key], (*place, key), names, parsed)

    def merge(self, values: Sequence[str], names: Vocabulary) -> Sequence[str]:
        repos, branches = _apart(values)
        return [*repos, *branches[: globs.MOST_GLOBS]] if repos else []

    def not_shared(self, entries: Sequence[Sequence[str]]) -> Sequence[str]:
        parts = [_apart(values) for values in entries]
        every = {repo for repos, _ in parts for repo in repos}
        reached: dict[str, set[str]] = {}
        for repos, branches in parts:
            for branch in branches:
                # An entry of branches alone was meant for the repos of the others.
                reached.setdefault(branch, set()).update(repos or every)
        return [branch for branch, repos in reached.items() if repos != every]

    def combined(self, values: Mapping[str, Place]) -> Mapping[str, Place]:
        repos, branches = _apart(list(values))
        if not branches:
            return values
        return {repo: values[repo] for repo in repos} | {
            globs.on_branches(repo, branch.removeprefix(_BRANCH)): values[branch]
            for branch in branches
            for repo in repos
        }

    def group(self, value: str) -> str:
        return super().group(globs.repo_in(value))

    def targets(self, value: str, names: Vocabulary) -> Sequence[str]:
        repos = super().targets(globs.repo_in(value), names)
        return [globs.on_branches(repo, globs.glob_in(value)) for repo in repos]

    def write(self, values: Sequence[str]) -> dict[str, object]:
        repos, branches = _apart(values)
        listed = {"branches": [b.removeprefix(_BRANCH) for b in branches]} if branches else {}
        return super().write(repos) | listed | {"via": _VIA}

    def schema(self, **more: object) -> dict[str, Any]:
        branches = self.list_schema(globs.GLOB_PATTERN)
        branches |= {"type": ["array", "null"], "minItems": 0, "maxItems": globs.MOST_GLOBS}
        return super().schema(branches=branches, via={"const": _VIA}, **more)


def _apart(values: Sequence[str]) -> tuple[list[str], list[str]]:
    """The repos and groups, and the globs."""
    branches = [value for value in values if value.startswith(_BRANCH)]
    return [value for value in values if not value.startswith(_BRANCH)], branches


class Recipients(Listed):
    bare = True
    keys = ("to",)
    noun = "recipient"
    example = ("some-agent",)

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if given is BARE:
            parsed.values[ANYONE] = place
            return
        super().read(given, place, names, parsed)
        if ANYONE in parsed.values and (len(parsed.values) > 1 or parsed.faults):
            place = parsed.values.pop(ANYONE)
            if parsed.values:
                message = '"*" means anyone, so it cannot stand beside names.'
                parsed.fault("anyone-beside-names", place, message)

    def value(self, text: str, names: Vocabulary) -> str:
        if text != ANYONE and not is_slug(text.lower()):
            fix = f"Name the agent by its folder in agents/: {SLUG_RULE}."
            raise BadValueError("bad-recipient", f"{show(text)} is not an agent's slug.", fix)
        return text.lower()

    def merge(self, values: Sequence[str], names: Vocabulary) -> Sequence[str]:
        return [value for value in values if value != ANYONE] or values

    def schema(self) -> dict[str, Any]:
        slugs = self.list_schema("[a-zA-Z][a-zA-Z0-9]*(?:-[a-zA-Z0-9]+)*")
        return self.object_schema(to={"anyOf": [slugs, {"const": [ANYONE]}]})


class Hosts(Listed):
    noun = "host"
    example = ("api.example.org",)

    def value(self, text: str, names: Vocabulary) -> str:
        if text.isascii() and _HOST.fullmatch(text.lower()):
            return text.lower()
        # What stands before an @ may be a password.
        text = text.rpartition("@")[2]
        host = re.split("[/:?#]", text.lower().split("://", 1)[-1])[0].removesuffix(".")
        meant = host if _HOST.fullmatch(host) and "." in host else None
        fix = 'Name a host, such as api.example.org, or a domain\'s subdomains: "*.example.org".'
        if not text.isascii():
            reason, fix = "is not ASCII", "Write the name in its xn-- (Punycode) form."
        elif meant:
            reason = "must be a host name alone, with no scheme, user, port, path or final dot"
        elif re.fullmatch(r"\*(\.[^.]*)?", host):
            reason = "would open too much of the internet"
        elif "*" in host:
            reason = 'has a wildcard other than a leading "*."'
        elif "localhost" in host:
            reason = "is the agents' own machine"
        elif re.fullmatch(r"[0-9.]+", host) or re.fullmatch(r"[\[\]0-9a-fA-F]*:.*:.*", text):
            reason = "is an IP address"
        else:
            reason = "is not a host name"
        raise BadValueError("bad-host", f"{show(text)} {reason}.", fix, meant)

    def schema(self) -> dict[str, Any]:
        return self.list_schema(_HOST_PATTERN)
