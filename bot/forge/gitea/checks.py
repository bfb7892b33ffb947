"""The checks that `doctor` and `init` share. They only read, and each finding has its fix."""

from collections.abc import Sequence

from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.gitea.client import replies, versions
from bot.forge.gitea.client.pull_reader import in_repo
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.transport import route
from bot.forge.records import AccountRecord, is_bound
from bot.forge.values import Check, Checks, Repo, User
from policy_schema import Policy
from policy_schema.model.problems import listing

TOKEN_SCOPES = (
    "write:admin",
    "write:issue",
    "write:organization",
    "write:repository",
    "write:user",
)
# Where agents share a machine account. Only `init` writes to the user: the desk's application.
OWNER_SCOPES = tuple(scope for scope in TOKEN_SCOPES if scope != "write:admin")
TESTED_GITEA = "1.25"
TWO_FACTOR = "`TWO_FACTOR_AUTH = enforced`"
_HOLDER = "POLICYBOT_FORGE_TOKEN belongs to"
_SHARE = "set POLICYBOT_AGENTS_TOKEN to the token of a machine account that all agents share"


class _OrgRightsReply(replies.ReplyModel):
    is_owner: bool


def version(forge: ForgeReader, *, shared: bool) -> Check:
    name = forge.version
    if reason := versions.unsupported(name, makes_tokens=not shared):
        other = "" if versions.unsupported(name, makes_tokens=False) else f", or {_SHARE}"
        return Check("forge", "problem", reason, f"Upgrade to Forgejo 16 or later{other}.")
    if versions.has_admin_token_routes(name) or (shared and forge.flavour == "forgejo"):
        text = f"Forgejo {name}; policybot follows Forgejo's source, and has never been run on it"
        fix = "Try it on a test org first, with `serve --observe`."
    elif forge.flavour == "forgejo":
        text = f"Forgejo {name}; policybot cannot work on the updates that follow it, up to 15"
        fix = "Upgrade straight to Forgejo 16 or later, then restart `policybot serve`."
    elif name.startswith(f"{TESTED_GITEA}."):
        return Check("forge", "ok", f"Gitea {name}")
    else:
        text = f"Gitea {name}; policybot is tested on {TESTED_GITEA}"
        fix = f"Upgrade if it is older than {TESTED_GITEA}."
    return Check("forge", "warning", text, fix)


def token(forge: ForgeReader, secret: str, org: str, *, shared: bool) -> Checks:
    weak = [*lacking_scopes(forge, secret, OWNER_SCOPES if shared else TOKEN_SCOPES, "token")]
    # Without its scopes, a token cannot ask who owns the org.
    unfit = None if shared and weak else _unfit(forge, org, shared=shared)
    if faults := [*filter(None, [unfit]), *weak]:
        yield from faults
    else:
        role = "is a site admin" if forge.me.admin else f"owns {org}"
        yield Check("token", "ok", f"{forge.me.login} {role}, with every scope needed")


def _unfit(forge: ForgeReader, org: str, *, shared: bool) -> Check | None:
    login = forge.me.login
    if forge.me.admin:
        return None
    if not shared:
        fix = f"Use a site admin's token; or let {login} own {org}, and {_SHARE}."
        return Check("token", "problem", f"{_HOLDER} {login}, who is not a site admin", fix)
    rights = forge.api.find(_OrgRightsReply, route("users", login, "orgs", org, "permissions"))
    if rights and rights.is_owner:
        return None
    fix = (
        f"Add {login} to the team Owners of {org}, and check POLICYBOT_REPO; or use a site "
        "admin's token."
    )
    return Check("token", "problem", f"{_HOLDER} {login}, who is not an owner of {org}", fix)


def lacking_scopes(forge: ForgeReader, secret: str, needed: Sequence[str], name: str) -> Checks:
    """Of the token that `forge` holds. `name` is the check's."""
    login = forge.me.login
    listed = forge.api.every(replies.OwnTokenReply, route("users", login, "tokens"), basic_as=login)
    own = [token for token in listed if secret.endswith(token.token_last_eight)]
    scopes = {scope for token in own for scope in token.scopes}
    scopes |= {scope.replace("write:", "read:") for scope in scopes}
    if "all" not in scopes and (missing := [s for s in needed if s not in scopes]):
        fix = f"Make a token with {listing(needed)}."
        yield Check(name, "problem", f"the token of {login} lacks {listing(missing)}", fix)
    elif "public-only" in scopes:
        text = f"the token of {login} is limited to public repos"
        yield Check(name, "problem", text, "Make a token for all repos.")


def obstacles(forge: ForgeReader, policy_repo: str) -> Checks:
    """What keeps the bot from reading the policy repo at all."""
    org = policy_repo.partition("/")[0]
    if forge.api.get(replies.SettingsReply, "/settings/repository").http_git_disabled:
        text = f"git over HTTP is switched off, so policybot cannot fetch {policy_repo}"
        fix = "Set `DISABLE_HTTP_GIT = false` under [repository] in the forge's app.ini."
        yield Check("forge", "problem", text, fix)
    if not forge.has_org(org):
        text = f"the forge has no org {org}"
        yield Check("forge", "problem", text, "Create it, or correct POLICYBOT_REPO.")
        return
    if any_repo := forge.one_repo(org):
        yield from bot_shut_out(forge, any_repo)
    if (repo := forge.repo(policy_repo)) and repo.sha256:
        text = f"{repo.full_name} uses the object format SHA-256, which policybot cannot read"
        fix = (
            "Rename it, and run `policybot init --from DIR` on a copy of its files: that makes "
            "one with the object format sha1."
        )
        yield Check("policy", "problem", text, fix)


def bot_shut_out(forge: ForgeReader, repo: Repo) -> Checks:
    if is_hidden(forge, repo):
        login = forge.me.login
        text = f"the forge has {TWO_FACTOR}, and hides every repo from {login} until it enrols"
        fix = (
            "Remove that setting from [security] in the forge's app.ini. Enrolling "
            f"{login} is enough only if no agent is to open or list pull requests."
        )
        if not forge.me.admin:
            fix = f"Sign in as {login}, and enrol it. The machine account must enrol too."
        yield Check("forge", "problem", text, fix)


def agents_shut_out(forge: ForgeReader, repo: Repo) -> Checks:
    """The repo's owner stands in for an agent: an org or a scratch account, so never enrolled."""
    if is_hidden(forge, repo, sudo=repo.owner):
        text = (
            f"the forge has {TWO_FACTOR} and agents cannot enrol, so they can use git but cannot "
            "open or list pull requests"
        )
        fix = "Remove that setting from [security] in the forge's app.ini."
        yield Check("forge", "problem", text, fix)


def two_factor(forge: ForgeReader, org: str) -> Checks:
    if repo := forge.one_repo(org):
        yield from agents_shut_out(forge, repo)


def webhooks_off(forge: ForgeReader, sweep_seconds: float) -> Check | None:
    reply = forge.http.send("GET", "/user/hooks", params={"limit": 1}, allow=[403])
    # A token without the scope gets 403 too.
    if reply.is_success or "webhooks disabled" not in reply.text:
        return None
    text = (
        "the forge has `DISABLE_WEBHOOKS = true`, so reviews and merges, firings included, wait "
        f"for the timer: up to {sweep_seconds:g} seconds"
    )
    fix = (
        "Lower POLICYBOT_SWEEP_SECONDS; or remove that setting from [security] in the forge's "
        "app.ini, and run `policybot init` again."
    )
    return Check("webhook", "warning", text, fix)


def agents_in_teams(forge: ForgeReader, policy: Policy, records: Sequence[AccountRecord]) -> Checks:
    # An adopted account is on record only after the first sweep that may write.
    adopted = {name.lower() for slug, name in policy.office.adopt.items() if slug in policy.agents}

    def is_agent(user: User) -> bool:
        recorded = any(is_bound(user, record.login, record.bound) for record in records)
        return recorded or user.login.lower() in adopted

    for team in forge.teams(policy.office.org):
        for user in filter(is_agent, forge.team_members(team.id)):
            text = (
                f"{user.login} is in the team {team.name}, so holds access that no personnel "
                "file gives"
            )
            fix = f"Remove {user.login} from {team.name}; policybot never changes a team."
            yield Check("teams", "problem", text, fix)


def is_hidden(forge: ForgeReader, repo: Repo, sudo: str | None = None) -> bool:
    """No API shows the setting. It hides a repo under its name, but not under its id."""
    return (
        forge.http.find(in_repo(repo.full_name), sudo=sudo) is None
        and forge.http.find(route("repositories", repo.id), sudo=sudo) is not None
    )


def require_token(forge: ForgeReader, org: str, *, shared: bool) -> None:
    """The first requests of a command, so that a wrong address or token is named as such."""
    try:
        unfit = forge.version and _unfit(forge, org, shared=shared)
    except ForgeError as error:
        if error.status != 403:
            raise
        scopes = listing(OWNER_SCOPES if shared else TOKEN_SCOPES)
        raise ForgeError(f"{error}. POLICYBOT_FORGE_TOKEN needs {scopes}", 403) from None
    if unfit:
        raise BotError(f"{unfit.text}. {unfit.fix.removesuffix('.')}")
    if shared:
        return
    # An admin's token without the scope would otherwise work until the first hire.
    if not forge.http.send("GET", "/admin/users", params={"limit": 1}, allow=[403]).is_success:
        raise BotError(
            f"POLICYBOT_FORGE_TOKEN lacks the admin scope; make one with {', '.join(TOKEN_SCOPES)}"
        )
