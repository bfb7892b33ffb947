import pytest

from tests.e2e.office import reads, writes


@pytest.mark.smoke
def test_a_merged_hire_can_push_branches_and_not_main_until_it_is_fired(office):
    ada = office.slug("ada")
    office.add_repo("billing")
    office.use_personal_token().found()

    hire = office.land(office.file(ada, writes("billing")))

    assert f"applied: grant agent-{ada} write on billing" in office.comment(hire)
    agent = office.agent(ada)
    assert office.can_push(agent, "billing", "topic")
    assert not office.can_push(agent, "billing")
    assert office.can_push(office.carol, "billing")
    assert office.sweep().done == []

    office.land(office.file(ada, reads("billing")))
    assert office.grant(ada, "billing") == "read"

    office.land(office.file(ada, reads("billing"), status="terminated"))
    assert office.grant(ada, "billing") is None
    assert office.grant(ada, f"vault-{ada}") is None
    assert agent.api.get(f"/repos/{office.org}/billing").status_code == 401
    assert office.sweep().done == []
