"""A bot that is killed, loses its files, or has a second one beside it."""

import shutil
import signal
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from bot.demo.server import wait_for
from tests import forked
from tests.faults.proxy import passing
from tests.faults.scene import PATIENCE, Scene, identity


class Killer:
    """Kills the server at each write: before the forge has it, in its middle, and just after."""

    def __init__(self, scene):
        self.scene, self.kills, self.child = scene, Counter(), None
        self.env = scene.office.env | {"POLICYBOT_SWEEP_SECONDS": "3600"}

    def __call__(self, request, forward):
        if not request.is_write:
            return forward(request)
        victim, key = self.child, identity(request)
        with self.scene.watch.lock:
            if victim is None or victim is not self.child:
                return None
            if self.kills[key] == 3:
                return forward(request)
            if self.kills[key] == 1:
                self.scene.abandon(request)
            if self.kills[key] == 2:
                forward(request)
            self.kills[key] += 1
            self.stop()
            return None

    def stop(self):
        with self.scene.watch.lock:
            if self.child:
                self.child.kill()
                self.child.join()
                assert self.child.exitcode == -signal.SIGKILL
                self.child = None

    def restart_until(self, condition):
        def converged():
            # The write that fulfils the condition is a kill point too, so look between lives.
            with self.scene.watch.lock:
                if self.child is None:
                    if condition():
                        return True
                    self.child = forked.start(self.env, "serve", "--port", self.scene.office.port)
                assert self.child.is_alive()
            return False

        try:
            wait_for(converged, f"the change to be {condition.__name__}", 2 * PATIENCE)
        finally:
            self.stop()


def test_kill_9_before_during_and_after_every_write_of_a_hire_and_a_firing(scene):
    scene.fault = killer = Killer(scene)
    scene.play(killer.restart_until)
    landed = {identity(request) for request in scene.watch.writes}
    assert len(landed) >= 16
    # Two, if the write that was cut off got through: that kill was then the one after it.
    assert {killer.kills[key] for key in landed} <= {2, 3}
    scene.check()


def test_writes_that_are_cut_off_at_ever_later_moments_are_all_finished(scene):
    """The forge stops working on a request when its sender goes, and keeps what it had done."""
    cuts = Counter()

    def cut_off(request, forward):
        if not request.is_write or cuts[request.method, request.path] == 4:
            return forward(request)
        cuts[request.method, request.path] += 1
        return scene.abandon(request, 0.004 * 2.5 ** cuts[request.method, request.path])

    scene.merge_change()
    scene.hurry()
    scene.fault = cut_off
    scene.passes_until(scene.applied)
    assert cuts["POST", f"/repos/{scene.office.org}/vault-{scene.ada}/contents"]
    scene.check()


def test_a_vault_whose_first_commit_was_cut_off_is_finished(scene):
    office, vault = scene.office, f"vault-{scene.ada}"

    def cut_off(request, forward):
        return scene.abandon(request) if request.path.endswith("/contents") else forward(request)

    scene.merge_change()
    scene.fault = cut_off
    assert office.catch_up().failed
    assert office.admin.call("GET", f"/repos/{office.org}/{vault}")["empty"]
    assert office.admin.call("GET", f"/repos/{office.org}/{vault}/git/refs/heads/main")

    scene.fault = passing
    assert not office.catch_up().failed
    scene.check()


def test_init_finishes_a_policy_repo_whose_first_commit_was_cut_off(office):
    scene = Scene(office)

    def cut_off(request, forward):
        return scene.abandon(request) if request.path.endswith("/contents") else forward(request)

    scene.fault = cut_off
    assert office.cli("init", "--approver", "alice").returncode == 2
    assert office.admin.call("GET", f"/repos/{office.policy}")["empty"]

    scene.fault = passing
    done = office.cli("init", "--approver", "alice")
    assert done.returncode == 0, done.stdout + done.stderr
    office.give("bob", "policy", "write")
    office.land(office.file(scene.ada))
    assert office.grant(scene.ada, f"vault-{scene.ada}")


def test_apply_beside_a_running_server_makes_each_write_once(scene):
    scene.merge_change()
    office, started = scene.office, {}

    with ThreadPoolExecutor() as pool:

        def start_apply_during_the_hire(request, forward):
            if str(request) == "POST /admin/users" and not started:
                started["apply"] = pool.submit(office.cli, "apply")
                # Only `apply` asks who it is from now on: the server has started.
                assert asked.wait(PATIENCE)
            elif request.path == "/user" and started:
                asked.set()
            return forward(request)

        asked = threading.Event()
        scene.fault = start_apply_during_the_hire
        with office.serving(POLICYBOT_FORGE_TIMEOUT=str(PATIENCE)):
            scene.wait_until(scene.applied)
            done = started["apply"].result(PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(Counter(map(identity, scene.watch.writes)).values()) == {1}
    scene.check()


def test_a_deleted_mirror_is_fetched_again_by_a_running_bot_and_by_a_new_one(scene):
    office = scene.office
    mirror = office.folder / "data" / "mirror.git"
    scene.open_change()
    with office.serving():
        scene.wait_until(scene.reviewed)
        shutil.rmtree(mirror)
        # A squash leaves the reviewed head off main, so it has to be fetched by itself.
        scene.merge("squash")
        scene.wait_until(scene.applied)
    shutil.rmtree(mirror)
    scene.check()
    assert (mirror / "HEAD").exists()


def test_with_its_database_deleted_the_bot_changes_nothing_and_says_what_to_run(scene):
    office = scene.office
    office.restart()
    scene.open_change()
    with office.serving() as server:
        scene.wait_until(scene.reviewed)
        scene.watch.writes.clear()
        for file in (office.folder / "data").glob("policybot.db*"):
            file.unlink()
        scene.wait_until(lambda: server.log.read_text().count("run `policybot trust`") >= 2)
        health = f"{server.url}/healthz"
        scene.wait_until(lambda: httpx.get(health, trust_env=False).status_code == 503)
        scene.merge()

    for command in ("apply", "init"):
        refusal = office.cli(command)
        assert refusal.returncode == 2
        assert "`policybot trust`" in refusal.stderr
        assert "Traceback" not in refusal.stderr
    assert scene.watch.writes == []

    trusted = office.cli("trust", "--yes")
    assert trusted.returncode == 0, trusted.stderr
    assert not office.sweep().failed
    scene.check(receipt=False)


def test_a_restored_backup_catches_up_with_the_merges_since(scene):
    office = scene.office
    database, backup = office.folder / "data" / "policybot.db", office.folder / "backup.db"
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(backup)) as copy:
        live.backup(copy)
    scene.merge_change()
    office.catch_up()
    office.restart()
    shutil.rmtree(database.parent)
    database.parent.mkdir()
    shutil.copy(backup, database)

    # The backup knows nothing of the account and the vault that were made after it.
    assert office.cli("trust", "--yes").returncode == 0
    assert not office.sweep().failed
    scene.check()
