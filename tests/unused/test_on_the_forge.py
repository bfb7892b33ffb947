"""From real fetches, pushes and tool calls to a merged pull request that narrows."""

import json

from bot.store import ledger
from policy_schema.model.layout import personnel_path
from tests.e2e.github_office import on_both_forges
from tests.e2e.office import reads
from tests.e2e.ways import ways
from tests.gateway.agents import GitAgent, change
from tests.unused.past import age, keys

BEFORE = """\
# Ada keeps the books.
name: Ada
role: bookkeeper
extends: clerk
capabilities:
  - forge.write:
      repos:
        - billing  # her main job
        - docs
        - site
      branches: ["fix-*", "release/**"]
  - mail.send: {{ to: [{bea}, {cat}] }}
  - net.egress: [rates.example.org]
  - office.read  # who is in
  - artifact.publish
"""
AFTER = """\
# Ada keeps the books.
name: Ada
role: bookkeeper
extends: clerk
capabilities:
  - forge.write:
      repos:
        - billing  # her main job
      branches: ["fix-*"]
  - mail.send: {{ to: [{bea}] }}
  - net.egress: [rates.example.org]
  - office.read  # who is in
  - forge.read: {{ repos: [docs] }}
"""


def unused(office, *args):
    done = office.cli("unused", "--json", *args)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def pull(office, number):
    return office.bot.forge.acting_as_bot().pull(office.policy, number)


@on_both_forges
def test_unused_powers_become_a_pull_request_that_follows_use_and_narrows(office):
    slugs = {name: office.slug(name) for name in ("ada", "bea", "cat")}
    path = personnel_path(slugs["ada"])
    for repo in ("billing", "docs", "site"):
        office.add_repo(repo)
    files = {path: BEFORE.format(**slugs)} | office.file(slugs["cat"], "office.read")
    files |= office.file(slugs["bea"], extends="clerk")
    office.found(files, forge_access="gateway", roles={"clerk": {"capabilities": ["mail.read"]}})
    assert {row["reason"] for row in unused(office)["unknown"]} == {"young"}
    age(office.bot, 100)
    office.land(office.file(slugs["cat"], "office.read", reads("docs")))
    ada, bea, cat = (GitAgent(office, name) for name in slugs)
    with office.serving():
        clone = ada.clone("billing")
        change(clone)
        assert not clone.push("HEAD:refs/heads/fix-rounding").returncode
        ada.clone("docs")
        ada.tools.call("mail_send", to=bea.slug, subject="Hello", body="Hello")
        bea.tools.call("mail_inbox")
        ada.tools.refusal("forge_list_issues", repo="site")

        found = unused(office, "--propose")
        rows = keys(found["unused"], ada.slug)
        assert {name: row["narrow_to"] for name, row in rows.items()} == {
            "artifact.publish": None,
            "forge.write billing:release/**": None,
            "forge.write docs": "forge.read",
            "forge.write site": None,
            "mail.read": None,
            f"mail.send {cat.slug}": None,
            "office.read": None,
        }
        assert rows["forge.write docs"]["last_read"] and not rows["forge.write docs"]["last_used"]
        assert (rows["mail.read"]["via"], rows["mail.read"]["used_by"]) == (
            "role clerk",
            [bea.slug],
        )
        assert [(r["agent"], r["target"], r["reason"]) for r in found["unknown"]] == [
            (ada.slug, "rates.example.org", "commands"),
            (cat.slug, "docs", "young"),
        ]
        for_ada, for_cat = found["proposals"]
        assert [for_ada["state"], for_cat["state"]] == ["opened", "opened"]
        first = pull(office, for_ada["number"])
        assert "`office.read`. Last use: none on record" in first.body
        assert "read is enough" in first.body and f"used by {bea.slug}" in first.body
        assert "None of its other powers" in pull(office, for_cat["number"]).body

        again = unused(office, "--propose")["proposals"]
        assert again == [each | {"state": "unchanged"} for each in (for_ada, for_cat)]
        assert pull(office, first.number).head == first.head

        for agent in (ada, cat):
            agent.tools.call("colleagues_list")
        done = office.cli("unused", "--propose")
        assert f"Updated: #{first.number} for {ada.slug}" in done.stdout, done.stderr
        left_out = done.stdout.partition("Not proposed, since")[2]
        assert "mail.read" in left_out and "artifact.publish" not in left_out
        assert f"Closed: #{for_cat['number']} for {cat.slug}" in done.stdout
    assert "office.read" not in pull(office, first.number).body
    assert [each.number for each in office.bot.forge.open_pulls(office.policy)] == [first.number]
    office.catch_up()
    assert office.state(first.number) == "success"
    office.merge(first.number)
    office.catch_up()
    assert ways(office).file(office.policy.split("/")[1], path).decode() == AFTER.format(**slugs)
    assert office.bot.wanted(office.bot.in_force()).access_of(ada.slug).grants == {
        "billing": "write",
        "docs": "read",
    }
    if not office.on_github:
        assert [office.grant(ada.slug, repo) for repo in ("docs", "site")] == ["read", None]
    after = unused(office, "--propose")
    assert ([row["capability"] for row in after["unused"]], after["proposals"]) == (
        ["mail.read"],
        [],
    )
    with office.bot.store.begin() as session:
        kinds = [event.kind for event in ledger.search(session, kind="proposal")]
    assert kinds == [f"proposal.{did}" for did in ("opened", "opened", "updated", "withdrawn")]
