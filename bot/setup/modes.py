"""Who agents are on the forge and how runs reach it, and what each way cannot do."""

import socket

import httpx

from bot.context import Bot
from bot.forge.records import or_hidden
from bot.forge.values import Check, Checks
from bot.review.people import account_of_login
from bot.store import machine_account
from policy_schema import Office

MOVE = "Put `forge_access: gateway` in office.yaml, by pull request."
_CHALLENGE = 'Basic realm="policybot"'


def identity(bot: Bot) -> Check:
    with bot.store.begin() as session:
        on_record = machine_account.login(session)
    if not (bot.identity.is_shared or on_record):
        text = "each agent has an account of its own. This cannot work without a site admin's token"
        return Check("identity", "ok", text)
    text = bot.forge.wording.sharing
    if bot.forge.hides_accounts:
        text += (
            ". Without a site admin it cannot see that a person's account is locked, nor that one "
            "with no access to the policy repo is deactivated: take leavers out of office.yaml"
        )
    return Check("identity", "ok", text)


def access(bot: Bot, office: Office | None) -> Check:
    if office is None:
        how = "init" if bot.identity.is_shared else "init --gateway"
        text = f"no `forge_access` is in force yet; `policybot {how}` starts on `gateway`"
        return Check("access", "ok", text)
    if office.by_gateway:
        text = (
            "`forge_access: gateway`. Runs hold no forge token, and each push is checked. It "
            "cannot keep a push from starting the repo's CI on unreviewed code"
        )
        return Check("access", "ok", text)
    if bot.identity.is_shared:
        text = (
            "`forge_access: direct` is in force, but runs cannot be given the "
            f"{bot.forge.wording.shared}'s token, so none can start"
        )
        return Check("access", "problem", text, MOVE)
    # Not a warning: an office that has always been on it is healthy.
    text = (
        "`forge_access: direct`. A run holds a forge token, so `forge.write` cannot be kept from "
        "tags, releases, people's branches and CI results. `forge_access: gateway` in office.yaml "
        "closes that, and is advised"
    )
    return Check("access", "ok", text)


def machine(bot: Bot, office: Office | None) -> Checks:
    found = list(bot.identity.check_account(bot.settings.org, office))
    if office and (waiting := bot.access.machine_to_bind(bot.in_force().policy)):
        text = f"{waiting[0].login} is not the machine account on record, so agents get no grant"
        fix = "Run `policybot trust`, which shows what binding it would change."
        found = [Check("machine", "problem", text, fix), *(c for c in found if c.status != "ok")]
    yield from found


def hidden_leads(bot: Bot, office: Office | None) -> Checks:
    """Warns of each lead whose account the bot cannot find.

    A sweep reports a missing approver or owner, since it gives them access. It gives leads none.
    """
    for login in office.leads if office and not bot.forge.me.admin else ():
        if account_of_login(bot, login.lower()) is None:
            hidden = or_hidden(bot.forge.me) * bot.forge.hides_accounts
            text = f"the lead {login} has no account{hidden}"
            yield Check("people", "warning", text, "Mend that, or correct `leads` in office.yaml.")


def gateway_answers(office: Office | None) -> Checks:
    if office is None or not office.by_gateway:
        return
    url = f"{office.office_url.rstrip('/')}/git"
    try:
        reply = httpx.get(f"{url}/x.git/info/refs?service=git-upload-pack", timeout=10)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        if _name_is_unknown(error):
            text = f"the host of {url} is not known on this machine, so the gateway was not tried"
            yield Check("gateway", "warning", text, "Run doctor where agents run.")
        else:
            fix = "Start `policybot serve`, and check `office_url` in office.yaml."
            yield Check("gateway", "problem", f"{url} does not answer, so runs have no git", fix)
        return
    if reply.status_code == 401 and reply.headers.get("WWW-Authenticate") == _CHALLENGE:
        yield Check("gateway", "ok", f"it answers at {url}")
    else:
        text = f"{url} answers {reply.status_code}, and not as the gateway, so runs have no git"
        fix = "Check `office_url` in office.yaml, and that any proxy passes /git on unchanged."
        yield Check("gateway", "problem", text, fix)


def _name_is_unknown(error: BaseException | None) -> bool:
    while error and not isinstance(error, socket.gaierror):
        error = error.__cause__ or error.__context__
    return error is not None
