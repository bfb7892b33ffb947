"""An office that moves from `direct` to `gateway`, with an account that was adopted."""

from datetime import timedelta

from bot.clock import now
from bot.forge.gitea import git_tokens
from tests.api.served import served
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.gateway.agents import GitAgent, change

WORKFLOW = {".gitea/workflows/test.yml": "on: push\n"}


def test_the_move_deletes_the_tokens_and_keys_that_the_office_did_not_make(office, monkeypatch):
    ada, old = office.slug("ada"), org.human(office, "old-bot")
    office.carol.commit(office.add_repo("app"), WORKFLOW)
    office.found(office.file(ada, writes("app")), adopt={ada: old.login})
    old.call("POST", "/user/keys", json=org.ssh_key())
    forge, basic = office.bot.forge, (office.admin.login, office.admin.token)
    with served(office) as api:
        office.env["POLICYBOT_URL"] = api.url
        agent = GitAgent(office, "ada")
        clone = agent.clone("app")
        org.assert_settled(office)
        (ours,) = [t for t in forge.tokens(old.login) if t.name.startswith("policybot-git-")]
        alike = {"name": ours.name[:-16] + "0" * 16, "scopes": ["all"]}
        office.admin.call("POST", f"/users/{old.login}/tokens", json=alike, auth=basic)

        number = office.propose(office.office_yaml(forge_access="gateway"))
        review = office.comment(number).replace("`", "")
        assert f"delete 2 forge tokens of {old.login} that the gateway does not use" in review
        assert f"delete 1 SSH key of {old.login}" in review
        assert f"app has workflows: a push by {ada}" in review
        assert old.api.get("/user").is_success
        office.merge(number)
        office.catch_up()

        assert f"applied: delete the tokens and SSH keys of {old.login}" in office.comment(number)
        assert (forge.tokens(old.login), forge.keys(old.login)) == ([ours], [])
        assert office.carol.api.get("/user").is_success
        org.assert_settled(office)

        # Later ones go with the sweep, and so does the gateway's own once it is too old.
        office.gitea.act_as(old.login)
        with monkeypatch.context() as patch:
            patch.setattr(git_tokens, "now", lambda: now() + timedelta(hours=3))
            org.sweep(office)
        assert forge.tokens(old.login) == []
        change(clone)
        clone.git("push", "origin", f"HEAD:refs/heads/{agent.branch()}")


def test_the_review_warns_only_where_a_push_would_start_workflows(office):
    ada = office.slug("ada")
    for name in ("built", "plain", "looked-at"):
        office.add_repo(name)
    office.add_repo("empty", auto_init=False)
    for name in ("built", "looked-at"):
        office.carol.commit(f"{office.org}/{name}", WORKFLOW)
    org.add_rule(office, "built", enable_push=True)
    org.api(office, "POST", "plain", "/branches", new_branch_name=ada)
    office.found(forge_access="gateway")
    hire = office.propose(office.file(ada, writes("built", "plain", "empty"), reads("looked-at")))
    review = office.comment(hire).replace("`", "")
    assert review.count("has workflows") == 1
    warning = f"built has workflows: a push by {ada} runs them on unreviewed code"
    assert warning in review.partition("<details>")[0]
    assert f"plain has a branch {ada}, so git allows none under {ada}/" in review

    office.merge(hire)
    office.catch_up()
    wider = {"forge.write": {"repos": ["built"], "branches": ["docs/*"]}}
    assert warning in office.comment(office.propose(office.file(ada, wider))).replace("`", "")
