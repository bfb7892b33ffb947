"""What an org's own admins do to it, and what the tests of the reconciler ask of it."""

import secrets
from contextlib import contextmanager

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from bot.trust import by_operator


def api(office, method, repo, path="", **body):
    return office.admin.call(method, f"/repos/{office.org}/{repo}{path}", json=body or None)


def add_rule(office, repo, name="main", **fields):
    api(office, "POST", repo, "/branch_protections", rule_name=name, **fields)


def edit_rule(office, repo, name="main", **fields):
    api(office, "PATCH", repo, f"/branch_protections/{name}", **fields)


def rules(office, repo):
    return {rule["rule_name"]: rule for rule in api(office, "GET", repo, "/branch_protections")}


def add_team(office, name, repos, members, level="write"):
    """A team made of units, as the forge's own form makes them, or an admin team."""
    body = {"name": name, "units_map": {"repo.code": level, "repo.pulls": level}}
    if level == "admin":
        body = {"name": name, "permission": "admin", "units": ["repo.code", "repo.pulls"]}
    team = office.admin.call("POST", f"/orgs/{office.org}/teams", json=body)["id"]
    for repo in repos:
        office.admin.call("PUT", f"/teams/{team}/repos/{office.org}/{repo}")
    for login in members:
        office.admin.call("PUT", f"/teams/{team}/members/{login}")
    return team


def human(office, name):
    return office.gitea.create_user(office.slug(name))


def account(office, login):
    return office.admin.call("GET", f"/users/{login}")


def edit_account(office, login, **fields):
    office.admin.call("PATCH", f"/admin/users/{login}", json={"login_name": login, **fields})


def ssh_key():
    public = Ed25519PrivateKey.generate().public_key()
    return {
        "title": "laptop",
        "key": public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode(),
    }


def pull(office, person, repo, base="main"):
    return person.open_pull(f"{office.org}/{repo}", {secrets.token_hex(4): "new\n"}, base=base)


def can_merge(office, person, repo, number):
    reply = person.merge(f"{office.org}/{repo}", number)
    assert reply.status_code in (200, 405), reply.text
    return reply.is_success


def said(outcome, kind):
    return "\n".join(finding.text for finding in outcome.findings if finding.kind == kind)


@contextmanager
def requests(office):
    """The bot's requests during the block, as (method, path)."""
    sent, http = [], office.bot.forge.http
    send = http.send

    def record(method, path, *args, **options):
        sent.append((method, path))
        return send(method, path, *args, **options)

    http.send = record
    try:
        yield sent
    finally:
        del http.send


def sweep(office):
    outcome = office.sweep()
    assert not outcome.failed, said(outcome, "failed")
    return outcome


def assert_settled(office):
    with requests(office) as sent:
        sweep(office)
    assert [request for request in sent if request[0] != "GET"] == []


def trust(office):
    offer = by_operator.offer(office.bot)
    by_operator.accept(office.bot, offer, "tester")
    return "\n".join(binding.text for binding in offer.bindings)
