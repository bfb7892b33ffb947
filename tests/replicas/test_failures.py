"""A replica dies, a lock's connection is cut, the database restarts."""

import threading

import pytest

from bot.demo.server import wait_for
from bot.reconcile import passes
from bot.store.database import LockLostError
from bot.trust import judging
from tests.faults.scene import PATIENCE, Scene


@pytest.fixture
def scene(office):
    return Scene(office).found()


def stall_first(scene, matches, *, lands):
    """The first matching request is left hanging. Returns an event that says when."""
    hanging, release, first = threading.Event(), threading.Event(), threading.Lock()

    def fault(request, forward):
        if not (matches(request) and first.acquire(blocking=False)):
            return forward(request)
        if lands:
            forward(request)
        hanging.set()
        release.wait(PATIENCE)
        return None

    scene.fault = fault
    scene.office.cleanup.callback(release.set)
    return hanging


def test_one_killed_in_the_middle_of_applying_is_finished_by_the_other(scene, start_replica):
    office = scene.office
    scene.open_change()
    office.catch_up()
    doomed = start_replica()
    # With its account made and the reply unread, nothing but the nonce knows of the hire.
    hanging = stall_first(scene, lambda r: str(r) == "POST /admin/users", lands=True)
    scene.merge()
    doomed.deliver(scene.number)
    assert hanging.wait(PATIENCE)
    start_replica(settled=False)
    assert not scene.applied()

    doomed.kill()

    scene.wait_until(scene.applied)
    scene.check()


def test_a_delivery_that_dies_with_its_replica_is_made_good_by_the_other(scene, start_replica):
    scene.open_change()
    scene.office.catch_up()
    doomed, _ = start_replica(), start_replica()
    scene.merge()
    hanging = stall_first(scene, lambda request: "/info/refs" in request.target, lands=False)
    doomed.deliver(scene.number)
    assert hanging.wait(PATIENCE)

    doomed.kill()

    scene.wait_until(scene.applied)
    scene.check()


def test_a_server_outlives_a_restart_of_the_database(scene, start_replica, postgres):
    scene.open_change()
    scene.office.catch_up()
    replica = start_replica()

    postgres.stop()
    try:
        scene.merge()
        replica.deliver(scene.number)
        wait_for(lambda: "the database failed" in replica.server.log.read_text(), "a complaint")
    finally:
        postgres.start()

    scene.wait_until(scene.applied)
    scene.check()
    log = replica.server.log.read_text()
    assert "Traceback" not in log
    assert postgres.password not in log


def test_a_pass_that_loses_its_lock_writes_nothing_more_to_the_forge(scene, postgres):
    office = scene.office
    scene.merge_change()
    judging.advance(office.bot)

    def cut_after_revoking(what, done, total):
        if what == "Revoking" and done == total:
            postgres.cut_locks(office.env["POLICYBOT_DATABASE_URL"])
            scene.watch.writes.clear()

    with pytest.raises(LockLostError):
        passes.reconcile(office.bot, progress=cut_after_revoking)
    assert scene.watch.writes == []

    with office.bot.store.lock("reconcile"):
        postgres.cut_locks(office.env["POLICYBOT_DATABASE_URL"])
        with pytest.raises(LockLostError):
            office.bot.forge.post_comment(office.policy, scene.number, "Too late")

    scene.passes_until(scene.applied)
    scene.check()
