import pytest

from policy_schema import Office
from policy_schema.model.agent_names import account_name
from tests.core.samples import ADA, OFFICE, OFFICE_YAML, codes, listing, office_with, read


def bundle(includes, name="x"):
    return f"custom_capabilities: {{ {name}: {{ includes: [{includes}] }} }}"


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("version: 2", "bad-value"),
        ("aprovers: [carol]", "unknown-key"),
        ("approvers: []", "no-approvers"),
        ("approvers:", "no-approvers"),
        ("approvers: alice", "wrong-type"),
        ("approvers: [alice@acme.example]", "bad-login"),
        ("org: acme.", "bad-login"),
        ("approvers: [alice, Alice]", "duplicate-item"),
        ("approvers: [Agent-hr]", "agent-as-approver"),
        ("leads: [robot]\nadopt: { triage: Robot }", "agent-as-approver"),
        ("leads:", "empty-value"),
        ("adopt: { a: robot, b: ROBOT }", "account-shared"),
        ("adopt: { a: agent-b }", "account-shared"),
        ("adopt: { Triage: robot }", "bad-slug"),
        ("forge_url: git.acme.example", "bad-url"),
        ("forge_url: http://*.example", "bad-url"),
        ("forge_url: http://a.example:port", "bad-url"),
        ("repos: [handbook, Policy]", "reserved-repo"),
        ("repos: [handbook, office-mail]", "reserved-repo"),
        ("policy_repo: vault-ada", "reserved-repo"),
        ("policy_repo: office-mail", "reserved-repo"),
        ("repos: [acme/handbook]", "bad-repo"),
        ("repos: [handbook, HANDBOOK]", "duplicate-item"),
        ("reviews: { high: -1 }", "bad-value"),
        ("host: { os: windows }", "bad-value"),
        ("host: { sandbox: maybe }", "bad-value"),
        ("host: { sandbx: false }", "unknown-key"),
        ("host: { state_dir: /srv/office }", "nested-folders"),
        ("host: { state_dir: /srv/office/agents/state/ }", "nested-folders"),
        *((f"host: {{ state_dir: '{p}' }}", "bad-path") for p in ("a", "/", "/a/../b", "~/a")),
        *((f"host: {{ homes_dir: '/a{c}' }}", "bad-path") for c in "*?[]\\"),
        *((f"shell_profiles: {{ p: ['{c}'] }}", "bad-command") for c in ("*", "a)", "a; b", "a:*")),
        ("shell_profiles: { p: [] }", "empty-value"),
        (bundle("mail.read", name="shell"), "reserved-name"),
        (bundle("x"), "nested-capability"),
        (bundle("{ budget.override: { usd: 5 } }"), "window-only"),
        (bundle("{ forge.read: { repos: [secret] } }"), "unknown-repo"),
        ("custom_capabilities: { x: { includes: [shell], note: a } }", "unknown-key"),
    ],
)
def test_a_mistake_gets_one_problem(lines, code):
    reading = read({}, office_with(lines))
    assert codes(reading.problems) == [code]
    assert reading.office is None


def test_credentials_in_a_url_are_refused_and_not_repeated():
    (problem,) = read({}, office_with("forge_url: https://bot:hunter2@a.example")).problems
    assert problem.code == "url-credentials"
    assert "hunter2" not in repr(problem)


def test_leads_default_to_the_approvers():
    assert OFFICE.leads == ("alice", "bob")
    assert read({}, office_with("leads: []")).office.leads == ()


def test_logins_that_look_like_numbers_stay_text():
    assert read({}, office_with("approvers: [007, no]")).office.approvers == ("007", "no")


def test_an_office_survives_json_and_serves_as_a_key():
    assert {OFFICE: 1}[Office.model_validate_json(OFFICE.model_dump_json())] == 1


def test_an_adopted_account_replaces_the_usual_name():
    office = read({}, office_with("adopt: { triage: robot }")).office
    assert [account_name(office, slug) for slug in ("triage", "ada")] == ["robot", "agent-ada"]


def test_office_lines_are_dotted_paths():
    assert read({}).office_lines["custom_capabilities.docs.research.includes"] == 11


USES_THE_OFFICE = listing(
    "docs.research", "shell: { profile: rust }", "forge.write: { repos: [billing] }", "mail.raed"
)


@pytest.mark.parametrize(
    "office",
    [
        office_with("version: 2"),
        office_with("repos: billing"),
        OFFICE_YAML.replace("\nrepos:", "\nrepo:"),
        OFFICE_YAML.replace("custom_capabilities", "custom_capabilites"),
        OFFICE_YAML + "[",
    ],
)
def test_a_broken_office_causes_no_false_errors_and_hides_no_true_ones(office):
    problems = read({ADA: USES_THE_OFFICE}, office).problems
    assert [(p.file, p.line) for p in problems[:-1]] == [(ADA, 7)]
    assert problems[-1].file == "office.yaml"


def test_a_fallback_office_stands_in_for_a_broken_one():
    reading = read({ADA: listing("forge.read: { repos: [secret] }")}, "[", fallback=OFFICE)
    assert codes(reading.problems) == ["unknown-repo", "yaml-syntax"]
    assert reading.office is None
