"""Globs, the newer powers and `forge_access` as HR, owners, leads and the desk meet them."""

import html
import re
from types import SimpleNamespace

import pytest

from bot.office import tokens
from bot.reviewing import review_pulls
from bot.trust.who_can import who_can
from policy_schema.catalog.branches import pushable
from tests.api.served import served
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.office import writes
from tests.e2e.test_tools_hr_company import Proposer, refused

REVIEW = {"forge.review": {"repos": ["billing", "docs"]}}
ISSUES = {"forge.issues": {"repos": ["docs"]}}


def pushes(repos, *globs):
    return {"forge.write": {"repos": repos, "branches": list(globs)}}


@pytest.fixture(scope="module")
def company(new_office):
    office = new_office()
    for repo in ("billing", "docs"):
        office.add_repo(repo)
    pat = org.human(office, "pat")
    hr, ada, bo, cy = map(office.slug, ("hr", "ada", "bo", "cy"))
    office.found(
        office.file(hr, "hr.propose")
        | office.file(ada, pushes(["billing"], "fix/*"), REVIEW, ISSUES)
        | office.file(bo, writes("billing"), extends="scribe")
        | office.file(cy, "approval.request"),
        forge_access="gateway",
        roles={"scribe": {"capabilities": [pushes(["docs"], "docs/**"), "mail.read"]}},
        owners=[{"repos": ["billing"], "people": [pat.login]}],
    )
    with served(office) as api:
        yield SimpleNamespace(
            office=office, api=api, pat=pat, hr=Proposer(office, hr), ada=ada, bo=bo, cy=cy
        )


def test_the_forge_grants_write_beside_review_and_read_for_review_and_issues(company):
    grants = [company.office.grant(company.ada, repo) for repo in ("billing", "docs")]
    assert grants == ["write", "read"]


def test_who_can_lists_a_glob_with_its_approval_but_not_as_a_way_to_read(company):
    def rows(what):
        return [held for held in who_can(company.office.bot, what) if held.agent == company.ada]

    assert [(held.capability, held.target) for held in rows("billing")] == [
        ("forge.review", "billing"),
        ("forge.write", "billing"),
        ("forge.write", "billing:fix/*"),
    ]
    assert all(held.line and held.approved_by for held in rows("billing"))
    assert {held.target for held in rows("forge.read")} == {"billing", "docs"}
    assert [held.target for held in rows("forge.issues")] == ["docs"]


def test_the_desk_shows_each_power_on_a_repo_in_the_gateways_words(company):
    alice = Guest(company.api, company.office.alice)

    def words(path):
        return html.unescape(re.sub("</?code>", "", alice.get(path).text))

    grid = words(f"/access?q={company.ada}")
    assert re.findall(r'class="cell [^>]*title[^>]*>([^<]*)', grid) == [
        "write, review",
        "review, issues",
    ]
    for page in (grid, words(f"/agents/{company.ada}")):
        assert f"push its own branches under {company.ada}/ and fix/* to billing" in page
    assert "under <its slug>/ and docs/** to docs" in words("/office")


def test_hr_reads_the_gateways_catalog_and_is_told_what_becomes_of_globs(company):
    described = {each["name"]: each["description"] for each in company.hr.read()["capabilities"]}
    assert "`branches`" in described["forge.write"]
    assert not any("forge token" in text for text in described.values())

    result = company.hr.change(company.ada, add=[writes("docs")], dry_run=True)
    assert result["dropped"] == ["forge.write billing", "forge.write billing:fix/*"]
    assert '"branches": ["fix/*"]' in result["attention"][0]
    assert result["attention"][0].endswith("forge.write on docs:fix/* too.")


def test_leaving_a_role_spreads_none_of_its_globs_to_the_agents_own_repos(company):
    refusal = refused(company.hr.change, company.bo, remove=["mail.read"], dry_run=True)
    assert "keep the rest of it but forge.write on docs:docs/**, by" in refusal["message"]
    result = company.hr.change(**refusal["instead"])
    assert {change["direction"] for change in result["changes"]} == {"narrows"}


def test_going_back_to_direct_needs_the_owner_and_ends_a_window_lent_for_the_gateway(company):
    office, api, cy = company.office, company.api, company.cy
    ask = {"kind": "capability.window", "reason": "Hotfix", "capability": pushes(["docs"], "hot/*")}
    asked = api.post("/approvals", api.agent_token("cy"), **ask).json()
    assert f"under {cy}/ and hot/* to docs" in asked["changes"][0]["text"]
    lead = api.user_token(*tokens.USER_CAPABILITIES)
    assert api.post(f"/approvals/{asked['id']}/decision", lead, decision="approve").is_success
    office.catch_up()
    assert pushable(office.bot.in_force().powers(cy), cy, "docs") == (f"{cy}/**", "hot/*")
    assert office.grant(cy, "docs") == "write"

    number = office.propose(office.office_yaml(forge_access="direct"))
    assert "This ends its open window" in office.comment(number)
    for person, state in ((office.alice, "pending"), (company.pat, "success")):
        person.approve(office.policy, number)
        review_pulls(office.bot, [number])
        assert office.state(number) == state
    office.merge(number)
    office.catch_up()
    assert not office.bot.in_force().office.by_gateway
    assert office.grant(cy, "docs") is None

    office.land(office.office_yaml())
    assert office.bot.in_force().office.by_gateway
