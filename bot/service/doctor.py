"""`doctor`: checks the set-up from end to end. Each finding comes with its fix."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

import httpx
from sqlalchemy import select

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.reader import in_repo
from bot.forge.transport import route
from bot.reconcile.wanted import Scope
from bot.service import probes
from bot.service.sync import survey
from bot.service.waiting import waiting_notice
from bot.store.tables import Account, Delivery
from policy_schema.problems import listing

SCOPES = ("write:admin", "write:issue", "write:organization", "write:repository", "write:user")
TESTED_GITEA = "1.25"


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "problem"]
    text: str
    fix: str = ""


Checks = Iterator[Check]


def examine(bot: Bot, *, trials: bool = True, patience: float = 8) -> Checks:
    """Raises if the forge cannot be reached at all; after that, a failure stops one check."""
    yield _forge(bot)
    _ = bot.forge.me
    checks: dict[str, Callable[[], Checks]] = {
        "token": lambda: _token(bot),
        "policy": lambda: _policy(bot),
        "webhook": lambda: _webhook(bot, patience),
        "teams": lambda: _teams(bot),
        "server": lambda: _server_settings(bot) if trials else iter(()),
    }
    for name, check in checks.items():
        try:
            yield from check()
        except BotError as error:
            yield Check(
                name,
                "problem",
                f"could not be checked: {error}",
                "Mend that, and run doctor again.",
            )


def _forge(bot: Bot) -> Check:
    version = bot.forge.version
    if bot.forge.flavour == "forgejo":
        text = f"Forgejo {version}; policybot is checked against Forgejo's API description only"
        return Check(
            "forge", "warning", text, "Try it on a test org first, with `serve --observe`."
        )
    if version.startswith(f"{TESTED_GITEA}."):
        return Check("forge", "ok", f"Gitea {version}")
    text = f"Gitea {version}; policybot is tested on {TESTED_GITEA}"
    return Check("forge", "warning", text, f"Upgrade if it is older than {TESTED_GITEA}.")


def _token(bot: Bot) -> Checks:
    me = bot.forge.me
    if not me.admin:
        yield Check(
            "token", "problem", f"{me.login} is not a site admin", "Use a site admin's token."
        )
    listed = bot.forge.http.all(route("users", me.login, "tokens"), basic_as=me.login)
    own = [token for token in listed if bot.settings.token.endswith(token["token_last_eight"])]
    scopes = {scope for token in own for scope in token["scopes"]}
    if missing := [] if "all" in scopes else [scope for scope in SCOPES if scope not in scopes]:
        yield Check(
            "token",
            "problem",
            f"it lacks {listing(missing)}",
            f"Make a token with {listing(SCOPES)}.",
        )
    elif "public-only" in scopes:
        yield Check(
            "token", "problem", "it is limited to public repos", "Make a token for all repos."
        )
    elif me.admin:
        yield Check("token", "ok", f"{me.login} is a site admin, with every scope needed")


def _policy(bot: Bot) -> Checks:
    now = bot.in_force()
    _, planned = survey(bot, now, Scope(office=True))
    for action in planned.actions:
        yield Check("policy", "problem", f"still to do: {action.text}", "Run `policybot init`.")
    for finding in planned.findings:
        yield Check("policy", "problem", finding.text, "Mend that, then run `policybot apply`.")
    if not planned.actions and not planned.findings:
        yield Check(
            "policy", "ok", f"{bot.settings.repo} takes no pushes, and only approvers merge"
        )
    for finding in waiting_notice(bot, now):
        yield Check(
            "policy", "warning", finding.text, "Approve it with `policybot trust`, or revert it."
        )
    if bot.forge.me.login.lower() in map(str.lower, now.office.approvers):
        text = (
            f"the bot's account, {bot.forge.me.login}, is an approver, so cannot review "
            "agents' proposals"
        )
        yield Check("policy", "warning", text, "Give the bot an account of its own.")


def _webhook(bot: Bot, patience: float) -> Checks:
    repo, url = bot.settings.repo, bot.settings.public_url
    hook = next((h for h in bot.forge.hooks(repo) if h.url == f"{url}/webhook" and h.active), None)
    if hook is None or not {"push", "pull_request", "status"} <= hook.events:
        yield Check(
            "webhook",
            "problem",
            f"{repo} has no complete webhook to {url}",
            "Run `policybot init`.",
        )
        return
    before = _deliveries(bot)
    bot.forge.http.send("POST", in_repo(repo, "hooks", hook.id, "tests"))
    deadline = time.monotonic() + patience
    while not (arrived := _deliveries(bot) - before) and time.monotonic() < deadline:
        time.sleep(0.1)
    if any(result == "accepted" for result, _ in arrived):
        yield Check("webhook", "ok", f"a test delivery arrived at {url}")
    elif arrived:
        fix = "Run `policybot init` with the server's POLICYBOT_WEBHOOK_SECRET."
        yield Check("webhook", "problem", "a test delivery arrived with the wrong signature", fix)
    else:
        allow = (
            f"add {urlsplit(url).hostname} to ALLOWED_HOST_LIST under [webhook] in the "
            "forge's app.ini"
        )
        if _answers(url):
            yield Check(
                "webhook",
                "problem",
                f"{url} is up, but no test delivery arrived",
                f"Check that the forge can reach it, and {allow}.",
            )
        else:
            fix = (
                f"Start `policybot serve`, and check POLICYBOT_URL. If still none arrives, {allow}."
            )
            yield Check(
                "webhook", "problem", f"no test delivery arrived, and {url} does not answer", fix
            )


def _deliveries(bot: Bot) -> set[tuple[str, object]]:
    with bot.store.begin() as session:
        return {(row.result, row.at) for row in session.scalars(select(Delivery))}


def _answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/healthz", timeout=5).is_success
    except httpx.HTTPError:
        return False


def _teams(bot: Bot) -> Checks:
    with bot.store.begin() as session:
        agents = set(session.scalars(select(Account.user_id)))
    found = [
        Check(
            "teams",
            "problem",
            (
                f"{user.login} is in the team {team.name}, so holds access that no personnel "
                "file gives"
            ),
            f"Remove {user.login} from {team.name}; policybot never changes a team.",
        )
        for team in bot.forge.teams(bot.settings.org)
        for user in bot.forge.team_members(team.id)
        if user.id in agents
    ]
    yield from found or [Check("teams", "ok", "no agent is in a team")]


def _server_settings(bot: Bot) -> Checks:
    with probes.scratch(bot.forge) as (repo, login):
        renames = probes.renames_slip_through(bot.forge, bot.settings.token, repo)
        forks = probes.forks_slip_through(bot.forge, repo, login)
    if renames:
        text = "an agent can rename its vault's protected files away until the next sweep"
        yield Check(
            "server", "warning", text, "Set `diff.renames = false` under [git.config] in app.ini."
        )
    else:
        yield Check("server", "ok", "protected files cannot be renamed away")
    if forks:
        text = "an agent can fork a repo, and keep the fork after its grant ends"
        fix = "Set `ALLOW_FORK_WITHOUT_MAXIMUM_LIMIT = false` under [repository] in app.ini."
        yield Check("server", "warning", text, fix)
    else:
        yield Check("server", "ok", "agents cannot fork")
