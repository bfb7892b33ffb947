"""The grid where all agents are one identity on the forge, and the gateway tells them apart."""

import html
import re

from tests.api.served import served
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.github.adapter.test_desk_sign_in import signed_in


def found(office):
    for name in ("billing", "docs"):
        office.add_repo(name)
    ada, bea = map(office.slug, ("ada", "bea"))
    office.found(office.file(ada, writes("billing")) | office.file(bea, reads("billing", "docs")))


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def cells(desk):
    """For ada and then bea: billing and docs."""
    page = desk.get("/access").text
    return list(map(text_of, re.findall(r'data-column="repo:[^>]*>(.*?)</td>', page, re.S)))


def test_agents_have_what_the_policy_gives_as_far_as_the_machine_account_reaches(office):
    found(office.share_account())
    org.add_team(office, "crew", ["docs"], [office.machine.login])
    office.sweep()
    with served(office) as api:
        alice = Guest(api, office.alice)
        assert cells(alice) == ["write", "", "read", "read"]
        assert "has more than any agent is given on docs ." in text_of(alice.get("/access").text)
        page = text_of(alice.get("/repos/docs").text)
        assert "It has write, through direct grant (read), team crew (write)." in page

        org.edit_account(office, office.machine.login, prohibit_login=True)
        office.sweep()
        assert cells(alice)[:3] == ["cut off policy: write", "", "cut off policy: read"]


def test_on_github_agents_have_only_the_repos_that_their_app_is_installed_on(github_office):
    office = github_office
    found(office)
    with served(office) as api:
        alice, _ = signed_in(api, office.alice)
        assert cells(alice) == ["write", "", "read", "read"]
        page = alice.get("/repos/billing").text
        assert "It is installed on this repo" in page and "/billing/settings/access" in page

        office.agents_installation.repos = {office.github.repo(f"{office.org}/docs")}
        office.sweep()
        assert cells(alice) == ["no access write withheld", "", "no access read withheld", "read"]
