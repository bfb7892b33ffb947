import hashlib
import json
from datetime import timedelta

import pytest

from bot.clock import now, stamp
from bot.errors import BotError
from bot.office import tokens
from tests.api.served import bearer


def test_a_token_is_shown_once_and_stored_as_its_hash(api):
    admin = api.user_token("token:admin", "audit:read")
    made = api.post("/tokens", admin, user="Grafana", capabilities=["audit:read"]).json()
    secret = made.pop("token")
    assert (made["user"], made["created_by"]) == ("grafana", "alice")
    listed, ledger = api.get("/tokens", admin), api.get("/ledger", secret)
    assert made in listed.json()["tokens"]
    assert ledger.json()["events"][-1]["kind"] == "token.created"
    stored = "".join(api.database())
    assert hashlib.sha256(secret.encode()).hexdigest() in stored
    assert secret not in stored + listed.text + ledger.text

    assert api.http.delete(f"/api/v1/tokens/{made['id']}", headers=bearer(admin)).is_success
    reply = api.get("/ledger", secret)
    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_token_stops_at_its_expiry(api, monkeypatch):
    end = now() + timedelta(hours=1)
    token = api.user_token("audit:read", expires=end)
    assert api.get("/ledger", token).status_code == 200
    monkeypatch.setattr("bot.office.tokens.now", lambda: end)
    assert api.get("/ledger", token).status_code == 401


@pytest.mark.parametrize(
    ("user", "capability", "status"),
    [
        ("alice", "audit:read", 403),
        ("bob", "approval.decide", 403),
        ("alice", "hr.propose", 422),
        ("agent-ada", "token:admin", 409),
        ("policybot", "token:admin", 409),
    ],
)
def test_nobody_mints_beyond_their_own(api, user, capability, status):
    admin = api.user_token("token:admin", "approval.decide")
    before = api.database()
    assert api.post("/tokens", admin, user=user, capabilities=[capability]).status_code == status
    assert api.database() == before


@pytest.mark.parametrize("hours", [None, 2])
def test_a_minted_token_does_not_outlive_its_minter(api, hours):
    end = now() + timedelta(hours=1)
    admin = api.user_token("token:admin", expires=end)
    made = api.post("/tokens", admin, user="ci", capabilities=["token:admin"], hours=hours)
    assert made.json()["expires_at"] == stamp(end)


def test_deciding_lasts_only_while_the_holder_is_a_lead(api):
    token = api.user_token("approval.decide", "audit:read", login="bob")
    assert api.get("/approvals", token).status_code == 200
    api.office.land(api.office.office_yaml(leads=["alice"]))
    assert api.get("/approvals", token).json()["capability"] == "approval.decide"
    assert api.get("/ledger", token).status_code == 200
    with pytest.raises(BotError, match="not a lead"):
        api.user_token("approval.decide", login="bob")


def test_an_agents_token_follows_its_powers_and_dies_for_good_when_it_leaves(api):
    office, eve, token = api.office, api.office.slug("eve"), api.agent_token("eve")

    def answers(token):
        return [api.get(path, token).status_code for path in ("/colleagues", "/mail")]

    assert answers(token) == [200, 403]
    office.land(office.file(eve, "mail.read"))
    assert answers(token) == [403, 200]
    office.land(office.file(eve, "mail.read", status="terminated"))
    assert answers(token) == [401, 401]
    office.land(office.file(eve, "office.read"))
    assert answers(token) == [401, 401]
    assert answers(api.agent_token("eve")) == [200, 403]


def test_a_suspension_that_overtakes_the_minting_leaves_no_token(api):
    eve, operator, stale = (
        api.office.slug("eve"),
        api.user_token("agent:suspend"),
        api.bot.in_force(),
    )
    assert api.post(f"/agents/{eve}/suspend", operator).is_success
    with pytest.raises(BotError, match="not active"), api.bot.store.begin() as session:
        tokens.for_agent(session, stale, eve, "tester")
    assert api.post(f"/agents/{eve}/resume", operator).is_success
    with api.bot.store.begin() as session:
        assert eve not in [token.agent for token in tokens.listed(session)]


def test_the_commands_create_list_and_revoke(api):
    ada, cli = api.office.slug("ada"), api.office.cli
    (secret,) = cli("token", "create", "--agent", ada, "--hours", "2").stdout.splitlines()
    assert api.get("/colleagues", secret).status_code == 200
    listing = cli("token", "list", "--json").stdout
    made = json.loads(listing)["tokens"][-1]
    assert made["agent"] == ada and made["expires_at"] and secret not in listing
    assert cli("token", "revoke", str(made["id"])).returncode == 0
    assert api.get("/colleagues", secret).status_code == 401


def test_the_command_revokes_every_token_only_when_told_to(api):
    cli, secrets = api.office.cli, [api.user_token("audit:read") for _ in range(2)]
    for unclear in ((), ("1", "--all")):
        assert cli("token", "revoke", *unclear).returncode == 2
    assert [api.get("/ledger", secret).status_code for secret in secrets] == [200, 200]
    assert cli("token", "revoke", "--all").returncode == 0
    assert [api.get("/ledger", secret).status_code for secret in secrets] == [401, 401]


def test_the_command_names_a_mistyped_capability(api):
    done = api.office.cli("token", "create", "--user", "ci", "--can", "audit:read, policy.read")
    assert (done.returncode, done.stdout) == (2, "")
    assert '"policy.read" is not one of policy:read' in done.stderr


@pytest.mark.parametrize("login", ["operator:root", "two words", "a\n", "x" * 41])
def test_a_users_name_is_a_login(api, login):
    with pytest.raises(BotError, match="no login"):
        api.user_token("audit:read", login=login)
