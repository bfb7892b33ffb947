"""Each release of Forgejo is either worked with or named as unsupported, by `doctor` and `init`."""

import pytest

from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.gitea.client import versions
from bot.parallel import quietly
from bot.setup.doctor import examine
from bot.trust import suspension
from tests.e2e import org
from tests.e2e.office import reads
from tests.e2e.test_init import init


def doctor(office, **options):
    return [f"{c.status} {c.name}: {c.text}. {c.fix}" for c in examine(office.bot, **options)]


def problems(lines):
    return [line for line in lines if line.startswith("problem")]


@pytest.mark.parametrize("release", [(11, 0, 0), (11, 0, 3), (12, 0, 1), (16, 0, 0), (17, 0, 2)])
def test_accounts_and_tokens_work_on_each_supported_release(office, forgejo, release):
    forgejo.release, forge, login = release, office.bot.forge, office.slug("ada")
    assert versions.unsupported(forge.version) is None

    forge.create_user(login, f"{login}@example.invalid")
    forge.confine_user(login)
    assert forge.create_token(login, "run", ["read:repository"])
    forge.set_locked(login, True)
    (token,) = forge.tokens(login)
    forge.delete_token(login, token.id)

    assert office.admin.call("GET", f"/users/{login}")["prohibit_login"]
    assert forge.tokens(login) == []


@pytest.mark.parametrize("release", [(11, 0, 4), (11, 0, 13), (12, 0, 2), (13, 0, 0), (15, 0, 12)])
def test_a_release_that_wants_a_password_for_tokens_is_named(office, forgejo, release):
    forgejo.release = release
    with pytest.raises(ForgeError):
        office.bot.forge.create_token("carol", "run", ["read:repository"])

    with pytest.raises(BotError, match=r"is not supported: .* Upgrade to Forgejo 16") as refused:
        init(office)

    assert office.admin.call("GET", f"/orgs/{office.org}/repos") == []
    assert problems(doctor(office)) == [f"problem forge: {refused.value}"]


def test_such_a_release_serves_agents_that_share_an_account(office, forgejo):
    forgejo.release, ada = (15, 0, 12), office.slug("ada")
    office.share_account().use_personal_token().add_repo("billing")
    office.found(office.file(ada, reads("billing")))
    forge = office.bot.forge
    with office.serving():
        assert problems(doctor(office)) == []

    org.add_team(office, "readers", [f"vault-{ada}"], ["carol"], "read")
    readable = forge.readable_repos(office.org, "carol")
    assert [repo.name for repo in readable] == ["billing", f"vault-{ada}"]
    assert all(forge.may_sign_in(office.policy, forge.user(who)) for who in ("alice", "carol"))
    assert "carol" in [each.user.login for each in forge.org_accounts(office.org, quietly)]
    assert versions.unsupported("10.0.3+gitea-1.22.0", makes_tokens=False)


@pytest.mark.parametrize(
    ("version", "supported"),
    [
        ("10.0.3+gitea-1.22.0", False),
        ("15.0.9+LTS-gitea-1.22.0", False),
        ("16.0.0-dev-512-abc1234+gitea-1.22.0", True),
        ("development+gitea-1.22.0", True),
        ("1.25.5", True),
    ],
)
def test_every_form_of_version_is_understood(version, supported):
    assert (versions.unsupported(version) is None) == supported


def test_after_an_update_to_an_unsupported_release_a_suspension_still_stops_the_agent(
    office, forgejo
):
    ada, forgejo.release = office.slug("ada"), (11, 0, 3)
    office.add_repo("billing")
    said = init(office, office.office_yaml() | office.file(ada, reads("billing")))
    assert "Upgrade straight to Forgejo 16" in said
    assert not office.sweep().failed
    agent = office.agent(ada)
    forgejo.release = (11, 0, 4)
    office.restart()

    outcome = suspension.suspend(office.bot, ada, "tester", "")

    assert agent.api.get(f"/repos/{office.org}/billing").status_code == 403
    assert office.grant(ada, "billing") is None
    assert outcome.failed, "its token is still there"


def test_doctor_passes_forgejo_16_and_names_two_factor_that_shuts_agents_out(office, forgejo):
    office.found()
    (hook,) = office.bot.forge.hooks(office.policy)
    assert "status" not in hook.events
    with office.serving():
        found = doctor(office)
        forgejo.enrolled, forgejo.forks_disabled = {"policybot"}, True
        strict = doctor(office)

    assert problems(found) == []
    assert found[0].startswith("warning forge: Forgejo 16.0.4")
    assert any("ALLOW_FORK_WITHOUT_MAXIMUM_LIMIT" in line for line in found)
    (line,) = problems(strict)
    assert "requires two-factor" in line and "GLOBAL_TWO_FACTOR_REQUIREMENT" in line
    assert "ok server: agents cannot fork. " in strict
