"""What runs, suspensions, an upgrade and changes to the policy do to the answer."""

import pytest

from bot.store import ledger, uses
from bot.unused.proposing import propose
from bot.unused.report import report
from policy_schema.model.layout import personnel_path
from tests.api.served import served
from tests.e2e.office import reads, writes
from tests.runners.runner import Runner
from tests.unused.past import age, keys, upgrade_uses


@pytest.fixture
def forge_kind():
    return "github"


def verdicts(office, agent, days=90):
    found = report(office.bot, days).as_json()
    rows = keys(found["unused"] + found["unknown"], agent)
    return {name: row.get("reason", "unused") for name, row in rows.items()}


def test_a_runs_calls_count_and_the_clones_that_it_is_given_do_not(office):
    ada, bea = office.slug("ada"), office.slug("bea")
    for repo in ("fetched", "named", "given"):
        office.add_repo(repo)
    files = office.file(ada, reads("fetched", "named", "given"), {"shell": {"profile": "node"}})
    files |= office.file(bea, {"net.egress": ["a.example.org", "b.example.org"]})
    office.found(files)
    age(office.bot, 100)
    assert set(verdicts(office, bea).values()) == {"no-run"}
    with served(office) as api:
        for agent, tool, target in (
            (bea, "WebFetch", "https://a.example.org/rates"),
            (ada, "Bash", "cat work/named/README.md"),
        ):
            runner = Runner(api, agent)
            run = runner.start()
            runner.report(run, calls=[{"number": 1, "tool": tool, "target": target}])
        for repo, token in (("given", "office_token"), ("fetched", "git_token")):
            refs = f"/git/{repo}.git/info/refs?service=git-upload-pack"
            assert api.http.get(refs, auth=("any", run[token])).is_success
        idle = ["forge.read given", "shell node", "shell npm", "shell npx"]
        assert verdicts(office, ada) == dict.fromkeys(idle, "unused")
        assert verdicts(office, bea) == {"net.egress b.example.org": "unused"}
        api.agent_token("bea")
        assert verdicts(office, bea) == {"net.egress b.example.org": "outside-runs"}


def test_a_power_is_as_old_as_its_unbroken_holding_and_suspended_time_does_not_count(office):
    ada = office.slug("ada")
    for repo in ("lowered", "raised"):
        office.add_repo(repo)
    office.found(office.file(ada, writes("lowered"), reads("raised"), "mail.read", "office.read"))
    age(office.bot, 100)
    office.land(office.file(ada, reads("lowered"), writes("raised"), "office.read"))
    office.land(office.file(ada, reads("lowered"), writes("raised"), "office.read", "mail.read"))
    assert verdicts(office, ada) == {
        "forge.read lowered": "unused",
        "forge.write raised": "young",
        "mail.read": "young",
        "office.read": "unused",
    }
    assert office.cli("suspend", ada).returncode == 0
    active = (suspended_at(office) - in_force_from(office)).total_seconds()
    assert verdicts(office, ada, (active + 0.001) / 86_400)["office.read"] == "young"
    assert verdicts(office, ada, (active - 0.001) / 86_400)["office.read"] == "unused"
    assert verdicts(office, ada)["office.read"] == "unused"
    upgrade_uses(office.bot.store)
    assert verdicts(office, ada)["office.read"] == "upgrade"
    assert propose(office.bot, 90, "tester")[1] == []


def in_force_from(office):
    with office.bot.store.begin() as session:
        return uses.watched_since(session)


def suspended_at(office):
    with office.bot.store.begin() as session:
        return ledger.search(session, kind="agent.suspended")[0].at


def test_what_waits_on_main_stays_and_a_broken_file_stops_only_its_own_proposal(office):
    ada, bea = office.slug("ada"), office.slug("bea")
    office.found(office.file(ada, "mail.read") | office.file(bea, "mail.read"))
    age(office.bot, 100)
    broken = office.file(ada, "mail.read", "vault.wirte")
    with office.unprotected():
        office.admin.commit(office.policy, broken | office.file(bea, "mail.read", "hr.propose"))
    done = office.cli("unused", "--propose")
    assert done.returncode == 1 and personnel_path(ada) in done.stderr
    assert f"for {bea}" in done.stdout and "Opened" in done.stdout
    (pull,) = office.bot.forge.open_pulls(office.policy)
    office.merge(pull.number)
    office.catch_up()
    assert office.bot.in_force().powers(bea) == frozenset()
    assert b"hr.propose" in office.bot.mirror.file(pull.head, personnel_path(bea))[1]
