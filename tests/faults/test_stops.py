"""A stop waits for no other work, and says so whenever it did not happen."""

import sqlite3
import sys
import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from bot.clock import now
from bot.connection import connect
from bot.demo.process import run, wait_for
from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.gitea.client.transport import Transport
from bot.forge.patience import hurried
from bot.forge.wanted import Scope
from bot.reconcile import locking, passes, stops
from bot.reconcile.one_pass import chore_ids
from bot.reconcile.stop_runner import RETRY_SECONDS
from bot.reconcile.stops import follow_now
from bot.store.chores import Chore
from bot.store.requests import ApprovalRequest, close_window, leave_chore
from bot.trust import suspension
from bot.worker import Worker
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.faults.proxy import Reply, passing, proxy_to
from tests.faults.scene import PATIENCE

# One for each call of `next_agent`. Hiring them together is quicker than one by one.
AGENTS = 19


class Place:
    """One office for all these tests. Each stops an agent of its own."""

    def __init__(self, office):
        self.office, self.fault, self.sent = office, passing, []
        proxy = office.cleanup.enter_context(proxy_to(office.gitea.url, self._handle))
        office.env["POLICYBOT_FORGE_URL"] = proxy.url
        office.add_repo("billing")
        office.add_repo("docs")
        self._agents = [office.slug(f"a{number}") for number in range(AGENTS)]
        files = [office.file(slug, writes("billing"), reads("docs")) for slug in self._agents]
        office.found({path: text for file in files for path, text in file.items()})

    def _handle(self, request, forward):
        self.sent.append(request)
        return self.fault(request, forward)

    def next_agent(self):
        return self._agents.pop()

    def first_write(self):
        return [request.is_write for request in self.sent].index(True)

    def is_locked(self, agent):
        return org.account(self.office, f"agent-{agent}")["prohibit_login"]

    def open_window(self, agent, seconds=3600):
        """Write on docs, where its file gives read."""
        window = ApprovalRequest(
            agent=agent,
            kind="capability.window",
            reason="A fix",
            entry=writes("docs"),
            powers=[["forge.write", "docs"]],
            state="approved",
            open=True,
            ends_at=now() + timedelta(seconds=seconds),
        )
        with self.office.bot.store.begin() as session:
            session.add(window)
            leave_chore(session, window)
        self.office.catch_up()
        assert self.office.grant(agent, "docs") == "write"
        return window


@pytest.fixture(scope="module")
def shared(new_office):
    return Place(new_office())


@pytest.fixture
def place(shared):
    yield shared
    shared.fault = passing


def refusing(matches):
    return lambda request, forward: Reply(500, b"{}") if matches(request) else forward(request)


def test_an_ended_window_is_followed_during_a_pass_and_a_refusal_is_reported(place):
    office, agent = place.office, place.next_agent()
    window = place.open_window(agent)
    with office.bot.store.begin() as session:
        close_window(session, window, "a lead ended it")

    with office.bot.store.lock("reconcile"):
        place.fault = refusing(lambda request: request.is_write)
        assert "could not lower" in org.said(follow_now(office.bot, window), "failed")
        assert office.grant(agent, "docs") == "write"
        place.fault = passing
        place.sent.clear()
        assert not follow_now(office.bot, window).failed

    assert office.grant(agent, "docs") == "read"
    assert not any("branch_protections" in request.path for request in place.sent)
    assert place.first_write() <= 6


def test_a_suspension_waits_for_no_pass_review_or_judging(place):
    agent, bot = place.next_agent(), place.office.bot
    with ExitStack() as held:
        for name in ("reconcile", "trust", "review", "comment"):
            held.enter_context(bot.store.lock(name))
        place.sent.clear()
        outcome = suspension.suspend(bot, agent, "tester", "")

    assert (outcome.recorded, outcome.shut_out, outcome.findings) == (True, True, [])
    assert str(place.sent[place.first_write()]) == f"PATCH /admin/users/agent-{agent}"
    assert place.first_write() <= 3
    assert [place.office.grant(agent, repo) for repo in ("billing", "docs")] == [None, None]


def test_a_suspension_that_the_forge_refuses_says_first_that_the_agent_is_active(place):
    agent = place.next_agent()
    place.fault = refusing(lambda request: request.method == "PATCH")

    done = place.office.cli("suspend", agent)

    assert done.returncode == 1
    assert done.stdout.startswith(f"{agent} is still active on the forge.")
    assert "is suspended" not in done.stdout
    assert (place.is_locked(agent), place.office.grant(agent, "billing")) == (False, None)


@pytest.fixture
def copy(place, tmp_path):
    """A database like the office's, to spoil."""
    with (
        closing(sqlite3.connect(place.office.bot.store.file)) as live,
        closing(sqlite3.connect(tmp_path / "policybot.db", isolation_level=None)) as made,
    ):
        live.backup(made)
        yield made


def test_with_a_full_disk_suspend_locks_the_account_and_says_what_is_missing(place, copy, tmp_path):
    agent = place.next_agent()
    copy.close()
    env = place.office.env | {"POLICYBOT_DATA_DIR": str(tmp_path), "PYTHONPATH": str(Path.cwd())}
    no_room = ["sh", "-c", 'ulimit -f 0 && exec "$@"', "-"]

    done = run([*no_room, sys.executable, "-B", "-m", "bot", "suspend", agent], env=env)

    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith(f"{agent} is locked on the forge, but not stopped in the office.")
    assert "the suspension is not on record" in done.stdout
    assert place.is_locked(agent)
    assert place.office.sweep() and place.is_locked(agent)


@pytest.mark.parametrize(
    "spoiling",
    [
        "BEGIN IMMEDIATE",
        "UPDATE alembic_version SET version_num = '0001'; BEGIN IMMEDIATE",
        "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE",
        "DELETE FROM accounts; DELETE FROM anchor",
    ],
    ids=["locked", "locked before a migration", "locked against readers", "lost"],
)
def test_the_account_is_locked_whatever_ails_the_database(
    place, copy, tmp_path, monkeypatch, spoiling
):
    agent = place.next_agent()
    monkeypatch.setattr(locking, "PATIENCE", 0.05)
    monkeypatch.setattr(suspension, "SECOND_PATIENCE", 0.05)
    # Without the mark, which an adopted account lacks too, only the database says whose it is.
    if "DELETE" not in spoiling:
        org.edit_account(place.office, f"agent-{agent}", email=f"{agent}@example.invalid")
    copy.executescript(spoiling)
    settings = place.office.bot.settings.model_copy(update={"data_dir": tmp_path})

    with closing(connect(settings, migrate=False)) as bot:
        outcome = suspension.suspend(bot, agent, "tester", "")
        stranger = suspension.suspend(bot, agent + "x", "tester", "") if "DEL" in spoiling else None

    assert (outcome.recorded, outcome.shut_out, place.is_locked(agent)) == (False, True, True)
    assert "not on record" in org.said(outcome, "failed")
    assert not stranger or "is still active on the forge" in stranger.findings[0].text


def test_a_database_that_is_busy_for_a_while_gets_the_record_after_the_lock(place):
    office, agent = place.office, place.next_agent()
    file = office.bot.store.file
    with closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")

        def free_it_at_the_lock(request, forward):
            if request.method == "PATCH":
                other.rollback()
            return forward(request)

        place.fault = free_it_at_the_lock
        assert suspension.suspend(office.bot, agent, "tester", "").findings == []

    place.fault = passing
    assert place.is_locked(agent)
    assert not suspension.resume(office.bot, agent, "tester").failed
    assert not place.is_locked(agent)


def test_a_chore_that_keeps_failing_blocks_neither_another_nor_the_sweep(place):
    office, bot = place.office, place.office.bot
    stuck, other = place.next_agent(), place.next_agent()
    office.catch_up()
    for agent, repo in ((other, "billing"), (other, "docs")):
        org.api(office, "DELETE", repo, f"/collaborators/agent-{agent}")
    with bot.store.begin() as session:
        session.add(Chore(scope=Scope(grants=frozenset([("billing", other)])).as_json()))
        session.add(Chore(scope=Scope(agents=frozenset([stuck])).as_json()))
    account = org.account(office, f"agent-{stuck}")
    lookups = f"/users/{account['login']}", f"/users/search?uid={account['id']}"
    place.fault = refusing(lambda request: request.target.endswith(lookups))

    assert passes.reconcile(bot).failed
    assert (office.grant(other, "billing"), len(chore_ids(bot))) == ("write", 1)
    passes.reconcile(bot, sweep=True)
    assert office.grant(other, "docs") == "read"


def test_a_large_pass_is_overtaken_while_it_is_still_reading(place):
    bot, sent = place.office.bot, place.sent
    place.office.catch_up()
    agents = frozenset(bot.in_force().policy.agents)
    large = Scope(agents, frozenset(("billing", agent) for agent in agents))
    with bot.store.begin() as session:
        session.add(Chore(scope=large.as_json()))
    reading = threading.Event()

    def progress(what, done, total):
        if what == "Reading accounts" and not reading.is_set():
            reading.set()
            sent.clear()
            with bot.store.begin() as session:
                session.add(Chore(scope=Scope(office=True).as_json()))

    passes.reconcile(bot, progress=progress)

    assert ["/policy/" in request.path for request in sent].index(True) <= 20 < len(sent) / 3


@contextmanager
def working(office, *held):
    """A server's worker whose timer is an hour away, with these locks taken from it."""
    worker = Worker(office.connect(POLICYBOT_SWEEP_SECONDS="3600"))
    try:
        with ExitStack() as stack:
            for name in held:
                stack.enter_context(office.bot.store.lock(name))
            worker.start()
            yield worker
    finally:
        worker.stop(PATIENCE)


def test_a_merged_firing_and_a_windows_end_go_through_while_a_pass_is_stuck(place):
    office, fired, lent = place.office, place.next_agent(), place.next_agent()
    window = place.open_window(lent)
    office.merge(office.propose(office.file(fired, status="terminated")))
    with office.bot.store.begin() as session:
        session.get(ApprovalRequest, window.id).ends_at = now()

    with working(office, "reconcile", "review"):
        wait_for(lambda: place.is_locked(fired), "the lock")
        wait_for(lambda: office.grant(fired, "billing") is None, "the revocation")
        wait_for(lambda: office.grant(lent, "docs") == "read", "the window's end")


def test_after_an_outage_a_stop_is_tried_again_without_waiting_for_a_sweep(place):
    office, agent = place.office, place.next_agent()
    office.catch_up()
    place.fault = lambda request, forward: None
    outcome = suspension.suspend(office.bot, agent, "tester", "")
    assert (outcome.recorded, outcome.shut_out) == (True, False)

    with working(office, "reconcile", "review") as worker:
        wait_for(lambda: worker.stop_is_failing, "a failure")
        place.fault = passing
        wait_for(lambda: place.is_locked(agent), "the lock")
        wait_for(lambda: not worker.stop_is_failing, "the rest")


def test_after_an_outage_main_is_read_again_without_a_back_off(place, monkeypatch):
    office, agent = place.office, place.next_agent()
    office.merge(office.propose(office.file(agent, status="terminated")))
    clock = SimpleNamespace(seconds=0, monotonic=lambda: clock.seconds)
    monkeypatch.setattr("bot.timer.time", clock)
    place.fault = lambda request, forward: None

    with working(office, "reconcile", "review") as worker:
        for tries in range(1, 6):
            clock.seconds += RETRY_SECONDS
            wait_for(lambda n=tries: worker.failures["trust"] >= n, f"failure {tries}")
        place.fault = passing
        clock.seconds += RETRY_SECONDS
        wait_for(lambda: place.is_locked(agent), "the lock")


def test_a_stop_that_the_forge_refuses_keeps_its_pace_through_a_failed_sweep(place):
    office, agent = place.office, place.next_agent()
    office.catch_up()
    place.fault = refusing(lambda request: request.is_write)
    assert not suspension.suspend(office.bot, agent, "tester", "").shut_out
    assert passes.reconcile(office.bot, sweep=True).failed

    with working(office, "reconcile", "review") as worker:
        wait_for(lambda: worker.stop_is_failing, "a failure")
        place.fault = passing
        wait_for(lambda: place.is_locked(agent), "the lock")


def test_a_window_ends_on_the_forge_while_the_database_takes_no_write(place):
    office, agent = place.office, place.next_agent()
    window = place.open_window(agent)
    with office.bot.store.begin() as session:
        session.get(ApprovalRequest, window.id).ends_at = now()
    worker = Worker(office.connect(POLICYBOT_SWEEP_SECONDS="3600"))
    try:
        with closing(sqlite3.connect(office.bot.store.file, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            worker.start()
            wait_for(lambda: office.grant(agent, "docs") == "read", "the window's end")
    finally:
        worker.stop(PATIENCE)


def test_a_suspension_takes_what_a_window_gave_that_ran_out_unnoticed(place):
    office, agent = place.office, place.next_agent()
    office.land(office.file(agent))
    window = place.open_window(agent)
    with office.bot.store.begin() as session:
        session.get(ApprovalRequest, window.id).ends_at = now()

    assert suspension.suspend(office.bot, agent, "tester", "").findings == []

    assert office.grant(agent, "docs") is None


def test_an_agent_is_resumed_only_once_its_old_tokens_are_gone(place):
    office, agent = place.office, place.next_agent()
    old, vault = office.agent(agent), f"/repos/{office.org}/vault-{agent}"
    place.fault = lambda request, forward: None
    suspension.suspend(office.bot, agent, "tester", "")
    with pytest.raises(BotError, match="stays suspended"):
        suspension.resume(office.bot, agent, "tester")
    assert not office.bot.in_force().is_active(agent)

    place.fault = passing
    assert not suspension.resume(office.bot, agent, "tester").failed

    assert old.api.get(vault).status_code == 401
    assert office.agent(agent).api.get(vault).is_success


def test_an_account_that_an_agent_has_left_is_no_proof_that_it_is_stopped(office, tmp_path):
    ada, bea = office.slug("ada"), office.slug("bea")
    office.found(office.file(ada) | office.file(bea))
    robot, root = org.human(office, "robot"), office.gitea.create_user(office.slug("r"), admin=True)
    office.land(office.office_yaml(adopt={ada: robot.login, bea: root.login}))

    for agent, env in ((ada, {"POLICYBOT_DATA_DIR": str(tmp_path / "lost")}), (bea, {})):
        assert org.account(office, f"agent-{agent}")["prohibit_login"]
        done = office.cli("suspend", agent, **env)
        assert done.returncode == 1
        assert done.stdout.startswith(f"{agent} is still active on the forge")


def test_a_hanging_forge_is_asked_once_and_for_no_longer_than_a_stop_allows():
    limits = []

    def hang(request):
        limits.append(request.extensions["timeout"]["read"])
        raise httpx.ReadTimeout("timed out")

    forge = Transport("http://127.0.0.1:1", "secret", transport=httpx.MockTransport(hang))
    with hurried(stops.REQUEST_SECONDS), pytest.raises(ForgeError):
        forge.send("GET", "/version")
    assert len(limits) == 1
    assert limits[0] + RETRY_SECONDS < 10
