"""Owners can read the policy repo, and are held by id."""

from tests.e2e import org


def owners(*logins):
    return [{"repos": ["billing"], "people": list(logins)}]


def level(office, login):
    path = f"/repos/{office.policy}/collaborators/{login}"
    if office.admin.api.get(path).status_code != 204:
        return None
    return office.admin.call("GET", f"{path}/permission")["permission"]


def test_owners_get_read_lose_nothing_and_cannot_merge(office):
    office.add_repo("billing")
    pat, boss, member = (org.human(office, name) for name in ("pat", "boss", "member"))
    absent = office.slug("absent")
    # A review would refuse a new owner who has no account.
    office.found(owners=owners(absent))
    office.give(boss.login, "policy", "admin")
    team = org.add_team(office, "writers", ["policy"], [member.login])

    named = owners(pat.login.upper(), boss.login, member.login, absent, "alice")
    number = office.propose(office.office_yaml(owners=named))
    preview = office.comment(number)
    assert f"give the owner {pat.login} read on policy" in preview
    assert f"the owner {absent} has no account" in preview
    assert f"give the owner {boss.login}" not in preview
    assert level(office, pat.login) is None
    office.merge(number)
    office.catch_up()

    levels = [level(office, login) for login in (pat.login, boss.login, "alice")]
    assert levels == ["read", "admin", "write"]
    assert office.can_push(member, "policy", "topic")
    lines = office.comment(number).splitlines()
    for login in (pat.login, boss.login):
        (line,) = [line for line in lines if f"let the owner {login} read policy" in line]
        assert "applied" in line.lower()
    assert f"the owner {absent} has no account" in org.said(org.sweep(office), "withheld")

    # Leaving the org's last team voids the direct grant too.
    office.admin.call("DELETE", f"/teams/{team}/members/{member.login}")
    office.gitea.create_user(absent)
    org.sweep(office)
    assert level(office, member.login) == level(office, absent) == "read"
    org.assert_settled(office)

    dropping = office.propose(office.office_yaml(owners=owners("alice")))
    pat.approve(office.policy, dropping)
    office.alice.approve(office.policy, dropping)
    office.catch_up()
    assert office.state(dropping) == "success"
    for owner in (pat, boss):
        assert not owner.merge(office.policy, dropping).is_success
    office.merge(dropping)
    office.catch_up()
    assert (level(office, pat.login), level(office, boss.login)) == ("read", "admin")


def test_an_owner_is_an_account_and_not_a_login(office):
    office.add_repo("billing")
    pat, sam = (org.human(office, name).login for name in ("pat", "sam"))
    ada, renamed = office.slug("ada"), office.slug("patricia")
    office.found(owners=owners(pat, sam))

    office.admin.call("POST", f"/admin/users/{pat}/rename", json={"new_username": renamed})
    org.edit_account(office, renamed, email=f"{renamed}@example.invalid")
    office.admin.call("DELETE", f"/admin/users/{sam}", params={"purge": True})
    for login in (pat, sam):
        office.gitea.create_user(login)
    outcome = org.sweep(office)
    assert f"the owner {pat} is now called {renamed}" in org.said(outcome, "notice")
    assert f"{sam} is not the account that was approved" in org.said(outcome, "withheld")
    assert [level(office, login) for login in (renamed, pat, sam)] == ["read", None, None]

    number = office.land(office.office_yaml(adopt={ada: renamed}) | office.file(ada))
    assert "an owner or the bot, so cannot be an agent" in office.comment(number)
    office.land(office.file(ada, status="terminated") | office.office_yaml(adopt={ada: renamed}))
    assert not org.account(office, renamed)["prohibit_login"]
    assert level(office, renamed) == "read"

    bound = org.trust(office)
    assert f"{sam} is the account with id" in bound
    assert f"is the account of {ada}" not in bound
    org.sweep(office)
    assert level(office, sam) == "read"
