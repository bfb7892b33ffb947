"""From the ledger to a loopback server through the real Apprise, on both databases."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import timedelta

import pytest

from bot.clock import now
from bot.demo.process import wait_for
from bot.errors import BotError
from bot.notify import delivery, notifier
from bot.notify.addresses import Address
from bot.notify.notifier import Notifier
from bot.settings import Settings
from bot.store import Store, ledger, move, outbox, reviews
from tests.notify.inbox import SECRET
from tests.postgres import POSTGRESQL
from tests.release import stored

DESK = "https://desk.example"


@pytest.fixture(params=["sqlite", POSTGRESQL])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/policybot.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(url):
    with closing(Store(url)) as opened:
        yield opened


@pytest.fixture
def skip(monkeypatch):
    """Moves the outbox's clock on."""
    skipped = []
    for module in (outbox, delivery):
        monkeypatch.setattr(module, "now", lambda: now() + sum(skipped, timedelta()))
    return lambda **time: skipped.append(timedelta(**time))


@pytest.fixture
def start_server(url, monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 0.02)
    with ExitStack() as stack:

        def start(**values):
            settings = Settings(forge_url="http://127.0.0.1:1", repo="a/b", url=DESK, **values)
            faults = []
            started = Notifier(settings, stack.enter_context(closing(Store(url))), faults.append)
            stack.callback(started.stop)
            started.look()
            return started, faults

        yield start


def ask(store, *numbers):
    with store.begin() as session:
        for number in numbers:
            ledger.record(session, "approval.requested", "", agent="ada", request=number)


def heard(inbox):
    return [int(re.search(r"\d+", message)[0]) for message in inbox.messages]


def catch_up(store, address):
    """Until nothing is due. Returns what failed."""
    with store.begin() as session:
        start = ledger.last_id(session)
    delivery.collect(store, address, DESK, start)
    faults = []
    while True:
        try:
            if not delivery.send_next(store, address, DESK):
                return faults
        except BotError as error:
            faults.append(str(error))


def test_a_new_address_gets_no_history_and_an_outage_loses_nothing(store, url, inbox, skip):
    ask(store, 1)
    catch_up(store, address := Address(1, inbox.address))
    ask(store, 2, 3)
    inbox.answer = lambda body: 503
    for _ in range(12):
        assert set(catch_up(store, address)) == {
            "could not notify address 1 (JSON): it answered 503"
        }
        skip(days=3)
    assert SECRET not in repr(stored.rows(url))

    inbox.answer = lambda body: 200
    with closing(Store(url)) as restarted:
        assert catch_up(restarted, Address(2, inbox.address)) == []
    assert catch_up(store, address) == []
    assert sorted(heard(inbox)) == [2, 3]


def test_a_message_that_is_always_refused_holds_up_none_and_is_given_up(store, inbox, skip):
    catch_up(store, address := Address(1, inbox.address))
    inbox.answer = lambda body: 400 if "Request 1 " in body else 200
    ask(store, 1)
    for number in range(2, 7):
        ask(store, number)
        assert all("answered 400" in fault for fault in catch_up(store, address))
    assert heard(inbox) == [2, 3, 4, 5, 6]

    skip(days=1, seconds=1)
    (fault,) = catch_up(store, address)
    assert "never this one: Request 1 " in fault
    skip(days=1)
    assert catch_up(store, address) == []


def test_a_burst_is_counted_and_hides_no_other_kind(store, inbox):
    catch_up(store, address := Address(1, inbox.address))
    ask(store, *range(1100))
    with store.begin() as session:
        ledger.record(session, "revocation.failed", "", agent="ada")

    catch_up(store, address)

    burst, other = inbox.messages
    assert burst == f"1100 requests have been made that need a decision. {DESK}/"
    assert other.startswith("Taking access away from agent ada failed")


def test_a_pull_request_is_remembered_while_it_is_open(store, inbox):
    def review():
        with store.begin() as session:
            reviews.save(session, 7, open=True)
            ledger.record(session, "review.posted", "", pull=7, state="pending")
        catch_up(store, Address(1, inbox.address))

    catch_up(store, address := Address(1, inbox.address))
    review()
    review()
    assert heard(inbox) == [7]
    with store.begin() as session:
        reviews.close(session, 7)
    catch_up(store, address)
    review()
    assert heard(inbox) == [7, 7]


def test_a_moved_database_goes_on_where_the_old_one_stopped(tmp_path, postgres, inbox, skip):
    address, new = Address(1, inbox.address), postgres.new_database()
    with closing(Store(f"sqlite:///{tmp_path}/old.db")) as old:
        catch_up(old, address)
        inbox.answer = lambda body: 500 if "Request 2 " in body else 200
        ask(old, 1, 2)
        catch_up(old, address)
        ask(old, 3)
        move.move(old, new)
    inbox.answer = lambda body: 200
    with closing(Store(new)) as store:
        ask(store, 4)
        catch_up(store, address)
    assert sorted(heard(inbox)) == [1, 2, 3, 4]


def test_replicas_send_each_message_once_and_an_address_that_hangs_delays_no_other(
    store, new_inbox, start_server
):
    stuck, inbox = new_inbox(), new_inbox()
    stuck.answer = stuck.hang
    servers = [start_server(notify=f"{stuck.address} {inbox.address}") for _ in range(2)]

    with ThreadPoolExecutor(4) as writers:
        list(writers.map(lambda number: ask(store, number), range(delivery.MOST_SINGLY)))

    def is_done():
        with store.begin(exclusive=True) as session:
            return len(inbox.taken) >= delivery.MOST_SINGLY and not outbox.count(session, key)

    key = Address(2, inbox.address).key
    wait_for(lambda: stuck.tried and is_done(), "the messages")
    assert sorted(heard(inbox)) == list(range(delivery.MOST_SINGLY))
    assert (len(stuck.tried), [faults for _, faults in servers]) == (1, [[], []])


def test_a_send_that_is_cut_off_is_repeated(store, inbox, monkeypatch):
    catch_up(store, address := Address(1, inbox.address))
    ask(store, 1)
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        patch.setattr(outbox, "remove", lambda *_: 1 / 0)
        catch_up(store, address)
    catch_up(store, address)
    assert heard(inbox) == [1, 1]


def test_the_file_is_followed_and_a_bad_address_in_it_stops_no_other(
    store, new_inbox, start_server, tmp_path
):
    first, second, before = new_inbox(), new_inbox(), set(threading.enumerate())
    (file := tmp_path / "notify").write_text(first.address)
    server, faults = start_server(notify_file=file)
    ask(store, 1)
    wait_for(lambda: first.taken, "the first message")
    (sender,) = (t for t in set(threading.enumerate()) - before if t.name == "send")

    file.write_text(f"{SECRET}\n{second.address}")
    server.look()
    sender.join()
    ask(store, 2)

    wait_for(lambda: second.taken, "the second message")
    assert (heard(first), heard(second)) == ([1], [2])
    assert ["cannot use address 1" in str(fault) for fault in faults] == [True]
