"""What a reader finds and sees in the ledger that the release wrote, with a few events more."""

import unicodedata
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import insert

from bot import dates
from bot.store import Store, accounts, current, ledger, requests, steps
from bot.store.endings import end_access
from bot.store.ledger import Event
from bot.store.ledger_search import EventFilter, every, latest, page
from tests.postgres import POSTGRESQL
from tests.release import stored

PULLS = "https://forge.test/northwind/policy/pulls"
NOTES = ["Émile asked", unicodedata.normalize("NFD", "ÉMILE again"), "Straße in İzmir", "100%_"]


@pytest.fixture(scope="module", params=["sqlite", POSTGRESQL])
def store(request, tmp_path_factory):
    postgres = request.param != "sqlite" and request.getfixturevalue("postgres")
    url = stored.restore(request.param, tmp_path_factory.mktemp("released"), postgres)
    with closing(Store(url)) as opened:
        with opened.begin() as session:
            for text in NOTES:
                ledger.record(session, "note", text, agent="cleo", actor="robot")
        yield opened


@pytest.fixture
def session(store):
    """Nothing that a test writes is kept."""
    with store.begin() as begun, begun.begin_nested() as changes:
        yield begun
        changes.rollback()


def found(session, **filters):
    session.add_all(session.info.pop(ledger.PENDING, ()))
    return list(every(session, EventFilter(**filters), f"{PULLS}/{{}}".format))


def texts(session, **filters):
    return [event["text"] for event in found(session, **filters)]


@pytest.mark.parametrize(
    ("typed", "notes"),
    [
        *((word, NOTES[:2]) for word in ("émile", "ÉMILE", "e\u0301mile")),
        ("ASKED\xa0émile", NOTES[:1]),
        ('"émile asked"', NOTES[:1]),
        ("izmir STRASSE", NOTES[2:3]),
        ("%_", NOTES[3:]),
        ("émile straße", []),
    ],
)
def test_every_word_is_found_in_any_order_case_and_composition(session, typed, notes):
    assert texts(session, text=typed) == notes


@pytest.mark.parametrize(
    ("slug", "name"), [("cleo", "Cleo"), ("cleo", "Agent-Cleo"), ("robot", "@Old-Robot")]
)
def test_an_agent_is_found_by_its_slug_or_its_account(session, slug, name):
    accounts.forget_adopted(session, but=[])

    assert {event["agent"] for event in found(session, agent=name)} == {slug}
    assert found(session, agent=name) == found(session, agent=slug)
    hired = texts(session, text=f"{name} hired")
    assert hired == texts(session, text=f"hired {slug}")
    assert hired[-1].startswith(f"{slug}: is hired")


def test_an_agent_is_found_by_the_name_in_its_file(session, monkeypatch):
    in_force = current.load(session)
    agents = dict(in_force.policy.agents)
    agents["cleo"] = replace(agents["cleo"], name="Zoé")
    renamed = in_force.under(replace(in_force.policy, agents=agents))
    monkeypatch.setattr(current, "load", lambda _: renamed)

    assert texts(session, text="ZOÉ hired") == texts(session, text="cleo hired") != []
    assert found(session, agent="zoé") == found(session, agent="cleo")
    assert texts(session, text="zoé", sees={"ada"}) == []


def test_a_slug_comes_before_another_agents_account(session):
    ledger.record(session, "note", "a twin", agent="agent-cleo")

    assert texts(session, agent="agent-cleo") == ["a twin"]


def test_a_kind_is_found_by_any_of_its_parts(session):
    def kinds(part):
        return {event["kind"] for event in found(session, kind=part)}

    assert kinds("Window") == {"capability.window.opened", "capability.window.closed"}
    assert kinds("window.closed") == {"capability.window.closed"}
    assert kinds("denied") == {"approval.denied", "run.denied"}
    assert kinds("wind") == set()


def test_a_reader_finds_out_nothing_about_agents_that_they_cannot_see(session):
    for name in ("ada", "agent-ada", "old-robot"):
        assert found(session, agent=name, sees={"cleo"}) == []
    assert texts(session, text="old-robot", kind="note") == NOTES
    assert texts(session, text="old-robot", sees={"cleo"}) == []
    assert texts(session, text="hired ada", sees={"cleo"}) == []
    (hire,) = found(session, text="hired", sees={"cleo"})
    assert hire["details"] == "proposed by another agent; merged by alice"


@pytest.mark.parametrize(
    ("kind", "details"),
    [
        ("office.changed", "proposed by bob; reviewed by alice; merged by alice"),
        ("power.revoked", "forge.write; proposed by bob; reviewed by alice; merged by alice"),
        ("approval.requested", "for forge.read shared for 4 hours"),
        ("approval.denied", "reason: Q3"),
        ("window.closed", "for budget.override 5 USD for 4 hours; reason: Q3"),
        ("token.created", "can audit:read"),
        ("artifact.published", "title: Q3"),
    ],
)
def test_an_old_event_shows_and_is_found_by_what_its_data_and_the_tables_hold(
    session, kind, details
):
    assert any(details in event["details"] for event in found(session, kind=kind, text=details))


def test_an_old_denial_shows_the_leads_note(session):
    requests.get(session, 2).note = "Ask Zoë"

    (denial,) = found(session, text="zoë")
    assert (denial["kind"], denial["details"]) == ("approval.denied", "note: Ask Zoë; reason: Q3")


def test_a_cancelled_request_gets_one_event(session):
    (request,) = requests.pending(session)
    for _ in range(2):
        end_access(session, [request.agent])

    (event,) = found(session, kind="approval.cancelled")
    assert (event["agent"], event["data"]["request"]) == (request.agent, request.id)
    assert event["text"].endswith("is cancelled: the agent is no longer active")


def urls(session, **filters):
    return {link["url"] for event in found(session, **filters) for link in event["links"]}


def test_a_link_comes_from_the_data_and_leads_to_the_right_repo(session):
    ledger.record(session, "run.denied", "#7 see billing#8", pull=7, url="https://else.test/7")

    assert urls(session, kind="run.denied") == set()
    assert urls(session, kind="office.changed") == {f"{PULLS}/2"}
    ((link,),) = (event["links"] for event in found(session, kind="pull.opened"))
    assert link["text"] == "billing#1" and link["url"].endswith("/northwind/billing/pulls/1")


def test_links_use_the_address_that_the_forge_last_gave(session):
    ledger.record(session, "review.posted", "#9 at", pull=9, url="https://public.test/p/pulls/9")

    assert urls(session, kind="office.changed") == {"https://public.test/p/pulls/2"}


def test_a_number_that_now_means_another_pull_request_is_no_link(session):
    ledger.record(session, "trust.bound", "the policy is on trunk of northwind/policy, with id 1")
    assert f"{PULLS}/1" in urls(session, kind="proposal")

    steps.forget_pulls(session, steps.of_pull(session, 2).id)
    assert urls(session, kind="office.changed") == set()

    steps.forget_pulls(session)
    assert urls(session, kind="proposal") == set()


def test_pages_and_dates_lose_no_event_among_many(session):
    start, first = dates.start("2030-01-01", ""), ledger.last_id(session) + 1
    rows = [
        {
            "id": first + 3 * n,
            "at": start + timedelta(minutes=n),
            "kind": "rare" if n % 700 == 0 else "usual",
            "actor": "ada",
            "text": f"parcel {n}",
            "data": {},
        }
        for n in range(3000)
    ]
    session.execute(insert(Event), rows)
    since, until = dates.span("2030-01-02", "2030-01-02")

    day = [f"parcel {n}" for n in range(1440, 2880)]
    assert texts(session, since=since, until=until) == day
    assert texts(session, kind="rare", until=until) == [f"parcel {n}" for n in range(0, 2880, 700)]
    for limit, more in ((1439, True), (1440, False)):
        wanted = EventFilter("parcel", since=since, until=until)
        events, has_more = page(session, wanted, limit, str)
        assert ([event["text"] for event in events], has_more) == (day[-limit:], more)
        narrowed, cut = latest(session, wanted, limit)
        assert (list(every(session, narrowed, str)), cut) == (events, more)
