"""A run is a lease: who gets one, what ends it, and what its tokens do meanwhile."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from unittest.mock import patch

import pytest

from bot.demo.server import wait_for
from bot.office import run_reports, tokens
from bot.office.allowance import Allowance
from bot.office.operation import too_many
from bot.reconcile import ended_runs
from bot.run_messages import RunReport, RunRequest
from bot.runs.local import LocalOffice
from bot.runs.office import OfficeAwayError
from bot.store import runs
from bot.store.tokens import Token
from bot.trust import ahead, judging, suspension
from tests.api.served import served
from tests.e2e.office import reads, writes
from tests.runners.runner import Runner

LIVE, DEAD = [True, True], [False, False]


def hired(api, name, *held, **fields):
    slug = api.office.slug(name)
    api.office.land(api.office.file(slug, *held, **fields))
    return Runner(api, slug)


def test_a_runners_token_runs_its_agents_and_learns_of_no_other(serving, runner):
    replies = [runner.ask(agent=serving.office.slug(name)) for name in ("bea", "nobody")]
    replies.append(serving.get(f"/agents/{serving.office.slug('bea')}/run-plan", runner.token))

    assert [reply.status_code for reply in replies] == [403] * 3
    assert all(f"may run {runner.agent}," in reply.json()["message"] for reply in replies)
    assert [tool.name for tool in serving.list_tools(runner.token)] == [
        "run_plan",
        "run_start",
        "run_report",
    ]
    refs = "/git/billing.git/info/refs?service=git-upload-pack"
    assert serving.http.get(refs, auth=("any", runner.token)).status_code == 403
    assert "alice" not in runner.ask().text


def test_a_minted_token_names_no_agent_that_its_maker_may_not_run(serving):
    ada, bea = map(serving.office.slug, ("ada", "bea"))
    in_force, held = serving.bot.in_force(), ["token:admin", tokens.RUN]
    with serving.bot.store.begin() as session:
        _, maker = tokens.for_user(session, in_force, "ops", held, "tester", agents=[ada])

    def mint(*agents):
        return serving.post("/tokens", maker, user="ci", capabilities=[tokens.RUN], agents=agents)

    assert mint(ada).json()["agents"] == [ada]
    assert [mint(ada, bea).status_code, mint().status_code] == [403, 422]


def test_an_agent_runs_once_at_a_time_and_again_when_its_run_has_ended(serving, runner):
    other, run = Runner(serving, runner.agent), runner.start(machine="north")

    refused = other.ask()
    assert refused.status_code == 409
    assert (
        f"{runner.agent} is running already, as run {run['id']} on north"
        in refused.json()["message"]
    )
    assert Runner(serving, serving.office.slug("bea")).start()

    assert runner.report(run, outcome="finished")["outcome"] == "finished"
    assert runner.tokens_work(run) == DEAD
    assert other.tokens_work(other.start()) == LIVE


def test_a_report_needs_both_the_lease_and_the_token_that_started_the_run(serving, runner):
    run = runner.start()

    assert Runner(serving, runner.agent).send(run, outcome="finished").status_code == 404
    assert runner.send(run | {"lease": "é" * 32}, outcome="finished").status_code == 404
    assert runner.stored(run).ended_at is None


def test_reports_renew_the_lease_and_its_tokens_and_spend_no_allowance(runner):
    run = runner.start()
    with patch.object(Allowance, "spend", side_effect=too_many("Too many calls.", 1)):
        assert runner.ask().status_code == 429
        for _ in range(3):
            runner.wait(run, seconds=20)
            assert runner.report(run)["seconds_left"] > 20

    assert runner.tokens_work(run) == LIVE


def test_a_report_with_no_news_writes_nothing(serving, runner):
    run = runner.start()
    runner.wait(run, seconds=-20)
    before = serving.database()

    assert runner.report(run)["stop"] is None
    assert serving.database() == before


def test_a_stop_has_only_one_report_before_it_however_many_wait_to_write(serving, runner):
    run, backend = runner.start(), serving.bot.store._backend
    with (
        ThreadPoolExecutor() as pool,
        serving.bot.store.begin(exclusive=True),
        patch.object(backend, "take_turn", wraps=backend.take_turn) as queued,
        patch.object(run_reports, "_has_news", return_value=True) as arrived,
    ):
        sent = [pool.submit(runner.report, run) for _ in range(4)]
        wait_for(lambda: len(arrived.mock_calls) == 4 and queued.called, "the reports")

    assert queued.call_count == 1
    assert [report.result()["stop"] for report in sent] == [None] * 4


def test_tokens_die_with_the_lease_before_anything_has_ended_it(runner):
    run = runner.start()
    runner.wait(run, seconds=31)

    assert runner.tokens_work(run) == DEAD
    assert runner.report(run)["outcome"] == "was lost: its lease ended"
    assert runner.tokens_work(run) == DEAD


def test_a_lost_run_counts_what_it_had_reported_and_what_it_hands_in_late(serving):
    runner = hired(serving, "thrifty", budget={"daily_usd": 10})
    lost = runner.start()
    runner.report(lost, cost_usd=4)
    runner.report(lost, cost_usd=1)
    runner.wait(lost, seconds=31)

    second = runner.start()
    assert second["plan"]["most_usd"] == 6
    (ended,) = serving.events(agent=runner.agent, kind="run.ended")
    assert ended["text"].endswith("was lost: its lease ended; it had reported $4.0000")

    assert runner.report(lost, cost_usd=7, outcome="finished")["outcome"].startswith("was lost")
    runner.report(lost, cost_usd=9, outcome="finished")
    assert runner.report(second, cost_usd=2.5)["stop"] is None
    assert runner.report(second, cost_usd=3)["stop"] == "it reached its budget"
    assert runner.tokens_work(second) == DEAD

    runner.report(second, outcome="finished")
    assert "has spent its budget" in runner.ask().json()["message"]
    assert len(serving.events(agent=runner.agent, kind="run.refused")) == 1


def test_a_run_that_began_yesterday_spends_todays_budget(serving):
    runner = hired(serving, "nightly", budget={"daily_usd": 10})
    done = runner.start()
    runner.report(done, cost_usd=6, outcome="finished")
    runner.wait(done, days=1)
    run = runner.start()
    with serving.bot.store.begin() as session:
        runs.get(session, run["id"]).started_at -= timedelta(days=1)

    assert runner.report(run, cost_usd=9)["stop"] is None
    assert runner.report(run, cost_usd=10)["stop"] == "it reached its budget"


def test_a_run_from_before_leases_keeps_runners_out_until_its_process_is_gone(serving, runner):
    run = runner.start()
    with serving.bot.store.lock(ended_runs.lock_name(runner.agent)):
        with serving.bot.store.begin() as session:
            row = runs.get(session, run["id"])
            row.lease = row.lease_ends_at = row.terms = row.runner_token_id = None
        ended_runs.keep_leases(serving.bot)
        assert "is running already" in runner.ask().json()["message"]

    ended_runs.keep_leases(serving.bot)

    assert runner.stored(run).outcome == "was killed"
    assert runner.start()


def test_a_locked_database_renews_no_lease_and_is_tried_again(serving, runner):
    local = LocalOffice(serving.bot, "tester")
    with local.started(runner.agent, RunRequest()) as run:
        runner.wait({"id": run.id}, seconds=20)
        with closing(sqlite3.connect(serving.bot.store.file)) as other:
            other.execute("BEGIN IMMEDIATE")
            with serving.bot.store.impatient(0.1), pytest.raises(OfficeAwayError, match="locked"):
                local.report(run.id, RunReport(lease=run.lease))

        assert local.report(run.id, RunReport(lease=run.lease)).seconds_left > 20


def suspend_and_resume(api, runner, run):
    suspension.suspend(api.bot, runner.agent, "tester", "")
    suspension.resume(api.bot, runner.agent, "tester")


def revoke_a_power(api, runner, run):
    api.office.land(api.office.file(runner.agent, "mail.read"))


def change_the_mode(api, runner, run):
    api.office.land(
        api.office.file(runner.agent, "mail.read", "mail.send", run={"mode": "dontAsk"})
    )


def expire_the_runners_token(api, runner, run):
    stored = runner.stored(run)
    with api.bot.store.begin() as session:
        session.get_one(Token, stored.runner_token_id).expires_at = stored.started_at


def outstay(api, runner, run):
    with api.bot.store.begin() as session:
        row = runs.get(session, run["id"])
        row.limit_at = row.started_at


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (suspend_and_resume, "its token was revoked"),
        (revoke_a_power, "the agent no longer holds mail.send"),
        (change_the_mode, "its run mode"),
        (lambda api, runner, run: api.revoke(runner.token), "its runner's token"),
        (expire_the_runners_token, "its runner's token"),
        (outstay, "it reached its time limit"),
    ],
    ids=["suspension", "power", "mode", "revoked", "expired", "time"],
)
def test_the_office_stops_a_run_and_its_tokens_with_no_help_from_the_runner(
    serving, request, act, reason
):
    runner = hired(serving, request.node.callspec.id, "mail.read", "mail.send")
    run = runner.start()

    act(serving, runner, run)
    ended_runs.keep_leases(serving.bot)

    assert runner.tokens_work(run) == DEAD
    assert reason in runner.stored(run).stop_reason
    # The agent may still be winding down.
    assert Runner(serving, runner.agent).ask().status_code == 409
    runner.wait(run, seconds=31)
    ended_runs.keep_leases(serving.bot)
    assert runner.stored(run).outcome.startswith(f"was stopped: {reason}")


@pytest.mark.parametrize(
    ("held", "left", "lost"),
    [
        (writes("billing"), [reads("billing")], "forge.write"),
        (reads("billing"), [], "forge.read"),
        ({"mcp.use": ["time/convert_time"]}, [], "mcp.use"),
    ],
    ids=["lowered", "gone", "tool"],
)
def test_what_main_has_removed_stops_a_run_before_the_merge_is_judged(
    serving, runner, request, held, left, lost
):
    office, bot = serving.office, serving.bot
    loser = hired(serving, request.node.callspec.id, held)
    run, other = loser.start(), runner.start()
    office.merge(office.propose(office.file(loser.agent, *left)))

    ahead.note(bot, bot.in_force(), bot.mirror.fetch_branch("main"))

    assert f"no longer holds {lost}" in loser.report(run)["stop"]
    assert loser.tokens_work(run) == DEAD
    assert runner.report(other)["stop"] is None
    judging.advance(bot)


def test_a_stopped_run_gets_no_longer_lease_and_cannot_claim_to_have_finished(serving, runner):
    run = runner.start()
    serving.revoke(run["git_token"])
    runner.wait(run, seconds=20)

    renewal = runner.report(run)

    assert (renewal["stop"], renewal["seconds_left"] <= 10) == ("its token was revoked", True)
    assert runner.report(run, outcome="finished")["outcome"] == "was stopped: its token was revoked"


def test_a_start_judges_main_first(serving):
    runner = hired(serving, "stale", "vault.write")
    office = serving.office
    office.merge(office.propose(office.file(runner.agent, status="suspended")))

    assert "is suspended, so cannot run" in runner.ask().json()["message"]


def test_an_office_on_direct_serves_no_runner_and_stops_those_that_it_has(office):
    ada = office.slug("ada")
    office.found(office.file(ada, "vault.write"), forge_access="gateway")
    with served(office) as api:
        runner = Runner(api, ada)
        run = runner.start()

        office.land(office.office_yaml(forge_access="direct"))

        assert runner.report(run)["stop"] == "the office has left the gateway"
        assert "needs `forge_access: gateway`" in runner.ask().json()["message"]
