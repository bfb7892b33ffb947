"""The bot's work through the stand-in for Forgejo, which checks every request that it makes."""

import time
from dataclasses import replace
from datetime import datetime
from functools import cached_property, wraps
from inspect import isfunction

import pytest

from bot.forge.collaboration import LineComment
from bot.forge.errors import ForgeError
from bot.forge.gitea.client.collaboration import GiteaCollaboration
from bot.forge.gitea.client.issues import GiteaIssues
from bot.forge.gitea.client.pull_reader import PullReader
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.writer import Forge
from tests.e2e.office import reads, writes
from tests.e2e.org import ssh_key
from tests.e2e.test_init import make_repo


@pytest.fixture
def uncalled(monkeypatch):
    """The names of the client's public methods, each until it is first called."""
    names = set()

    def noting(name, method):
        names.add(name)

        @wraps(method)
        def noted(*args, **options):
            names.discard(name)
            return method(*args, **options)

        return noted

    for client in (PullReader, ForgeReader, Forge, GiteaIssues, GiteaCollaboration):
        for name, member in list(vars(client).items()):
            if isinstance(member, cached_property):
                monkeypatch.setattr(member, "func", noting(name, member.func))
            elif isfunction(member) and not name.startswith("_"):
                monkeypatch.setattr(client, name, noting(name, member))
    return names


def rule(office, repo, name="main"):
    return office.admin.call("GET", f"/repos/{office.org}/{repo}/branch_protections/{name}")


def add_team(office, *members):
    team = {
        "name": "writers",
        "permission": "write",
        "units": ["repo.code"],
        "units_map": {"repo.code": "write"},
    }
    team_id = office.admin.call("POST", f"/orgs/{office.org}/teams", json=team)["id"]
    office.admin.call("PUT", f"/teams/{team_id}/repos/{office.org}/billing")
    for login in members:
        office.admin.call("PUT", f"/teams/{team_id}/members/{login}")
    return team_id


def collaborate(office, repo, login):
    """What the forge tools ask, as a writer."""
    forge, user = office.bot.identity.acting_as(login), office.bot.forge.user(login)
    commit = office.admin.commit(repo, {"c": "1\n"}, new_branch="c/d")
    number = forge.open_pull(repo, "c/d", "main", "A title", "A body").number
    forge.edit_pull(repo, number, "Another", None)
    pull = forge.pull(repo, number)
    assert (pull.title, pull.body) == ("Another", "A body")
    assert forge.pulls_from(repo, "c/d", user) == forge.pulls(repo, "open", 1)[0][:1] == [pull]
    assert forge.diff_commit(repo, pull) == commit
    assert b"".join(forge.diff(repo, number)).endswith(b"+1\n")
    draft = {"event": "PENDING", "body": "Unsent"}
    path = f"/repos/{repo}/pulls/{number}/reviews"
    office.admin.call("POST", path, json=draft, headers={"Sudo": login})
    lines = [LineComment("c", 1, "new", "Here")]
    assert not forge.review(repo, pull, user, commit, "Hm", lines, as_verdict=True).is_verdict
    assert [each.text for each in forge.pull_thread(repo, number)] == ["Hm", "Here"]
    office.bot.forge.post_status(repo, commit, "ci", "failure", "", "")
    assert [check.state for check in forge.checks(repo, commit)] == ["failure"]

    assert forge.access(repo).has_issues
    office.admin.call("POST", f"/repos/{repo}/labels", json={"name": "bug", "color": "#aabbcc"})
    labels = office.bot.forge.acting_as_bot().labels(repo)
    number = forge.open_issue(repo, "A title", "A body").number
    forge.add_labels(repo, number, labels)
    assert forge.issues(repo, "open", labels, 1) == ([forge.issue(repo, number)], None)
    forge.remove_label(repo, number, *labels)
    forge.set_open(repo, number, False)
    forge.comment(repo, number, "Done")
    assert (forge.issue(repo, number).labels, forge.issue(repo, number).open) == ((), False)
    assert [each.text for each in forge.issue_thread(repo, number)] == ["Done"]


def test_the_main_job_and_every_call_of_the_client_fit_the_description(office, forgejo, uncalled):
    ada = office.slug("ada")
    billing = office.add_repo("billing")
    team_id = add_team(office, "bob")
    office.found()
    forge = office.bot.forge
    assert forge.flavour == "forgejo"
    assert rule(office, "policy")["block_admin_merge_override"]

    hire = office.land(office.file(ada, writes("billing")))
    assert f"applied: grant agent-{ada} write on billing" in office.comment(hire)
    agent = office.agent(ada)
    assert office.can_push(agent, "billing", "topic")
    assert not office.can_push(agent, "billing")
    assert office.can_push(office.carol, "billing")
    assert office.sweep().done == []

    # The calls that a hire and a firing need not make.
    assert forge.create_token(agent.login, "run", ["read:repository"])
    office.admin.call("POST", f"/admin/users/{agent.login}/keys", json=ssh_key())
    forge.delete_key(agent.login, *forge.keys(agent.login))
    assert forge.keys(agent.login) == []
    forge.update_rule(billing, replace(forge.rules(billing)[0], priority=1))
    forge.configure_pulls(office.policy)
    forge.commit(billing, "main", "Add", create={"a": b"1", "b": b"2"}, new_branch="a/b")
    blobs = {e.path: e.id for e in forge.tree(billing, forge.branch(billing, "a/b").commit)}
    edited = forge.commit(
        billing, "a/b", "Edit", update={"a": (blobs["a"], b"3")}, delete={"b": blobs["b"]}
    )
    pull = forge.open_pull(billing, "a/b", "main", "A title", "A body", sudo=agent.login)
    assert forge.pull(billing, pull.number).author.login == agent.login
    draft = {
        "event": "PENDING",
        "body": "Begun",
        "comments": [{"path": "a", "body": "Why?", "new_position": 1}],
    }
    reviews = f"/repos/{billing}/pulls/{pull.number}/reviews"
    begun = office.carol.call("POST", reviews, json=draft)
    time.sleep(1)  # The forge's clock has whole seconds.
    office.carol.call("POST", f"{reviews}/{begun['id']}", json={"event": "APPROVED"})
    (review,) = forge.reviews(billing, pull.number)
    assert review.at > datetime.fromisoformat(begun["submitted_at"])
    (comment,) = forge.review_words(billing, pull.number, review.id)["comments"]
    assert comment == {"file": "a", "line": 1, "text": "Why?"}
    office.carol.call("POST", reviews, json=draft | {"body": "Unsent"})
    office.admin.call("POST", reviews, json={"event": "COMMENT", "body": "Hm"})
    forge.post_comment(billing, pull.number, "The bot's own")
    office.carol.call(
        "POST", f"/repos/{billing}/issues/{pull.number}/comments", json={"body": "Hi"}
    )
    assert {
        (r.author.login, r.kind, r.text, r.file, r.line)
        for r in forge.remarks(billing, pull.number)
    } == {
        ("carol", "approval", "", None, None),
        ("carol", "line_comment", "Why?", "a", 1),
        (office.admin.login, "review", "Hm", None, None),
        ("carol", "comment", "Hi", None, None),
    }
    for login in ("bob", "policybot"):  # As on the policy repo. To be a site admin is not enough.
        office.give(login, "billing", "read")
    forge.request_review(billing, pull.number, "bob")
    assert "bob" in forge.pull(billing, pull.number).reviewers
    assert forge.review_history(billing, pull.number)[-1].kind == "asked"
    assert not forge.review_requests_block(billing)
    assert forge.only_author_pushed(billing, pull)
    assert forge.protected_branches(billing) == ["main"]
    assert not forge.has_workflows(billing, "main")
    office.admin.commit(billing, {".forgejo/workflows/ci.yml": "on: {}\n"}, "a/b")
    assert forge.has_workflows(billing, "a/b")
    (tag_rule,) = forge.tag_rules(billing)
    forge.update_tag_rule(billing, tag_rule)
    forge.delete_tag_rule(billing, tag_rule)
    assert forge.tag_rules(billing) == []
    assert [repo.name for repo in forge.readable_repos(office.org, "carol")] == ["billing"]
    assert agent.login in [user.login for user in forge.users()]
    assert forge.retargeted_at(billing, pull.number) is None
    assert [team.id for team in forge.repo_teams(billing) if team.level == "write"] == [team_id]
    assert forge.latest_pulls(billing, "open", sudo=agent.login)[0].number == pull.number
    assert forge.repo(billing).id in forge.shared_with(forge.user(agent.login).id)
    assert forge.has_path(billing, "a/b", "a")
    assert forge.contains(billing, "refs/heads/a/b", edited.commit)
    assert not forge.contains(billing, "refs/heads/main", edited.commit)
    assert forge.under_rules(billing, ["main", "a/b"]) == {"main"}
    assert not forge.is_set_to_merge(billing, pull.number)
    assert not forge.has_tag(billing, "main")
    forge.stop_workflows(billing)
    assert not forge.repo(billing).runs_workflows
    assert forge.merge_commits(billing, 10) == set()
    assert forge.merge_commits(billing, 0) is None
    issue = forge.open_issue(billing, "A title", "A body")
    forge.close_issue(billing, issue)
    assert not forge.issue(billing, issue)[1]
    forge.reopen_issue(billing, issue)
    assert forge.issue(billing, issue)[1]
    assert forge.blob(billing, edited.blobs["a"]) == b"3"
    assert forge.web_url(billing) == f"{office.gitea.url}/{billing}"
    forge.stop_detecting_manual_merges(office.policy)
    assert forge.repo(billing).id in forge.readable(office.org, "carol")
    collaborate(office, billing, agent.login)
    (application,) = [app for app in forge.applications() if office.policy in app.name]
    forge.delete_application(application.id)
    assert application not in forge.applications()
    forge.delete_hook(office.policy, forge.hooks(office.policy)[0].id)

    office.land(office.file(ada, writes("billing"), status="terminated"))
    assert office.grant(ada, "billing") is None
    assert agent.api.get(f"/repos/{billing}").status_code == 401
    assert office.sweep().done == []
    assert not uncalled, "call these above, so that their requests are checked"


def test_a_glob_rule_a_team_and_a_rename_each_converge_in_forgejos_ways(office, forgejo):
    ada = office.slug("ada")
    billing = office.add_repo("billing")
    make_repo(office, office.office_yaml() | office.file(ada, writes("billing")))
    glob = {"rule_name": "*", "enable_push": True}
    for repo in (billing, office.policy):
        office.admin.call("POST", f"/repos/{repo}/branch_protections", json=glob)
    office.found()
    for repo, name in ((billing, "*"), (office.policy, "main")):
        branch = office.admin.call("GET", f"/repos/{repo}/branches/main")
        assert branch["effective_branch_protection_name"] == name
    assert not office.can_push(office.agent(ada), "billing")
    office.land(office.file(ada, reads("billing")))
    assert office.grant(ada, "billing") == "read"

    # The team's write hides the level of the direct grant, which is not written again and again.
    add_team(office, f"agent-{ada}")
    assert office.bot.forge.level(billing, f"agent-{ada}") == "write"
    assert not office.sweep().failed
    assert office.sweep().done == []
    assert not office.can_push(office.agent(ada), "billing")

    office.admin.call("PATCH", f"/repos/{billing}", json={"name": "invoices"})
    assert office.bot.forge.repo(billing) is None
    with pytest.raises(ForgeError, match="307: it has moved"):
        office.bot.forge.grant(billing, f"agent-{ada}", "write")
    assert office.grant(ada, "invoices") == "read"
    assert not office.sweep().failed

    user = office.bot.forge.user(f"agent-{ada}")
    office.admin.call("POST", f"/admin/users/{user.login}/rename", json={"new_username": ada})
    assert office.bot.forge.user_by_id(user.id, user.login).login == ada
    assert office.bot.forge.user_by_id(user.id).login == ada


def test_a_read_grant_that_breaks_off_leaves_no_write_behind(office, forgejo):
    ada = office.slug("ada")
    office.add_repo("empty", auto_init=False)
    office.found(office.file(ada, reads("empty")))
    office.admin.call("DELETE", f"/repos/{office.org}/empty/collaborators/agent-{ada}")

    forgejo.grants_break_off = True
    assert office.sweep().failed
    assert office.grant(ada, "empty") is None

    forgejo.grants_break_off = False
    assert not office.sweep().failed
    assert office.grant(ada, "empty") == "read"
