"""docs/scheduling.md is there to be copied: its commands parse, and its script is run as it stands.

The script follows a real office. In the place of `policybot run` it starts a program that calls the
test, and ends as the test tells it.
"""

import json
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import typer
import yaml

from bot.cli import app
from bot.demo.mcp_client import Tools
from bot.office import tokens

PAGE = (Path(__file__).parents[2] / "docs" / "scheduling.md").read_text(encoding="utf-8")
OFFICE = "https://policybot.northwind.example"
PROGRAM = "/opt/policybot/bin/policybot"

STAND_IN = """#!{python} -IS
import json, signal, socket, sys
test = socket.create_connection(("127.0.0.1", {port})).makefile("rw")
signal.signal(signal.SIGTERM, lambda *_: print("terminated", file=test, flush=True))
print(json.dumps(sys.argv), file=test, flush=True)
sys.exit(int(test.readline() or 1))
"""


def recipe(name):
    (text,) = re.findall(rf"```\w+\n(# \S*{re.escape(name)}\n.*?)```", PAGE, re.DOTALL)
    return text


def parsed(words):
    program, name, *rest = words
    assert (Path(program).name, name) == ("policybot", "run")
    return typer.main.get_command(app).commands[name].make_context(name, rest).params


def unit_command():
    line = re.search("^ExecStart=(.*)", recipe("policybot-run@.service"), re.MULTILINE)[1]
    return shlex.split(line.replace("%i", "analyst"))


def workflow_command():
    (step,) = yaml.safe_load(recipe("analyst.yaml"))["jobs"]["analyst"]["steps"]
    return shlex.split(step["run"].partition("\nexec ")[2])


def pod_command():
    pod = yaml.safe_load(recipe("cronjob.yaml"))["spec"]["jobTemplate"]["spec"]["template"]
    return pod["spec"]["containers"][0]["command"]


@pytest.mark.parametrize("command", [unit_command, workflow_command, pod_command])
def test_a_recipe_runs_the_agent_as_a_runner(command):
    given = parsed(command())
    assert (given["agent"], given["office_url"]) == ("analyst", OFFICE)


class Waking:
    def __init__(self, office, listener):
        self.office, self.listener, self.agent = office, listener, office.slug("ada")
        self.url, self.server = office.env["POLICYBOT_URL"], ExitStack()
        bot, state = office.bot, office.folder
        now = bot.in_force()
        with bot.store.begin() as session:
            _, events = tokens.for_user(session, now, "scheduler", ["event:subscribe"], "tester")
            self.tools = {
                name: Tools(self.url, tokens.for_agent(session, now, office.slug(name), "t")[1])
                for name in ("ada", "ben")
            }
        (state / "events-token").write_text(f"{events}\n")
        program = state / "policybot"
        program.write_text(STAND_IN.format(python=sys.executable, port=listener.getsockname()[1]))
        program.chmod(0o700)
        self.script = recipe("wake.py")
        changes = {OFFICE: self.url, "/var/lib/office": state, PROGRAM: program, "10, 60": "0, 0.2"}
        for old, new in changes.items():
            assert self.script.count(old) == 1
            self.script = self.script.replace(old, str(new))

    def serve(self):
        self.server.enter_context(self.office.serving())

    @contextmanager
    def script_running(self):
        with subprocess.Popen([sys.executable, "-c", self.script, self.agent], env={}) as process:
            try:
                yield process
            finally:
                process.kill()

    def mail(self, sender, to):
        arguments = {"to": self.office.slug(to), "subject": "$(words)", "body": "words"}
        return self.tools[sender].call("mail_send", **arguments)["id"]

    @contextmanager
    def next_run(self, status=0):
        self.listener.settimeout(60)
        with self.listener.accept()[0] as connection, connection.makefile("rw") as run:
            connection.settimeout(60)
            given = parsed(json.loads(run.readline()))
            assert (given["agent"], given["office_url"]) == (self.agent, self.url)
            assert "words" not in given["prompt"]
            yield run
            print(status, file=run, flush=True)

    def assert_no_run(self):
        self.listener.settimeout(1.2)  # The stream looks for events twice a second.
        with pytest.raises(TimeoutError):
            self.listener.accept()


@pytest.fixture
def waking(github_office):
    office, files = github_office, {}
    for name in ("ada", "ben"):
        files |= office.file(office.slug(name), "mail.read", "mail.send")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        made = Waking(office.found(files), listener)
        with made.server:
            made.serve()
            yield made


def test_the_script_wakes_an_agent_for_all_mail_from_others_and_for_nothing_else(waking):
    thread = waking.mail("ben", "ada")
    with waking.script_running() as script:
        # For mail from before its first start, and again if the run could not start.
        with waking.next_run(status=2):
            pass
        with waking.next_run():
            waking.mail("ben", "ada")
            waking.mail("ben", "ada")
        # Once for both.
        with waking.next_run():
            waking.mail("ada", "ben")
            waking.mail("ada", "ada")
            waking.mail("ben", "ben")
            waking.tools["ada"].call("mail_reply", id=thread, body="words")
        waking.assert_no_run()

        waking.server.close()
        waking.serve()
        waking.tools["ben"].call("mail_reply", id=thread, body="words")
        with waking.next_run(status=1) as run:
            script.terminate()
            assert run.readline() == "terminated\n"
            assert script.poll() is None
        assert script.wait(60) == 0

    # The run that was stopped is made up for.
    with waking.script_running():
        with waking.next_run():
            pass
        waking.assert_no_run()
