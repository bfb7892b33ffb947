"""`doctor` and `init` name each way of setting a forge up that the bot cannot work with."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from bot.demo.office import GITEA_SETTINGS
from bot.demo.server import wait_for
from bot.setup.doctor import examine
from tests import forked
from tests.e2e.forges import office_on_own_gitea
from tests.e2e.office import Office, reads, writes
from tests.e2e.test_init import init, make_repo

pytestmark = pytest.mark.server


@contextmanager
def office_with(ini, folder):
    with office_on_own_gitea(folder, f"{GITEA_SETTINGS}\n{ini}\n") as office:
        yield office.use_personal_token()


def doctor(office, status="problem", trials=True):
    found = examine(office.bot, trials=trials, patience=0)
    return [f"{c.name}: {c.text}. {c.fix}" for c in found if c.status == status]


def refusal(office):
    done = office.cli("init", "--approver", "alice")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    return line


def enrol(office, login):
    """No API sets a second factor up, and the forge asks only whether there is one."""
    user_id = office.admin.call("GET", f"/users/{login}")["id"]
    with closing(sqlite3.connect(office.gitea.log.with_name("gitea.db"), timeout=20)) as db, db:
        db.execute("INSERT INTO two_factor (uid, secret) VALUES (?, '')", [user_id])


def test_enforced_two_factor_is_named_whether_or_not_the_bot_has_enrolled(tmp_path):
    with office_with("[security]\nTWO_FACTOR_AUTH = enforced", tmp_path) as office:
        shut_out = "`TWO_FACTOR_AUTH = enforced`, and hides every repo from policybot"
        # The org has no repo yet, so only the trial can show it.
        assert any(shut_out in line for line in doctor(office))
        for kind in ("users", "repos"):
            assert office.admin.call("GET", f"/{kind}/search?q=policybot-doctor")["data"] == []
        assert shut_out in refusal(office)
        (line,) = doctor(office, trials=False)
        assert shut_out in line and "[security]" in line

        for login in ("policybot", office.admin.login):
            enrol(office, login)
        ada = office.slug("ada")
        office.add_repo("billing")
        said = init(office, office.office_yaml() | office.file(ada, reads("billing")))
        limit = "`TWO_FACTOR_AUTH = enforced` and agents cannot enrol"
        assert limit in said
        for trials in (True, False):
            assert sum(limit in line for line in doctor(office, trials=trials)) == 1

        assert not office.sweep().failed
        agent = office.agent(ada)
        assert agent.api.get(f"/repos/{office.org}/billing/pulls").status_code == 404
        assert (agent.clone(f"{office.org}/billing", tmp_path / "clone").folder / ".git").exists()

        people = {name: getattr(office, name) for name in ("alice", "bob", "carol")}
        shared = Office(office.gitea, people | {"policybot": office.admin}, tmp_path / "2", forked)
        with shared.cleanup:
            enrolling_lets_the_machine_account_in(shared.share_account())


def enrolling_lets_the_machine_account_in(office):
    office.add_repo("billing")
    assert f"Sign in as {office.slug('bot')}, and enrol it" in refusal(office)
    enrol(office, office.slug("bot"))
    office.found(office.file("ada", reads("billing")))

    def named(trials):
        return sum("has not enrolled" in line for line in doctor(office, trials=trials))

    assert (named(trials=True), named(trials=False)) == (1, 1)
    enrol(office, office.machine.login)
    assert named(trials=True) == 0


def test_without_git_over_http_init_creates_nothing_and_both_name_the_setting(tmp_path):
    with office_with("[repository]\nDISABLE_HTTP_GIT = true", tmp_path) as office:
        assert "Set `DISABLE_HTTP_GIT = false` under [repository]" in refusal(office)
        assert office.admin.call("GET", f"/orgs/{office.org}/repos") == []
        (line,) = doctor(office)
        assert "Set `DISABLE_HTTP_GIT = false` under [repository]" in line


def test_without_webhooks_and_the_list_of_users_the_timer_does_the_main_job(tmp_path):
    ini = "[security]\nDISABLE_WEBHOOKS = true\n[service.explore]\nDISABLE_USERS_PAGE = true"
    with office_with(ini, tmp_path) as office:
        ada = office.slug("ada")
        office.add_repo("billing")
        office.admin.call("POST", f"/orgs/{office.org}/repos", json={"name": "policy"})
        office.admin.commit(office.policy, office.office_yaml())

        done = office.cli("init")
        assert done.returncode == 0, done.stderr
        assert "`DISABLE_WEBHOOKS = true`" in done.stdout and "up to 300 seconds" in done.stdout
        assert "Installed the webhook" not in done.stdout
        (line,) = doctor(office, trials=False)
        assert "policybot may not be running" in line

        with office.serving(POLICYBOT_SWEEP_SECONDS="2"):
            number = office.bob.open_pull(office.policy, office.file(ada, writes("billing")))
            wait_for(lambda: office.state(number) == "success", "the review")
            office.merge(number)
            wait_for(lambda: office.grant(ada, "billing") == "write", "the grant")
            assert doctor(office) == []
            (line,) = doctor(office, "warning", trials=False)
        assert "DISABLE_WEBHOOKS" in line and "POLICYBOT_SWEEP_SECONDS" in line


@pytest.fixture
def git_with_sha256():
    """Gitea offers SHA-256 only with git 2.42, though older ones have it too."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        git = Path(folder, "git")
        git.write_text(
            '#!/bin/sh\n[ "$*" = version ] && exec echo "git version 2.42.0"\n'
            f'exec {shutil.which("git")} "$@"\n'
        )
        for path in (git, git.parent):
            path.chmod(0o755)
        yield git


def test_sha256_is_named_in_the_policy_repo_and_is_no_obstacle_elsewhere(git_with_sha256, tmp_path):
    ini = f"[git]\nPATH = {git_with_sha256}\n[git.config]\ninit.defaultObjectFormat = sha256"
    with office_with(ini, tmp_path) as office:
        ada, repos = office.slug("ada"), f"/orgs/{office.org}/repos"
        office.admin.call("POST", repos, json={"name": "policy", "object_format_name": "sha256"})
        office.admin.commit(office.policy, office.office_yaml())

        (line,) = doctor(office)
        for text in (line, refusal(office)):
            assert "uses the object format SHA-256" in text and "object format sha1" in text

        office.admin.call("PATCH", f"/repos/{office.policy}", json={"name": "old"})
        billing = office.add_repo("billing", auto_init=False, object_format_name="sha256")
        office.admin.commit(billing, {"README.md": "Hello\n"})
        office.found(office.file(ada, writes("billing")))
        formats = {r["name"]: r["object_format_name"] for r in office.admin.call("GET", repos)}
        assert formats["policy"] == formats[f"vault-{ada}"] == "sha1"
        assert (formats["billing"], office.grant(ada, "billing")) == ("sha256", "write")


def test_pull_requests_are_switched_on_in_the_policy_repo_even_after_main_has_moved(office):
    def has_pulls():
        return office.admin.call("GET", f"/repos/{office.policy}")["has_pull_requests"]

    def switch_off():
        office.admin.call("PATCH", f"/repos/{office.policy}", json={"has_pull_requests": False})

    ada = office.slug("ada")
    make_repo(office, office.office_yaml())
    switch_off()
    init(office)
    assert has_pulls()

    office.merge(office.propose(office.file(ada)))
    switch_off()
    (line,) = [line for line in doctor(office, trials=False) if line.startswith("policy")]
    assert "still to do" in line and "pull requests" in line and "policybot init" in line

    init(office)
    assert has_pulls()
    assert list(office.bot.in_force().policy.agents) == [ada]


def test_a_forge_without_pull_requests_fails_init_with_the_setting(tmp_path):
    with office_with("[repository]\nDISABLED_REPO_UNITS = repo.pulls", tmp_path) as office:
        done = office.cli("init", "--approver", "alice")
    assert done.returncode == 1, done.stderr
    assert "take repo.pulls out of DISABLED_REPO_UNITS" in done.stdout


def test_an_adopted_accounts_team_is_named_before_any_sweep_has_written(office):
    ada, robot = office.slug("ada"), office.gitea.create_user(f"Robot_{office.tag}").login
    team = {"name": "devs", "permission": "write", "units": ["repo.code"]}
    team_id = office.admin.call("POST", f"/orgs/{office.org}/teams", json=team)["id"]
    for login in (robot, "carol"):
        office.admin.call("PUT", f"/teams/{team_id}/members/{login}")

    said = init(office, office.office_yaml(adopt={ada: robot.lower()}) | office.file(ada))

    assert f"Remove {robot} from devs" in said
    (line,) = [line for line in doctor(office, trials=False) if line.startswith("teams")]
    assert f"{robot} is in the team devs" in line
