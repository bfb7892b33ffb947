"""All agents as one machine account, under a bot that only owns the org: grants and stops.

The tests share an office, and each leaves ada, bea and cy as it found them.
"""

from datetime import timedelta

import pytest

from bot.clock import now
from bot.demo.server import free_port
from bot.office import approvals, tokens
from bot.office.gate import Gate, saying_who_is_still_active
from bot.office.operation import RefusalError
from bot.reconcile import passes
from bot.review import people
from bot.store import chores, ledger, requests
from bot.trust import suspension
from tests.e2e import org
from tests.e2e.machine import acting, held, receipt
from tests.e2e.office import reads, writes
from tests.faults.proxy import Reply, proxy_to

REPOS = "billing", "docs", "vault-ada", "vault-bea"
ALL = ["write", "read", "write", "write"]


@pytest.fixture(scope="module")
def founded(new_office):
    office = new_office().share_account()
    # The forge hides such an account from a bot that is no site admin.
    org.edit_account(office, office.machine.login, visibility="private")
    for repo in ("billing", "docs"):
        office.add_repo(repo)
    files = office.file("ada", writes("billing")) | office.file("cy", "approval.request")
    return office.found(files | office.file("bea", reads("billing", "docs")), leads=["alice"])


@pytest.fixture
def shared(founded):
    yield founded
    assert held(founded, *REPOS) == ALL


def call_as(office, mint, *holder):
    with office.bot.store.begin() as session:
        _, secret = mint(session, office.bot.in_force(), *holder, "tester")
    return lambda: Gate(office.bot).identify(f"Bearer {secret}")


def test_it_holds_the_union_and_is_kept_off_protected_branches_and_tags(shared):
    assert acting(shared, "ada") == acting(shared, "bea") == shared.machine.login
    assert shared.can_push(shared.machine, "billing", "ada/topic")
    assert not shared.can_push(shared.machine, "billing")
    assert shared.can_push(shared.carol, "billing")
    tag = {"tag_name": "main", "target": "main"}
    assert not shared.machine.api.post(f"/repos/{shared.org}/billing/tags", json=tag).is_success
    vault = shared.machine.clone(f"{shared.org}/vault-ada", shared.folder / "vault")
    vault.commit({"CLAUDE.md": "mine\n"})
    assert "protected" in vault.push("HEAD:main").stderr


def test_a_sweep_takes_all_else_from_it_and_then_writes_nothing(shared):
    shared.admin.call("POST", f"/orgs/{shared.org}/repos", json={"name": "open"})
    shared.bot.access.own_repo(shared.org, "mail", "Mail")
    for repo, level in {"policy": "write", "mail": "read", "open": "read", "docs": "admin"}.items():
        shared.give(shared.machine.login, repo, level)
    assert f"Would remove {shared.machine.login} from policy." in shared.cli("plan").stdout
    org.sweep(shared)
    assert held(shared, "policy", "mail", "open") == [None] * 3
    with org.requests(shared) as sent:
        assert not org.sweep(shared).findings
    assert [r for r in sent if r[0] != "GET" or r[1].startswith("/admin")] == []


def test_a_hire_and_a_firing_say_what_became_of_the_shared_grants(shared):
    login = shared.machine.login
    number = shared.propose(shared.file("dan", writes("billing", "docs")))
    preview = shared.comment(number).replace("\\", "")
    assert f"grant {login} write on docs" in preview
    assert f"{login} write on billing" not in preview
    assert "restricted account" not in preview
    shared.merge(number)
    shared.catch_up()
    assert held(shared, "docs", "vault-dan") == ["write", "write"]
    assert receipt(shared, number) == [
        "applied: set up vault-dan, with CLAUDE.md written and protected",
        "applied: protect the default branch of billing",
        f"applied: give dan write on billing, through {login}",
        "applied: protect the default branch of docs",
        f"applied: give dan write on docs, through {login}",
    ]

    number = shared.land(shared.file("dan", status="terminated"))
    assert held(shared, "vault-dan") == [None]
    assert receipt(shared, number) == [
        f"applied: remove {login} from vault-dan",
        f"applied: take billing from dan, and leave {login} only what other agents need",
        f"applied: take docs from dan, and leave {login} only what other agents need",
    ]
    again = shared.file("dan") | shared.office_yaml(adopt={"dan": "old-dan"})
    preview = shared.comment(shared.propose(again))
    assert "this hire takes over its vault and mail" in preview
    assert "has no effect, since all agents share" in preview


def test_a_suspension_takes_one_agents_part_and_the_others_work_on(shared):
    ada, bea = (call_as(shared, tokens.for_agent, agent) for agent in ("ada", "bea"))
    done = shared.cli("suspend", "ada")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        0,
        "ada is suspended until `policybot resume ada`.",
    )
    assert held(shared, *REPOS) == ["read", "read", None, "write"]
    with pytest.raises(RefusalError):
        ada()
    assert bea().caller.name == "bea"
    assert shared.machine.api.get(f"/repos/{shared.org}/billing").is_success
    assert not org.sweep(shared).done
    assert shared.cli("resume", "ada").stdout.startswith("ada is resumed.")


def test_all_are_suspended_and_resumed_and_the_account_is_never_locked(shared):
    done = shared.cli("suspend", "--all")
    assert done.returncode == 0
    assert done.stdout.startswith("Every agent is suspended: 3 in all.")
    with shared.bot.store.begin() as session:
        since = ledger.search(session, kind="agent.suspended")[-1].id
        removed = [
            event.data["repo"] for event in ledger.search(session, after=since, kind="grant")
        ]
    assert sorted(removed) == sorted([*REPOS, "vault-cy"])
    assert held(shared, *REPOS) == [None] * 4
    assert shared.machine.api.get("/user").is_success
    assert shared.cli("resume", "--all").stdout.startswith("The suspension of 3 agents has ended.")


def test_with_the_forge_down_a_suspension_holds_and_its_grants_go_later(shared):
    done = shared.cli("suspend", "ada", POLICYBOT_FORGE_URL=f"http://127.0.0.1:{free_port()}")
    assert done.returncode == 0
    assert done.stdout.startswith("ada is suspended")
    assert "Notice: the machine account may still hold grants" in done.stdout
    with shared.bot.store.begin() as session:
        (event,) = ledger.search(session, kind="revocation.failed", agent="ada")
    assert event.text.startswith("a grant that ada has lost may be left on the forge")
    passes.reconcile(shared.bot)
    assert held(shared, "billing", "vault-ada") == ["read", None]
    suspension.resume(shared.bot, "ada", "tester")


@pytest.mark.parametrize("whom", ["ada", "--all"])
def test_without_the_database_suspend_says_that_nothing_was_stopped(shared, tmp_path, whom):
    (tmp_path / "policybot.db").write_text("This is no database. " * 100)
    done = shared.cli("suspend", whom, POLICYBOT_DATA_DIR=str(tmp_path))
    assert done.returncode == 1
    assert "nothing is on record" in done.stdout.splitlines()[0]
    assert "nothing was stopped" in done.stdout
    assert "deleting the machine account's token" in done.stdout
    assert "lock" not in done.stdout.lower()


def test_the_api_gives_the_same_advice_when_the_database_fails(shared):
    advice = "still active.*deleting the machine account's token"
    with pytest.raises(RefusalError, match=advice), saying_who_is_still_active(shared.bot):
        raise RefusalError(503, "unavailable", "The database failed to answer.")


def test_a_window_raises_the_grant_and_falls_back_to_another_agents_level(shared):
    gate, cy = Gate(shared.bot), call_as(shared, tokens.for_agent, "cy")
    lead = call_as(shared, tokens.for_user, "alice", ["approval.decide"])
    asked = {"kind": "capability.window", "reason": "month end", "capability": writes("docs")}
    window = {"id": gate.call(cy(), approvals.approval_request, asked)["id"]}
    gate.call(lead(), approvals.approval_decide, window | {"decision": "approve"})
    passes.reconcile(shared.bot)
    assert held(shared, "docs") == ["write"]
    with shared.bot.store.begin() as session:
        requests.get(session, window["id"]).ends_at = now() - timedelta(seconds=1)
    passes.reconcile(shared.bot)


def test_a_stop_that_undoes_another_agents_pass_has_it_made_again(shared):
    suspension.suspend(shared.bot, "bea", "tester", "")

    def resume_bea_first(request, forward):
        if request.method == "DELETE" and "/billing/" in request.path:
            suspension.resume(shared.bot, "bea", "tester")
            # As after the chores' own passes, so that only the stop can notice.
            with shared.bot.store.begin() as session:
                chores.remove(session, chores.ids(session))
        return forward(request)

    with proxy_to(shared.gitea.url, resume_bea_first) as proxy:
        suspension.suspend(shared.connect(POLICYBOT_FORGE_URL=proxy.url), "ada", "tester", "")
    assert held(shared, "billing") == [None]
    passes.reconcile(shared.bot)
    assert held(shared, "billing") == ["read"]
    suspension.resume(shared.bot, "ada", "tester")


def test_a_grant_that_the_forge_refuses_fails_the_line_of_each_agent_that_needs_it(shared):
    def refuse(request, forward):
        refused = request.method == "PUT" and "/docs/" in request.path
        return Reply(403, b'{"message": "no"}') if refused else forward(request)

    before = shared.file("bea", reads("billing", "docs")) | shared.file("cy", "approval.request")
    number = shared.propose(shared.file("bea", writes("docs")) | shared.file("cy", writes("docs")))
    shared.merge(number)
    with proxy_to(shared.gitea.url, refuse) as proxy:
        assert shared.cli("apply", POLICYBOT_FORGE_URL=proxy.url).returncode == 1
    assert [line[:15] for line in receipt(shared, number) if "give" in line] == [
        "failed: give be",
        "failed: give cy",
    ]
    shared.land(before)


def test_where_protection_is_gone_and_cannot_be_mended_it_falls_to_read(shared):
    def refuse(request, forward):
        return Reply(403, b'{"message": "no"}') if request.method == "POST" else forward(request)

    org.api(shared, "DELETE", "billing", "/branch_protections/main")
    with proxy_to(shared.gitea.url, refuse) as proxy:
        assert passes.reconcile(shared.connect(POLICYBOT_FORGE_URL=proxy.url), sweep=True).failed
    assert held(shared, "billing") == ["read"]
    org.sweep(shared)


def test_with_a_dead_token_revocations_go_on_and_a_finding_says_so(shared):
    bot = shared.connect(POLICYBOT_AGENTS_TOKEN="0" * 40)
    assert not suspension.suspend(bot, "ada", "tester", "").findings
    assert held(shared, *REPOS) == ["read", "read", None, "write"]
    outcome = passes.reconcile(bot, sweep=True)
    assert "check POLICYBOT_AGENTS_TOKEN" in org.said(outcome, "withheld")
    assert not outcome.done
    suspension.resume(shared.bot, "ada", "tester")


def test_a_suspension_needs_no_agents_token(shared, tmp_path):
    gone = {"POLICYBOT_AGENTS_TOKEN": "", "POLICYBOT_AGENTS_TOKEN_FILE": str(tmp_path / "gone")}
    assert shared.cli("suspend", "ada", **gone).returncode == 0
    assert held(shared, *REPOS) == ["read", "read", None, "write"]
    suspension.resume(shared.bot, "ada", "tester")


def test_a_command_that_lacks_the_variable_does_not_strip_the_other_agents(shared):
    outcome = passes.reconcile(shared.connect(POLICYBOT_AGENTS_TOKEN=None), sweep=True)
    assert "POLICYBOT_AGENTS_TOKEN is not set" in org.said(outcome, "withheld")
    assert not outcome.done


def test_a_pull_request_may_neither_go_back_to_direct_nor_make_it_an_approver(shared):
    for change, fix in (
        ({"forge_access": "direct"}, "Keep `forge_access: gateway`"),
        ({"leads": [shared.machine.login]}, "cannot be an approver, a lead or an owner"),
    ):
        number = shared.propose(shared.office_yaml(**change))
        assert shared.state(number) == "failure"
        assert fix in shared.comment(number).replace("\\", "")


def test_it_never_passes_for_a_human_on_the_policy_repo(shared):
    shared.give(shared.machine.login, "policy", "write")
    number = shared.propose(shared.file("cy", "mail.read"), by=shared.machine)
    assert shared.state(number) == "failure"
    assert "the machine account of all agents" in shared.comment(number)
    pull = shared.bot.forge.pull(shared.policy, number)
    assert people.proposer_of(shared.bot, pull).is_agent
    assert not people.is_among(shared.bot, [shared.machine.login], pull.author)
    org.sweep(shared)
