"""The grid and the repo pages against what git can really do on the forge."""

import re
import secrets
from dataclasses import replace

import pytest
from sqlalchemy import delete, event

from bot.clock import now
from bot.forge.errors import ForgeError
from bot.forge.wanted import Scope
from bot.reconcile import passes
from bot.reviewing import review_pulls
from bot.store import uses
from bot.store.readings import ReadingRow
from policy_schema import Power
from policy_schema.model.layout import personnel_path
from tests.api.served import served
from tests.desk.browsing import Visitor
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.office import reads, writes

HOSTS = {"net.egress": ["api.example.org", "*.cdn.example.org"]}
HIRES = {
    "writer": [writes("billing"), reads("docs"), HOSTS],
    "reader": [reads("billing")],
    "teamed": [reads("docs")],
    "raised": [reads("billing")],
    "locked": [writes("billing"), "vault.write"],
    "early": [writes("empty")],
}


@pytest.fixture(scope="module")
def api(new_office):
    office = new_office()
    for name in ("billing", "docs", "unlisted"):
        office.add_repo(name)
    office.add_repo("empty", auto_init=False)
    office.fields["repos"].remove("unlisted")
    files = {}
    for name, capabilities in HIRES.items():
        files |= office.file(office.slug(name), *capabilities)
    office.found(files)
    crew = [f"agent-{office.slug(name)}" for name in ("teamed", "raised")]
    org.add_team(office, "crew", ["billing", "unlisted"], crew)
    org.edit_account(office, f"agent-{office.slug('locked')}", prohibit_login=True)
    office.sweep()
    with served(office, POLICYBOT_CALLS_PER_MINUTE="100000") as running:
        yield running


@pytest.fixture(scope="module")
def alice(browser, api):
    visitor, cookies = Visitor(browser, api.url), Guest(api, api.office.alice).http.cookies
    visitor.context.add_cookies(
        [{"name": name, "value": value, "url": api.url} for name, value in cookies.items()]
    )
    return visitor


@pytest.fixture(scope="module")
def by_git(api):
    """What a real fetch and a real push of a new branch show an agent to have."""
    office = api.office

    def attempt(name, repo):
        url, tag = f"{office.gitea.url}/{office.org}/{repo}.git", secrets.token_hex(4)
        (office.folder / tag).mkdir()
        clone = office.agent(office.slug(name)).folder(office.folder / tag)
        clone.git("init")
        if clone.git("fetch", url, "+refs/heads/*:refs/remotes/it/*", check=False).returncode:
            return "nothing"
        clone.commit({"new.txt": tag})
        refused = clone.git("push", url, f"HEAD:refs/heads/{tag}", check=False).returncode
        return "read" if refused else "write"

    return attempt


def cell(visitor, api, name, column):
    """The lines of a cell on the page that is open."""
    row = visitor.page.locator("tbody tr", has_text=api.office.slug(name))
    key = column if "." in column or column == "vaults" else f"repo:{column}"
    return row.locator(f'[data-column="{key}"]').inner_text().strip().splitlines()


def words(visitor, path):
    return " ".join(visitor.read(path).split())


@pytest.mark.parametrize(
    ("name", "repo", "really", "shown"),
    [
        ("writer", "billing", "write", ["write"]),
        ("reader", "billing", "read", ["read"]),
        ("reader", "docs", "nothing", []),
        ("teamed", "billing", "write", ["write", "not in the policy", "team crew"]),
        ("raised", "billing", "write", ["write", "policy: read", "team crew"]),
        ("teamed", "unlisted", "write", ["write", "not in the policy", "team crew"]),
        ("locked", "billing", "nothing", ["locked", "policy: write"]),
        ("early", "empty", "read", ["read", "write withheld"]),
    ],
)
def test_a_cell_says_what_git_can_do(api, alice, by_git, name, repo, really, shown):
    alice.read("/access")
    assert (by_git(name, repo), cell(alice, api, name, repo)) == (really, shown)


def test_the_grid_dates_itself_and_finds_the_agents_that_differ(api, alice):
    assert re.search(r"last checked as a whole on 20\S+ \d\d:\d\d UTC", alice.read("/access"))
    assert "locked on the forge" in alice.page.inner_text("tbody")
    assert cell(alice, api, "locked", "vault.write")[0] == "locked"
    alice.read("/access?show=differs")
    differing = map(api.office.slug, ("early", "locked", "raised", "teamed"))
    assert alice.page.locator("tbody th a").all_inner_texts() == list(differing)


def test_a_cell_names_its_hosts_and_its_last_use(api, alice):
    with api.bot.store.begin(exclusive=True) as session:
        for power in (Power("forge.read", "billing"), Power("net.egress", "a.cdn.example.org")):
            uses.note(session, api.office.slug("writer"), power, at := now(), at)
    alice.read("/access")
    hosts = ["*.cdn.example.org", "api.example.org"]
    assert cell(alice, api, "writer", "net.egress") == ["yes", *hosts, f"used {at.date()}"]
    assert cell(alice, api, "writer", "billing") == ["write", f"fetched {at.date()}"]
    assert f"Last used {at:%Y-%m-%d %H:%M}" in words(alice, "/repos/billing")


def test_a_repos_page_says_who_has_it_through_what_and_on_whose_approval(api, alice):
    office, page = api.office, alice.page
    number = office.land(office.file(office.slug("new"), reads("billing"), "vault.write"))
    alice.read("/access")
    # The merge's own pass has read all that a new account has.
    shown = [cell(alice, api, "new", column) for column in ("billing", "docs", "vault.write")]
    assert shown == [["read"], [], ["yes"]]
    with page.expect_navigation():
        page.get_by_role("link", name="billing", exact=True).click()

    def row(name):
        return page.locator(".holders li", has_text=office.slug(name))

    assert "personnel.yaml line" in row("new").inner_text()
    assert f"Approved by alice in #{number}" in row("new").inner_text()
    link = row("new").get_by_role("link", name=f"#{number}").get_attribute("href")
    assert link.endswith(f"/{office.policy}/pulls/{number}")
    assert "nobody approved this" in row("teamed").inner_text()
    assert "direct grant (read), team crew (write)" in row("raised").inner_text()
    assert "direct grant (write), which it cannot use" in row("locked").inner_text()
    assert row("early").count() == 0
    assert "Not in office.yaml" in alice.read("/repos/UNLISTED")


def test_a_reader_of_one_vault_finds_only_that_agent_and_its_repos(api):
    office, auditor = api.office, org.human(api.office, "auditor")
    office.give(auditor.login, f"vault-{office.slug('reader')}", "read")
    guest = Guest(api, auditor)
    for path in ("/repos/billing", "/access"):
        named = re.findall(rf"(\w+)-{office.tag}", guest.get(path).text)
        assert set(named) - {"org"} == {"auditor", "reader"}
    missing = guest.get("/repos/nothing")
    assert missing.status_code == 404
    for repo in ("docs", "unlisted", f"vault-{office.slug('writer')}"):
        assert guest.get(f"/repos/{repo}").text == missing.text


def test_a_suspension_shows_as_changing_until_a_pass_has_read_it(api, alice, by_git):
    office, slug = api.office, api.office.slug("raised")
    assert api.post(f"/agents/{slug}/suspend", api.user_token("agent:suspend")).is_success
    alice.read("/access")
    assert cell(alice, api, "raised", "billing")[:2] == ["changing", "was write"]
    office.catch_up()
    alice.read("/access")
    assert cell(alice, api, "raised", "billing") == ["locked", "team crew"]
    assert by_git("raised", "billing") == "nothing"

    assert api.post(f"/agents/{slug}/resume", api.user_token("agent:suspend")).is_success
    alice.read("/access")
    assert cell(alice, api, "raised", "billing") == ["write", "policy: read", "team crew"]


def test_a_repo_that_could_not_be_read_is_not_checked(api, alice, monkeypatch):
    office, forge = api.office, api.office.bot.access._forge
    real = forge.collaborators

    def failing(repo):
        if repo.endswith("/docs"):
            raise ForgeError("the forge answered 500")
        return real(repo)

    with monkeypatch.context() as patch:
        patch.setattr(forge, "collaborators", failing)
        assert office.sweep().failed
    alice.read("/access")
    assert cell(alice, api, "writer", "docs") == ["not checked", "policy: read"]
    assert cell(alice, api, "reader", "docs")[0] == "?"
    assert cell(alice, api, "reader", "billing") == ["read"]
    assert "could not read all of the forge" in alice.page.get_by_role("status").inner_text()
    assert "it is not checked yet" in alice.read("/repos/docs")


def test_a_grant_made_by_hand_shows_until_the_bot_has_removed_it(api, alice, monkeypatch):
    office, names = api.office, ("reader", "teamed")
    for name in names:
        office.give(f"agent-{office.slug(name)}", "empty", "write")

    def refusing(repo, login):
        raise ForgeError("the forge answered 500")

    with monkeypatch.context() as patch:
        patch.setattr(office.bot.access._forge, "revoke", refusing)
        assert office.sweep().failed
    alice.read("/access")
    # Of an account in a team, the forge is not asked for the level of a grant that is to go.
    assert [cell(alice, api, name, "empty")[0] for name in names] == ["write", "read or more"]
    office.sweep()
    alice.read("/access")
    assert [cell(alice, api, name, "empty") for name in names] == [[], []]
    assert alice.page.get_by_role("status").count() == 0


def test_nothing_is_confirmed_before_the_first_sweep_and_the_next_writes_one_row(api, alice):
    office, written = api.office, []
    with api.bot.store.begin() as session:
        session.execute(delete(ReadingRow))
    assert "not checked yet as a whole" in alice.read("/access")
    assert cell(alice, api, "writer", "billing")[:2] == ["not checked", "policy: write"]
    assert cell(alice, api, "teamed", "billing")[0] == "?"
    office.sweep()

    def note(connection, cursor, statement, parameters, context, many):
        if re.match("(INSERT INTO|UPDATE|DELETE FROM) readings", statement):
            written.extend(parameters if many else [parameters])

    event.listen(office.bot.store.engine, "before_cursor_execute", note)
    office.sweep()
    event.remove(office.bot.store.engine, "before_cursor_execute", note)
    assert len(written) == 1


def test_a_revocation_does_not_depend_on_the_record(api, alice, monkeypatch):
    office, slug = api.office, api.office.slug("writer")
    with monkeypatch.context() as patch:
        patch.setattr("bot.store.readings._write", lambda *_: 1 / 0)
        office.merge(office.propose(office.file(slug, writes("billing"), HOSTS)))
        assert not office.catch_up().failed
    assert office.grant(slug, "docs") is None
    alice.read("/access")
    assert cell(alice, api, "writer", "docs") == ["changing", "was read"]
    office.catch_up()
    alice.read("/access")
    assert cell(alice, api, "writer", "docs") == []


def test_a_repo_that_is_not_private_is_read_as_far_as_its_org_shows(api, alice, by_git):
    office = api.office
    org.api(office, "PATCH", "docs", private=False)
    for visibility, really, shown in (
        ("limited", "nothing", []),
        ("public", "read", ["read", "public"]),
    ):
        office.admin.call("PATCH", f"/orgs/{office.org}", json={"visibility": visibility})
        office.sweep()
        alice.read("/access")
        assert (by_git("reader", "docs"), cell(alice, api, "reader", "docs")) == (really, shown)


def test_a_team_with_every_repo_takes_one_column_for_all_vaults(api, alice):
    office = api.office
    body = {"name": "all", "units_map": {"repo.code": "read"}, "includes_all_repositories": True}
    team = office.admin.call("POST", f"/orgs/{office.org}/teams", json=body)["id"]
    office.admin.call("PUT", f"/teams/{team}/members/agent-{office.slug('early')}")
    office.sweep()
    alice.read("/access")
    shown = cell(alice, api, "early", "vaults")
    assert shown[:3] == ["read", "not in the policy", "team all"]
    assert f"vault-{office.slug('writer')}" in shown
    assert cell(alice, api, "early", "policy")[0] == "read"


def test_a_fired_agent_shows_until_its_account_is_locked(api, alice, by_git):
    office, slug = api.office, api.office.slug("teamed")
    office.merge(office.propose({personnel_path(slug): None}))
    review_pulls(office.bot)
    passes.reconcile(replace(office.bot, observing=True))
    assert by_git("teamed", "billing") == "write"
    assert re.search(f"{slug} has left the policy.* reaches billing, ", words(alice, "/access"))
    assert f"{slug} not hired write not in the policy" in words(alice, "/repos/billing")
    office.catch_up()
    assert slug not in alice.read("/repos/billing")


def test_a_repo_that_was_renamed_or_made_again_is_not_taken_for_another(api, alice):
    office = api.office
    org.api(office, "PATCH", "billing", name="invoices")
    org.api(office, "DELETE", "empty")
    office.admin.call("POST", f"/orgs/{office.org}/repos", json={"name": "empty", "private": True})
    early = office.slug("early")
    passes.reconcile_part(
        office.bot, Scope(grants=frozenset({("empty", early), ("billing", early)}))
    )
    alice.read("/access")
    # Its team has the new repo too, so "no access" would be wrong.
    assert cell(alice, api, "early", "empty")[0] == "not checked"
    assert "Called invoices on the forge" in words(alice, "/repos/invoices")
