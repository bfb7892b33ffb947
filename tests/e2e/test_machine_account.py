"""All agents as one machine account, under a bot that only owns the org."""

import pytest

from tests.e2e import org
from tests.e2e.office import reads, writes


def held(office, repo, who=None):
    """The machine account's direct grant: "read", "write", "admin" or None."""
    path = f"/repos/{office.org}/{repo}/collaborators/{(who or office.machine).login}"
    if office.admin.api.get(path).status_code != 204:
        return None
    return office.admin.call("GET", f"{path}/permission")["permission"]


@pytest.mark.parametrize("visibility", ["public", "private"])
def test_founding(office, visibility):
    office.share_account()
    org.edit_account(office, office.machine.login, visibility=visibility)
    office.add_repo("billing"), office.add_repo("docs")
    office.found(
        office.file("ada", writes("billing")) | office.file("bea", reads("billing", "docs"))
    )
    assert [held(office, r) for r in ("billing", "docs", "vault-ada", "vault-bea")] == [
        "write",
        "read",
        "write",
        "write",
    ]
    assert not office.can_push(office.machine, "billing")
    assert office.can_push(office.carol, "billing")
    assert not org.sweep(office).findings
    org.assert_settled(office)
