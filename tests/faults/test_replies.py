"""A forge that fails, stalls, breaks off or ignores part of what it is told."""

import threading
import time
from collections import Counter
from dataclasses import replace

import pytest

from bot.errors import BotError
from bot.forge.gitea import observe
from bot.forge.gitea.client.transport import ATTEMPTS
from bot.worker import Worker
from tests.e2e.office import writes
from tests.faults.proxy import Reply, passing
from tests.faults.scene import PATIENCE, identity


def refused(request, forward):
    return Reply(500, b'{"message": "boom"}')


def cut_off(request, forward):
    return replace(forward(request), cut=True)


class EachRequestInTurn:
    """Every request fails once. The `lasting` ones fail until the client gives up on them."""

    def __init__(self, fault, lasting):
        self.fault, self.lasting, self.failed = fault, lasting, Counter()

    def __call__(self, request, forward):
        key = identity(request)
        retried = request.is_api and request.method != "POST" and self.lasting(request)
        if self.failed[key] >= (ATTEMPTS if retried else 1):
            return forward(request)
        self.failed[key] += 1
        return self.fault(request, forward)


def is_write(request):
    return request.is_write


def is_about_the_merge(request):
    return "/policy" in request.path


@pytest.mark.parametrize(("fault", "lasting"), [(refused, is_about_the_merge), (cut_off, is_write)])
def test_a_change_lands_though_each_of_its_requests_fails_in_turn(scene, fault, lasting):
    scene.hurry()
    scene.fault = turns = EachRequestInTurn(fault, lasting)
    scene.play(scene.passes_until)
    assert {method for method, _, _ in turns.failed} == {"GET", "POST", "PUT", "PATCH", "DELETE"}
    assert any("git-upload-pack" in target for _, target, _ in turns.failed)
    scene.check()


def test_a_write_that_cannot_be_read_back_is_not_reported_as_applied(scene):
    scene.hurry()
    scene.merge_change()
    blind = set()

    def blind_after_a_write(request, forward):
        subject = "/".join(request.path.removeprefix("/admin").split("/")[:4])
        if request.is_write and "/policy" not in subject:
            blind.add(subject)
        if subject not in blind:
            return forward(request)
        # The reply to a new rule shows it as stored, so that is lost too.
        if request.is_write and (reply := forward(request)) and "_protections" not in request.path:
            return reply
        return refused(request, forward)

    scene.fault = blind_after_a_write
    assert scene.office.catch_up().failed
    assert f"failed: grant agent-{scene.ada} write on ledger" in scene.receipt()
    assert scene.office.grant(scene.ada, "ledger") != "write"
    scene.fault = passing
    scene.office.catch_up()
    scene.check()


def test_the_server_outlasts_an_outage_and_does_not_wait_for_its_timer(scene):
    scene.merge_change()
    refusals = []
    scene.fault = lambda request, forward: refusals.append(request) or refused(request, forward)
    worker = Worker(scene.office.connect(POLICYBOT_SWEEP_SECONDS="3600"))
    worker.start()
    try:
        scene.wait_until(lambda: len(refusals) > 3 * ATTEMPTS)
        scene.fault = passing
        scene.wait_until(scene.applied)
    finally:
        worker.stop(PATIENCE)
    scene.check()


def test_a_request_that_met_429_is_repeated_after_the_time_asked_for(scene):
    scene.merge_change()
    limited, waits = {}, []

    def limit_one_of_each_method(request, forward):
        if not request.is_api:
            return forward(request)
        if request.method not in limited:
            limited[request.method] = identity(request), time.monotonic()
            return Reply(429, b"{}", {"Retry-After": "1"})
        key, since = limited[request.method]
        if key == identity(request):
            waits.append(time.monotonic() - since)
        return forward(request)

    scene.fault = limit_one_of_each_method
    assert not scene.office.catch_up().failed
    assert len(waits) >= len(limited) == 5
    assert min(waits) >= 1
    scene.check()


def test_requests_that_time_out_and_land_later_are_recognised(scene):
    scene.merge_change()
    office = scene.office
    office.env["POLICYBOT_FORGE_TIMEOUT"] = "3"
    office.restart()
    slow = {"GET /info/refs", "POST /admin/users", "POST /repos", f"PUT /agent-{scene.ada}"}
    gave_up, landing = threading.Event(), []

    def stall(request, forward):
        for name in list(slow):
            method, end = name.split()
            if request.method == method and request.path.endswith(end):
                slow.discard(name)
                landing.append(landed := threading.Event())
                gave_up.wait(PATIENCE)
                forward(request)
                landed.set()
                return None
        return forward(request)

    def applied_once_the_late_ones_land():
        gave_up.set()
        assert all(landed.wait(PATIENCE) for landed in landing)
        gave_up.clear()
        return scene.applied()

    scene.fault = stall
    scene.passes_until(applied_once_the_late_ones_land)
    assert not slow
    del office.env["POLICYBOT_FORGE_TIMEOUT"]
    scene.check()


def ignoring(*fields):
    def handle(request, forward):
        if not request.is_write or not request.json.keys() & set(fields):
            return forward(request)
        return forward(
            request.with_json({k: v for k, v in request.json.items() if k not in fields})
        )

    return handle


def ignoring_collaborators(request, forward):
    ignored = request.is_write and "/collaborators/" in request.path
    return Reply(204) if ignored else forward(request)


def test_a_200_that_ignored_a_field_is_reported_as_a_failure(scene):
    scene.merge_change()
    ada, old, merge = scene.ada, scene.old, "enable_merge_whitelist"
    for fault, failures in (
        (
            ignoring("prohibit_login", "restricted", "protected_file_patterns", merge),
            [f"lock agent-{old}", f"set up the account agent-{ada}", "protect the default branch"],
        ),
        (
            ignoring(merge, "protected_file_patterns"),
            [f"grant agent-{ada} write on ledger", f"set up vault-{ada}"],
        ),
        (ignoring_collaborators, [f"grant agent-{ada} write on ledger"]),
    ):
        scene.fault = fault
        assert scene.office.catch_up().failed
        for failure in failures:
            assert f"failed: {failure}" in scene.receipt()
        scene.check_promises()
    scene.fault = passing
    scene.office.catch_up()
    scene.check()


def test_a_read_grant_that_came_out_as_write_is_taken_back(scene):
    scene.merge_change()
    scene.fault = ignoring("permission")
    assert scene.office.catch_up().failed
    assert f"failed: grant agent-{scene.ada} read on billing" in scene.receipt()
    assert scene.office.grant(scene.ada, "billing") is None
    scene.fault = passing
    scene.office.catch_up()
    scene.check()


def test_a_vault_is_not_opened_for_new_instructions_while_its_agent_still_writes(scene):
    office, old = scene.office, scene.old
    office.merge(office.propose(office.file(old, writes("billing"), instructions="Be brief.")))
    scene.fault = ignoring_collaborators
    assert office.catch_up().failed
    scene.fault = passing
    assert not office.catch_up().failed
    assert (
        "Be brief." in office.admin.api.get(f"/repos/{office.org}/vault-{old}/raw/CLAUDE.md").text
    )
    assert office.grant(old, f"vault-{old}") == "write"
    scene.check_promises()


def test_no_failed_read_of_a_sweep_leads_to_a_write(scene, monkeypatch):
    monkeypatch.setattr(observe, "VAULT_CHECK_SECONDS", 0)
    office, reads = scene.office, set()
    scene.hurry()

    def note(request, forward):
        if request.is_api and scene.old not in request.target:
            reads.add(request.target)
        return forward(request)

    scene.fault = note
    office.sweep()
    assert len(reads) > 15
    for target in sorted(reads):
        for reply in (
            Reply(500),
            Reply(200, b"{}"),
            Reply(404, b"404 page not found", {"content-type": "text/plain"}),
        ):
            struck = []

            def fail(request, forward, target=target, reply=reply, struck=struck):
                if request.target != target:
                    return forward(request)
                struck.append(request)
                return reply

            scene.fault = fail
            try:
                reported = office.sweep().failed
            except BotError:
                reported = True
            assert reported or not struck, (target, reply)
            assert list(map(str, scene.watch.writes)) == [], (target, reply)
    scene.check_promises()


def test_the_watch_notices_each_broken_promise(scene):
    office, forge = scene.office, scene.office.bot.forge
    scene.open_change()
    forge.grant(f"{office.org}/ledger", f"agent-{scene.old}", "write")
    forge.revoke(f"{office.org}/billing", f"agent-{scene.kept}")
    office.catch_up()
    claim = f"- ✅ applied: remove agent-{scene.old} from billing"
    forge.post_comment(office.policy, scene.number, f"{office.comment(scene.number)}\n{claim}")
    exposed, revoked, claimed = scene.watch.violations
    assert "whose main is not protected" in exposed
    assert "lost write on billing" in revoked
    assert "a receipt claimed" in claimed
