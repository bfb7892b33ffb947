"""A tool of another server as a power: proposed, approved, lent, traced and taken away.

No server runs here, and nothing depends on the forge, so the office is on the fake GitHub.
"""

from functools import partial

import pytest

from bot.errors import BotError
from bot.office import tokens
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.office.registry import OPERATIONS
from bot.reviewing import review_pulls
from bot.store import requests
from bot.trust.who_can import who_can
from tests.e2e.authority import push_to_main

pytestmark = pytest.mark.parametrize("forge_kind", ["github"])

SEARCH, UPDATE = "sentry/search_issues", "sentry/update_issue"
SERVERS = {"sentry": {"description": "Errors", "tools": ["search_issues", "update_issue"]}}


def call(office, token, tool, **arguments):
    gate = Gate(office.bot)
    return gate.call(gate.identify(f"Bearer {token}"), OPERATIONS[tool], arguments)


def as_agent(office, slug):
    in_force = office.bot.in_force()
    with office.bot.store.begin() as session:
        return partial(call, office, tokens.for_agent(session, in_force, slug, "tester")[1])


def as_lead(office):
    done = office.cli("token", "create", "--user", "alice", "--can", "approval.decide")
    return partial(call, office, done.stdout.strip())


def holders(office, what):
    return [(held.agent, held.target) for held in who_can(office.bot, what)]


def test_a_proposed_tool_is_traced_to_its_approval_under_each_of_its_names(office):
    hr, ada = office.slug("hr"), office.slug("ada")
    office.add_repo("db")
    servers = SERVERS | {"db": {"tools": ["query"]}}
    office.found(office.file(hr, "hr.propose") | office.file(ada), mcp_servers=servers)
    tools = as_agent(office, hr)
    assert tools("hr_agent_personnel")["mcp_servers"]["sentry"]["tools"] == [SEARCH, UPDATE]
    propose = partial(tools, "hr_propose_change", agent=ada, reason="Triage")
    with pytest.raises(RefusalError, match=rf"Write `mcp.use: \[{SEARCH}\]`"):
        propose(add=[{"mcp.use": ["sentry__search_issues"]}])

    number = propose(add=[{"mcp.use": [SEARCH, "db/query"]}])["number"]
    review_pulls(office.bot, [number])
    assert "sentry (Errors) run with the operator's credentials" in office.comment(number)
    office.merge(number)
    office.catch_up()

    for what in ("sentry", "mcp:sentry", SEARCH, "sentry__search_issues"):
        (held,) = who_can(office.bot, what)
        assert (held.agent, held.target, held.pull, held.proposed_by) == (ada, SEARCH, number, hr)
    assert holders(office, "mcp.use") == [(ada, "db/query"), (ada, SEARCH)]
    assert holders(office, UPDATE) == holders(office, "db") == []
    assert holders(office, "mcp:db") == [(ada, "db/query")]
    with pytest.raises(BotError, match=f"did you mean {SEARCH}"):
        holders(office, "sentry/search_issue")
    replacing = propose(add=[{"mcp.use": [UPDATE]}], dry_run=True)
    assert replacing["dropped"] == ["mcp.use db/query", f"mcp.use {SEARCH}"]


def test_a_window_ends_with_its_tool_and_listing_it_again_brings_nothing_back(office):
    ada = office.slug("ada")
    office.found(office.file(ada, "approval.request", {"mcp.use": [SEARCH]}), mcp_servers=SERVERS)
    office.give("carol", "policy", "write")
    lead, ask = as_lead(office), partial(as_agent(office, ada), "approval_request")
    window = {"kind": "capability.window", "reason": "Outage", "capability": {"mcp.use": [UPDATE]}}
    ended, lent, pending = (ask(**window) for _ in range(3))
    assert (lent["risk"], "operator's credentials" in str(lent["warnings"])) == ("medium", True)
    lead("approval_decide", id=ended["id"], decision="approve")
    lead("window_close", id=ended["id"])
    assert holders(office, UPDATE) == []
    lead("approval_decide", id=lent["id"], decision="approve")
    assert [held.approved_by for held in who_can(office.bot, UPDATE) if held.until] == ["alice"]

    push_to_main(office, office.office_yaml(mcp_servers={}))
    office.catch_up()
    assert holders(office, "mcp.use") == []
    with office.bot.store.begin() as session:
        assert not requests.open_windows(session)
    with pytest.raises(RefusalError, match="changed what this request means"):
        lead("approval_decide", id=pending["id"], decision="approve")

    push_to_main(office, office.office_yaml(mcp_servers=SERVERS))
    office.catch_up()
    assert holders(office, "mcp.use") == []
    number = office.land(office.file(office.slug("bo")))
    (held,) = who_can(office.bot, "mcp.use")
    assert (held.target, held.pull, bool(held.waited_since)) == (SEARCH, number, True)
