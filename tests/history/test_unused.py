"""`unused` and `evidence` on one record."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from bot.cli.unused import unused
from bot.errors import BotError
from bot.evidence import writing
from bot.last_use import CUT_COMMAND
from bot.store import requests, runs, tokens, use_notes, uses
from bot.store.requests import ApprovalRequest
from bot.store.runs import RunRecord
from bot.store.tokens import Token
from bot.unused.judging import REASONS
from bot.unused.report import report
from policy_schema import Power
from tests.e2e.office import reads
from tests.history.office import PastOffice, march, rows
from tests.postgres import POSTGRESQL
from tests.unused.past import upgrade_uses

HELD = "vault.write", reads("docs"), {"shell": {"profile": "node"}}, "mail.read"
HOSTS = {"net.egress": ["a.example.org"]}


@pytest.fixture(params=["sqlite", POSTGRESQL])
def office(request, tmp_path):
    on_sqlite = request.param == "sqlite"
    url = None if on_sqlite else request.getfixturevalue("postgres").new_database()
    office = PastOffice(tmp_path, url)
    with closing(office.bot), office.playing():
        yield office


def give_token(office, agent, *, for_a_run):
    with office.bot.store.begin() as session:
        tokens.add(session, token := Token(hash=agent, agent=agent, created_by="olga"))
        if for_a_run:
            runs.add(session, RunRecord(agent=agent, by="olga", token_id=token.id, user_id=1))


def test_both_call_the_same_powers_unused_and_the_same_unknown(office, tmp_path):
    for agent in ("idle", "quiet", "builder", "wordy", "launched"):
        office.file(agent, *HELD, HOSTS)
    office.file("reader", HOSTS).trust()
    office.at(march(5))
    for agent in ("quiet", "builder", "wordy", "reader", "launched"):
        give_token(office, agent, for_a_run=agent != "launched")
    office.use("builder", "shell", "npm")
    office.use("wordy", *CUT_COMMAND)
    office.at(march(12))

    found = report(office.bot, 10).as_json()
    writing.write(office.bot, march(2), march(12), tmp_path / "out", "olga", bom=False)

    def key(row):
        return row["agent"], row["capability"], row["target"]

    reasons = {key(row): row.get("reason") for row in found["unused"] + found["unknown"]}
    assert {
        key(row): (row["use"], row["why_unknown"])
        for row in rows(tmp_path / "out", "powers")
        # `unused` leaves out the idle commands of a profile that is in use.
        if key(row)[:2] != ("builder", "shell")
    } == {
        name: ("unknown", REASONS[reason]) if reason else ("none on record", "")
        for name, reason in reasons.items()
    }
    assert {(*name[:2], reason) for name, reason in reasons.items() if reason} == {
        ("idle", "shell", "no-run"),
        ("builder", "vault.write", "commands"),
        ("builder", "forge.read", "commands"),
        ("wordy", "vault.write", "commands"),
        ("wordy", "forge.read", "commands"),
        ("wordy", "shell", "long-command"),
        ("launched", "vault.write", "outside-runs"),
        ("launched", "shell", "outside-runs"),
        *((agent, "net.egress", "commands") for agent in office.agents if agent != "reader"),
    }


@pytest.mark.parametrize("office", ["sqlite"], indirect=True)
def test_a_period_of_seconds_counts_a_repeat_that_a_server_has_yet_to_write(office, monkeypatch):
    office.file("ada", "mail.read").trust()
    office.at(march(2)).use("ada", "mail.read")
    office.wait(seconds=30)
    waits = []

    def let_the_server_write(seconds):
        waits.append(seconds)
        office.bot.uses.note("ada", Power("mail.read"))

    monkeypatch.setattr(use_notes.time, "sleep", let_the_server_write)
    assert (report(office.bot, 0.5).unused, waits) == ([], [])
    assert report(office.bot, timedelta(seconds=10) / timedelta(days=1)).unused == []
    assert waits[0] > use_notes._GATHER_SECONDS


@pytest.mark.parametrize("office", ["sqlite"], indirect=True)
def test_git_on_direct_is_unknown_until_a_whole_period_has_passed_on_the_gateway(office):
    today = datetime.now(UTC)
    for days_ago, access in ((130, "direct"), (30, "gateway")):
        office.office["forge_access"] = access
        office.file("ada", reads("docs"), "vault.write", "mail.read")
        office.at(today - timedelta(days=days_ago)).merge()

    found = report(office.at(today).bot, 90).as_json()
    assert [row["capability"] for row in found["unused"]] == ["mail.read"]
    assert [row["reason"] for row in found["unknown"]] == ["direct", "direct"]
    assert len(json.loads(office.cli("unused", "--json", "--days", "29.5").stdout)["unused"]) == 3


@pytest.mark.parametrize("days", [0, -1, float("nan"), float("inf"), 1e9])
def test_a_period_that_is_none_is_refused(days):
    with pytest.raises(BotError, match="--days takes a number above 0"):
        unused(days)


def test_an_upgrade_keeps_earlier_uses_and_calls_nothing_before_it_unused(office):
    office.file("ada", "mail.read", reads("docs")).trust()
    office.at(march(11, 3, 4)).use("ada", "forge.read", "docs")

    upgrade_uses(office.at(march(12)).bot.store)

    (doubtful,) = report(office.bot, 10).as_json()["unknown"]
    assert (doubtful["capability"], doubtful["reason"]) == ("mail.read", "upgrade")
    with office.bot.store.begin() as session:
        (day,) = uses.between(session, march(1), march(12))
    assert (day.day, day.target, day.first) == ("2025-03-11", "docs", march(11, 3, 4))


def test_a_request_is_in_each_span_that_it_waited_in_until_it_was_cancelled(office, tmp_path):
    office.file("ada", "approval.request").trust()
    with office.at(march(2)).bot.store.begin() as session:
        asked = {"kind": "action", "reason": "A look", "entry": {}, "powers": []}
        requests.add(session, ApprovalRequest(agent="ada", **asked))
    office.at(march(6)).suspend("ada")
    office.at(march(12))

    def states(first, last):
        out = tmp_path / f"from-{first}"
        writing.write(office.bot, march(first), march(last), out, "olga", bom=False)
        return [row["state"] for row in rows(out, "requests")]

    assert [states(3, 4), states(5, 7), states(7, 8)] == [["cancelled"], ["cancelled"], []]
