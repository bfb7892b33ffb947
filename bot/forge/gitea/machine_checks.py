"""What `doctor` and `init` check of the machine account. Only the trials write."""

import secrets
from collections.abc import Callable

from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.gitea import checks, probes
from bot.forge.gitea.client import replies, wire
from bot.forge.gitea.client.pull_reader import in_repo
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.transport import route
from bot.forge.gitea.client.writer import Forge
from bot.forge.gitea.machine import VARIABLE
from bot.forge.values import Check, Checks, Repo, User
from policy_schema.model.problems import listing

# The last one shows whose token it is.
MACHINE_SCOPES = ("write:issue", "write:repository", "read:user")
_ANOTHER = f"Give {VARIABLE} the token of an ordinary account that is for agents alone."


def account(
    forge: ForgeReader,
    machine: ForgeReader,
    token: str,
    org: str,
    barred: Callable[[User], str | None],
) -> Checks:
    """`machine` holds `token`. `barred` says why agents may not be an account."""
    try:
        user = machine.me
    except ForgeError as error:
        if error.transient:
            raise
        fix = f"Put a token with {listing(MACHINE_SCOPES)} in {VARIABLE}, of an active account."
        yield Check("machine", "problem", f"the machine account's token fails: {error}", fix)
        return
    login = user.login
    if why := barred(user):
        yield Check("machine", "problem", f"{VARIABLE} belongs to {login}, which {why}", _ANOTHER)
        return
    faults = [*checks.lacking_scopes(machine, token, MACHINE_SCOPES, "machine")]
    if forge.user(login) is None:
        text = f"the machine account {login} is private, so policybot finds it only by its grants"
        faults.append(Check("machine", "warning", text, "Set its visibility to Limited."))
    for team in forge.teams(org):
        if user.id in {member.id for member in forge.team_members(team.id)}:
            text = f"{login} is in the team {team.name}, so holds access that no file gives"
            fix = f"Remove {login} from {team.name}; policybot never changes a team."
            faults.append(Check("machine", "problem", text, fix))
    text = f"{login} is an ordinary account in no team, with every scope needed"
    yield from faults or [Check("machine", "ok", text)]


def two_factor(machine: ForgeReader, org: str) -> Checks:
    """It shows only on a repo that the account has been granted."""
    try:
        query: dict[str, str | int] = {"page": 1, "limit": 50}
        found = machine.api.page(replies.RepoReply, "/user/repos", params=query)
    except BotError as error:
        if isinstance(error, ForgeError) and error.transient:
            raise
        return  # The check of the account names a token that fails.
    for data in [data for data in found if data.owner.login.lower() == org.lower()][:1]:
        yield from _shut_out(machine, wire.repo(data))


def _shut_out(machine: ForgeReader, repo: Repo) -> Checks:
    if checks.is_hidden(machine, repo):
        login = machine.me.login
        text = (
            f"the forge has {checks.TWO_FACTOR} and {login} has not enrolled, so agents cannot "
            "use pull requests or issues"
        )
        yield Check("machine", "problem", text, f"Sign in as {login}, and enrol it.")


def trials(forge: Forge, machine: ForgeReader, token: str, org: str) -> Checks:
    """On a private repo in the org, which goes afterwards."""
    login, name = machine.me.login, f"policybot-doctor-{secrets.token_hex(4)}"
    body = {"name": name, "private": True, "default_branch": "main", "object_format_name": "sha1"}
    repo = wire.repo(forge.api.call(replies.RepoReply, "POST", route("orgs", org, "repos"), body))
    try:
        found = [*checks.bot_shut_out(forge, repo)] or _tried(forge, machine, token, repo, login)
    except BotError as error:
        found = [Check("server", "problem", f"a trial failed: {error}", "Run doctor again.")]
    finally:
        left = not _deleted(forge, repo)
    yield from found
    if left:
        text = f"the scratch repo {repo.full_name} could not be deleted"
        yield Check("server", "warning", text, "Delete it.")


def _tried(forge: Forge, machine: ForgeReader, token: str, repo: Repo, login: str) -> list[Check]:
    forge.grant(repo.full_name, login, "write")
    try:
        if shut_out := [*_shut_out(machine, repo)]:
            return shut_out
        machine.http.send("GET", in_repo(repo.full_name))
        renames = probes.renames_slip_through(forge, token, repo)
    except BotError:
        if forge.is_collaborator(repo.full_name, login):
            raise
        renames = False
    # A push that is refused for want of the grant says nothing of protected files.
    if not forge.is_collaborator(repo.full_name, login):
        text = f"a sweep took the scratch repo away from {login} during the trials"
        return [Check("server", "warning", text, "Run doctor again.")]
    works = Check("server", "ok", f"{login} can be granted a repo, read it and push to it")
    return [works, probes.of_renames(renames)]


def _deleted(forge: Forge, repo: Repo) -> bool:
    try:
        forge.http.send("DELETE", in_repo(repo.full_name), allow=[404])
        return forge.repo_by_id(repo.id) is None
    except ForgeError:
        return False
