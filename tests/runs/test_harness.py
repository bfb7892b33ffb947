"""A run's start and end: refusals, tokens, the ledger and budgets."""

import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading

import httpx
import pytest

from bot.demo.server import wait_for
from bot.runs import host
from bot.trust import ahead
from bot.trust.compiled import compiled
from tests.e2e.authority import merged
from tests.e2e.office import reads, writes
from tests.runs.rig import MODEL_KEY, bash, read, through_git, tool, write


@pytest.fixture(scope="module")
def idle(rig):
    return rig.hire("idle", "vault.write", run={"model": "claude-haiku-4-5"})


def wrapped_client(rig, folder, line):
    """A program that runs this line of shell and then the real client."""
    program = folder / "claude"
    program.write_text(f'#!/bin/sh\n{line}\nexec {shlex.quote(host.client(None))} "$@"\n')
    program.chmod(0o755)
    return str(program)


def statuses(rig, agent, environment):
    """What the forge and the office answer to a run's two tokens."""
    office = rig.office
    asks = {
        f"{office.gitea.url}/api/v1/repos/{office.org}/vault-{agent}": "FORGE_TOKEN",
        f"{office.env['POLICYBOT_URL']}/api/v1/overview": "OFFICE_TOKEN",
    }
    return [
        httpx.get(url, headers={"Authorization": f"Bearer {environment[name]}"}).status_code
        for url, name in asks.items()
    ]


def refusal(rig, agent, **env):
    ran = rig.run(agent, [], status=2, **env)
    assert ran.script.requests == []
    assert rig.run_tokens(agent) == []
    (line,) = ran.stderr.splitlines()
    return line


def test_an_agent_that_is_not_active_is_refused(rig):
    agent = rig.hire("away")
    rig.office.land(rig.office.file(agent, status="suspended"))

    assert "is suspended" in refusal(rig, agent)


def test_data_or_a_secret_outside_the_state_folder_is_refused(rig, idle, tmp_path):
    (tmp_path / "secret").write_text("a secret")
    inside = f"sqlite:///{rig.office.bot.store.file}"
    data = {"POLICYBOT_DATA_DIR": str(tmp_path / "data"), "POLICYBOT_DATABASE_URL": inside}
    secret = {"POLICYBOT_WEBHOOK_SECRET": "", "POLICYBOT_WEBHOOK_SECRET_FILE": f"{tmp_path}/secret"}

    assert "POLICYBOT_DATA_DIR lies outside host.state_dir" in refusal(rig, idle, **data)
    assert "POLICYBOT_WEBHOOK_SECRET_FILE lies outside" in refusal(rig, idle, **secret)


def test_what_is_missing_gets_a_line_that_says_what_to_install_or_set(rig, idle, tmp_path):
    (tmp_path / "socat").symlink_to(shutil.which("socat"))
    old = wrapped_client(rig, tmp_path, "echo 2.0.0; exit")

    assert "POLICYBOT_CLAUDE_BIN" in refusal(rig, idle, POLICYBOT_CLAUDE_BIN=f"{tmp_path}/none")
    assert "or newer; install" in refusal(rig, idle, POLICYBOT_CLAUDE_BIN=old)
    assert "set ANTHROPIC_API_KEY" in refusal(rig, idle, ANTHROPIC_API_KEY="")
    assert refusal(rig, idle, PATH=str(tmp_path)).endswith("install bubblewrap")
    (tmp_path / "bwrap").symlink_to(shutil.which("false"))
    assert refusal(rig, idle, PATH=str(tmp_path)).endswith("create user namespaces")
    # As in a container that covers part of /proc.
    (tmp_path / "bwrap").unlink()
    (tmp_path / "bwrap").write_text('#!/bin/sh\ncase "$*" in *--proc*) exit 159 ;; esac\n')
    (tmp_path / "bwrap").chmod(0o755)
    assert "(bwrap ended with 159)" in refusal(rig, idle, PATH=str(tmp_path))


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("d", "did not accept the settings"),
        ('s/"enabled": true/"enabled": false/; s/"disable"/true/', "did not accept the settings"),
        ("s/Bash(sudo \\*)/Bash(sudo */", "permissions.deny: Bash(sudo *)"),
    ],
    ids=["emptied", "dropped-whole", "one-rule-dropped"],
)
def test_settings_that_the_client_did_not_take_stop_the_run(rig, idle, tmp_path, damage, said):
    settings = rig.state / "data" / "runs" / idle / "settings.json"
    client = wrapped_client(rig, tmp_path, f"[ $# = 1 ] || sed -i {shlex.quote(damage)} {settings}")

    assert said in refusal(rig, idle, POLICYBOT_CLAUDE_BIN=client)
    assert rig.events(idle, "run.ended")[-1].data["outcome"] == "could not start"


def test_a_dry_run_prints_the_command_and_settings_and_starts_nothing(rig):
    agent = rig.hire("dry", "vault.write")

    shown = rig.dry_run(agent)

    assert "--setting-sources '' --strict-mcp-config" in shown["command"]
    assert list(shown["mcp"]["mcpServers"]) == ["office"]
    assert (
        f"127.0.0.1:{rig.office.port}" in shown["settings"]["sandbox"]["network"]["allowedDomains"]
    )
    assert shown["settings"]["autoMemoryEnabled"] is False
    plain = compiled(rig.office.bot.in_force(), agent).settings["permissions"]
    assert shown["settings"]["permissions"]["allow"] == plain["allow"]
    assert set(shown["settings"]["permissions"]["deny"]) > set(plain["deny"])
    assert not (rig.homes / agent).exists()
    assert rig.events(agent, "run") == rig.events(agent, "token") == rig.run_tokens(agent) == []


@pytest.mark.parametrize(
    ("held", "scopes"),
    [
        (reads("handbook"), {"read:repository", "write:issue"}),
        # The forge folds read:repository into this.
        (writes("billing"), {"write:repository", "write:issue"}),
    ],
    ids=["reader", "writer"],
)
def test_a_run_has_two_tokens_and_shows_as_running_for_just_as_long_as_it_lasts(rig, held, scopes):
    agent, environment = rig.hire("holder", held, "office.read"), {}

    def running():
        return [
            a["agent"] for a in rig.tools(agent).call("office_overview")["agents"] if a["running"]
        ]

    def meanwhile():
        environment.update(rig.client_environment(agent))
        assert [set(token["scopes"]) for token in rig.run_tokens(agent)] == [scopes]
        assert statuses(rig, agent, environment) == [200, 200]
        assert running() == [agent]
        assert "is running already" in rig.run(agent, [], status=2).stderr

    rig.run(agent, [meanwhile])

    assert statuses(rig, agent, environment) == [401, 401]
    assert running() == []
    rig.wait_until_gone(agent)


def test_the_ledger_has_the_start_each_denial_once_and_the_end_with_its_cost(rig, idle):
    agent = rig.hire("noted", "vault.write", {"mail.send": {"to": [idle]}})
    steps = [
        write(rig.vault(agent) / "allowed.md"),
        bash("sudo true"),
        read(rig.state / "data" / "policybot.db.migrate.lock"),
        tool("office_overview"),
        tool("mail_send", to=agent, subject="Not granted", body="Hello."),
    ]

    ran = rig.run(agent, steps)

    started, *denials, ended = rig.events(agent, "run")
    assert (started.kind, ended.kind) == ("run.started", "run.ended")
    assert {event.kind for event in denials} == {"run.denied"}
    refused = ["Bash", "Read", "mail_send", "mcp__office__office_overview"]
    assert sorted(event.data["tool"] for event in denials) == refused
    assert ended.data["outcome"] == "finished"
    assert f"It cost ${ended.data['cost_usd']:.4f}." in ran.stderr
    assert ended.data["cost_usd"] > 0
    assert ran.stdout == "All done.\n"


def test_a_prompt_from_stdin_reaches_the_model_that_the_agents_file_names(rig, idle):
    script = rig.model.script([])

    rig.finish(script, rig.command("run", idle, "-"), f"--März\n{script.prompt}")

    (request,) = script.requests
    assert request["model"] == "claude-haiku-4-5"
    assert "--März" in str(request["messages"])


def test_a_hard_stop_ends_a_run_and_refuses_the_next_until_an_override_is_open(rig):
    agent = rig.hire("thrifty", "vault.write", "approval.request", budget={"daily_usd": 0.0001})
    notes = [rig.vault(agent) / f"{number}.md" for number in range(3)]
    steps = [write(note) for note in notes]

    assert "it reached its budget" in rig.run(agent, steps, status=1).stderr
    assert not notes[-1].exists()
    assert "has spent its budget" in refusal(rig, agent)
    assert len(rig.events(agent, "run.refused")) == 1

    window = rig.open_window(agent, kind="budget.override", usd=5)
    rig.run(agent, [write(notes[-1])])
    assert notes[-1].exists()

    rig.tools().call("window_close", id=window)
    assert "has spent its budget" in refusal(rig, agent)


def test_a_run_whose_output_nobody_reads_finishes_and_is_ledgered_whole(rig):
    agent = rig.hire("unheard", "vault.write")
    _, process = rig.start(agent, [write(rig.vault(agent) / "note.md")])
    for pipe in (process.stdin, process.stdout, process.stderr):
        pipe.close()

    assert process.wait(300) == 0

    assert rig.events(agent, "run.ended")[0].data["cost_usd"] > 0
    assert [event.kind for event in rig.events(agent, "token")] == [
        "token.created",
        "token.revoked",
    ]


def test_a_run_goes_on_while_its_reader_pauses_and_loses_none_of_its_output(rig):
    agent = rig.hire("paged", "vault.write")
    script, (reading, writing) = rig.model.script([bash("git status")]), os.pipe()
    os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ))
    command = [sys.executable, "-m", "bot", "run", agent, script.prompt]
    env = os.environ | rig.office.env | {"ANTHROPIC_API_KEY": MODEL_KEY}

    with subprocess.Popen(command, env=env, stdout=writing, stderr=writing) as process:
        os.close(writing)
        with os.fdopen(reading) as pager:
            wait_for(lambda: rig.events(agent, "run.ended"), "the run to end", 120)
            called, said, ended = pager.read().strip().splitlines()

    assert process.returncode == 0
    assert "git status" in called and said == "All done." and "finished" in ended


def test_a_budget_that_only_warns_admits_the_run(rig):
    agent = rig.hire("lavish", budget={"daily_usd": 0, "mode": "warn"})

    assert f"Warning: {agent} has spent its budget" in rig.run(agent, []).stderr


def stopped_by(rig, agent, act, *options):
    """Do this while the model thinks. Returns the outcome of the run, which must end there."""
    over, environment, late = threading.Event(), {}, rig.vault(agent) / "late.md"

    def meanwhile():
        environment.update(rig.client_environment(agent))
        act()
        over.wait(120)

    try:
        rig.run(agent, [bash("git status"), meanwhile, write(late)], *options, status=1)
    finally:
        over.set()
    assert not late.exists()
    assert rig.run_tokens(agent) == []
    assert statuses(rig, agent, environment) == [401, 401]
    rig.wait_until_gone(agent)
    ended = rig.events(agent, "run.ended")[-1].data
    assert ended["cost_usd"] > 0
    return ended["outcome"]


def test_a_revocation_ends_a_run(rig):
    agent = rig.hire("revoked", "vault.write", reads("handbook"))

    outcome = stopped_by(rig, agent, lambda: rig.office.land(rig.office.file(agent, "vault.write")))

    assert "no longer holds forge.read" in outcome


def test_a_firing_ends_a_run_before_its_merge_is_judged(rig):
    agent, bot = rig.hire("fired", "vault.write"), rig.office.bot
    number = rig.office.propose(rig.office.file(agent, status="terminated"))

    def fire():
        # The lock keeps the server from judging the merge.
        with bot.store.lock("trust"):
            merged(rig.office, number)
            ahead.note(bot, bot.in_force(), bot.mirror.fetch_branch("main"))
            wait_for(lambda: rig.events(agent, "run.ended"), "the run to end", 60)

    assert "no longer active on main" in stopped_by(rig, agent, fire)


def test_a_suspension_ends_a_run(rig):
    agent = rig.hire("halted", "vault.write")

    assert "is suspended" in stopped_by(rig, agent, lambda: rig.office.cli("suspend", agent))


def test_a_window_adds_its_power_to_a_run_and_its_end_ends_the_run(rig):
    agent = rig.hire("brief", "approval.request")
    window = rig.open_window(agent, kind="capability.window", capability="vault.write")
    rig.run(agent, [write(rig.vault(agent) / "note.md")])
    assert (rig.vault(agent) / "note.md").exists()

    assert "no longer holds vault.write" in stopped_by(rig, agent, lambda: rig.expire(window))


def test_a_new_power_does_not_end_a_run(rig):
    agent = rig.hire("promoted", "vault.write")
    more = rig.office.file(agent, "vault.write", "mail.read")

    rig.run(agent, [lambda: rig.office.land(more), through_git("sleep 1 && touch after")])

    assert (rig.vault(agent) / "after").exists()


def test_the_time_limit_ends_a_run_in_the_middle_of_a_command(rig, idle):
    ran = rig.run(idle, [through_git("sleep 100")], "--timeout", "3", status=1)

    assert "it reached its time limit" in ran.stderr
    rig.wait_until_gone(idle)


@pytest.mark.parametrize(
    ("number", "outcome"),
    [(signal.SIGTERM, "was stopped: it was interrupted"), (signal.SIGKILL, "was killed")],
    ids=["term", "kill"],
)
def test_a_signalled_run_leaves_no_process_and_after_a_sweep_no_token(rig, number, outcome):
    agent = rig.hire("signalled", "vault.write", "office.read")
    _, process = rig.start(agent, [through_git("touch begun && sleep 100")])
    wait_for((rig.vault(agent) / "begun").exists, "the command to begin")
    environment = rig.client_environment(agent)
    assert statuses(rig, agent, environment) == [200, 200]

    process.send_signal(number)
    process.communicate()

    rig.wait_until_gone(agent)
    if number == signal.SIGKILL:
        rig.office.sweep()
    assert statuses(rig, agent, environment) == [401, 401]
    assert [event.data["outcome"] for event in rig.events(agent, "run.ended")] == [outcome]
    rig.run(agent, [bash("git add -A"), bash("git commit -m 'Go on'"), bash("git push")])
    assert rig.on_forge(f"vault-{agent}", "begun") == ""


def test_the_managed_floor_binds_a_session_that_allows_everything(rig, idle, tmp_path):
    (tmp_path / "office.yaml").write_text(rig.office.office_yaml()["office.yaml"])
    floor = rig.office.cli("managed-settings", "--dir", tmp_path).stdout
    secret = rig.state / "managed.txt"
    secret.write_text("behind-the-floor")
    steps = [read(secret), through_git(f"cat {secret}; echo the-command-ran")]
    rig.run(idle, [])

    bound = rig.control(
        idle, steps, rig.anything_goes, "--managed-settings", json.dumps(json.loads(floor))
    )
    free = rig.control(idle, steps, rig.anything_goes)

    assert bound.saw("the-command-ran")
    assert not bound.saw("behind-the-floor")
    assert all("behind-the-floor" in free.script.answer_to(step) for step in steps)

    with_floor = f'[ $# = 1 ] || set -- "$@" --managed-settings {shlex.quote(floor)}'
    steps = [write(rig.vault(idle) / "managed.md"), bash("git add -A"), bash("git commit -m Note")]
    client = wrapped_client(rig, tmp_path, with_floor)
    rig.run(idle, [*steps, bash("git push")], POLICYBOT_CLAUDE_BIN=client)
    assert rig.on_forge(f"vault-{idle}", "managed.md") == "written\n"
