"""Repos in every state that a forge knows, in one office: none of them stops another."""

from types import SimpleNamespace

import pytest

from bot.demo.process import wait_for
from tests.e2e import org
from tests.e2e.forges import office_on_own_gitea
from tests.e2e.office import reads, writes

pytestmark = pytest.mark.server

REPOS = ["archived", "renamed", "moved", "remade", "MixedCase", "crowded", "trunk"]
# Pages of two make every list longer than a page. A mirror's source is this same forge.
SETTINGS = """\
[api]
MAX_RESPONSE_ITEMS = 2
[migrations]
ALLOW_LOCALNETWORKS = true
"""


@pytest.fixture(scope="module")
def cast(tmp_path_factory):
    with office_on_own_gitea(tmp_path_factory.mktemp("office"), SETTINGS) as office:
        yield _hire_into(office)


def _hire_into(office):
    ada = office.slug("ada")
    for name in REPOS:
        office.add_repo(name)
    office.add_repo("empty", auto_init=False)
    org.add_rule(office, "empty", "*", enable_push=True, required_approvals=2)
    org.api(office, "PATCH", "archived", archived=True)
    office.admin.call("POST", "/user/repos", json={"name": "source", "auto_init": True})
    mirror = {
        "clone_addr": f"{office.gitea.url}/{office.admin.login}/source.git",
        "repo_owner": office.org,
        "repo_name": "mirror",
        "mirror": True,
        "private": True,
    }
    office.admin.call("POST", "/repos/migrate", json=mirror)
    crowd = [org.human(office, f"Writer{number}") for number in range(3)]
    for person in crowd:
        office.give(person.login, "crowded", "write")
    names = [name.replace("MixedCase", "mixedCASE") for name in office.fields["repos"]]
    names += ["mirror", "unborn"]
    office.found(repos=names)
    hire = office.land(office.file(ada, writes(*names)))
    return SimpleNamespace(office=office, slug=ada, ada=office.agent(ada), hire=hire, crowd=crowd)


@pytest.fixture
def office(cast):
    yield cast.office
    org.assert_settled(cast.office)


def receipt(cast, repo):
    lines = cast.office.comment(cast.hire).splitlines()
    (line,) = [line for line in lines if f"grant {cast.ada.login} write on {repo}" in line]
    return line


def assert_writes_behind_protection(cast, repo, branch="main"):
    assert cast.office.can_push(cast.ada, repo, f"{cast.slug}/topic")
    assert not cast.office.can_push(cast.ada, repo, branch)
    assert cast.office.can_push(cast.office.carol, repo, branch)


def test_an_empty_repo_gives_read_until_its_first_commit(office, cast):
    assert "withheld" in receipt(cast, "empty")
    assert "push a first commit" in receipt(cast, "empty")
    assert office.grant(cast.slug, "empty") == "read"
    assert list(org.rules(office, "empty")) == ["*"]

    assert office.can_push(office.carol, "empty")
    wait_for(lambda: not org.api(office, "GET", "empty")["empty"] or None, "the first commit", 30)
    org.sweep(office)

    assert "applied" in receipt(cast, "empty")
    assert org.rules(office, "empty")["*"]["required_approvals"] == 2
    assert_writes_behind_protection(cast, "empty")


def test_an_archived_repo_gives_read_until_it_is_brought_back(office, cast):
    assert "withheld" in receipt(cast, "archived")
    assert "is archived" in receipt(cast, "archived")
    assert office.grant(cast.slug, "archived") == "read"
    org.api(office, "PATCH", "archived", archived=False)
    org.sweep(office)
    assert "applied" in receipt(cast, "archived")
    assert_writes_behind_protection(cast, "archived")


def test_a_mirror_gives_read_and_gets_no_rule(office, cast):
    assert "withheld" in receipt(cast, "mirror")
    assert "is a mirror" in receipt(cast, "mirror")
    assert office.grant(cast.slug, "mirror") == "read"
    assert org.rules(office, "mirror") == {}


def test_a_repo_that_does_not_exist_yet_is_granted_once_it_does(office, cast):
    assert "there is no repo" in receipt(cast, "unborn")
    office.add_repo("unborn")
    office.fields["repos"].pop()
    org.sweep(office)
    assert "applied" in receipt(cast, "unborn")
    assert_writes_behind_protection(cast, "unborn")


def test_letter_case_does_not_matter(office, cast):
    assert_writes_behind_protection(cast, "MixedCase")


def test_writers_beyond_the_first_page_keep_pushing(office, cast):
    assert all(office.can_push(person, "crowded") for person in cast.crowd)
    assert_writes_behind_protection(cast, "crowded")


def test_protection_follows_a_new_default_branch(office, cast):
    org.api(office, "POST", "trunk", "/branches", new_branch_name="release/next")
    org.api(office, "PATCH", "trunk", default_branch="release/next")
    org.sweep(office)
    assert_writes_behind_protection(cast, "trunk", "release/next")


def test_a_renamed_repo_keeps_its_grants_and_its_old_name_inherits_none(office, cast):
    org.api(office, "PATCH", "renamed", name="newname")
    office.add_repo("renamed")
    office.fields["repos"].pop()
    assert "renamed was renamed to newname" in org.said(org.sweep(office), "notice")
    assert office.grant(cast.slug, "renamed") is None
    assert_writes_behind_protection(cast, "newname")


def test_a_transferred_repo_loses_its_agents(office, cast):
    office.admin.call("POST", "/orgs", json={"username": "elsewhere"})
    org.api(office, "POST", "moved", "/transfer", new_owner="elsewhere")
    assert cast.ada.api.get("/repos/elsewhere/moved").status_code == 200
    assert "transferred to elsewhere/moved" in org.said(org.sweep(office), "withheld")
    assert cast.ada.api.get("/repos/elsewhere/moved").status_code == 404
    assert office.carol.api.get("/repos/elsewhere/moved").status_code == 200


def test_a_repo_made_again_inherits_nothing_until_trust_binds_it(office, cast):
    org.api(office, "DELETE", "remade")
    assert f"there is no repo {office.org}/remade" in org.said(org.sweep(office), "withheld")
    office.add_repo("remade")
    office.fields["repos"].pop()
    assert "`policybot trust` binds the new repo" in org.said(org.sweep(office), "withheld")
    assert office.grant(cast.slug, "remade") is None

    assert "remade is the repo with id" in org.trust(office)
    org.sweep(office)

    assert_writes_behind_protection(cast, "remade")


def test_renaming_a_repo_in_the_policy_too_leaves_no_gap(office, cast):
    org.api(office, "PATCH", "crowded", name="busy")
    with org.requests(office) as sent:
        office.land(office.office_yaml(repos=["busy"]) | office.file(cast.slug, writes("busy")))
    assert [m for m, path in sent if "/busy/" in path and m != "GET"] == []
    assert office.grant(cast.slug, "busy") == "write"
    assert office.grant(cast.slug, "trunk") is None
    org.sweep(office)


def test_read_on_a_repo_that_takes_no_rule_is_simply_applied(office, cast):
    number = office.land(
        office.office_yaml(repos=["mirror"]) | office.file(cast.slug, reads("mirror"))
    )
    assert f"applied: grant {cast.ada.login} read on mirror" in office.comment(number)
    assert "protect the default branch" not in office.comment(number)
    assert org.said(org.sweep(office), "withheld") == ""
