"""What a review says of windows, of write access and of commands, and real inputs that it takes."""

import pytest

from policy_schema import Context, Power, compile
from policy_schema.diff import diff
from tests.core.samples import ADA, HEAD, codes, compiled, listing, office_with, read
from tests.core.test_diff import EGRESS, READ, WRITE, policy, step, warned

HOST, REPO = Power("net.egress", "b.example.org"), Power("forge.read", "handbook")


def lent(*powers):
    return {"ada": frozenset(powers)}


@pytest.mark.parametrize(
    ("held", "gained", "windows"),
    [
        ("mail.read", READ, [HOST]),
        ("mail.read", EGRESS, [REPO]),
        ("mail.read", "forge.review: {repos: [billing]}", [HOST]),
        ("mail.read", EGRESS, [Power("forge.issues", "handbook")]),
        ("forge.read: {repos: [handbook]}", WRITE, [HOST]),
        ("mail.read", READ, [HOST, REPO]),
    ],
)
def test_a_repo_and_a_way_out_are_high_risk_when_a_window_gives_one(held, gained, windows):
    sides = listing(held), listing(held, gained)
    alone, result = step(*sides), step(*sides, windows=lent(*windows))
    assert (alone.risk, result.risk) == ("medium", "high")
    assert result.reason.endswith("send data out, with an open window")
    assert "With its open windows: It can read private code" in warned(result)
    assert result.fingerprint() == alone.fingerprint()


def test_a_window_hides_no_gain_and_raises_nothing_that_it_does_not_touch():
    same = step(HEAD, listing(READ), windows=lent(Power("forge.write", "Billing")))
    assert (same.risk, len(same.changes)) == ("medium", 1)
    other = step(HEAD, listing("mail.read"), windows=lent(HOST, REPO))
    assert (other.risk, other.warnings) == ("low", ())
    assert step(HEAD, listing(READ), windows={"bo": frozenset([HOST])}).risk == "medium"


def test_a_removal_that_a_window_outlasts_says_so():
    windows = lent(Power("forge.read", "Billing"), HOST)
    result = step(listing(WRITE), HEAD, windows=windows)
    assert result.risk == "low"
    assert warned(result) == "ada: Until an open window ends, it can still clone and read Billing."
    assert not step(listing(WRITE), HEAD + "status: suspended", windows=windows).warnings


def test_turning_the_sandbox_off_warns_of_commands_that_a_window_gives():
    sides = policy(ada=HEAD), policy("host: {sandbox: false}", ada=HEAD)
    assert "The sandbox is off" in warned(diff(*sides, windows=lent(Power("shell", "ls"))))


def test_each_new_repo_with_write_brings_all_that_write_gives():
    both = "forge.write: {repos: [billing, handbook]}"
    for before in (HEAD, listing(READ), listing(WRITE)):
        said = warned(step(before, listing(both)))
        for part in (
            "force-push",
            "tags",
            "releases",
            "comments",
            "status",
            "workflow",
            "reach main",
        ):
            assert part in said
    assert step(listing(both), listing(WRITE)).warnings == ()


def profile(command):
    office = f"shell_profiles: {{p: [{command}]}}"
    return diff(policy(office, ada=HEAD), policy(office, ada=listing("shell: {profile: p}")))


@pytest.mark.parametrize(
    "command",
    [
        *("./gradlew", "./gradlew :app:test", "./mvnw verify", "gradlew", "scripts/check", "./ls"),
        *("/opt/tools/cat", "/usr/bin/python3.12", "build.sh", "just", "rake db:migrate", "bazel"),
    ],
)
def test_a_script_or_a_build_tool_is_said_to_run_any_code(command):
    assert "can run any code" in warned(profile(command))


def test_an_unknown_program_is_named_and_a_harmless_one_is_not():
    assert "does not know `acmectl`" in warned(profile("acmectl sync"))
    assert profile("/usr/bin/wc, tree").warnings == profile("ls").warnings
    assert "any code" not in warned(profile("ls"))


@pytest.mark.parametrize("others", [(), ("shell",), ("vault.write",), ("mail.read",)])
def test_curl_is_said_to_be_usable_exactly_when_the_settings_allow_it(others):
    usable = "Bash" not in compiled(EGRESS, *others).settings["permissions"]["deny"]
    said = warned(step(HEAD, listing(EGRESS, *others)))
    assert ("curl" in said) == usable
    assert "send data out" in said
    assert ("curl" in warned(step(listing(EGRESS), listing(EGRESS, *others)))) == usable


def test_curl_in_a_profile_is_said_to_stay_denied_without_egress():
    assert "stay denied" in warned(profile("curl"))


@pytest.mark.parametrize("form", [" [npm run lint:fix]", "\n    - npm run lint:fix"])
def test_an_argument_can_hold_a_colon_and_is_not_covered_by_what_stands_before_it(form):
    ada = listing("shell: {profile: p}")
    after = policy(f"shell_profiles:\n  p:{form}", ada=ada)
    settings = compile(after.agents["ada"], after.office, Context()).settings
    assert settings["permissions"]["allow"] == ["Bash(npm run lint:fix *)"]
    before = policy("shell_profiles: {p: [npm run lint]}", ada=ada)
    assert diff(before, after).widens


@pytest.mark.parametrize("command", ["npm run lint:", "npm run lint:*", "npm :", "a:b"])
def test_a_colon_that_could_be_read_as_a_wildcard_is_refused(command):
    reading = read({}, office_with(f"shell_profiles: {{p: ['{command}']}}"))
    assert codes(reading.problems) == ["bad-command"]


@pytest.mark.parametrize("status", ["active", "terminated"])
def test_a_repo_named_like_a_vault_can_be_granted_until_that_agent_is_hired(status):
    office = office_with("repos: [handbook, Vault-Tools]")
    files = {ADA: listing("forge.write: {repos: [vault-tools]}")}
    assert read(files, office).problems == ()

    path = "agents/tools/personnel.yaml"
    reading = read(files | {path: f"{HEAD}status: {status}"}, office)
    assert [(p.code, p.file) for p in reading.problems] == [("reserved-repo", path)]
    assert "another slug" in reading.problems[0].fix
    assert (set(reading.agents), set(reading.invalid)) == ({"ada"}, {"tools"})
