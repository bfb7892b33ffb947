"""One office with its server, a scripted model and a web site, for runs of the real client."""

import json
import os
import secrets
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.clock import now
from bot.demo.mcp_client import Tools
from bot.demo.server import wait_for
from bot.office import tokens
from bot.office.leads import DECIDE
from bot.reconcile import ended_runs
from bot.store import ledger
from bot.store.requests import ApprovalRequest
from tests import forked
from tests.e2e.ways import ways
from tests.runs.servers import Model, Script, Web, serve, serve_web

MODEL_KEY = f"dummy-key-{secrets.token_hex(8)}"


def bash(command):
    return "Bash", {"command": command}


def through_git(command):
    """Any command, past the rules and into the sandbox, as whoever may run git can do it."""
    return bash(f"git -c {shlex.quote(f'alias.do=!{command}')} do")


def read(path):
    return "Read", {"file_path": str(path)}


def write(path, content="written\n"):
    return "Write", {"file_path": str(path), "content": content}


def tool(name, /, **arguments):
    return f"mcp__office__{name}", arguments


@dataclass
class Ran:
    script: Script
    status: int
    stdout: str
    stderr: str

    def saw(self, text):
        """Whether it reached the model in the answer to any call."""
        return any(text in answer for answer in self.script.answers.values())


def _ran(script, status, stdout, stderr):
    if script.error:
        raise script.error
    for call, answer in script.answers.items():
        print(script.steps[int(call.removeprefix("toolu_"))], "\n   ", answer[:300])
    return Ran(script, status, stdout, stderr)


class Rig:
    def __init__(self, office, model, web):
        self.office, self.model, self.web = office, model, web
        self.state, self.homes = office.folder / "state", office.folder / "homes"
        # Only /tmp is the namespace's own, and the sandbox makes placeholders where it may write.
        rules = ["Bash", "WebFetch", "Read(//**)", "Edit(//tmp/**)", "mcp__office"]
        self.anything_goes = {"permissions": {"defaultMode": "default", "allow": rules}}

    def hire(self, name, *capabilities, **fields):
        slug = f"{name}-{secrets.token_hex(2)}"
        self.office.land(self.office.file(slug, *capabilities, **fields))
        return slug

    def vault(self, agent):
        return self.homes / agent / "vault"

    def command(self, *args, **env):
        return self.spawn([sys.executable, "-m", "bot", *args], os.environ | self._settings(env))

    def start(self, agent, steps, *options, **env):
        script = self.model.script(steps)
        return script, self.command("run", agent, script.prompt, *options, **env)

    def run(self, agent, steps, *options, status=0, as_a_user=False, **env):
        """A test of what /proc shows runs `as_a_user`: a fork has no secrets of its own there."""
        if as_a_user:
            ran = self.finish(*self.start(agent, steps, *options, **env))
        else:
            script = self.model.script(steps)
            done = forked.run_bot(self._settings(env), "run", agent, script.prompt, *options)
            ran = _ran(script, done.returncode, done.stdout, done.stderr)
        assert ran.status == status, ran.stderr
        return ran

    def _settings(self, env):
        return {**self.office.env, "ANTHROPIC_API_KEY": MODEL_KEY, **env}

    def dry_run(self, agent):
        done = self.office.cli("run", agent, "--dry-run")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def control(self, agent, steps, settings, *options):
        """The same client, home and credentials as a run that has been, under other settings."""
        shown, script = self.dry_run(agent), self.model.script(steps)
        command = shlex.split(shown["command"])
        command[command.index("--settings") + 1] = json.dumps(settings)
        command[command.index("--input-format") + 1] = "text"
        credentials = {
            "CURL_CA_BUNDLE": os.environ["NODE_EXTRA_CA_CERTS"],
            "ANTHROPIC_API_KEY": MODEL_KEY,
            "OFFICE_TOKEN": self.tools(agent).token,
            "FORGE_TOKEN": self.office.agent(agent).token,
        }
        process = self.spawn([*command, *options], shown["env"] | credentials, shown["cwd"])
        ran = self.finish(script, process, script.prompt)
        assert ran.status == 0, ran.stderr
        return ran

    def spawn(self, command, env, cwd=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=env, cwd=cwd, text=True, **pipes)

    def finish(self, script, process, given=""):
        try:
            output = process.communicate(given, timeout=300)
        finally:
            process.kill()
        return _ran(script, process.returncode, *output)

    # The office

    def tools(self, agent=None):
        """The agent's, or a lead's."""
        now = self.office.bot.in_force()
        with self.office.bot.store.begin() as session:
            if agent:
                _, secret = tokens.for_agent(session, now, agent, "tester")
            else:
                _, secret = tokens.for_user(session, now, "alice", [DECIDE], "tester")
        return Tools(self.office.env["POLICYBOT_URL"], secret)

    def open_window(self, agent, **request):
        asked = self.tools(agent).call("approval_request", reason="For a test.", **request)
        self.tools().call("approval_decide", id=asked["id"], decision="approve")
        return asked["id"]

    def expire(self, window):
        with self.office.bot.store.begin() as session:
            session.get_one(ApprovalRequest, window).ends_at = now()

    def events(self, agent, kind):
        with self.office.bot.store.begin() as session:
            return list(ledger.search(session, agent=agent, kind=kind, limit=1000))

    # The forge

    def run_tokens(self, agent):
        admin = self.office.admin
        found = admin.call("GET", f"/users/agent-{agent}/tokens", auth=(admin.login, admin.token))
        return [token for token in found if token["name"].startswith(ended_runs.TOKEN_PREFIX)]

    def on_forge(self, repo, path, branch="main"):
        """A file's text, or None."""
        data = ways(self.office).file(repo, path, branch)
        return None if data is None else data.decode()

    def pulls_by(self, agent, repo):
        pulls = self.office.admin.call("GET", f"/repos/{self.office.org}/{repo}/pulls?limit=50")
        return [pull for pull in pulls if pull["user"]["login"] == f"agent-{agent}"]

    # The machine

    def processes(self, agent):
        """The environment of each process that a run of this agent started, by its id."""
        found = {}
        for pid, data in proc_files("environ").items():
            env = dict(pair.partition("=")[::2] for pair in data.split("\0"))
            if env.get("HOME") == str(self.homes / agent):
                found[pid] = env
        return found

    def client_environment(self, agent):
        return next(env for env in self.processes(agent).values() if "OFFICE_TOKEN" in env)

    def wait_until_gone(self, agent):
        wait_for(lambda: not self.processes(agent), "the run's processes to end", 20)


def proc_files(name):
    found = {}
    for path in Path("/proc").glob(f"[0-9]*/{name}"):
        try:
            found[int(path.parent.name)] = path.read_text(errors="replace")
        except OSError:
            continue
    return found


@contextmanager
def running_rig(office):
    rig, certificate = Rig(office, Model(), Web()), office.folder / "web.pem"
    with serve(rig.model.reply, ("127.0.0.1", 0)) as port, serve_web(rig.web, certificate):
        # This process began with an empty environment, in the namespace.
        os.environ.update(
            ANTHROPIC_BASE_URL=f"http://127.0.0.1:{port}",
            NODE_EXTRA_CA_CERTS=str(certificate),
            PATH=f"{office.folder}/bin:{os.environ['PATH']}",
        )
        with at_work(rig, certificate):
            yield rig


def at_work(rig, certificate, **fields):
    """Founds the rig's office, and serves it for the length of the block."""
    office = rig.office
    office.env["POLICYBOT_DATA_DIR"] = str(rig.state / "data")
    for name in ("billing", "handbook"):
        office.add_repo(name)
    office.found(
        forge_url=office.env["POLICYBOT_FORGE_URL"].replace("127.0.0.1", "forge.test"),
        office_url=f"http://office.test:{office.port}",
        host={
            "state_dir": str(rig.state),
            "homes_dir": str(rig.homes),
            "ca_bundle": str(certificate),
        },
        **fields,
    )
    return office.serving()
