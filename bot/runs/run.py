"""One run, from minting its two tokens to revoking them."""

import json
import secrets
from datetime import timedelta
from pathlib import Path

from bot.clock import now
from bot.context import Bot
from bot.errors import BotError
from bot.forge.values import Repo
from bot.forge.vault_files import files_for
from bot.office import tokens
from bot.reconcile import ended_runs
from bot.runs import client, git, home, host, network, python, scratch
from bot.runs.launch import OFFICE_TOKEN, Launch, OverBudgetError, plan_launch
from bot.runs.watch import Console, Watch
from bot.store import ledger, runs
from bot.store.backends import BusyError
from bot.store.runs import RunRecord, revoke_office_token
from bot.trust import judging
from bot.trust.bound import account_of, repo_bound_to
from policy_schema.model.layout import vault_name

# The office token outlives the time limit by this much, for the start and the stop.
_GRACE_SECONDS = 600


def run_agent(
    bot: Bot, agent: str, prompt: str, seconds: float, by: str, console: Console
) -> RunRecord:
    """Raises if the run cannot start. One run for each agent at a time: they would share a home."""
    _admitted(bot, agent, by)
    try:
        # Not fenced: a run that lost its lock must still give up its tokens and record its cost.
        with bot.store.lock(ended_runs.lock_name(agent), patience=2, fence=False):
            ended_runs.end_killed(bot, agent)
            # Again, now that no other run can be spending.
            return _run(bot, _admitted(bot, agent, by), prompt, seconds, by, console)
    except BusyError:
        raise BotError(f"{agent} is running already") from None


def _admitted(bot: Bot, agent: str, by: str) -> Launch:
    try:
        return plan_launch(bot, judging.advance(bot), agent)
    except OverBudgetError as error:
        with bot.store.begin() as session:
            ledger.record(session, "run.refused", str(error), agent=agent, actor=by)
        raise


def _run(
    bot: Bot, launch: Launch, prompt: str, seconds: float, by: str, console: Console
) -> RunRecord:
    agent, in_force = launch.agent, launch.in_force
    program, credentials = host.client(bot), host.model_credentials()
    host.check_sandbox(in_force.office)
    user, vault = (
        account_of(bot, in_force, agent),
        repo_bound_to(bot, in_force, "own", vault_name(agent)),
    )
    if user is None or vault is None or user.locked:
        raise BotError(
            f"{agent} has no working account and vault on the forge; `policybot apply` says why"
        )
    try:
        for folder in (launch.home, launch.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BotError(
            f"cannot create {error.filename} ({error.strerror}); see host.homes_dir in office.yaml"
        ) from None
    host.check_version(program, launch.environment)
    for warning in launch.warnings:
        console.note(f"Warning: {warning}.")

    # On record before the forge token exists, so that a sweep finds it after a kill.
    with bot.store.begin() as session:
        expires = now() + timedelta(seconds=seconds + _GRACE_SECONDS)
        token, credentials[OFFICE_TOKEN] = tokens.for_agent(
            session, in_force, agent, by, expires, "for one run"
        )
        run = RunRecord(agent=agent, by=by, token_id=token.id, user_id=user.id)
        if in_force.office.by_gateway:
            for_git, credentials[git.GIT_TOKEN] = tokens.for_agent(
                session, in_force, agent, by, expires, "for one run's git", git_only=True
            )
            run.git_token_id = for_git.id
        else:
            run.forge_token = ended_runs.TOKEN_PREFIX + secrets.token_hex(6)
        runs.add(session, run)
        ledger.record(
            session,
            "run.started",
            f"run {run.id} of {agent} started",
            agent=agent,
            actor=by,
            run=run.id,
        )

    def cut_off() -> None:
        with bot.store.begin() as session:
            revoke_office_token(session, run)
        try:
            if run.forge_token:
                ended_runs.delete_forge_token(bot, run)
        except BotError as error:
            console.note(f"Warning: the next sweep deletes this run's forge token: {error}.")

    proxy = network.proxy_variables(in_force.office)
    hidden = [*credentials.values(), *network.passwords(proxy.values())]
    watch, outcome = Watch(bot, launch, run.id, console, hidden), "could not start"
    try:
        if run.forge_token:
            scopes = launch.compiled.token_scopes
            credentials[git.FORGE_TOKEN] = bot.identity.create_token(user, run.forge_token, scopes)
            hidden.append(credentials[git.FORGE_TOKEN])
        for_fetching = credentials[git.FORGE_TOKEN if run.forge_token else git.GIT_TOKEN]
        _prepare_home(bot, launch, vault, for_fetching, console)
        command = launch.command(program, _write_files(launch))
        errors = launch.folder / "stderr.txt"
        with (
            scratch.emptied(launch.home),
            client.started(
                command, launch.vault, launch.environment, credentials | proxy, errors
            ) as claude,
        ):
            network.tell_wget(in_force.office, launch.home)
            claude.check_settings(launch.settings, hidden)
            if launch.runs_python:
                claude.reword_commands(python.reworded)
            if reason := watch.lost_power():
                raise BotError(f"the run did not start: {reason}")
            outcome = "was cut off"
            claude.send({"type": "user", "message": {"role": "user", "content": prompt}})
            outcome = watch.follow(claude, seconds, cut_off)
    finally:
        cut_off()
        with bot.store.begin() as session:
            ended = runs.get(session, run.id)
            runs.end(session, ended, outcome, 0.0 if outcome == "could not start" else watch.cost)
    return ended


def _prepare_home(bot: Bot, launch: Launch, vault: Repo, token: str, console: Console) -> None:
    in_force, repos = launch.in_force, {}
    for name in launch.compiled.forge_grants:
        if repo := repo_bound_to(bot, in_force, "repo", name):
            repos[name] = repo
        else:
            console.note(f"Warning: {name} is granted, but is not on the forge.")
    office = in_force.office
    gateway = git.gateway_url(office) if office.by_gateway else None
    source = home.Source(bot.settings.forge_url, office.forge_url, token, gateway)
    try:
        home.prepare(
            launch.home, source, vault, repos, lambda text: console.note(f"Warning: {text}.")
        )
    except OSError as error:
        raise BotError(f"cannot prepare {error.filename}: {error.strerror}") from None


def _write_files(launch: Launch) -> Path | None:
    """Returns a stand-in for the vault's CLAUDE.md if that is not what the agent is to be told."""
    for name, value in {"settings.json": launch.settings, "mcp.json": launch.mcp}.items():
        (launch.folder / name).write_text(json.dumps(value, indent=2), "utf-8")
    if launch.runs_python:
        python.write_prelude(launch.folder)
    agent, in_force = launch.agent, launch.in_force
    wanted = files_for(agent, in_force.policy.agents[agent].instructions)["CLAUDE.md"]
    wanted += git.instructions(in_force, agent).encode()
    own = launch.vault / "CLAUDE.md"
    if own.is_file() and not own.is_symlink() and own.read_bytes() == wanted:
        return None
    (launch.folder / "CLAUDE.md").write_bytes(wanted)
    return launch.folder / "CLAUDE.md"
