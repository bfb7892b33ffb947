"""`init`: the policy repo, its protection and its webhook. Safe to repeat; overwrites no file."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from bot.context import Bot
from bot.errors import BotError
from bot.forge.hosting import Hosting
from bot.forge.plans import Finding, Outcome
from bot.forge.values import Check, Repo
from bot.forge.wanted import Scope
from bot.reconcile.passes import reconcile_part
from bot.setup import sign_in
from bot.setup.starter import texts as starter_texts
from bot.store import steps
from bot.store.steps import Step
from bot.trust import judging, recording
from bot.trust.checking import checked
from policy_schema import File, Reader
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.problems import printable


def default_approvers(forge: Hosting, org: str) -> list[str]:
    return [user.login for user in forge.org_owners(org) if user.id != forge.me.id] or [
        forge.me.login
    ]


def starter(bot: Bot, approvers: Sequence[str]) -> dict[str, File]:
    approvers = approvers or default_approvers(bot.forge, bot.settings.org)
    texts = starter_texts(bot.settings, approvers)
    return {path: File(None, len(text.encode()), text.encode) for path, text in texts.items()}


def initialise(
    bot: Bot, source: Callable[[], Mapping[str, File]], actor: str, say: Callable[[str], None]
) -> Outcome:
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
            _trust_first_commit(bot, _filled(bot, repo, source, say), actor, say)
        else:
            say(f"{settings.repo} is set up already; its files and the policy in force stay.")
    outcome = _protect(bot, repo)
    if not no_hooks:
        _install_webhook(bot, hook_url, secret)
        say(f"Installed the webhook to {hook_url}.")
    sign_in.register(bot)
    say(f"People sign in to the desk at {settings.browser_url}.")
    agents = (
        *bot.identity.check_sign_in(settings.org),
        *bot.access.check_agents(bot.in_force().policy),
    )
    for check in filter(None, [no_hooks, *agents]):
        _warn(check, say)
    return outcome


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
            f"{repo.full_name} has pull requests switched off; take repo.pulls out of "
            "DISABLED_REPO_UNITS under [repository] in the forge's app.ini, and run "
            "`policybot init` again"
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
        checked(bot, bot.mirror.read_over(tip, files), f"{name} with the files to start from")
    else:
        checked(bot, Reader().read(files), "the files to start from")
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


def _trust_first_commit(bot: Bot, repo: Repo, actor: str, say: Callable[[str], None]) -> None:
    tip = bot.mirror.fetch_branch(repo.default_branch)
    if tip is None:
        raise BotError(f"{repo.full_name} has no branch {repo.default_branch}")
    policy = checked(bot, bot.mirror.read(bot.mirror.commit(tip).tree), repo.full_name)
    with bot.store.begin() as session:
        steps.bind_policy_repo(session, repo)
        recording.record(session, None, Step(commit=tip, merged_by=actor), policy)
    say(f"Trusted {tip[:7]}: {len(policy.agents)} agent{'s' * (len(policy.agents) != 1)} in force.")
