"""`policybot demo`: set everything up, play the story, and take it all down again."""

import shlex
import signal
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from bot.demo import busy_day, story
from bot.demo.gitea import local_gitea
from bot.demo.install import gitea_binary
from bot.demo.office import GITEA_SETTINGS, POLICY, DemoOffice, found_office, tools_for
from bot.demo.process import last_words
from bot.demo.screen import Screen
from bot.demo.server import Server, run_bot, running_bot
from bot.errors import BotError
from bot.signals import temporary_folder, unwinding_on_signals


def run_demo(keep: bool) -> bool:
    """Whether every step went as it should. Raises BotError if the story could not begin."""
    screen = Screen()
    with unwinding_on_signals() as stack:
        office, server = set_up(stack, screen)
        try:
            story.play(office, screen)
            if keep:
                busy_day.play(office, screen)
        except (BotError, httpx.TransportError) as error:
            screen.say(str(error), "red")
            screen.heading("The end of the bot's log")
            screen.say(last_words(server.log.read_text(errors="replace")), "dim")
            return False
        screen.heading("Every step went as the policy says.")
        if keep:
            with suppress(KeyboardInterrupt):
                _invite(office, server, screen)
                signal.pause()
        else:
            again = shlex.join([_program(), "demo", "--keep"])
            screen.say(f"To look around and open pull requests yourself: {again}")
    return True


def set_up(stack: ExitStack, screen: Screen) -> tuple[DemoOffice, Server]:
    screen.heading("Setting up a throw-away office on this machine")
    with screen.step("find Gitea (the first run downloads it)"):
        gitea_binary()
    with screen.step("start Gitea"):
        gitea = stack.enter_context(local_gitea(GITEA_SETTINGS))
    with screen.step("create the org northwind: two repos, and alice, bob, carol and pat"):
        office = found_office(gitea, temporary_folder(stack, prefix="policybot-demo-"))
    with screen.step("policybot init"):
        init = run_bot(office.bot_env, "init", "--from", office.first_policy)
        if init.returncode:
            raise BotError(f"policybot init failed: {last_words(init.stdout + init.stderr)}")
    with screen.step("policybot serve"):
        return office, stack.enter_context(running_bot(office.bot_env, office.bot_port))


def _invite(office: DemoOffice, server: Server, screen: Screen) -> None:
    settings = office.folder / "settings.sh"  # the folder is closed to other users
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in office.bot_env.items())
    settings.write_text("".join(exports), encoding="utf-8")
    agent, admin = office.gitea.act_as(story.AGENT, story.RUN_SCOPES), office.gitea.admin

    screen.heading("Addresses")
    screen.say(f"  Desk         {server.url}/")
    screen.say(f"  Forge        {office.gitea.url}/user/login")
    screen.say(f"  Policy repo  {office.gitea.url}/{POLICY}")
    screen.say(f"  Bot          {server.url}")
    screen.say(f"  MCP          {server.url}/mcp")
    screen.say(f"  Gateway      {server.url}/git/northwind-office.git")
    screen.say(f"  Bot's log    {server.log}")
    screen.heading("Logins and passwords")
    for login, password, role in (
        (office.alice.login, office.alice.password, "lead, approver, owns the org"),
        (office.bob.login, office.bob.password, "approver"),
        (
            office.carol.login,
            office.carol.password,
            "writes to two repos, reads the analyst's vault",
        ),
        (office.pat.login, office.pat.password, "owns northwind-office"),
        (admin.login, admin.password, "site admin"),
        (agent.login, agent.token, "the new agent; for git and the API only"),
    ):
        screen.say(f"  {login:<13}  {password:<16}  {role}")
    screen.heading("Tokens for MCP and the API; an agent's is also the gateway's password")
    for holder in (("--agent", "hr"), ("--agent", "analyst"), story.LEAD):
        screen.say(f"  {holder[1]:<13}  {tools_for(office, *holder).token}")
    screen.heading("Things to try")
    screen.say(
        "  Open the desk as alice and decide a request. Then see what pat and carol are shown."
    )
    screen.say("  Sign in as bob, edit agents/analyst/personnel.yaml and open a pull request.")
    plan = shlex.join([_program(), "plan"])
    screen.say(f"  In another shell: . {shlex.quote(str(settings))} && {plan}")
    screen.heading("Press Ctrl-C to stop. Nothing is kept.")


def _program() -> str:
    """This command by its full path: after `make demo` it is not on the user's PATH."""
    return str(Path(sysconfig.get_path("scripts")) / "policybot")
