"""`suspend --all` and `resume --all` on a real forge, behind a proxy that can fail one account."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from bot.office import tokens
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.trust import all_agents, judging, suspension
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.faults.proxy import Reply, passing, proxy_to
from tests.quick_gitea import with_oauth_token


class Place:
    """Three agents. The last has an adopted account."""

    def __init__(self, office):
        self.office, self.fault, self.sent = office, passing, []
        proxy = office.cleanup.enter_context(proxy_to(office.gitea.url, self._handle))
        office.env["POLICYBOT_FORGE_URL"] = proxy.url
        office.add_repo("billing")
        self.agents = ada, bea, cal = [office.slug(name) for name in ("ada", "bea", "cal")]
        self.robot = org.human(office, "robot")
        self.logins = {ada: f"agent-{ada}", bea: f"agent-{bea}", cal: self.robot.login}
        files = office.file(ada, writes("billing"))
        files |= office.file(bea, reads("billing")) | office.file(cal, reads("billing"))
        office.found(files, adopt={cal: self.robot.login}, reviews={"high": 0})

    def _handle(self, request, forward):
        self.sent.append(request)
        return self.fault(request, forward)

    def fail(self, matches, reply=Reply(500, b"{}")):  # noqa: B008
        self.fault = lambda request, forward: reply if matches(request) else forward(request)

    def is_locked(self, agent):
        return org.account(self.office, self.logins.get(agent, f"agent-{agent}"))["prohibit_login"]

    def locked(self):
        return [agent for agent in self.agents if self.is_locked(agent)]

    def granted(self):
        on_it = {user["login"] for user in org.api(self.office, "GET", "billing", "/collaborators")}
        return [agent for agent in self.agents if self.logins[agent] in on_it]

    def suspended(self):
        return sorted(self.office.bot.in_force().suspended)

    def run(self, *args, status=0, **env):
        done = self.office.cli(*args, **env)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture(scope="module")
def shared(new_office):
    return Place(new_office())


@pytest.fixture
def place(shared):
    yield shared
    shared.fault = passing
    for agent in shared.suspended():
        suspension.resume(shared.office.bot, agent, "tester")
    shared.office.catch_up()


def test_all_are_on_record_before_the_forge_is_asked_and_locked_before_anything_else(place):
    office, bot, ada = place.office, place.office.bot, place.agents[0]
    old, on_record = office.agent(ada), []
    with bot.store.begin() as session:
        _, secret = tokens.for_agent(session, bot.in_force(), ada, "tester")

    def watch(request, forward):
        on_record.append(place.suspended())
        return forward(request)

    place.fault, place.sent = watch, []
    said = place.run("suspend", "--all", "--reason", "a leak")

    assert said.startswith("Every agent is suspended: 3 in all.")
    assert on_record[0] == place.agents
    assert [r.method for r in place.sent if r.is_write][:4] == [*["PATCH"] * 3, "DELETE"]
    place.fault = passing
    assert (place.locked(), place.granted(), office.sweep().done) == (place.agents, [], [])
    with pytest.raises(RefusalError):
        Gate(bot).identify(f"Bearer {secret}")
    assert "Done" not in place.run("suspend", "--all")
    events = json.loads(place.run("ledger", "--kind", "agent", "--agent", ada, "--json"))["events"]
    assert [e["text"] for e in events if "leak" in e["text"]] == [events[-1]["text"]]

    assert place.run("resume", "--all").startswith("The suspension of 3 agents has ended.\n")
    assert (place.locked(), place.granted(), place.suspended()) == ([], place.agents, [])
    assert old.api.get(f"/repos/{office.org}/billing").status_code == 401
    assert office.can_push(office.agent(ada), "billing", "topic")
    assert "no agent is stopped by `suspend --all`" in place.run("resume", "--all", status=2)


def test_an_agent_suspended_by_name_before_or_during_the_stop_stays_suspended(place):
    ada, bea, cal = place.agents
    suspension.suspend(place.office.bot, ada, "alice", "looping")
    place.run("suspend", "--all")
    place.run("suspend", bea, "--reason", "the culprit")

    said = place.run("resume", "--all")

    assert f"`policybot resume {ada}`: alice stopped it by name (looping)." in said
    assert f"{bea} stays suspended" in said and "(the culprit)" in said
    assert (place.suspended(), place.locked(), place.granted()) == ([ada, bea], [ada, bea], [cal])
    assert f"by name: {ada} and {bea}" in place.run("resume", "--all", status=2)


@pytest.mark.parametrize("reply", [Reply(500, b"{}"), None], ids=["refused", "hung up"])
def test_an_account_that_fails_holds_up_no_other_and_is_named_first(place, monkeypatch, reply):
    ada, *others = place.agents
    place.fail(lambda request: request.path == f"/admin/users/agent-{ada}", reply)
    monkeypatch.setattr("bot.parallel.WORKERS", 1)

    stop = all_agents.suspend_all(place.office.bot, "tester", "", seconds=5)

    assert [agent for agent, outcome in stop.agents.items() if outcome.shut_out] == others
    assert (place.locked(), set(place.granted()) - {ada}) == (others, set())
    said = place.run("suspend", "--all", status=1)
    assert said.startswith(f"Still active on the forge: {ada} (1 of 3 agents).")
    said = place.run("resume", "--all", status=1)
    assert said.startswith("The suspension of 2 of 3 agents has ended.\n")
    assert f"Failed: {ada} stays suspended" in said
    assert (place.suspended(), place.locked()) == ([ada], [])


def test_an_account_that_cannot_be_read_keeps_no_other_from_its_access(place):
    ada, *others = place.agents
    place.run("suspend", "--all")
    place.office.catch_up()
    place.fail(lambda request: request.path == f"/users/agent-{ada}", Reply(403, b"{}"))

    said = place.run("resume", "--all", status=1)

    assert said.startswith("The suspension of 3 agents has ended, but not all their access")
    assert f"Failed: {ada} is resumed on record" in said
    assert (place.locked(), place.granted()) == ([ada], others)


def test_with_the_forge_away_it_is_on_record_and_the_forge_is_not_asked_for_each(
    place, monkeypatch
):
    place.fail(lambda request: True, None)
    place.sent.clear()
    monkeypatch.setattr("bot.parallel.WORKERS", 1)

    stop = all_agents.suspend_all(place.office.bot, "tester", "", seconds=5)

    assert not any(outcome.shut_out for outcome in stop.agents.values())
    assert not any(place.agents[1] in request.path for request in place.sent)
    assert place.run("resume", "--all", status=1).startswith("No agent is resumed.")
    assert (place.suspended(), place.locked()) == (place.agents, [])
    place.fault = passing
    place.office.catch_up()
    assert (place.locked(), place.granted()) == (place.agents, [])


def test_a_database_that_is_busy_for_a_while_gets_the_record_after_the_locks(place):
    file = place.office.bot.store.file
    with closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")

        def free_it_at_the_last_lock(request, forward):
            if request.path == f"/admin/users/{place.robot.login}":
                other.rollback()
            return forward(request)

        place.fault = free_it_at_the_last_lock
        assert place.run("suspend", "--all").startswith("Every agent is suspended")

    place.fault = passing
    assert (place.locked(), place.granted()) == (place.agents, [])
    place.run("resume", "--all")
    assert place.locked() == []


def test_with_the_database_lost_the_accounts_that_the_bot_made_are_locked(place, tmp_path):
    ada, bea, cal = place.agents

    said = place.run("suspend", "--all", status=1, POLICYBOT_DATA_DIR=str(tmp_path))

    assert said.startswith("Locked 2 agents on the forge, but none is stopped in the office.")
    assert "not on record" in said and f"{cal} is still active on the forge" in said
    assert place.locked() == [ada, bea]
    for agent in (ada, bea):
        org.edit_account(place.office, f"agent-{agent}", prohibit_login=False)


def test_an_adopted_account_loses_its_access_tokens_and_nothing_else_and_is_told(place):
    office, ada, cal = place.office, place.agents[0], place.agents[2]
    robot = replace(place.robot, token=office.gitea.act_as(place.robot.login).token)
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
    robot.call("POST", "/user/keys", json={"title": "ci", "key": key})
    granted, path = with_oauth_token(robot), f"/repos/{office.org}/billing"

    def token_grant_and_password():
        by_password = robot.api.get(path, auth=(robot.login, robot.password))
        return [
            reply.is_success for reply in (robot.api.get(path), granted.api.get(path), by_password)
        ]

    assert token_grant_and_password() == [True, True, True]
    goes = f"deletes every access token of the adopted account {robot.login}"
    went = f"the adopted account {robot.login} needs a new token"
    assert goes in place.run("suspend", cal)
    assert token_grant_and_password() == [False, False, False]
    assert went in place.run("resume", cal)
    assert token_grant_and_password() == [False, True, True]
    assert [found["title"] for found in granted.call("GET", "/user/keys")] == ["ci"]
    assert office.gitea.act_as(robot.login).api.get(path).is_success

    assert "adopted" not in place.run("suspend", ada) + place.run("resume", ada)
    assert place.run("suspend", "--all").count(goes) == 1
    assert place.run("resume", "--all").count(went) == 1


def test_a_firing_that_waits_is_locked_too_and_a_later_hire_starts_active(place):
    office = place.office
    dan, eve = office.slug("dan"), office.slug("eve")
    office.land(office.file(dan))
    office.merge(office.propose(office.file(dan, status="terminated")))
    judging.advance(office.bot)
    assert not place.is_locked(dan)

    assert "3 in all" in place.run("suspend", "--all")
    assert place.is_locked(dan)
    office.land(office.file(eve))
    assert (office.bot.in_force().is_active(eve), place.is_locked(eve)) == (True, False)
    assert "4 in all" in place.run("suspend", "--all")
    office.land(office.file(eve, status="terminated"))

    assert f"{eve} gets nothing back: in the policy it is terminated" in place.run(
        "resume", "--all"
    )
    assert (place.is_locked(dan), place.is_locked(eve), place.locked()) == (True, True, [])


@pytest.mark.parametrize("command", ["suspend", "resume"])
def test_it_takes_a_slug_or_all(place, command):
    assert "slug or --all." in place.run(command, status=2)
    assert "not both" in place.run(command, place.agents[0], "--all", status=2)
    assert place.suspended() == []
