"""Protection on repos as real orgs have them, all in one office, judged by pushes and merges."""

from types import SimpleNamespace

import pytest

from tests.e2e import org
from tests.e2e.office import reads, writes

REPOS = ["exact", "glob", "release", "teams", "mixed", "admins", "plain", "docs", "shadowed"]
REVIEWED = {
    "required_approvals": 1,
    "enable_status_check": True,
    "status_check_contexts": ["ci"],
    "dismiss_stale_approvals": True,
}


@pytest.fixture(scope="module")
def cast(new_office):
    office = new_office()
    ada, bea = office.slug("ada"), office.slug("bea")
    releaser, dan, eve = (org.human(office, name) for name in ("releaser", "dan", "eve"))
    office.add_repo("legacy", default_branch="master")
    for name in [*REPOS, "hidden"]:
        office.add_repo(name)
    office.found(office.file(ada) | office.file(bea))

    org.add_rule(office, "exact", **REVIEWED)
    org.add_rule(office, "glob", "*", enable_push=True, **REVIEWED)
    office.give(releaser.login, "release", "write")
    org.add_rule(
        office,
        "release",
        enable_push=True,
        enable_push_whitelist=True,
        push_whitelist_usernames=[releaser.login],
    )
    org.add_team(office, "devs", ["teams"], [dan.login])
    org.add_team(office, "both", ["mixed"], [eve.login, f"agent-{bea}"])
    org.add_team(office, "keepers", ["admins"], [f"agent-{bea}"], "admin")
    org.add_rule(office, "docs", unprotected_file_patterns="docs/**")
    org.add_rule(office, "shadowed", "*", enable_push=True)
    org.add_rule(office, "shadowed", "main")

    hire = office.land(
        office.file(ada, writes("legacy", *REPOS))
        | office.file(bea, writes("exact", "admins"), reads("mixed"))
    )
    agents = {"ada": office.agent(ada), "bea": office.agent(bea)}
    return SimpleNamespace(
        office=office, slug=ada, hire=hire, releaser=releaser, dan=dan, eve=eve, **agents
    )


@pytest.fixture
def office(cast):
    yield cast.office
    org.assert_settled(cast.office)


def test_a_default_branch_called_master_is_the_one_protected(office, cast):
    assert list(org.rules(office, "legacy")) == ["master"]
    assert not office.can_push(cast.ada, "legacy", "master")
    assert office.can_push(office.carol, "legacy", "master")
    number = org.pull(office, cast.ada, "legacy", "master")
    assert not org.can_merge(office, cast.ada, "legacy", number)
    assert org.can_merge(office, office.carol, "legacy", number)


def test_an_exact_rule_keeps_its_checks_and_an_agents_approval_does_not_count(office, cast):
    repo = f"{office.org}/exact"
    assert org.rules(office, "exact")["main"].items() >= REVIEWED.items()
    assert not office.can_push(office.carol, "exact")
    number = org.pull(office, cast.ada, "exact")
    head = cast.ada.head(repo, number)
    org.api(office, "POST", "exact", f"/statuses/{head}", context="ci", state="success")
    cast.bea.approve(repo, number)
    assert not org.can_merge(office, office.carol, "exact", number)
    office.carol.approve(repo, number)
    assert not org.can_merge(office, cast.bea, "exact", number)
    assert org.can_merge(office, office.carol, "exact", number)


@pytest.mark.parametrize(("repo", "names"), [("glob", ["*"]), ("shadowed", ["*", "main"])])
def test_a_glob_rule_is_closed_to_agents_where_it_stands(office, cast, repo, names):
    assert sorted(org.rules(office, repo)) == names
    assert org.rules(office, "glob")["*"].items() >= REVIEWED.items()
    assert not office.can_push(cast.ada, repo)
    assert office.can_push(cast.ada, repo, f"{cast.slug}/topic")
    assert office.can_push(office.carol, repo)


def test_a_release_bot_stays_the_only_one_who_pushes(office, cast):
    assert office.can_push(cast.releaser, "release")
    assert not office.can_push(office.carol, "release")
    assert not office.can_push(cast.ada, "release")


def test_deploy_keys_push_exactly_where_they_could_before(office):
    rules = ("plain", "main"), ("glob", "*"), ("release", "main")
    flags = [org.rules(office, repo)[name]["push_whitelist_deploy_keys"] for repo, name in rules]
    assert flags == [True, True, False]


def test_a_human_can_still_force_push_where_there_was_no_rule(office, tmp_path):
    clone = office.carol.clone(f"{office.org}/plain", tmp_path)
    clone.git("commit", "--amend", "--message", "Reworded")
    assert clone.push("+HEAD:refs/heads/main").returncode == 0


def test_a_team_of_humans_keeps_pushing_and_merging(office, cast):
    assert office.can_push(cast.dan, "teams")
    assert org.can_merge(office, cast.dan, "teams", org.pull(office, cast.ada, "teams"))


def test_a_team_with_an_agent_inside_admits_only_its_humans_and_is_reported(office, cast):
    assert office.can_push(cast.eve, "mixed")
    assert not office.can_push(cast.bea, "mixed")
    number = org.pull(office, cast.ada, "mixed")
    assert not org.can_merge(office, cast.bea, "mixed", number)
    assert org.can_merge(office, cast.eve, "mixed", number)
    assert f"{cast.bea.login} is in the team both (write)" in org.said(office.sweep(), "notice")


def test_a_team_does_not_hide_a_raised_grant(office, cast):
    office.give(cast.bea.login, "mixed", "write")
    org.sweep(office)
    assert office.grant(office.slug("bea"), "mixed") == "read"


def test_write_is_withheld_from_an_agent_in_an_admin_team(office, cast):
    receipt = office.comment(cast.hire)
    assert f"withheld: grant {cast.bea.login} write on admins" in receipt
    assert "admin through the team keepers" in receipt
    assert not office.can_push(cast.bea, "admins")


def test_write_waits_for_a_rule_that_only_its_owners_can_mend(office, cast):
    repo, reason = "docs", "clear the unprotected file"
    line = f"grant {cast.ada.login} write on {repo}"
    assert f"withheld: {line}" in office.comment(cast.hire)
    assert reason in office.comment(cast.hire)
    assert office.grant(cast.slug, repo) == "read"

    org.edit_rule(office, repo, unprotected_file_patterns="")
    org.sweep(office)

    assert f"applied: {line}" in office.comment(cast.hire)
    assert office.can_push(cast.ada, repo, "topic")
    assert not office.can_push(cast.ada, repo)


def test_the_sweep_undoes_drift_in_protection(office, cast):
    org.api(office, "DELETE", "plain", "/branch_protections/main")
    org.edit_rule(office, "teams", enable_push=True, enable_push_whitelist=False)
    pushers = [cast.releaser.login, cast.ada.login]
    org.edit_rule(office, "release", push_whitelist_usernames=pushers)
    org.edit_rule(office, "policy", enable_push=True, block_admin_merge_override=False)
    drifted = ("plain", "teams", "release")
    assert all(office.can_push(cast.ada, repo) for repo in drifted)

    org.sweep(office)

    assert not any(office.can_push(cast.ada, repo) for repo in drifted)
    assert office.can_push(cast.releaser, "release")
    assert not office.can_push(office.alice, "policy")
    assert org.rules(office, "policy")["main"]["block_admin_merge_override"]


def test_only_site_admins_without_access_of_their_own_are_reported(office):
    root = office.gitea.create_user(office.slug("root"), admin=True)
    notices = org.said(org.sweep(office), "notice")
    assert f"the site admin {root.login} " in notices
    assert f"the site admin {office.admin.login} " not in notices  # It is among the org's owners.
    assert office.can_push(office.admin, "plain")
    org.edit_account(office, root.login, admin=False)


def test_a_hidden_entry_does_not_come_alive_and_lists_outlast_the_last_agent(office, cast):
    slug = office.slug("cy")
    office.land(office.file(slug))
    agent, listed = office.agent(slug), ["carol", f"agent-{slug}"]
    office.give(agent.login, "hidden", "write")
    org.add_rule(
        office,
        "hidden",
        enable_push=True,
        enable_push_whitelist=True,
        push_whitelist_usernames=listed,
        enable_merge_whitelist=True,
        merge_whitelist_usernames=listed,
        enable_approvals_whitelist=True,
    )
    org.api(office, "DELETE", "hidden", f"/collaborators/{agent.login}")
    assert org.rules(office, "hidden")["main"]["push_whitelist_usernames"] == ["carol"]
    office.add_repo("left")

    office.land(office.office_yaml() | office.file(slug, writes("hidden", "left")))

    assert office.can_push(agent, "hidden", "topic")
    assert not office.can_push(agent, "hidden")

    office.land(office.file(slug))
    office.give(cast.dan.login, "left", "write")
    org.sweep(office)
    assert office.can_push(cast.dan, "left")


def test_a_human_or_a_team_added_later_can_push_after_a_sweep(office, cast):
    office.give(cast.dan.login, "plain", "write")
    org.add_team(office, "late", ["plain"], [cast.eve.login])
    assert not office.can_push(cast.dan, "plain")
    org.sweep(office)
    assert office.can_push(cast.dan, "plain")
    assert office.can_push(cast.eve, "plain")
