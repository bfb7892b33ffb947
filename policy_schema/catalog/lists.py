"""The parameters that are lists: repos, recipients and hosts."""

import re
from collections.abc import Sequence
from typing import Any

from policy_schema.catalog.parameters import ANYONE, BARE, Listed, Parsed
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.fields import REPO_PATTERN
from policy_schema.model.layout import OFFICE_FILE, SLUG_RULE, is_slug
from policy_schema.model.problems import BadValueError, Place, listing, show
from policy_schema.model.yaml_text import flow

_VIA = "pull_request"
_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?"
# A last label that starts with a letter rules out every spelling of an IPv4 address.
_HOST_PATTERN = (
    rf"(?!(?:.*\.)?localhost(?:\.localdomain)?$)(?=.{{1,253}}$)"
    rf"(?:\*\.{_LABEL}\.)?(?:{_LABEL}\.)*(?=[a-zA-Z]){_LABEL}"
)
_HOST = re.compile(_HOST_PATTERN)


class Repos(Listed):
    keys: tuple[str, ...] = ("repos",)
    noun = "repo"
    example = ("some-repo",)

    def value(self, text: str, names: Vocabulary) -> str:
        if repo := names.repos.get(text.lower()):
            return repo
        if "repos" in names.unread:
            return text
        bare = text.rstrip("/").rpartition("/")[2].removesuffix(".git")
        meant = names.repo_speller.nearest(bare)
        fix = f"Remove it, or have a human add it to repos in {OFFICE_FILE}."
        if names.repos and not meant:
            fix += f" The list has {listing(map(flow, names.repos.values()), most=8)}."
        message = f"{show(text.rpartition('@')[2])} is not one of the repos in {OFFICE_FILE}."
        raise BadValueError("unknown-repo", message, fix, meant)

    def schema(self) -> dict[str, Any]:
        return self.object_schema(repos=self.list_schema(REPO_PATTERN))


class ReposByPullRequest(Repos):
    keys = ("repos", "via")

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        super().read(given, place, names, parsed)
        if isinstance(given, dict) and given.get("via", _VIA) != _VIA:
            message = f"via can only be {_VIA}, not {show(given['via'])}."
            parsed.fault("bad-parameters", (*place, "via"), message)

    def write(self, values: Sequence[str]) -> object:
        return {"repos": list(values), "via": _VIA}

    def schema(self) -> dict[str, Any]:
        return self.object_schema(repos=self.list_schema(REPO_PATTERN), via={"const": _VIA})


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
