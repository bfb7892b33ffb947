"""A stop waits for no other work, and says so whenever it did not happen."""

from datetime import timedelta

import pytest

from bot.service import windows
from bot.store.endings import close_window
from bot.store.tables import ApprovalRequest, now
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.faults.proxy import Reply, passing, proxy_to

NAMES = ("ada", "bea", "cy", "di", "ed", "flo", "gus", "hal", "ida", "jo")


class Place:
    """One office for all these tests. Each stops an agent of its own."""

    def __init__(self, office):
        self.office, self.fault, self.sent = office, passing, []
        proxy = office.cleanup.enter_context(proxy_to(office.gitea.url, self._handle))
        office.env["POLICYBOT_FORGE_URL"] = proxy.url
        office.add_repo("billing")
        office.add_repo("docs")
        self._agents = [office.slug(name) for name in NAMES]
        files = [office.file(slug, writes("billing"), reads("docs")) for slug in self._agents]
        office.found({path: text for file in files for path, text in file.items()})

    def _handle(self, request, forward):
        self.sent.append(request)
        return self.fault(request, forward)

    def next_agent(self):
        return self._agents.pop()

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
            windows.leave_chore(session, window)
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
        assert "could not lower" in org.said(windows.follow_now(office.bot, window), "failed")
        assert office.grant(agent, "docs") == "write"
        place.fault = passing
        place.sent.clear()
        assert not windows.follow_now(office.bot, window).failed

    assert office.grant(agent, "docs") == "read"
    assert not any("branch_protections" in request.path for request in place.sent)
    assert [request.is_write for request in place.sent].index(True) <= 6
