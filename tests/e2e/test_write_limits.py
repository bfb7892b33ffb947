"""What `forge.write` and `forge.read` leave open beside the default branch, tried with real git."""

import html
import secrets
from types import SimpleNamespace

import pytest

from tests.e2e import org
from tests.e2e.office import reads, writes

WORKFLOW = {".gitea/workflows/release.yml": "on: push\n"}


@pytest.fixture(scope="module")
def cast(new_office):
    office = new_office()
    ada, bea = office.slug("ada"), office.slug("bea")
    for name in ("app", "lib", "tagged", "looked-at", "closed"):
        office.add_repo(name)
    for branch in ("release/2.0", "stable"):
        org.api(office, "POST", "app", "/branches", new_branch_name=branch)
    org.add_rule(office, "app", "release/*", enable_push=True, required_approvals=1)
    org.add_rule(office, "app", "stable", enable_push=True)
    org.add_rule(office, "closed", "**", enable_push=True)
    office.give("bob", "tagged", "write")
    tag_rule(office, "tagged", "*", "bob")
    for name in ("lib", "looked-at"):
        office.carol.commit(f"{office.org}/{name}", WORKFLOW)
    office.found()
    hire = office.propose(
        office.file(ada, writes("app", "lib", "tagged", "closed"), reads("looked-at"))
        | office.file(bea, writes("app"))
    )
    review = office.comment(hire).replace("`", "")
    office.merge(hire)
    office.catch_up()
    agents = {"ada": office.agent(ada), "bea": office.agent(bea)}
    return SimpleNamespace(office=office, slug=ada, hire=hire, review=review, **agents)


@pytest.fixture
def office(cast):
    yield cast.office
    org.assert_settled(cast.office)


def tag_rule(office, repo, pattern, *logins):
    body = {"name_pattern": pattern, "whitelist_usernames": logins}
    return org.api(office, "POST", repo, "/tag_protections", **body)["id"]


def can_tag(office, person, repo, name):
    clone = person.clone(f"{office.org}/{repo}", office.folder / secrets.token_hex(4))
    pushed = clone.push(f"HEAD:refs/tags/{name}").returncode == 0
    if pushed:
        assert clone.push(f":refs/tags/{name}").returncode == 0
    return pushed


def test_an_agent_makes_no_tag_named_like_a_protected_branch(office, cast):
    for name in ("main", "origin/main", "release/2.0", "stable"):
        assert not can_tag(office, cast.ada, "app", name), name
    repo = f"/repos/{office.org}/app"
    assert cast.ada.api.post(f"{repo}/tags", json={"tag_name": "main"}).is_error
    release = {"tag_name": "main", "target_commitish": "stable"}
    assert cast.ada.api.post(f"{repo}/releases", json=release).is_error
    draft = cast.ada.call("POST", f"{repo}/releases", json=release | {"draft": True})
    assert cast.ada.api.patch(f"{repo}/releases/{draft['id']}", json={"draft": False}).is_error
    assert org.api(office, "GET", "app", "/tags") == []


def test_other_tags_stay_open_and_humans_make_any(office, cast):
    assert can_tag(office, cast.ada, "app", "release/2x0")
    assert can_tag(office, office.carol, "app", "stable")


def test_tag_rules_follow_branches_and_writers_and_come_back(office, cast):
    org.api(office, "POST", "app", "/branches", new_branch_name="release/3.0")
    office.give("alice", "app", "write")
    for rule in org.api(office, "GET", "app", "/tag_protections"):
        if "main" in rule["name_pattern"]:
            org.api(office, "DELETE", "app", f"/tag_protections/{rule['id']}")
    org.sweep(office)
    assert not any(can_tag(office, cast.ada, "app", name) for name in ("main", "release/3.0"))
    assert can_tag(office, office.alice, "app", "stable")


def test_the_owners_tag_rule_is_not_loosened_and_must_not_admit_the_agent(office, cast):
    assert not can_tag(office, office.carol, "tagged", "main")
    rule = tag_rule(office, "tagged", "/a/", cast.ada.login)

    assert "lets it make a tag named main" in org.said(org.sweep(office), "withheld")
    assert office.grant(cast.slug, "tagged") == "read"

    org.api(office, "DELETE", "tagged", f"/tag_protections/{rule}")
    org.sweep(office)
    assert office.grant(cast.slug, "tagged") == "write"


def test_two_agents_land_nothing_on_any_branch_with_a_rule(office, cast):
    repo = f"{office.org}/app"
    clone = cast.ada.clone(repo, office.folder / "app")
    clone.commit({"new": "new\n"})
    for branch in ("release/2.0", "release/new", "stable"):
        assert clone.push(f"HEAD:refs/heads/{branch}").returncode, branch
    number = org.pull(office, cast.ada, "app", "release/2.0")
    cast.bea.approve(repo, number)
    assert not org.can_merge(office, office.carol, "app", number)
    office.carol.approve(repo, number)
    assert not org.can_merge(office, cast.bea, "app", number)
    assert org.can_merge(office, office.carol, "app", number)
    assert office.can_push(office.carol, "app", "stable")


def test_what_stays_open_is_what_the_review_says(office, cast):
    repo = f"/repos/{office.org}/app"
    theirs = org.pull(office, office.carol, "app", "main")
    head = org.api(office, "GET", "app", f"/pulls/{theirs}")["head"]
    comment = office.carol.call("POST", f"{repo}/issues/{theirs}/comments", json={"body": "No"})
    assert office.can_push(cast.ada, "app", "mine")
    tries = {
        "publish releases": ("POST", "releases", {"tag_name": "v1"}),
        "post any commit status": ("POST", f"statuses/{head['sha']}", {"state": "success"}),
        "rewrite their comments": ("PATCH", f"issues/comments/{comment['id']}", {"body": "Yes"}),
        "close people's pull requests": ("PATCH", f"pulls/{theirs}", {"state": "closed"}),
        "delete any branch without a rule": ("DELETE", f"branches/{head['ref']}", None),
        "rename a branch of its own": ("PATCH", "branches/mine", {"name": "release/9"}),
    }
    for words, (method, path, body) in tries.items():
        assert cast.ada.api.request(method, f"{repo}/{path}", json=body).is_success, words
        assert words in html.unescape(cast.review)
    org.sweep(office)


def test_an_approval_outlasts_a_retargeting_as_the_review_says(office, cast):
    number = org.pull(office, office.carol, "app", "release/2.0")
    org.api(office, "POST", "app", "/branches", new_branch_name="scratch")
    path = f"/repos/{office.org}/app/pulls/{number}"

    cast.ada.call("PATCH", path, json={"base": "scratch"})
    cast.ada.approve(f"{office.org}/app", number)
    cast.ada.call("PATCH", path, json={"base": "release/2.0"})

    assert org.can_merge(office, office.carol, "app", number)
    assert "stay counted if it then retargets the pull request" in cast.review


def test_read_adds_no_rule(office, cast):
    assert office.grant(cast.slug, "looked-at") == "read"
    assert org.rules(office, "looked-at") == {}
    assert org.api(office, "GET", "looked-at", "/tag_protections") == []


def test_a_reader_is_taken_off_the_owners_approvers_and_nothing_else_changes(office, cast):
    listed = ["carol", cast.ada.login]
    approvers = {"enable_approvals_whitelist": True, "approvals_whitelist_username": listed}
    org.add_rule(office, "looked-at", enable_push=True, **approvers)
    org.sweep(office)
    rule = org.rules(office, "looked-at")["main"]
    assert rule["approvals_whitelist_username"] == ["carol"]
    assert not rule["enable_push_whitelist"]
    org.api(office, "DELETE", "looked-at", "/branch_protections/main")


def test_the_review_warns_of_what_the_rules_cost(cast):
    assert cast.review.count("has workflows") == 1
    assert "lib has workflows, and once main has a rule" in cast.review
    assert f"the rule ** of closed covers the branches under {cast.slug}/" in cast.review
