"""`doctor`: checks the set-up from end to end. Each finding comes with its fix."""

import time
from collections.abc import Callable
from datetime import datetime

import httpx

from bot.context import Bot
from bot.errors import BotError
from bot.forge.values import Check, Checks
from bot.forge.wanted import Scope
from bot.notify.checks import check_addresses
from bot.reconcile.one_pass import plan_for
from bot.setup import mcp_checks, modes, sign_in
from bot.store import deliveries
from bot.store.current import NotTrustedError
from bot.trust.waiting import waiting_notice
from policy_schema import Office
from policy_schema.model.problems import printable


def examine(bot: Bot, *, trials: bool = True, patience: float = 8) -> Checks:
    """Raises if the forge cannot be reached at all; after that, a failure stops one check."""
    yield (version := bot.forge.check_version())
    _ = bot.forge.me
    yield from _attempt("token", bot.forge.check_token)
    yield modes.identity(bot)
    yield from _attempt("access", lambda: iter([modes.access(bot, _office(bot))]))
    obstacles = list(_attempt("forge", lambda: bot.forge.check_reach(bot.settings.repo)))
    yield from obstacles
    if obstacles or version.status == "problem":
        fix = "Mend that, and run doctor again."
        yield Check("forge", "warning", "the other checks wait for the problem above", fix)
        return
    rest: dict[str, Callable[[], Checks]] = {
        "machine": lambda: modes.machine(bot, _office(bot)),
        "forge": lambda: bot.identity.check_sign_in(bot.settings.org),
        "policy": lambda: _policy(bot),
        "people": lambda: modes.hidden_leads(bot, _office(bot)),
        "webhook": lambda: _webhook(bot, patience),
        "sign-in": lambda: sign_in.check(bot),
        "teams": lambda: _teams(bot),
        "server": lambda: bot.identity.run_trials(bot.settings.org) if trials else iter(()),
        "health": lambda: _health(bot),
        "gateway": lambda: modes.gateway_answers(_office(bot)),
        "mcp": lambda: mcp_checks.check_servers(bot),
        "notify": lambda: check_addresses(bot.settings, bot.store),
    }
    seen = set()
    for name, examine_one in rest.items():
        for check in _attempt(name, examine_one):
            if check not in seen:
                seen.add(check)
                yield check


def _attempt(name: str, examine_one: Callable[[], Checks]) -> Checks:
    try:
        yield from examine_one()
    except BotError as error:
        text = f"could not be checked: {error}"
        yield Check(name, "problem", text, "Mend that, and run doctor again.")


def _office(bot: Bot) -> Office | None:
    """None if no policy is in force, which the check of the policy reports."""
    try:
        return bot.in_force().office
    except NotTrustedError:
        return None


def _policy(bot: Bot) -> Checks:
    in_force = bot.in_force()
    planned = plan_for(bot, in_force, Scope(office=True))
    for action in planned.actions:
        yield Check("policy", "problem", f"still to do: {action.text}", "Run `policybot init`.")
    for finding in planned.findings:
        if finding.kind == "notice" and not bot.access.gives_grants:
            # What the forge cannot do. Nothing is left to mend, and the gateway stands in for it.
            yield Check("policy", "warning", finding.text)
            continue
        command = "trust" if "`policybot trust`" in finding.text else "apply"
        yield Check(
            "policy", "problem", finding.text, f"Mend that, then run `policybot {command}`."
        )
    if not planned.actions and not planned.findings:
        yield Check(
            "policy", "ok", f"{bot.settings.repo} takes no pushes, and only approvers merge"
        )
    for finding in waiting_notice(bot, in_force):
        yield Check(
            "policy", "warning", finding.text, "Approve it with `policybot trust`, or revert it."
        )
    if bot.forge.me.login.lower() in map(str.lower, in_force.office.approvers):
        text = (
            f"the bot's account, {bot.forge.me.login}, is an approver, so cannot review "
            "agents' proposals"
        )
        yield Check("policy", "warning", text, "Give the bot an account of its own.")


def _webhook(bot: Bot, patience: float) -> Checks:
    if off := bot.forge.check_webhooks(bot.settings.sweep_seconds):
        yield off
        return
    repo, url = bot.settings.repo, bot.settings.public_url
    if bot.forge.repo(repo) is None:
        yield Check("webhook", "problem", f"there is no repo {repo} yet", "Run `policybot init`.")
        return
    before = _deliveries(bot)
    if not bot.forge.send_test_delivery(repo, f"{url}/webhook"):
        yield Check(
            "webhook",
            "problem",
            f"{repo} has no complete webhook to {url}",
            "Run `policybot init`.",
        )
        return
    deadline = time.monotonic() + patience
    while not (arrived := _deliveries(bot) - before) and time.monotonic() < deadline:
        time.sleep(0.1)
    if any(result == "accepted" for result, _ in arrived):
        yield Check("webhook", "ok", f"a test delivery arrived at {url}")
    elif arrived:
        fix = "Run `policybot init` with the server's POLICYBOT_WEBHOOK_SECRET."
        yield Check("webhook", "problem", "a test delivery arrived with the wrong signature", fix)
    else:
        allow = bot.forge.how_to_allow_webhook(url)
        if _health_problems(url) is not None:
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


def _deliveries(bot: Bot) -> set[tuple[str, datetime]]:
    with bot.store.begin() as session:
        return deliveries.latest(session)


def _health(bot: Bot) -> Checks:
    """The server may hold another token than this command does, so only it can say."""
    url = bot.settings.public_url
    problems = _health_problems(url)
    if problems is None:
        text = f"{url}/healthz does not answer, so policybot may not be running"
        fix = "Start `policybot serve`, and check POLICYBOT_URL from this machine."
        # With webhooks on, the test delivery has shown whether a server is there.
        yield Check(
            "health",
            "problem" if bot.forge.check_webhooks(bot.settings.sweep_seconds) else "warning",
            text,
            fix,
        )
    elif not problems:
        yield Check("health", "ok", f"the server at {url} reports no problem")
    for problem in problems or ():
        text = f"the server at {url} reports: {printable(problem)}"
        yield Check("health", "problem", text, "Mend that where the server runs; its log has more.")


def _health_problems(url: str) -> list[str] | None:
    """What the server says is wrong with it, or None if no policybot answers."""
    try:
        reply = httpx.get(f"{url}/healthz", timeout=10)
        match reply.status_code, reply.json():
            case 200 | 503, {"problems": [_, *_] as problems}:
                return [str(problem) for problem in problems]
            case 200, {"status": "ok"}:
                return []
            case 503, {"status": str(status)}:
                return [f"its status is {status}"]
    except (httpx.HTTPError, ValueError):
        pass
    return None


def _teams(bot: Bot) -> Checks:
    if not bot.access.gives_grants:
        return  # Agents have no account that could join one.
    yield from list(bot.access.check_agents(bot.in_force().policy)) or [
        Check("teams", "ok", "no agent is in a team")
    ]
