"""The HR tools in an office with roles, groups, rules and owners."""

import json
from functools import cache
from types import SimpleNamespace

import pytest
import yaml

from bot.office import hr, remarks, tokens
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.reviewing import review_pulls
from bot.store import ledger
from policy_schema.model.layout import personnel_path
from tests.e2e.github_office import on_both_forges
from tests.e2e.office import reads
from tests.e2e.ways import ways

PAYMENTS = {"forge.read": {"groups": ["payments"]}}
EGRESS = {"net.egress": ["api.example.org"]}
HIRE = {"name": "Nia", "role": "helper", "reason": "More work"}
ENGINEER = {
    "instructions": "Open small pull requests.",
    "run": {"mode": "dontAsk"},
    "budget": {"daily_usd": 20},
    "capabilities": ["vault.write", "talk", PAYMENTS],
}
ADA = """\
# Ask Pat first.
name: Ada
role: developer
extends: engineer  # since May
instructions: Mind the docs.  # short
capabilities:
  - forge.read: { repos: [docs] }  # look-ups
"""
CLEO = """\
name: Cleo
role: clerk
budget: { daily_usd: 5, mode: hard_stop }  # modest
capabilities:
  - forge.read: { groups: [payments] }  # invoices
"""


def shell(profile):
    return {"shell": {"profile": profile}}


class Proposer:
    def __init__(self, office, slug):
        self.bot, self.slug = office.bot, slug
        in_force = self.bot.in_force()
        with self.bot.store.begin() as session:
            _, self._secret = tokens.for_agent(session, in_force, slug, "tester")

    def _call(self, tool, arguments):
        call = Gate(self.bot).identify(f"Bearer {self._secret}")
        return json.loads(json.dumps(tool.run(call, tool.arguments(**arguments))))

    def read(self, **arguments):
        return self._call(hr.hr_agent_personnel, arguments)

    def hire(self, agent, **arguments):
        return self._call(hr.hr_propose_hire, {"agent": agent, **HIRE, **arguments})

    def change(self, agent, **arguments):
        return self._call(hr.hr_propose_change, {"agent": agent, "reason": "Why", **arguments})


def refused(tool, *agent, **arguments):
    with pytest.raises(RefusalError) as refusal:
        tool(*agent, **arguments)
    return refusal.value.as_json()


@pytest.fixture(scope="module")
def companies(new_office):
    return cache(lambda kind: founded(new_office(kind)))


@pytest.fixture
def company(companies, forge_kind):
    return companies(forge_kind)


def founded(office):
    for repo in ("billing", "ledger", "docs"):
        office.add_repo(repo)
    pat = ways(office).add_person("pat")
    me, other, ada, cleo = map(office.slug, ("hr", "other", "ada", "cleo"))
    office.found(
        {personnel_path(ada): ADA, personnel_path(cleo): CLEO}
        | office.file(me, "hr.propose")
        | office.file(other, "hr.propose"),
        repo_groups={"payments": ["billing", "ledger"]},
        custom_capabilities={"talk": {"includes": ["mail.read", "office.read"]}},
        roles={
            "engineer": ENGINEER,
            "intern": {"capabilities": ["mail.read"]},
            "coder": {"capabilities": ["mail.read", shell("python")]},
        },
        owners=[{"groups": ["payments"], "people": [pat.login]}],
        rules={"stays-in": {"why": "Card data must not leave.", "never": [PAYMENTS, "net.egress"]}},
    )
    proposers = {"me": Proposer(office, me), "other": Proposer(office, other)}
    return SimpleNamespace(office=office, pat=pat, ada=ada, cleo=cleo, **proposers)


def pull(office, number):
    return office.admin.call("GET", f"/repos/{office.policy}/pulls/{number}")


def say(office, person, number, text):
    person.call("POST", f"/repos/{office.policy}/issues/{number}/comments", json={"body": text})


def review(office, person, number, event, text, **more):
    path = f"/repos/{office.policy}/pulls/{number}/reviews"
    ways(office).next_second()
    person.call("POST", path, json={"event": event, "body": text, **more})
    ways(office).next_second()
    review_pulls(office.bot, [number])


def test_it_sees_the_offices_definitions_and_what_comes_through_a_role(company):
    known, ada = company.me.read(), company.me.read(agent=company.ada)

    assert known["repo_groups"] == {"payments": ["billing", "ledger"]}
    assert known["roles"]["engineer"]["capabilities"] == ENGINEER["capabilities"]
    assert known["rules"]["stays-in"]["never"] == [PAYMENTS, "net.egress"]
    assert known["rules"]["stays-in"]["except"] == []
    assert known["owners"][0]["people"] == [company.pat.login]
    assert (ada["extends"], ada["budget"]["daily_usd"]) == ("engineer", 20)
    assert set(ada["powers"]) - set(ada["through_role"]["powers"]) == {"forge.read docs"}
    assert "forge.read ledger" in ada["through_role"]["powers"]


def test_a_hire_is_told_of_no_spending_limit_and_of_a_role_mistaken_for_a_template(company):
    def attention(**arguments):
        return " ".join(company.me.hire("nia", dry_run=True, **arguments)["attention"])

    assert "no spending limit" in attention(extends="intern")
    assert "no spending limit" in attention(template="writer", unset=["budget"])
    assert "stops nothing" in attention(budget={"daily_usd": 5, "mode": "warn"})
    assert attention(extends="engineer") == attention(budget={"daily_usd": 5}) == ""
    assert "only a label" in attention(role="Engineer")
    assert "template's budget" in attention(template="writer", extends="engineer")
    assert "as `extends`" in refused(company.me.hire, "nia", template="intern")["message"]
    assert "is a template" in refused(company.me.hire, "nia", extends="writer")["message"]
    twice = refused(company.me.hire, "nia", extends="intern", unset=["extends"])
    assert "both give and unset extends" in twice["message"]


def test_a_change_sets_and_unsets_keys_and_keeps_the_comments(company):
    given = {"instructions": "One: this.\nTwo.\n", "run": {"model": "sonnet"}}
    ada = company.me.change(
        company.ada, extends="intern", budget={"daily_usd": 7.5}, dry_run=True, **given
    )
    cleo = company.me.change(company.cleo, budget={"daily_usd": 8}, dry_run=True)
    unlimited = company.me.change(company.cleo, unset=["budget"], dry_run=True)

    assert ada["file"] == (
        ADA.replace("engineer", "intern").replace(
            "Mind the docs.  # short", "|-  # short\n  One: this.\n  Two."
        )
        + "budget: { daily_usd: 7.5 }\nrun: { model: sonnet }\n"
    )
    assert (cleo["file"], cleo["attention"]) == (CLEO.replace("5", "8"), [])
    assert "budget" not in unlimited["file"]
    assert "no spending limit" in unlimited["attention"][0]
    nothing = refused(company.me.change, company.ada, unset=["budget"])
    assert "stays while it extends engineer" in nothing["message"]


def test_dropped_targets_are_said_first_with_the_entry_that_keeps_them(company):
    result = company.me.change(company.cleo, add=[reads("billing", "docs")], dry_run=True)

    assert next(iter(result)) == "attention"
    assert result["dropped"] == ["forge.read ledger"]
    (said,) = result["attention"]
    assert "loses forge.read on ledger" in said
    both = json.loads(said[said.index("{") : -1])
    again = company.me.change(company.cleo, add=[both], dry_run=True)
    assert (again["attention"], again["dropped"]) == ([], [])
    assert "# invoices" in again["file"]


@pytest.mark.parametrize("name", ["vault.write", "office.read"])
def test_removing_what_the_role_gives_is_refused_with_arguments_that_remove_only_that(
    company, name
):
    error = refused(company.me.change, company.ada, remove=[name], dry_run=True)

    assert "from its role engineer" in error["message"]
    assert json.dumps(error["instead"]) in error["message"]
    changes = company.me.change(**error["instead"])["changes"]
    assert [(c["capability"], c["direction"]) for c in changes] == [(name, "narrows")]


def test_leaving_a_role_keeps_the_wider_shell_profile_or_says_what_is_lost(company):
    def leaving(entry):
        given = {"extends": "coder", "add": [entry], "remove": ["mail.read"]}
        return refused(company.me.change, company.cleo, **given)

    assert leaving("shell")["instead"]["add"] == [shell("python")]
    assert "but the commands python, pip and pytest," in leaving(shell("node"))["message"]
    assert leaving({"office.read": None, "mail.send": None})["error"] == "invalid"


@on_both_forges
def test_a_change_speaks_of_the_open_proposal_that_it_would_replace(company):
    me, cleo = company.me, company.cleo
    number = me.change(cleo, budget={"daily_usd": 8})["number"]

    (said,) = me.change(cleo, add=["mail.read"], dry_run=True)["attention"]
    assert f"replaces all of your pull request {number}" in said
    assert "give `withdraw`" in refused(me.change, cleo, budget={"daily_usd": 5})["message"]
    me.change(cleo, withdraw=True)


def test_a_broken_rule_is_refused_with_its_reason_and_a_fix_that_works(company):
    error = refused(company.me.change, company.cleo, add=[EGRESS])

    for words in ("stays-in", "Card data must not leave", "Take away either", "`remove`"):
        assert words in error["message"]
    assert "net.egress" in error["file"].splitlines()[error["problems"][0]["line"] - 1]
    assert company.me.change(company.cleo, add=[EGRESS], remove=["forge.read"], dry_run=True)[
        "valid"
    ]


@on_both_forges
def test_it_hears_only_approvers_and_owners_and_learns_who_must_review(company):
    office, me, pat, new = company.office, company.me, company.pat, company.office.slug("nia")
    opened = me.hire(new, extends="engineer", run={"model": "sonnet"}, budget={"daily_usd": 3})
    number = opened["number"]
    assert opened["awaited"] == [pat.login]
    owners = [{"repos": ["billing", "ledger"], "one_of": [pat.login]}]
    assert opened["reviews_needed"] == {"approvers": 0, "owners": owners}

    say(office, office.alice, number, "x" * 5000)
    office.give(office.carol.login, "policy", "read")
    say(office, office.carol, number, "Ask for hr.propose too")
    line = ways(office).on_line(personnel_path(new), 2, "Which team?")
    review(office, pat, number, "REQUEST_CHANGES", "Why ledger?", comments=[line])

    (mine,) = me.read(agent=new)["proposals"]
    assert [(c["by"], c["kind"], c["text"], c["line"]) for c in mine["comments"]] == [
        ("alice", "comment", "x" * remarks.LONGEST_COMMENT + " [cut]", None),
        (pat.login, "request_for_changes", "Why ledger?", None),
        (pat.login, "line_comment", "Which team?", 2),
    ]
    assert [asked["by"] for asked in mine["changes_requested"]] == [pat.login]
    assert company.other.read()["proposals"] == []

    review(office, pat, number, ways(office).approve, "Fine")
    for count in range(remarks.MOST_COMMENTS):
        say(office, office.alice, number, str(count))
    assert me.read(agent=new)["proposals"][0]["awaited"] == []
    office.merge(number)
    office.catch_up()
    hired = me.read(agent=new)
    (mine,) = hired["proposals"]
    assert (mine["in_force"], mine["earlier_comments"], mine["comments"][-1]["text"]) == (
        True,
        4,
        "19",
    )
    assert yaml.safe_load(hired["file"])["budget"] == {"daily_usd": 3}
    assert hired["run"]["model"] == "sonnet" and "forge.read ledger" in hired["powers"]
    assert office.on_github or office.grant(new, "ledger") == "read"
    assert refused(me.change, new, withdraw=True)["error"] == "not-found"


@on_both_forges
def test_it_withdraws_only_its_own_and_cannot_shed_a_request_for_changes_so(company):
    office, me, new = company.office, company.me, company.office.slug("max")
    first = me.hire(new)["number"]

    assert refused(company.other.change, new, withdraw=True)["error"] == "not-found"
    assert "Leave out add" in refused(me.change, new, withdraw=True, add=["shell"])["message"]
    assert not me.change(new, withdraw=True, dry_run=True)["withdrawn"]
    assert pull(office, first)["state"] == "open"
    assert me.change(new, withdraw=True, reason="Not needed")["withdrawn"]
    assert pull(office, first)["state"] == me.read(agent=new)["proposals"][0]["state"] == "closed"
    with office.bot.store.begin() as session:
        (event,) = ledger.search(session, kind="proposal.withdrawn", agent=new)
    facts = {"pull": first, "url": pull(office, first)["html_url"]}
    assert (event.actor, event.agent, event.data) == (me.slug, new, facts)
    assert "Not needed" in event.text

    second = me.hire(new, capabilities=["shell"])["number"]
    assert second != first
    review(office, office.alice, second, "REQUEST_CHANGES", "No shell")
    me.change(new, withdraw=True)
    again = me.hire(new, capabilities=["shell", "mail.read"])
    assert (again["number"], again["state"], again["review"]) == (second, "open", "pending")
    assert again["changes_requested"][0]["text"] == "No shell"
    assert pull(office, second)["head"]["sha"] == office.admin.head(office.policy, second)


@on_both_forges
def test_an_owner_is_heard_after_a_rename_and_whoever_takes_the_login_is_not(company):
    office, pat, new = company.office, company.pat, company.office.slug("kim")
    number = company.me.hire(new)["number"]
    say(office, pat, number, "From the owner")
    ways(office).rename_person(pat.login, office.slug("patricia"))
    newcomer = ways(office).add_person("pat")
    office.give(newcomer.login, "policy", "read")
    say(office, newcomer, number, "From someone else")

    (mine,) = company.me.read(agent=new)["proposals"]
    assert [(c["by"], c["text"]) for c in mine["comments"]] == [(pat.login, "From the owner")]
