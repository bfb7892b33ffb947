"""`init`: the policy repo, its protection and its webhook. Safe to repeat; overwrites no file."""

import json
import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence

import jinja2

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.gitea import checks
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.plans import Finding, Outcome
from bot.forge.values import STATUS, Check, Repo
from bot.forge.wanted import Scope
from bot.reconcile.passes import reconcile_part
from bot.resources import TEMPLATES
from bot.setup import sign_in
from bot.store.steps import PolicyRepo, Step
from bot.trust import judging, recording
from bot.trust.checking import checked
from policy_schema import File, Reader
from policy_schema.model.layout import (
    OFFICE_FILE,
    OFFICE_SCHEMA,
    PERSONNEL_SCHEMA,
    personnel_path,
    schema_hint,
)
from policy_schema.model.problems import printable
from policy_schema.read.json_schema import office_schema, personnel_schema


def default_approvers(forge: ForgeReader, org: str) -> list[str]:
    owners = [team for team in forge.teams(org) if team.name == "Owners"]
    members = [user for team in owners for user in forge.team_members(team.id)]
    return [user.login for user in members if user.id != forge.me.id] or [forge.me.login]


def starter(bot: Bot, approvers: Sequence[str]) -> dict[str, File]:
    settings = bot.settings
    approvers = approvers or default_approvers(bot.forge, settings.org)
    values = {
        "org": settings.org,
        "policy_repo": settings.repo.partition("/")[2],
        "forge_url": settings.forge_url,
        "office_url": settings.public_url,
        "approvers": list(approvers),
        "desk_url": settings.browser_url,
        "personnel_hint": schema_hint(personnel_path("analyst")),
    }
    root = TEMPLATES / "starter"
    texts = {
        path: json.dumps(schema, indent=2) + "\n"
        for path, schema in (
            (OFFICE_SCHEMA, office_schema()),
            (PERSONNEL_SCHEMA, personnel_schema()),
        )
    }
    for source in sorted(root.rglob("*.j2")):
        path = source.relative_to(root).as_posix().removesuffix(".j2")
        template = jinja2.Template(source.read_text("utf-8"), keep_trailing_newline=True)
        texts[path] = (schema_hint(path) if path.endswith(".yaml") else "") + template.render(
            values
        )
    return {path: File(None, len(text.encode()), text.encode) for path, text in texts.items()}


def initialise(
    bot: Bot, source: Callable[[], Mapping[str, File]], actor: str, say: Callable[[str], None]
) -> Outcome:
    settings, forge = bot.settings, bot.forge
    hook_url, secret = f"{settings.public_url}/webhook", settings.secret
    _heed([checks.version(forge)], say)
    _heed(checks.obstacles(bot), say)
    no_hooks = checks.webhooks_off(bot)
    with bot.store.lock("trust"):
        with bot.store.begin() as session:
            first = session.get(PolicyRepo, 1) is None
        repo = forge.repo(settings.repo)
        if first and repo and _was_set_up(bot, repo, None if no_hooks else hook_url):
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
    for check in filter(None, [no_hooks, *checks.two_factor(bot), *checks.agents_in_teams(bot)]):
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
    """A hook's secret can be neither read nor changed, so the hook is replaced."""
    forge, repo, last = bot.forge, bot.settings.repo, bot.in_force().policy_repo.hook_id
    new = forge.create_hook(repo, url, secret)
    hooks = {hook.id: hook for hook in forge.hooks(repo)}
    made = hooks.pop(new, None)
    for hook in hooks.values():
        # A restored forge can have given the last one's id to someone else's hook.
        alike = made and hook.url.endswith("/webhook") and hook.events == made.events
        if hook.url == url or (hook.id == last and alike):
            forge.delete_hook(repo, hook.id)
    with bot.store.begin() as session:
        session.get_one(PolicyRepo, 1).hook_id = new


def new_policy_repo(repo: Repo) -> PolicyRepo:
    branch, salt = repo.default_branch, secrets.token_hex(16)
    return PolicyRepo(id=1, repo_id=repo.id, created=repo.created, branch=branch, salt=salt)


def _was_set_up(bot: Bot, repo: Repo, hook_url: str | None) -> bool:
    if any(STATUS in rule.checks for rule in bot.forge.rules(repo.full_name)):
        return True
    return bool(hook_url) and any(hook.url == hook_url for hook in bot.forge.hooks(repo.full_name))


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
        _heed(checks.obstacles(bot), say)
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
        session.add(new_policy_repo(repo))
        recording.record(session, None, Step(commit=tip, merged_by=actor), policy)
    say(f"Trusted {tip[:7]}: {len(policy.agents)} agent{'s' * (len(policy.agents) != 1)} in force.")
