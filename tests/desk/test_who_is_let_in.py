"""The desk against the forge's own verdict, on a Gitea that hides its list of users."""

import sqlite3
import time
from contextlib import closing
from functools import partial

import pytest
from sqlalchemy import update

from bot.demo.process import wait_for
from bot.store.sign_ins import SignIn
from tests.api.served import served
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.forges import office_on_own_gitea
from tests.quick_gitea import with_oauth_token

pytestmark = pytest.mark.server

REPORT = "The figures are in.\n"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    # Pages of two, so that a handful of repos needs several.
    settings = "[service.explore]\nDISABLE_USERS_PAGE = true\n[api]\nMAX_RESPONSE_ITEMS = 2"
    with office_on_own_gitea(tmp_path_factory.mktemp("office"), settings) as office:
        files = office.file(office.slug("ada"), "artifact.publish", "approval.request")
        with served(office.found(files, leads=["alice"])) as running:
            yield running


def publish(api, agent):
    files = [{"path": "report.md", "content": REPORT}]
    return api.post("/artifacts", api.agent_token(agent), title="Q3", files=files).json()["id"]


def join_team(office, person, unit, repo=None):
    body = {"name": person.login, "units_map": {unit: "read"}}
    body["includes_all_repositories"] = repo is None
    team = office.admin.call("POST", f"/orgs/{office.org}/teams", json=body)["id"]
    office.admin.call("PUT", f"/teams/{team}/members/{person.login}")
    if repo:
        office.admin.call("PUT", f"/teams/{team}/repos/{office.org}/{repo}")


def reads_code_and_wikis(office, repo, person):
    join_team(office, person, "repo.wiki")
    office.give(person.login, repo, "read")


@pytest.fixture(scope="module")
def guests(api):
    """Each with whether they were given the vault's code."""
    office, vault = api.office, f"vault-{api.office.slug('ada')}"
    ways = {
        "nobody": (False, lambda person: None),
        "issues": (False, lambda person: join_team(office, person, "repo.issues", vault)),
        "wikis": (False, lambda person: join_team(office, person, "repo.wiki")),
        "other": (False, lambda person: join_team(office, person, "repo.code", "policy")),
        "code": (True, lambda person: join_team(office, person, "repo.code", vault)),
        "both": (True, partial(reads_code_and_wikis, office, vault)),
        "direct": (True, lambda person: office.give(person.login, vault, "read")),
    }
    found = []
    for name, (given, give) in ways.items():
        for restricted in (False, True):
            person = org.human(office, name + "-r" * restricted)
            give(person)
            org.edit_account(office, person.login, restricted=restricted)
            found.append((person, Guest(api, person), given))
    admin = office.gitea.create_user("root", admin=True)
    return [*found, (admin, Guest(api, admin), True)]


@pytest.fixture(scope="module")
def as_owner(api):
    """The forge as a bot that is no site admin sees it, with a repo that is not private."""
    office, owner = api.office, org.human(api.office, "owner")
    (owners,) = office.admin.call("GET", f"/orgs/{office.org}/teams/search?q=Owners")["data"]
    office.admin.call("PUT", f"/teams/{owners['id']}/members/{owner.login}")
    office.admin.call("POST", f"/orgs/{office.org}/repos", json={"name": "open"})
    return office.connect(POLICYBOT_FORGE_TOKEN=with_oauth_token(owner).token).forge


@pytest.mark.parametrize("visibility", ["public", "limited", "private"])
def test_an_agent_is_shown_to_exactly_those_who_can_read_its_vaults_files(api, guests, visibility):
    office, ada = api.office, api.office.slug("ada")
    office.admin.call("PATCH", f"/orgs/{office.org}", json={"visibility": visibility})
    paths = "/ledger", f"/artifacts/{publish(api, 'ada')}/files/report.md"
    for person, guest, given in guests:
        on_forge = person.api.get(f"/repos/{office.org}/vault-{ada}/raw/CLAUDE.md").is_success
        assert on_forge == given, person.login
        statuses = [guest.get(path).status_code for path in paths]
        assert statuses == [200 if on_forge else 403] * 2, person.login


@pytest.mark.parametrize("visibility", ["public", "limited", "private"])
def test_an_orgs_owner_finds_the_repos_that_sudo_does(api, guests, as_owner, visibility):
    office = api.office
    office.admin.call("PATCH", f"/orgs/{office.org}", json={"visibility": visibility})
    answers = set()
    for login in [person.login for person, _, _ in guests] + [as_owner.me.login, "alice"]:
        found = tuple(repo.name for repo in as_owner.readable_repos(office.org, login))
        by_sudo = api.bot.forge.readable_repos(office.org, login)
        assert found == tuple(repo.name for repo in by_sudo), login
        answers.add(found)
    assert len(answers) > 4


def test_a_readable_repo_is_found_behind_pages_of_others(api):
    office, person = api.office, org.human(api.office, "paged")
    names = [f"shelf-{number}" for number in range(6)]
    for name in names:
        office.admin.call("POST", f"/orgs/{office.org}/repos", json={"name": name, "private": True})
    for name in names[3:]:
        office.give(person.login, name, "read")
    found = api.bot.forge.readable_repos(office.org, person.login)
    assert [repo.name for repo in found] == names[3:]


def test_a_sign_in_that_names_no_account_must_be_made_again(api):
    lead = Guest(api, api.office.alice)
    assert lead.get("/").status_code == 200
    with api.bot.store.begin() as session:
        session.execute(update(SignIn).filter_by(login="alice").values(login=None, created=None))
    assert "Sign in with the forge" in lead.get("/").text
    assert Guest(api, api.office.alice).get("/").status_code == 200


def test_after_a_restore_whoever_gets_an_id_gets_nothing_that_went_with_it(api):
    office, eve = api.office, api.office.slug("eve")
    admin, lead = office.admin, Guest(api, office.alice)
    with (
        closing(sqlite3.connect(office.gitea.log.with_name("gitea.db"), timeout=60)) as live,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        live.backup(backup)
        first = org.human(office, "first")
        office.give(first.login, f"vault-{office.slug('ada')}", "read")
        signed_in = Guest(api, first)
        office.land(office.file(eve, "artifact.publish"))
        artifact = f"/artifacts/{publish(api, 'eve')}/files/report.md"
        assert lead.get(artifact).text == REPORT
        assert signed_in.get("/").status_code == 200
        ids = [org.account(office, login)["id"] for login in (first.login, f"agent-{eve}")]
        ids.append(org.api(office, "GET", f"vault-{eve}")["id"])
        then = int(time.time())
        backup.backup(live)
    wait_for(lambda: int(time.time()) > then, "the next second, in which the forge counts")

    # The same login too, so that only the time tells the two accounts apart.
    heirs = org.human(office, "first"), org.human(office, "second")
    theirs = office.add_repo("theirs")
    taken = [heir.call("GET", "/user")["id"] for heir in heirs]
    assert [*taken, org.api(office, "GET", "theirs")["id"]] == ids
    head = admin.commit(theirs, {"report.md": REPORT})
    for heir in heirs:
        office.give(heir.login, "theirs", "read")
        office.give(heir.login, f"vault-{office.slug('ada')}", "read")

    assert signed_in.get("/").status_code == 401
    # This one has the id of eve's account, and is a person all the same.
    access = Guest(api, heirs[1]).get("/access").text
    assert office.slug("ada") in access and eve not in access
    assert lead.get(artifact).status_code == 404
    files = [{"path": "more.md", "content": REPORT}]
    assert api.post("/artifacts", api.agent_token("eve"), title="Q4", files=files).is_error
    assert org.api(office, "GET", "theirs", "/branches/main")["commit"]["id"] == head
