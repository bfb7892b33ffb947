"""`run --office` as far as it goes without a client, and `token create --for`."""

import json
import signal
from unittest.mock import Mock

import pytest

from bot.demo.server import free_port
from bot.errors import BotError
from bot.run_messages import StartedRun, ToolCall
from bot.runs import passed
from bot.runs.lease import Lease
from bot.runs.office import OfficeAwayError
from bot.runs.remote import RemoteOffice
from bot.runs.watch import Console, Watch
from bot.settings import RunnerSettings
from tests.faults.proxy import Reply, proxy_to
from tests.forked import run_bot

TOKEN = "POLICYBOT_RUNNER_TOKEN"


def dry_run(runner, *options, url=None, **env):
    address = "--office", url or runner.api.url
    return run_bot(
        {TOKEN: runner.token, **env}, "run", runner.agent, *address, "--dry-run", *options
    )


def refusal(done):
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    return line


def test_a_token_is_made_for_agents_that_exist(serving):
    ada, bea = map(serving.office.slug, ("ada", "bea"))

    def create(*options):
        return serving.office.cli("token", "create", "--user", "ci", *options)

    assert create("--can", "run:start", "--for", f"{bea}, {ada}").returncode == 0
    assert f"run:start for {ada},{bea}" in serving.office.cli("token", "list").stdout
    assert "go together" in refusal(create("--can", "run:start"))
    assert "go together" in refusal(create("--can", "audit:read", "--for", ada))
    assert f"did you mean {ada}?" in refusal(create("--can", "run:start", "--for", ada[:-1]))


def test_a_dry_run_needs_only_the_token_and_shows_what_a_local_one_does(serving, runner):
    office, before = serving.office, serving.database()
    state = office.folder / "state"
    (state / "token").write_bytes(f"\ufeff{runner.token}\r\n".encode())
    lacking = {TOKEN: "", f"{TOKEN}_FILE": str(state / "token"), "POLICYBOT_CLAUDE_BIN": "/none"}

    done = dry_run(runner, "--pass-env", "INDEX", INDEX="https://me:hunter2@a.test", **lacking)

    assert done.returncode == 0, done.stderr
    shown = json.loads(done.stdout)
    assert shown["pass_env"] == ["INDEX"] and "hunter2" not in done.stdout
    assert serving.database() == before and not (office.folder / "homes").exists()
    local = office.cli("run", runner.agent, "--dry-run")
    assert json.loads(local.stdout)["settings"] == shown["settings"]


def test_what_a_runner_lacks_gets_one_line_that_names_it(runner, tmp_path):
    (tmp_path / "token").write_text(runner.token)
    outside = {TOKEN: "", f"{TOKEN}_FILE": str(tmp_path / "token")}
    faults = {
        f"{TOKEN} is not set": dry_run(runner, **{TOKEN: ""}),
        f"{TOKEN} is unknown to the office": dry_run(runner, **{TOKEN: "pbt_other"}),
        f"{TOKEN}_FILE lies outside host.state_dir": dry_run(runner, **outside),
        "needs the capability run:start": dry_run(
            runner, **{TOKEN: runner.api.user_token("audit:read")}
        ),
        "cannot reach the office": dry_run(runner, url=f"http://127.0.0.1:{free_port()}"),
        "serves no runners; check --office": dry_run(runner, url=f"{runner.api.url}/mcp"),
        "--office should be an http(s) address": dry_run(runner, url="http://me:hunter2@a.test"),
        "ALL_PROXY must be http(s)": dry_run(runner, all_proxy="http://me:hunter2/x@127.0.0.1:9"),
        "a password written as %XX": runner.api.office.cli(
            "run", runner.agent, "--dry-run", https_proxy="http://me:hunter2/x@127.0.0.1:9"
        ),
        "a runner has only `run --office URL`": run_bot({TOKEN: runner.token}, "run", runner.agent),
    }

    for said, done in faults.items():
        assert said in refusal(done)
        assert runner.token not in done.stderr and "hunter2" not in done.stderr


REFUSED = """
    HOME PATH LD_PRELOAD BASH_ENV NODE_OPTIONS https_proxy NO_PROXY GIT_CONFIG_COUNT SSL_CERT_FILE
    PIP_CERT TMPDIR CLAUDE_CODE_SHELL ANTHROPIC_API_KEY OFFICE_TOKEN FORGE_TOKEN IS_SANDBOX
    POLICYBOT_RUNNER_TOKEN SSH_AUTH_SOCK XDG_CONFIG_HOME UID
"""


@pytest.mark.parametrize("name", REFUSED.split())
def test_a_variable_that_would_loosen_the_sandbox_is_refused(name):
    with pytest.raises(BotError, match=f"--pass-env {name} is refused: it would"):
        passed.read([name], [])


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("INDEX=https://me:hunter2@a.test", "takes the name of a variable"),
        ("A;reboot", "takes the name of a variable"),
        ("NOT_SET_ANYWHERE", "is not set"),
        ("COPY", "holds a credential"),
    ],
)
def test_a_variable_is_passed_by_its_name_and_holds_no_credential(monkeypatch, name, said):
    monkeypatch.setenv("COPY", "Bearer hunter2")

    with pytest.raises(BotError, match=said) as refused:
        passed.read([name], ["hunter2"])
    assert "hunter2" not in str(refused.value)


def test_reports_outlast_lost_replies_and_a_restart_and_none_counts_twice(serving, runner):
    run, faults = runner.start(), iter(["lost", "down", None, "lost"])

    def unreliable(request, forward):
        if (fault := next(faults, None)) == "down":
            return Reply(502, b"<html>Bad Gateway</html>")
        reply = forward(request)
        return None if fault else reply

    warnings = []
    with proxy_to(serving.url, unreliable) as proxy:
        office = RemoteOffice(proxy.url, RunnerSettings(runner_token=runner.token))
        lease = Lease(office, StartedRun.model_validate(run), warnings.append)
        for number in range(1, 251):
            outcome = "denied" if number % 100 == 0 else "ok"
            lease.note(ToolCall(number=number, tool="Read", target=f"{run['id']}", outcome=outcome))
        lease.cost, lease.closing = 1.5, "Done."

        assert lease.end("finished") == "finished"
        office.close()

    texts, calls = runner.details(run)
    assert (len(calls), texts.closing, runner.stored(run).cost_usd) == (250, "Done.", 1.5)
    assert len(serving.events(text=f"was refused Read {run['id']}")) == 2
    assert warnings == []


def test_ctrl_c_during_the_last_report_does_not_lose_the_run(runner, monkeypatch):
    run = runner.start()
    office = RemoteOffice(runner.api.url, RunnerSettings(runner_token=runner.token))
    send = office.report

    def interrupted(run_id, report):
        if report.outcome:
            signal.raise_signal(signal.SIGINT)
        return send(run_id, report)

    monkeypatch.setattr(office, "report", interrupted)
    lease = Lease(office, StartedRun.model_validate(run), pytest.fail)
    lease.cost = 1.5

    assert ended_despite_ctrl_c(lease) == "finished"
    office.close()
    assert (runner.stored(run).outcome, runner.stored(run).cost_usd) == ("finished", 1.5)


def test_ctrl_c_ends_the_wait_for_an_office_that_is_away(monkeypatch):
    def away(run_id, report):
        if report.outcome:
            signal.raise_signal(signal.SIGINT)
        raise OfficeAwayError("no answer")

    monkeypatch.setattr("bot.runs.lease._LAST_REPORT_SECONDS", 0)
    warnings = []
    lease = Lease(Mock(report=away), Mock(lease="x", lease_seconds=60), warnings.append)

    assert ended_despite_ctrl_c(lease) is None
    assert warnings == ["the run's end is not on record, and its lease will end: no answer"]


def ended_despite_ctrl_c(lease):
    try:
        return lease.end("finished")
    except KeyboardInterrupt:
        pytest.fail("the report was cut off")


@pytest.mark.parametrize(
    "objection",
    [Reply(403, b"<html>Blocked</html>"), Reply(422, b'{"error": "invalid", "message": "No."}')],
    ids=["firewall", "office"],
)
def test_text_that_is_objected_to_costs_a_run_neither_its_lease_nor_a_call(runner, objection):
    run, warnings = runner.start(), []

    def strict(request, forward):
        return objection if b"/etc/passwd" in request.body else forward(request)

    with proxy_to(runner.api.url, strict) as proxy:
        office = RemoteOffice(proxy.url, RunnerSettings(runner_token=runner.token))
        lease = Lease(office, StartedRun.model_validate(run), warnings.append)
        lease.note(ToolCall(number=1, tool="Read", target="/etc/passwd", outcome="denied"))
        lease.confirm()
        lease.cost, lease.closing = 2.0, "I could not read /etc/passwd."

        assert lease.end("finished") == "finished"
        office.close()

    (kept,) = runner.details(run)[1]
    assert (kept.tool, kept.outcome, runner.stored(run).cost_usd) == ("Read", "denied", 2)
    assert f"answered {objection.status} to a report" in warnings[0]


def test_any_text_from_the_client_is_kept_in_a_form_that_the_office_takes(runner):
    run, shown, secret = runner.start(), [], 'hun"ter\\2'
    text = f"{secret} \0 \ud83d 😀 \x1b[2J\n" + "\x07" * 100_000
    blocks = [
        {"type": "text", "text": text},
        {"type": "tool_use", "id": "1", "name": text, "input": {"command": text}},
        {"type": "tool_use", "id": "2", "name": "Bash", "input": {"command": text}},
    ]
    client, console = Mock(), Console(shown.append, shown.append)
    client.next.side_effect = [
        {"type": "assistant", "message": {"content": blocks}},
        {"type": "result", "is_error": True, "result": text},
    ]
    office = RemoteOffice(runner.api.url, RunnerSettings(runner_token=runner.token))
    lease = Lease(office, StartedRun.model_validate(run), pytest.fail)

    outcome = lease.end(Watch(None, lease, console, [secret]).follow(client, 600))

    office.close()
    texts, (_, call) = runner.details(run)
    for kept in (outcome.removeprefix("failed: "), texts.closing, call.target):
        assert kept.startswith("*** \\x00 \\ud83d 😀 \\x1b[2J") and kept.endswith("…")
    assert "hun" not in "".join(shown)
