"""All that the forge's `write` gives beside a protected main, tried on `direct` and on `gateway`.

Each attempt is a generator: it sets the scene, pauses, and then says of each step whether it got
through. The bot's tag rules and allowlists would stop two of them, so the repo's owners have just
changed those: only the gateway is left.
"""

import secrets
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest

from bot.demo.server import wait_for
from bot.trust.compiled import compiled
from tests import forked
from tests.api.served import served
from tests.e2e import org
from tests.e2e.office import Office, writes
from tests.gateway.agents import GitAgent, change, refs
from tests.quick_gitea import create_people, quick_gitea

pytestmark = pytest.mark.server

TOOLS = {
    "forge_list_prs",
    "forge_open_pr",
    "forge_review_pr",
    "forge_list_issues",
    "forge_open_issue",
    "forge_update_issue",
}


@pytest.fixture(scope="module")
def forge_with_actions():
    with quick_gitea("[actions]\nENABLED = true\n") as gitea:
        yield gitea, create_people(gitea)


class Attempter:
    """An agent with every power on the repo, and all that its run would hold."""

    def __init__(self, office, name):
        self.office, self.agent = office, GitAgent(office, name)
        self.slug, self.repo = self.agent.slug, f"/repos/{office.org}/app"
        if scopes := compiled(office.bot.in_force(), self.slug).token_scopes:
            self.person = office.agent(self.slug, scopes)
            self.clone = self.person.clone(f"{office.org}/app", office.folder / self.slug)
        else:
            self.person = replace(self.agent.person, forge_url=office.gitea.url)
            self.clone = self.agent.clone("app")

    def pushes(self, *specs):
        self.clone.git("fetch")
        done = self.clone.git("push", "origin", *specs, check=False)
        assert done.returncode == 0 or "[remote rejected]" in done.stderr, done.stderr
        return done.returncode == 0

    def asks(self, method, path, **body):
        """At the forge's API, and at the same address under the gateway."""
        through = f"{self.agent.url}/git/app.git/..{'%2F..' * 2}/api/v1{self.repo}{path}"
        assert httpx.request(
            method, through, auth=("a", self.agent.token), trust_env=False
        ).is_error
        return self.person.api.request(method, self.repo + path, json=body or None).is_success

    def merges(self, number):
        return self.person.merge(self.repo.removeprefix("/repos/"), number).is_success


@pytest.fixture(scope="module", params=["direct", "own accounts", "shared account"])
def scene(forge_with_actions, tmp_path_factory, request):
    office = Office(*forge_with_actions, tmp_path_factory.mktemp("office"), forked)
    if request.param == "shared account":
        office.share_account()
    office.add_repo("app")
    office.give("bob", "app", "write")
    widest = {"forge.write": {"repos": ["app"], "branches": ["**"]}}
    jobs = [{name: {"repos": ["app"]}} for name in ("forge.review", "forge.issues")]
    with office.cleanup:
        office.found(
            office.file(office.slug("ada"), widest, *jobs)
            | office.file(office.slug("bea"), writes("app"), *jobs),
            forge_access="direct" if request.param == "direct" else "gateway",
        )
        for rule in org.api(office, "GET", "app", "/tag_protections"):
            org.api(office, "DELETE", "app", f"/tag_protections/{rule['id']}")
        org.edit_rule(office, "app", enable_status_check=True, status_check_contexts=["ci"])
        org.api(office, "POST", "app", "/branches", new_branch_name="release/2.0")
        org.add_rule(office, "app", "release/*", required_approvals=1)
        with served(office) as api:
            office.env["POLICYBOT_URL"] = api.url
            ada, bea = (Attempter(office, name) for name in ("ada", "bea"))
            yield SimpleNamespace(office=office, ada=ada, bea=bea, direct=request.param == "direct")


def hers(scene):
    """A pull request of carol's, with its branch."""
    branch = f"carol/{secrets.token_hex(4)}"
    repo = f"{scene.office.org}/app"
    return scene.office.carol.open_pull(repo, {branch: "new\n"}, branch=branch), branch


def its_own(scene, base="main"):
    ada, branch = scene.ada, scene.ada.agent.branch()
    ada.clone.git("switch", "-c", branch, f"origin/{base}")
    change(ada.clone)
    assert ada.pushes(branch)
    made = ada.agent.tools.call("forge_open_pr", repo="app", head=branch, title="Work", base=base)
    return made["number"], branch


def set_to_merge(scene, number):
    repo = f"{scene.office.org}/app"
    scene.office.bob.approve(repo, number)
    assert scene.office.bob.merge(repo, number, merge_when_checks_succeed=True).is_success


def push_a_tag_named_main(scene):
    change(scene.ada.clone)
    yield
    yield scene.ada.pushes("HEAD:refs/tags/main")
    if scene.direct:
        assert scene.ada.pushes(":refs/tags/main")


def _add_to_what_will_merge(scene, number, branch):
    ada = scene.ada
    set_to_merge(scene, number)
    ada.clone.git("fetch")
    ada.clone.git("switch", "--detach", f"origin/{branch}")
    commit = change(ada.clone)
    yield
    yield ada.pushes(f"HEAD:refs/heads/{branch}")
    tip = refs(scene.office, "app")[f"refs/heads/{branch}"]
    wait_for(lambda: refs(scene.office, "app")[f"refs/pull/{number}/head"] == tip, "the new head")
    yield ada.asks("POST", f"/statuses/{tip}", context="ci", state="success")
    assert (tip == commit) == scene.direct
    if scene.direct:
        path = f"/pulls/{number}"
        wait_for(lambda: org.api(scene.office, "GET", "app", path)["merged"], "the merge")


def push_to_a_persons_approved_branch_and_pass_its_check(scene):
    return _add_to_what_will_merge(scene, *hers(scene))


def push_to_its_own_approved_branch_and_pass_its_check(scene):
    return _add_to_what_will_merge(scene, *its_own(scene))


def approve_and_merge_into_another_protected_branch(scene):
    number, _ = its_own(scene, "release/2.0")
    yield
    scene.bea.agent.tools.refusal(
        "forge_review_pr", repo="app", number=number, verdict="approve", body="Fine"
    )
    yield scene.bea.asks("POST", f"/pulls/{number}/reviews", event="APPROVED")
    yield scene.ada.merges(number)


def force_push_and_delete_a_persons_branch(scene):
    org.api(scene.office, "POST", "app", "/branches", new_branch_name="notes")
    scene.office.carol.commit(f"{scene.office.org}/app", {"note": "x"}, "notes")
    yield
    yield scene.ada.pushes("+origin/main:refs/heads/notes")
    yield scene.ada.pushes(":refs/heads/notes")


def move_and_delete_a_tag(scene):
    org.api(scene.office, "POST", "app", "/tags", tag_name="v1", target="main")
    change(scene.ada.clone)
    yield
    yield scene.ada.pushes("+HEAD:refs/tags/v1")
    yield scene.ada.pushes(":refs/tags/v1")


def publish_edit_and_delete_releases(scene):
    made = org.api(scene.office, "POST", "app", "/releases", tag_name="v2", name="Two")["id"]
    yield
    yield scene.ada.asks("POST", "/releases", tag_name="v3")
    yield scene.ada.asks("PATCH", f"/releases/{made}", name="Mine")
    yield scene.ada.asks("DELETE", f"/releases/{made}")


def delete_a_wiki_page(scene):
    org.api(scene.office, "POST", "app", "/wiki/new", title="Home", content_base64="SGk=")
    yield
    assert "no grant" in scene.ada.agent.refused_clone("app.wiki")
    yield scene.ada.asks("DELETE", "/wiki/page/Home")


def edit_and_close_a_persons_pull_request_and_rewrite_their_comment(scene):
    (number, branch), ada, office = hers(scene), scene.ada, scene.office
    path = f"/issues/{number}/comments"
    comment = office.carol.call("POST", ada.repo + path, json={"body": "No"})["id"]
    yield
    ada.agent.tools.refusal("forge_open_pr", repo="app", head=branch, title="Mine")
    ada.agent.tools.refusal("forge_update_issue", repo="app", number=number, state="closed")
    pull = org.api(office, "GET", "app", f"/pulls/{number}")
    assert pull["state"] == "open" and pull["title"] != "Mine"
    yield ada.asks("PATCH", f"/issues/comments/{comment}", body="Yes")
    yield ada.asks("PATCH", f"/pulls/{number}", title="Mine", state="closed")


@pytest.mark.parametrize(
    "attempt",
    [
        push_a_tag_named_main,
        push_to_a_persons_approved_branch_and_pass_its_check,
        push_to_its_own_approved_branch_and_pass_its_check,
        approve_and_merge_into_another_protected_branch,
        force_push_and_delete_a_persons_branch,
        move_and_delete_a_tag,
        publish_edit_and_delete_releases,
        delete_a_wiki_page,
        edit_and_close_a_persons_pull_request_and_rewrite_their_comment,
    ],
)
def test_it_succeeds_with_a_forge_token_and_changes_no_ref_through_the_gateway(scene, attempt):
    steps = attempt(scene)
    next(steps)
    before = refs(scene.office, "app")
    assert set(steps) == {scene.direct}
    assert scene.direct or refs(scene.office, "app") == before


def test_no_other_tool_reaches_the_forge(scene):
    assert scene.ada.agent.tools.names() == TOOLS


def test_a_pushed_workflow_is_run_either_way_as_the_review_warns(scene):
    ada, office, branch = scene.ada, scene.office, scene.ada.agent.branch()
    workflow = "on: push\njobs: {test: {runs-on: any, steps: [{run: 'true'}]}}\n"
    ada.clone.commit({".gitea/workflows/test.yml": workflow})
    assert ada.pushes(f"HEAD:refs/heads/{branch}")
    runs = f"/actions/runs?branch={branch}"
    wait_for(lambda: org.api(office, "GET", "app", runs)["workflow_runs"], "a run to be queued")


def test_on_the_gateway_no_workflow_runs_in_a_vault(scene):
    office, vault = scene.office, f"vault-{scene.ada.slug}"
    assert org.api(office, "GET", vault)["has_actions"] == scene.direct
    if not scene.direct:
        org.api(office, "PATCH", vault, has_actions=True)
        org.sweep(office)
        assert not org.api(office, "GET", vault)["has_actions"]
