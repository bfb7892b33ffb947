import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy_schema import CATALOG, OFFICE_TOOLS, Context, Power, compile, read_entry
from tests.core.samples import HEAD, OFFICE, agent, compiled, listing, office_with, read

VAULT = "/srv/office/agents/ada/vault"
EDIT_VAULT = f"Edit(/{VAULT}/**)"
READ, WRITE = "forge.read: { repos: [handbook] }", "forge.write: { repos: [billing] }"
REVIEW, ISSUES = "forge.review: { repos: [billing] }", "forge.issues: { repos: [handbook] }"
EGRESS = 'net.egress: [API.example.org, "*.example.net"]'
PUSH_DENIES = {"Bash(git push * main)", "Bash(git push * HEAD:main)", "Bash(git push origin main)"}
TOOLS = {
    "vault.write": set(),
    "mail.send": {"mail_send"},
    "mail.read": {"mail_inbox", "mail_read", "mail_reply", "mail_close"},
    "office.read": {"colleagues_list", "office_overview"},
    READ: {"forge_list_prs"},
    WRITE: {"forge_open_pr", "forge_list_prs"},
    REVIEW: {"forge_review_pr", "forge_list_prs"},
    ISSUES: {"forge_list_issues", "forge_open_issue", "forge_update_issue", "forge_list_prs"},
    "hr.propose": {"hr_agent_personnel", "hr_propose_hire", "hr_propose_change"},
    "artifact.publish": {"artifact_publish", "artifact_list"},
    "approval.request": {"approval_request"},
    EGRESS: set(),
    "shell": set(),
}


def rules(result, kind):
    """The allow or deny rules, but for the office tools."""
    return {r for r in result.settings["permissions"][kind] if not r.startswith("mcp__")}


def host(text):
    return read({}, office_with(f"host: {text}")).office


def test_the_catalog_has_fifteen_capabilities_and_nineteen_tools():
    elsewhere = {"budget.override", "mcp.use"}
    assert set(CATALOG) == {entry.partition(":")[0] for entry in TOOLS} | elsewhere
    assert sorted(OFFICE_TOOLS) == sorted(set().union(*TOOLS.values()))
    assert len(OFFICE_TOOLS) == 19


def test_no_capabilities_compile_to_exactly_the_floor():
    result = compiled(colleagues=["bob", "ada"])
    assert result.settings["permissions"]["allow"] == []
    assert rules(result, "deny") == {
        *("Read(//var/lib/office/**)", "Edit(//var/lib/office/**)", "Edit(//etc/**)"),
        *("Read(//srv/office/agents/bob/**)", "Edit(//srv/office/agents/bob/**)"),
        *(f"Edit(/{VAULT}/CLAUDE.md)", f"Edit(/{VAULT}/.office/**)", EDIT_VAULT),
        *("Bash", "Bash(sudo *)", "Bash(su *)", "Bash(doas *)", "Bash(curl *)", "Bash(wget *)"),
        *("WebSearch", "WebFetch"),
    }
    assert result.settings["sandbox"] == {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "autoAllowBashIfSandboxed": False,
        "network": {
            "strictAllowlist": True,
            "allowedDomains": ["git.acme.example", "office.acme.example"],
        },
        "filesystem": {
            "denyRead": ["/var/lib/office", "/srv/office/agents/bob", "/etc"],
            "allowRead": [
                *("/etc/ssl/certs", "/etc/ca-certificates", "/usr/share/ca-certificates"),
                *("/etc/pki/tls/certs", "/etc/pki/ca-trust"),
            ],
            "denyWrite": [f"{VAULT}/CLAUDE.md", f"{VAULT}/.office"],
        },
    }
    assert result.token_scopes == ["read:repository", "write:issue"]
    assert result.forge_grants == {}


@pytest.mark.parametrize(
    ("entry", "allowed", "denied", "no_longer_denied"),
    [
        ("vault.write", {EDIT_VAULT, "Bash(git *)"}, set(), {EDIT_VAULT, "Bash"}),
        (READ, {"Bash(git *)"}, set(), {"Bash"}),
        (REVIEW, {"Bash(git *)"}, set(), {"Bash"}),
        (ISSUES, {"Bash(git *)"}, set(), {"Bash"}),
        (WRITE, {"Bash(git *)"}, PUSH_DENIES, {"Bash"}),
        ("shell: { profile: rust }", {"Bash(cargo test *)"}, set(), {"Bash"}),
        (
            EGRESS,
            {"WebFetch(domain:api.example.org)", "WebFetch(domain:*.example.net)"}
            | {"Bash(curl *)", "Bash(wget *)"},
            set(),
            {"WebFetch", "Bash(curl *)", "Bash(wget *)"},
        ),
    ],
)
def test_a_capability_changes_exactly_its_rules(entry, allowed, denied, no_longer_denied):
    assert rules(compiled(entry), "allow") == allowed
    assert rules(compiled(entry), "deny") == (rules(compiled(), "deny") | denied) - no_longer_denied


@pytest.mark.parametrize("entry", [entry for entry in TOOLS if TOOLS[entry] and ":" not in entry])
def test_an_office_capability_compiles_to_tools_and_nothing_else(entry):
    result, floor = compiled(entry), compiled()
    assert set(result.mcp_tools) == TOOLS[entry]
    assert (rules(result, "allow"), rules(result, "deny")) == (set(), rules(floor, "deny"))
    assert result.settings["sandbox"] == floor.settings["sandbox"]
    assert (result.token_scopes, result.forge_grants) == (floor.token_scopes, {})


def test_write_wins_over_read_and_repos_are_spelled_as_the_office_does():
    result = compiled("forge.read: { repos: [BILLING, handbook] }", WRITE)
    assert result.forge_grants == {"Billing": "write", "handbook": "read"}


def test_a_repo_that_left_the_office_is_not_granted():
    result = compiled(WRITE, office=OFFICE.model_copy(update={"repos": ("handbook",)}))
    assert result == compiled()


def test_egress_hosts_join_the_forge_the_office_and_their_local_addresses():
    network = compiled(EGRESS, local_addresses=["10.0.0.5:3000"]).settings["sandbox"]["network"]
    assert network["allowedDomains"] == [
        *("*.example.net", "api.example.org"),
        *("git.acme.example", "office.acme.example", "10.0.0.5:3000"),
    ]


def test_shell_means_basic_and_node_adds_three_commands():
    basic = rules(compiled("shell"), "allow")
    assert compiled("shell") == compiled("shell: { profile: basic }")
    assert {"Bash(ls *)", "Bash(cp *)"} <= basic
    starters = ("find", "xargs", "awk", "sed", "sort", "tar", "env", "split", "rg", "git")
    assert basic.isdisjoint(f"Bash({command} *)" for command in starters)
    node = rules(compiled("shell: { profile: node }"), "allow")
    assert node == basic | {"Bash(node *)", "Bash(npm *)", "Bash(npx *)"}


def test_an_office_can_replace_a_built_in_profile():
    reading = read(
        {"agents/ada/personnel.yaml": listing("shell")},
        office_with("shell_profiles: { basic: [ls] }"),
    )
    assert reading.agents["ada"].powers == {Power("shell", "ls")}


def test_a_custom_capability_unites_with_the_agents_own_entries():
    assert compiled("docs.research", "forge.read: { repos: [billing] }") == compiled(
        "forge.read: { repos: [billing, handbook] }", "net.egress: [docs.example.org]"
    )


def test_a_window_adds_its_capability():
    window, _ = read_entry({"forge.write": {"repos": ["billing"]}}, OFFICE, window=True)
    assert compiled("mail.read", windows=window) == compiled("mail.read", WRITE)


def test_a_budget_override_comes_only_from_a_window_and_changes_no_setting():
    entry = {"budget.override": {"usd": 5}}
    window, problems = read_entry(entry, OFFICE, window=True)
    assert (window, problems) == ({Power("budget.override", "5")}, [])
    assert compiled(windows=window) == compiled()
    assert read_entry(entry, OFFICE)[1][0].code == "window-only"


@pytest.mark.parametrize("status", ["suspended", "terminated"])
def test_an_inactive_agent_gets_the_floor_and_nothing_else(status):
    personnel = agent(listing(*TOOLS) + f"status: {status}")
    result = compile(personnel, OFFICE, Context(windows=frozenset({Power("mail.read")})))
    assert result.settings == compiled().settings
    assert (result.mcp_tools, result.token_scopes, result.forge_grants) == ([], [], {})


def test_macos_has_its_own_paths_and_no_env():
    result = compiled(office=host("{ os: macos }")).settings
    assert result["sandbox"]["filesystem"]["denyRead"][-2:] == ["/etc", "/private/etc"]
    assert result["sandbox"]["filesystem"]["allowRead"] == ["/etc/ssl", "/private/etc/ssl"]
    assert result["env"] == {}


def test_linux_points_tls_at_the_hosts_ca_bundle():
    bundle = "/etc/pki/tls/certs/ca-bundle.crt"
    env = compiled(office=host(f"{{ ca_bundle: {bundle} }}")).settings["env"]
    assert env == {"SSL_CERT_FILE": bundle, "GIT_SSL_CAINFO": bundle}


def test_a_trailing_slash_or_braces_in_a_host_path_leave_the_rules_intact():
    result = compiled("vault.write", office=host('{ homes_dir: "/srv//{x} y/" }'))
    assert "Edit(//srv/{x} y/ada/vault/**)" in rules(result, "allow")


def test_the_result_is_json():
    result = json.loads(json.dumps(compile(agent(HEAD), OFFICE, Context()).as_json()))
    assert list(result) == ["agent", "settings", "mcp_tools", "token_scopes", "forge_grants"]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    entries=st.lists(st.sampled_from(list(TOOLS)), unique=True),
    mode=st.sampled_from(["default", "acceptEdits", "dontAsk"]),
    system=st.sampled_from(["linux", "macos"]),
    sandbox=st.booleans(),
    access=st.sampled_from(["direct", "gateway"]),
)
def test_the_floor_holds_and_tools_are_exact_for_any_capabilities(
    entries, mode, system, sandbox, access
):
    office = host(f"{{ os: {system}, sandbox: {sandbox} }}\nforge_access: {access}")
    context = Context(colleagues=["bob"])
    result, reordered = (
        compile(agent(listing(*order) + f"run: {{ mode: {mode} }}"), office, context)
        for order in (entries, entries[::-1])
    )
    assert json.dumps(result.as_json()) == json.dumps(reordered.as_json())

    permissions = dict(result.settings["permissions"])
    allow, deny = permissions.pop("allow"), permissions.pop("deny")
    assert permissions == {
        "defaultMode": mode,
        "disableBypassPermissionsMode": "disable",
        "disableAutoMode": "disable",
        "blockReadsOutsideWorkingDirectories": True,
    }
    assert result.settings["enableAllProjectMcpServers"] is False
    assert len({*allow, *deny}) == len(allow) + len(deny)

    floor = compiled(office=office, colleagues=["bob"])
    lifted = {EDIT_VAULT} if "vault.write" in entries else set()
    lifted |= {"WebFetch", "Bash(curl *)", "Bash(wget *)"} if EGRESS in entries else set()
    with_commands = {"vault.write", READ, WRITE, REVIEW, ISSUES, "shell"}
    lifted |= {"Bash"} if with_commands & set(entries) else set()
    assert rules(floor, "deny") - set(deny) == lifted

    unlocked = set().union(*(TOOLS[entry] for entry in entries))
    assert set(result.mcp_tools) == unlocked
    for tool in OFFICE_TOOLS:
        assert f"mcp__office__{tool}" in (allow if tool in unlocked else deny)
    writes = bool({"vault.write", WRITE} & set(entries)) and access == "direct"
    assert result.token_scopes == floor.token_scopes + ["write:repository"] * writes

    assert ("sandbox" in result.settings) == sandbox
    if sandbox:
        if EGRESS in entries:
            del result.settings["sandbox"]["network"]["allowedDomains"][:2]
        assert result.settings["sandbox"] == floor.settings["sandbox"]
