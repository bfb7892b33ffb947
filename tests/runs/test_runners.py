"""Runners with the real client. Each has a token, and the bot's folder is out of its sight."""

import json
import os
import signal
import sys
import threading
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest

from bot.demo.server import wait_for
from bot.store import run_history, runs
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.office import writes
from tests.faults.proxy import Reply, proxy_to
from tests.mcp import third_party
from tests.runs.rig import MODEL_KEY, Rig, at_work, bash, proc_files, through_git, tool, write

# A stall of over half of it stops a healthy run, and one test waits for all of it.
LEASE = 18
GIT = "git -C work/billing"
HIDING = 'mount -t tmpfs none "$0" && exec unshare --map-user=65534 --map-group=65534 "$@"'


@pytest.fixture(scope="module")
def team(rig, new_office):
    made = Rig(office := new_office(), rig.model, rig.web)
    servers = made.state / "data" / "mcp.json"
    office.env |= third_party.write_servers(servers, time=third_party.time_server())
    office.env["POLICYBOT_LEASE_SECONDS"] = str(LEASE)
    ada = "vault.write", writes("billing"), {"mcp.use": ["time/convert_time"]}
    files = office.file(office.slug("ada"), *ada)
    for name in ("bea", "cyd", "dot"):
        files |= office.file(office.slug(name), "vault.write", budget={"daily_usd": 5})
    listed = {"time": {"description": "Clocks", "tools": ["convert_time", "get_current_time"]}}
    certificate = rig.office.fields["host"]["ca_bundle"]
    with at_work(made, certificate, files=files, forge_access="gateway", mcp_servers=listed):
        yield made


def token_for(team, name, *agents):
    options = "--user", name, "--can", "run:start", "--for", ",".join(agents)
    return team.office.cli("token", "create", *options).stdout.strip()


def start(team, token, agent, steps, *options, url=None, **env):
    script, address = team.model.script(steps), url or team.office.env["POLICYBOT_URL"]
    run = [sys.executable, "-m", "bot", "run", agent, script.prompt, "--office", address, *options]
    command = ["unshare", "-rm", "sh", "-c", HIDING, team.office.env["POLICYBOT_DATA_DIR"], *run]
    own = {name: value for name, value in os.environ.items() if not name.startswith("POLICYBOT_")}
    own |= {"POLICYBOT_RUNNER_TOKEN": token, "ANTHROPIC_API_KEY": MODEL_KEY, **env}
    return script, team.spawn(command, own)


@contextmanager
def thinking():
    """A step at which the model thinks until the block ends, and a wait for it to be reached."""
    reached, over = threading.Event(), threading.Event()
    try:
        yield (
            lambda: (reached.set(), over.wait(300)),
            lambda: wait_for(reached.is_set, "the step", 120),
        )
    finally:
        over.set()


def latest(team, agent):
    with team.office.bot.store.begin() as session:
        return run_history.latest(session, 1, agent=agent)[0][0]


def record(team, agent):
    """As JSON, and as a person reads it."""
    asked = "runs", "show", latest(team, agent).id
    return json.loads(team.office.cli(*asked, "--json").stdout), team.office.cli(*asked).stdout


def test_two_runners_one_suspended_from_the_desk_and_one_killed_and_both_stories_told(team):
    office = team.office
    ada, bea = map(office.slug, ("ada", "bea"))
    north, south = token_for(team, "north", ada), token_for(team, "south", ada, bea)
    third_party.wait_until_offered(team.tools(ada), "time__convert_time")
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    branch, looking = f"{ada}/hours", tool("time__convert_time", **zones)
    with thinking() as (ada_thinks, ada_is_there), thinking() as (bea_thinks, bea_is_there):
        work = [
            looking,
            tool("time__get_current_time", timezone="UTC"),
            bash(f"{GIT} switch -c {branch}"),
            write(team.vault(ada) / "work/billing/hours.txt", "Noon is 21:00 in Tokyo.\n"),
            bash(f"{GIT} add -A"),
            bash(f"{GIT} commit -m 'Add the hours'"),
            bash(f"{GIT} push"),
            tool("forge_open_pr", repo="billing", head=branch, title="Add the hours"),
            tool("forge_list_prs", repo="handbook"),
        ]
        first = start(team, north, ada, [*work, ada_thinks, write(team.vault(ada) / "late.md")])
        _, second = start(team, south, bea, [through_git("env"), bash("sudo id"), bea_thinks])
        ada_is_there()
        bea_is_there()
        clients = [team.client_environment(agent) for agent in (ada, bea)]
        twice = team.finish(*start(team, south, ada, []))

        desk = Guest(SimpleNamespace(url=office.env["POLICYBOT_URL"], office=office), office.alice)
        assert desk.post(f"/agents/{ada}/suspend", reason="Enough.").status_code == 200
        stopped = team.finish(*first)

        wait_for(lambda: latest(team, bea).calls == 2 and latest(team, bea).cost_usd, "a report")
        second.kill()
        second.communicate()
        team.wait_until_gone(bea)
        with office.bot.store.begin() as session:
            runs.unfinished(session, bea)[0].lease_ends_at -= timedelta(seconds=LEASE - 3)
        wait_for(lambda: latest(team, bea).ended_at, "the lease to end", 60)

    assert (twice.status, stopped.status) == (2, 1)
    assert f"{ada} is running already" in twice.stderr
    assert "T21:00:00+09:00" in stopped.script.answer_to(looking)
    assert not (team.vault(ada) / "late.md").exists()
    assert team.on_forge("billing", "hours.txt", branch) == "Noon is 21:00 in Tokyo.\n"
    (pull,) = org.api(office, "GET", "billing", "/pulls")
    tokens = [client[name] for client in clients for name in ("OFFICE_TOKEN", "OFFICE_GIT_TOKEN")]
    for token in tokens:
        refs = f"/git/vault-{bea}.git/info/refs?service=git-upload-pack"
        assert desk.http.get(refs, auth=("any", token)).status_code == 401
    assert not {north, south} & {value for client in clients for value in client.values()}

    (hers, her_story), (other, other_story) = record(team, ada), record(team, bea)
    assert (hers["by"], hers["outcome"]) == ("north", "was stopped: the agent is suspended")
    assert (hers["prompt"], hers["commit"]) == (first[0].prompt, office.bot.in_force().commit)
    assert [call["tool"] for call in hers["calls"]] == [name for name, _ in work]
    assert [call["outcome"] for call in hers["calls"]] == ["ok", "denied", *["ok"] * 6, "refused"]
    assert [len(hers[part]) for part in ("pushes", "pulls", "denials")] == [1, 1, 2]
    for told in ("time__convert_time", branch, f"#{pull['number']}", "is suspended", "$0."):
        assert told in her_story
    assert (other["by"], other["outcome"]) == ("south", "was lost: its lease ended")
    assert other["cost_usd"] > 0
    for told in ("sudo id", "its lease ended", f"${other['cost_usd']:.4f}"):
        assert told in other_story
    for hidden in ("+09:00", "GIT_TERMINAL_PROMPT", *tokens):
        assert hidden not in json.dumps([hers, other])

    shown = team.finish(*start(team, south, bea, [], "--dry-run"))
    assert f"--max-budget-usd {5 - other['cost_usd']:.6f}" in shown.stdout


def test_a_runner_that_loses_the_office_stops_its_agent(team):
    cyd, cut = team.office.slug("cyd"), threading.Event()

    def until_cut(request, forward):
        if not cut.is_set():
            return forward(request)
        # The last answer that gets through shortens the wait.
        return last.pop() if last else None

    renewal = {"seconds_left": LEASE / 3 + 2, "stop": None, "outcome": None}
    last = [Reply(200).with_json(renewal)]

    with proxy_to(team.office.env["POLICYBOT_URL"], until_cut) as proxy:
        steps = [cut.set, through_git("sleep 300")]
        running = start(team, token_for(team, "west", cyd), cyd, steps, url=proxy.url)
        wait_for(cut.is_set, "the run to begin", 120)
        wait_for(lambda: not team.processes(cyd), "the agent to be stopped", 60)
        cut.clear()
        ran = team.finish(*running)

    assert ran.status == 1
    assert latest(team, cyd).cost_usd > 0
    assert "its runner lost the office" in ran.stderr


def test_a_passed_variable_reaches_commands_alone_and_a_frozen_runners_agent_is_ended(team):
    dot, index = team.office.slug("dot"), "https://me:hunter2-x@index.test/$(touch oops) 'a'"
    asking, telling = through_git("env"), bash("git log --grep hunter2-x")
    with thinking() as (thinks, is_there):
        script, process = start(
            team,
            token_for(team, "east", dot),
            dot,
            [asking, telling, thinks],
            "--pass-env",
            "PIP_INDEX_URL",
            PIP_INDEX_URL=index,
            UNASKED="kept back",
        )
        is_there()
        client, lines = team.client_environment(dot), proc_files("cmdline").values()
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: not team.processes(dot), "the agent to be ended", 60)
        wait_for(lambda: latest(team, dot).ended_at, "the lease to end", 60)
        process.send_signal(signal.SIGCONT)
        ran = team.finish(script, process)

    seen = script.answer_to(asking)
    assert f"PIP_INDEX_URL={index}" in seen.splitlines()
    assert "UNASKED" not in seen and "POLICYBOT_" not in seen
    assert "PIP_INDEX_URL" not in client and not (team.vault(dot) / "oops").exists()
    kept, _ = record(team, dot)
    assert "hunter2" not in f"{lines} {ran.stderr} {kept}"
    assert (kept["variables"], kept["calls"][1]["target"]) == (
        ["PIP_INDEX_URL"],
        "git log --grep ***",
    )
    assert (ran.status, kept["outcome"]) == (1, "was lost: its lease ended")
