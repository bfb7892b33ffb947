"""The client reads a profile's commands as the review does."""

from tests.runs.rig import bash


def test_a_colon_in_a_command_is_plain_text_to_the_client(rig):
    office = rig.office
    office.fields["shell_profiles"] = {"lint": ["touch lint:fix"]}
    office.land(office.office_yaml())
    agent = rig.hire("linter", "vault.write", {"shell": {"profile": "lint"}})

    tried = ("lint:fix", "lint:fix lint-more", "lint", "lint:other", "lint:fixed")
    rig.run(agent, [bash(f"touch {names}") for names in tried])

    assert {path.name for path in rig.vault(agent).glob("lint*")} == {"lint:fix", "lint-more"}
