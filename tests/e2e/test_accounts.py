"""Whose accounts the bot uses, and what it does to them and to their grants."""

import pytest

from bot.demo.process import wait_for
from tests.e2e import org
from tests.e2e.office import reads, writes


@pytest.fixture(scope="module")
def shared(new_office):
    office = new_office()
    office.add_repo("billing")
    return office.found()


@pytest.fixture
def office(shared):
    yield shared
    org.assert_settled(shared)


def hire(office, name, *capabilities):
    slug = office.slug(name)
    office.land(office.file(slug, *capabilities))
    return slug


def adopt(office, slug, login, *capabilities, **fields):
    office.fields["adopt"] = {**office.fields.get("adopt", {}), slug: login}
    return office.land(office.office_yaml() | office.file(slug, *capabilities, **fields))


def collaborators(office, repo):
    return {user["login"] for user in org.api(office, "GET", repo, "/collaborators")}


def test_a_hire_is_restricted_and_creates_no_repo_or_org(office):
    agent = office.agent(hire(office, "new"), ["all"])
    assert agent.api.post("/user/repos", json={"name": "own"}).is_error  # Gitea says 500.
    assert office.admin.api.get(f"/repos/{agent.login}/own").status_code == 404
    assert agent.api.post("/orgs", json={"username": office.slug("own")}).is_client_error
    assert org.account(office, agent.login)["restricted"]
    org.edit_account(office, agent.login, restricted=False)
    org.sweep(office)
    assert org.account(office, agent.login)["restricted"]


def test_an_account_that_the_bot_did_not_make_is_neither_granted_to_nor_locked(office):
    slug = office.slug("taken")
    stranger = office.gitea.create_user(f"Agent-{slug}")
    number = office.land(office.file(slug, writes("billing")))
    assert f"withheld: set up the account agent-{slug}" in office.comment(number)
    assert "policybot did not create it" in office.comment(number)
    assert office.grant(slug, "billing") is None

    office.land(office.file(slug, status="terminated"))
    org.sweep(office)
    assert stranger.api.get("/user").status_code == 200


def test_an_adopted_account_holds_what_the_policy_gives_and_no_more(office):
    old = org.human(office, "oldbot")
    office.give(old.login, "billing", "admin")
    adopt(office, office.slug("old"), old.login, writes("billing"))
    level = org.api(office, "GET", "billing", f"/collaborators/{old.login}/permission")
    assert level["permission"] == "write"
    assert office.can_push(old, "billing", "old")
    assert not office.can_push(old, "billing")


def test_an_account_adopted_for_a_suspended_agent_is_locked(office):
    idle = org.human(office, "idlebot")
    office.give(idle.login, "billing", "write")
    adopt(office, office.slug("idle"), idle.login, status="suspended")
    org.sweep(office)
    assert idle.login not in collaborators(office, "billing")
    assert org.account(office, idle.login)["prohibit_login"]


def test_a_site_admin_is_never_adopted(office):
    root, slug = office.gitea.create_user(office.slug("boss"), admin=True), office.slug("boss")
    number = adopt(office, slug, root.login, reads("billing"))
    assert "cannot be an agent" in office.comment(number)
    assert root.login not in collaborators(office, "billing")
    office.land(office.file(slug, status="terminated"))
    org.sweep(office)
    assert root.api.get("/user").status_code == 200
    office.admin.call("DELETE", f"/admin/users/{root.login}")


def test_an_approver_is_never_adopted(office):
    slug = office.slug("twin")
    number = office.propose(office.office_yaml(adopt={slug: "Alice"}) | office.file(slug))
    assert office.state(number) == "failure"
    org.api(office, "PATCH", "policy", f"/pulls/{number}", state="closed")


def test_a_renamed_account_stays_the_agents_and_its_old_name_gets_nothing(office):
    slug = hire(office, "ren", reads("billing"))
    renamed = office.slug("renamed")
    office.admin.call("POST", f"/admin/users/agent-{slug}/rename", json={"new_username": renamed})
    squatter = office.gitea.create_user(f"agent-{slug}")

    office.land(office.file(slug, writes("billing")))
    assert office.can_push(office.gitea.act_as(renamed), "billing", "renamed")
    assert squatter.login not in collaborators(office, "billing")
    assert f"agent-{slug} was renamed to {renamed}" in org.said(org.sweep(office), "notice")

    office.land(office.file(slug, status="terminated"))
    assert org.account(office, renamed)["prohibit_login"]
    assert squatter.api.get("/user").status_code == 200


def test_stray_grants_go_anywhere_in_the_org_and_humans_stay(office):
    slug, other = hire(office, "stray", reads("billing")), hire(office, "other")
    office.add_repo("unlisted", private=False)
    office.fields["repos"].pop()
    strays = {"unlisted": "read", "policy": "write", f"vault-{other}": "read"}
    for repo, level in {**strays, "billing": "admin"}.items():
        office.give(f"agent-{slug}", repo, level)
    org.api(office, "DELETE", f"vault-{slug}", f"/collaborators/agent-{slug}")

    org.sweep(office)

    assert [office.grant(slug, repo) for repo in strays] == [None] * 3
    assert office.grant(slug, "billing") == "read"
    assert office.grant(slug, f"vault-{slug}") == "write"
    assert collaborators(office, "unlisted") == {"carol"}
    assert org.rules(office, "unlisted") == {}


def test_a_fork_is_reported(office):
    agent = office.agent(hire(office, "forker", reads("billing")))
    agent.call("POST", f"/repos/{office.org}/billing/forks", json={})
    assert f"{agent.login}/billing, a fork of" in org.said(org.sweep(office), "notice")


def test_read_becomes_write_in_one_call(office):
    slug = hire(office, "up", reads("billing"))
    with org.requests(office) as sent:
        office.land(office.file(slug, writes("billing")))
    changes = [(m, path) for m, path in sent if "/collaborators" in path and m != "GET"]
    assert changes == [("PUT", f"/repos/{office.org}/billing/collaborators/agent-{slug}")]
    assert office.grant(slug, "billing") == "write"


@pytest.mark.parametrize("how", ["suspended", "deleted"])
def test_a_leaver_loses_everything_and_returns_to_its_vault_without_its_tokens(office, how):
    slug = hire(office, how, writes("billing"))
    agent, vault, file = office.agent(slug), f"vault-{slug}", office.file(slug, writes("billing"))
    agent.commit(f"{office.org}/{vault}", {"notes.md": "mine\n"})

    suspended = office.file(slug, writes("billing"), status="suspended")
    office.land(suspended if how == "suspended" else dict.fromkeys(file))
    assert (office.grant(slug, "billing"), office.grant(slug, vault)) == (None, None)
    assert org.account(office, agent.login)["prohibit_login"]
    org.assert_settled(office)

    office.land(file)
    assert agent.api.get(f"/repos/{office.org}/billing").status_code == 401
    back = office.agent(slug)
    assert back.api.get(f"/repos/{office.org}/{vault}/raw/notes.md").text == "mine\n"
    assert office.can_push(back, "billing", how)


def test_a_converged_sweep_costs_three_requests_a_repo_and_two_an_agent(new_office):
    office = new_office()
    for name in ("one", "two"):
        office.add_repo(name)
        org.api(office, "DELETE", name, "/collaborators/carol")
    slugs = [office.slug(name) for name in ("a", "b")]
    office.found({k: v for s in slugs for k, v in office.file(s, writes("one", "two")).items()})

    def cost():
        with org.requests(office) as sent:
            org.sweep(office)
        theirs = [path for _, path in sent if path.startswith(("/repos/", "/user/repos"))]
        return len([path for path in theirs if "/policy/" not in path + "/"])

    # A vault's files are read until the forge's stamp of its last push has settled.
    wait_for(lambda: cost() == 3 * 2 + 2 * 2 or None, "a sweep that reads no vault", 60)


def test_stray_grants_on_private_repos_go_whether_the_account_is_locked_or_not(new_office):
    office = new_office().found()
    ada, eve = hire(office, "stays"), hire(office, "goes")
    office.land(office.file(eve, status="terminated"))
    for name, private in (("secret", True), ("open", False)):
        office.admin.call(
            "POST", f"/orgs/{office.org}/repos", json={"name": name, "private": private}
        )
    strays = [
        (ada, "secret"),
        (ada, "open"),
        (ada, f"vault-{eve}"),
        (eve, "secret"),
        (eve, f"vault-{ada}"),
    ]
    for slug, repo in strays:
        office.give(f"agent-{slug}", repo, "read")

    assert not office.sweep().failed

    assert [office.grant(slug, repo) for slug, repo in strays] == [None] * len(strays)
    assert office.grant(ada, f"vault-{ada}") == "write"
    assert office.sweep().done == []
