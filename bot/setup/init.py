"""`init`: the policy repo, its protection and its webhook. Safe to repeat; overwrites no file."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from bot.context import Bot
from bot.errors import BotError
from bot.forge.hosting import Hosting
from bot.forge.plans import Finding, Outcome
from bot.forge.values import Check, Repo
from bot.forge.wanted import Scope
from bot.reconcile.passes import reconcile_part
from bot.setup import modes, sign_in
from bot.setup.starter import texts as starter_texts
from bot.store import machine_account, steps
from bot.store.steps import Step
from bot.trust import judging, recording
from bot.trust.checking import checked
from policy_schema import File, Policy, Reader, Reading
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.problems import printable

_Accept = Callable[[Reading, str], Policy]


def default_approvers(forge: Hosting, org: str) -> list[str]:
    return [user.login for user in forge.org_owners(org) if user.id != forge.me.id] or [
        forge.me.login
    ]


def starter(bot: Bot, approvers: Sequence[str], *, gateway: bool = False) -> dict[str, File]:
    approvers = approvers or default_approvers(bot.forge, bot.settings.org)
    texts = starter_texts(bot.settings, approvers, gateway=gateway, wording=bot.forge.wording)
    return {path: File(None, len(text.encode()), text.encode) for path, text in texts.items()}


def initialise(
    bot: Bot,
    source: Callable[[], Mapping[str, File]],
    actor: str,
    say: Callable[[str], None],
    *,
    gateway: bool = False,
) -> Outcome:
    """With `gateway`, a policy whose `forge_access` is `direct` is refused, and never edited."""
    settings, forge = bot.settings, bot.forge
    hook_url, secret = f"{settings.public_url}/webhook", settings.secret
    _heed([forge.check_version()], say)
    _heed(bot.forge.check_reach(bot.settings.repo), say)
    no_hooks = forge.check_webhooks(settings.sweep_seconds)
    with bot.store.lock("trust"):
        with bot.store.begin() as session:
            first = steps.policy_repo(session) is None
        repo = forge.repo(settings.repo)
        if first and repo and forge.was_set_up(repo.full_name, None if no_hooks else hook_url):
            raise BotError(
                f"{settings.repo} was set up before, but this database is empty; "
                "restore it, or run `policybot trust` to look over main and approve it"
            )
        if first:
            accept = partial(_accepted, bot, gateway)
            _trust_first_commit(bot, _filled(bot, repo, source, accept, say), accept, actor, say)
        elif gateway and not bot.in_force().office.by_gateway:
            raise BotError(
                f"{settings.repo} is set up already with `forge_access: direct`, and `init` "
                f"changes no policy, so nothing was done. {modes.MOVE}"
            )
        else:
            say(f"{settings.repo} is set up already; its files and the policy in force stay.")
    had = _machine(bot)
    outcome = _protect(bot, repo)
    if not had and (login := _machine(bot)):
        say(forge.wording.now_shared.format(login=login, org=settings.org))
    if not no_hooks:
        _install_webhook(bot, hook_url, secret)
        say(f"Installed the webhook to {hook_url}.")
    sign_in.register(bot)
    if not (shut_out := [check for check in sign_in.check(bot) if check.status != "ok"]):
        say(f"People sign in to the desk at {settings.browser_url}.")
    office = bot.in_force().office
    agents = (
        *(c for c in bot.identity.check_account(office.org, office) if c.status != "ok"),
        *(c for c in [modes.access(bot, office)] if c.status != "ok"),
        *bot.identity.check_sign_in(settings.org),
        *bot.access.check_agents(bot.in_force().policy),
    )
    for check in filter(None, [no_hooks, *shut_out, *agents]):
        _warn(check, say)
    return outcome


def _machine(bot: Bot) -> str | None:
    with bot.store.begin() as session:
        return machine_account.login(session)


def _accepted(bot: Bot, gateway: bool, reading: Reading, where: str) -> Policy:
    """The policy, if an office may be founded on it."""
    policy = checked(bot, reading, where)
    if (gateway or bot.identity.is_shared) and not policy.office.by_gateway:
        asker = bot.forge.wording.sharing_setting if bot.identity.is_shared else "--gateway"
        raise BotError(
            f"{asker} needs `forge_access: gateway`, but the policy in {where} is on `direct`, "
            "the default. Put that line in its office.yaml, and run `policybot init` again"
        )
    for check in bot.identity.check_account(policy.office.org, policy.office):
        if check.status == "problem":
            raise BotError(f"{check.text}. {check.fix}")
    return policy


def _heed(found: Iterable[Check], say: Callable[[str], None]) -> None:
    for check in found:
        if check.status == "problem":
            raise BotError(f"{check.text}. {check.fix}")
        if check.status == "warning":
            _warn(check, say)


def _warn(check: Check, say: Callable[[str], None]) -> None:
    say(printable(f"Warning: {check.text}. {check.fix}"))


def _protect(bot: Bot, found: Repo | None) -> Outcome:
    """`found` is the policy repo as it was before this command."""
    office = Scope(office=True)
    # Main cannot be judged until its pull requests are switched on again.
    before = reconcile_part(bot, office).done if found and not found.has_pulls else []
    judging.advance(bot)
    outcome = reconcile_part(bot, office)
    outcome.done[:0] = before
    if (repo := bot.forge.repo(bot.settings.repo)) and not repo.has_pulls:
        text = (
            f"{repo.full_name} has pull requests switched off; {bot.forge.wording.allow_pulls}, "
            "and run `policybot init` again"
        )
        outcome.findings.append(Finding("failed", text))
    return outcome


def _install_webhook(bot: Bot, url: str, secret: str) -> None:
    last = bot.in_force().policy_repo.hook_id
    new = bot.forge.install_webhook(bot.settings.repo, url, secret, last)
    with bot.store.begin() as session:
        steps.update_policy_repo(session, hook_id=new)


def _filled(
    bot: Bot,
    repo: Repo | None,
    source: Callable[[], Mapping[str, File]],
    accept: _Accept,
    say: Callable[[str], None],
) -> Repo:
    """The policy repo, with a policy in it."""
    name = bot.settings.repo
    tip = bot.mirror.fetch_branch(repo.default_branch) if repo else None
    if repo and tip and (found := bot.mirror.file(tip, OFFICE_FILE)):
        if repo.empty:
            # A first commit that was cut off leaves the forge calling it empty until the next one.
            same = {OFFICE_FILE: found}
            bot.forge.commit(name, repo.default_branch, "Found the office", update=same)
        say(f"Taking over {name} with the files that it has.")
        return repo
    files = _without_hidden(source(), say)
    if tip:
        accept(bot.mirror.read_over(tip, files), f"{name} with the files to start from")
    else:
        accept(Reader().read(files), "the files to start from")
    if repo is None:
        description = "Who may do what: the office's personnel files"
        repo = bot.forge.create_repo(bot.settings.org, name.partition("/")[2], description)
        say(f"Created {name}.")
        # Some causes show only on a repo, and the org may have had none.
        _heed(bot.forge.check_reach(bot.settings.repo), say)
    new = {
        p: f.read()
        for p, f in files.items()
        if not f.symlink and not (tip and bot.mirror.file(tip, p))
    }
    bot.forge.commit(name, repo.default_branch, "Found the office", create=new)
    return repo


def _without_hidden(files: Mapping[str, File], say: Callable[[str], None]) -> dict[str, File]:
    """A working folder's `.env` holds the bot's token, and a commit cannot be taken back."""
    hidden = {path: found[0] for path in files if (found := re.match(r"(.*?/)??\.[^/]*", path))}
    if hidden:
        say(f"Leaving out hidden files: {printable(', '.join(sorted(set(hidden.values()))))}.")
    return {path: file for path, file in files.items() if path not in hidden}


def _trust_first_commit(
    bot: Bot, repo: Repo, accept: _Accept, actor: str, say: Callable[[str], None]
) -> None:
    tip = bot.mirror.fetch_branch(repo.default_branch)
    if tip is None:
        raise BotError(f"{repo.full_name} has no branch {repo.default_branch}")
    policy = accept(bot.mirror.read(bot.mirror.commit(tip).tree), repo.full_name)
    with bot.store.begin() as session:
        steps.bind_policy_repo(session, repo)
        recording.record(session, None, Step(commit=tip, merged_by=actor), policy)
    say(f"Trusted {tip[:7]}: {len(policy.agents)} agent{'s' * (len(policy.agents) != 1)} in force.")
