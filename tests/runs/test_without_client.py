"""`managed-settings`, and the tokens of runs that a lost database knew of."""

import json
import shutil

import pytest

from bot.clock import now
from bot.errors import BotError
from bot.office import run_starts
from bot.reconcile import ended_runs
from bot.run_messages import RunRequest
from bot.store import runs
from bot.trust import by_operator
from tests.forked import run_bot

OFFICE = """\
org: northwind
forge_url: https://git.example.org
office_url: https://office.example.org
approvers: [alice]
host: { state_dir: /var/lib/northwind }
"""


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "office.yaml").write_text(OFFICE)
    return tmp_path


def test_the_managed_floor_is_printed_or_written_beside_others_files(policy):
    folder = policy / "managed-settings.d"
    folder.mkdir()
    (folder / "10-theirs.json").write_text("{}")

    printed = run_bot({}, "managed-settings", "--dir", policy)
    written = run_bot({}, "managed-settings", "--dir", policy, "--write", folder)

    assert (printed.returncode, written.returncode) == (0, 0)
    floor = json.loads(printed.stdout)
    assert floor["permissions"]["deny"] == [
        "Read(//var/lib/northwind/**)",
        "Edit(//var/lib/northwind/**)",
    ]
    assert floor["sandbox"]["filesystem"] == {"denyRead": ["/var/lib/northwind"]}
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert files == {"10-theirs.json": "{}", "50-policybot.json": printed.stdout}


def test_a_folder_that_cannot_be_written_gets_one_line(policy):
    done = run_bot({}, "managed-settings", "--dir", policy, "--write", policy / "office.yaml")

    assert done.returncode == 2
    assert done.stderr.startswith("policybot: cannot write to ")


def test_an_invalid_office_gives_no_floor(policy):
    (policy / "office.yaml").write_text(OFFICE.replace("state_dir", "stat_dir"))

    done = run_bot({}, "managed-settings", "--dir", policy)

    assert (done.returncode, done.stdout) == (1, "")
    assert "stat_dir" in done.stderr


def test_trust_after_a_lost_database_deletes_the_tokens_of_runs_and_no_others(office):
    ada = office.slug("ada")
    office.found(office.file(ada, "vault.write"))
    for name in ("policybot-run-0123456789ab", "made-by-an-operator"):
        office.bot.forge.create_token(f"agent-{ada}", name, ["read:repository"])
    office.restart()
    shutil.rmtree(office.env["POLICYBOT_DATA_DIR"])

    by_operator.accept(office.bot, by_operator.offer(office.bot), "tester")

    assert [token.name for token in office.bot.forge.tokens(f"agent-{ada}")] == [
        "made-by-an-operator"
    ]


def test_a_forge_token_that_is_made_after_its_lease_has_ended_is_deleted(office, monkeypatch):
    ada = office.slug("ada")
    office.found(office.file(ada, "vault.write"))
    bot, create = office.bot, office.bot.identity.create_token

    def slowly(*args):
        with bot.store.begin() as session:
            runs.unfinished(session, ada)[0].lease_ends_at = now()
        ended_runs.keep_leases(bot)
        ended_runs.delete_left_tokens(bot)
        return create(*args)

    monkeypatch.setattr(bot.identity, "create_token", slowly)

    with pytest.raises(BotError, match="the forge took longer than its lease"):
        run_starts.start(bot, ada, RunRequest(), "tester")
    assert bot.forge.tokens(f"agent-{ada}") == []
