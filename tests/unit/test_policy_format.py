"""A stored policy means what it meant when it was written, or is refused."""

import json
import zlib
from copy import deepcopy
from dataclasses import replace

import pytest

from bot.errors import BotError
from bot.store import policy_format
from bot.store.policy_format import VERSION, pack, unpack
from tests.core.samples import ADA, listing, read

POLICY = read({ADA: listing("mail.read") + "status: suspended\nbudget: { daily_usd: 5 }"}).policy
# The policy above as each version stores it. Add a version; never change one.
FORMATS = {
    1: {
        "office": {
            "version": 1,
            "org": "acme",
            "policy_repo": "policy",
            "forge_url": "https://git.acme.example:3000/forge",
            "office_url": "https://office.acme.example",
            "approvers": ["alice", "bob"],
            "leads": ["alice", "bob"],
            "repos": ["handbook", "Billing"],
            "reviews": {"medium": 0, "high": 1},
            "host": {
                "os": "linux",
                "sandbox": True,
                "state_dir": "/var/lib/office",
                "homes_dir": "/srv/office/agents",
                "ca_bundle": "/etc/ssl/certs/ca-certificates.crt",
            },
            "shell_profiles": {"rust": ["cargo test"]},
            "custom_capabilities": {
                "docs.research": {
                    "description": "Look things up, café included",
                    "includes": [
                        {"forge.read": {"repos": ["handbook"]}},
                        {"net.egress": ["docs.example.org"]},
                    ],
                }
            },
            "adopt": {},
        },
        "agents": {
            "ada": {
                "slug": "ada",
                "name": "Ada",
                "role": "analyst",
                "status": "suspended",
                "instructions": "",
                "run": {"mode": "default", "model": None},
                "budget": {"daily_usd": 5.0, "mode": "hard_stop"},
                "powers": [["mail.read", ""]],
                "lines": {
                    "name": 1,
                    "role": 2,
                    "capabilities": 3,
                    "status": 5,
                    "budget": 6,
                    "mail.read": 4,
                },
            }
        },
    },
}
FORMATS[2] = {
    "office": FORMATS[1]["office"] | {"repo_groups": {}, "roles": {}, "owners": [], "rules": {}},
    "agents": {"ada": FORMATS[1]["agents"]["ada"] | {"extends": None, "groups": {}}},
    "office_lines": {"org": 2},
}
FORMATS[3] = FORMATS[2] | {"office": FORMATS[2]["office"] | {"forge_access": "direct"}}
FORMATS[4] = FORMATS[3] | {"office": FORMATS[3]["office"] | {"mcp_servers": {}}}


def stored(document):
    return zlib.compress(json.dumps(document).encode())


def test_what_is_written_changes_only_with_its_version():
    written = json.loads(zlib.decompress(pack(replace(POLICY, office_lines={"org": 2}))))
    assert written == {"version": VERSION, **FORMATS[VERSION]}, "see CONTRIBUTING.md"


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_version_reads_as_the_same_policy(version):
    assert unpack(stored({"version": version, **FORMATS[version]})) == POLICY


def test_a_row_that_names_no_version_is_the_first():
    assert unpack(stored(FORMATS[1])) == POLICY


def test_a_newer_version_is_refused():
    with pytest.raises(BotError, match=f"format {VERSION + 1}, from a newer policybot"):
        unpack(stored({**FORMATS[VERSION], "version": VERSION + 1}))


def renamed():
    """As a row would be if `status` had been `state` when it was written."""
    document = deepcopy(FORMATS[1])
    document["agents"]["ada"]["state"] = document["agents"]["ada"].pop("status")
    return document


def test_a_renamed_field_does_not_fall_back_to_its_default():
    with pytest.raises(BotError, match=r"agents\.ada\.state"):
        unpack(stored(renamed()))


def test_a_field_that_the_row_lacks_does_not_get_todays_default():
    document = deepcopy(FORMATS[1])
    del document["office"]["host"]["sandbox"]
    with pytest.raises(BotError, match=r"office\.host\.sandbox"):
        unpack(stored(document))


def test_an_upgrade_step_says_what_older_rows_meant(monkeypatch):
    def rename(document):
        for agent in document["agents"].values():
            agent["status"] = agent.pop("state")
        return document

    monkeypatch.setattr(policy_format, "_UPGRADES", (rename, *policy_format._UPGRADES))

    assert unpack.__wrapped__(stored(renamed())) == POLICY


@pytest.mark.parametrize(
    "data", [b"", stored([1]), stored({"version": "one"}), stored({"version": 0}), stored({})]
)
def test_a_damaged_row_gets_one_line(data):
    with pytest.raises(BotError, match="cannot be read"):
        unpack(data)
