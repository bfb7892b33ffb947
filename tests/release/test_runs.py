"""A run that the release stored has a record, as far as the release kept one."""

import json

import pytest

from tests.forked import run_bot
from tests.postgres import POSTGRESQL
from tests.release import stored


@pytest.mark.parametrize("kind", ["sqlite", POSTGRESQL])
def test_a_released_run_shows_its_cost_and_denials_and_says_what_it_lacks(kind, request, tmp_path):
    postgres = kind != "sqlite" and request.getfixturevalue("postgres")
    env = stored.settings(stored.restore(kind, tmp_path, postgres), tmp_path)
    del env["POLICYBOT_FORGE_TOKEN"]

    record = json.loads(run_bot(env, "runs", "show", "1", "--json").stdout)
    text = run_bot(env, "runs", "show", "1").stdout

    assert (record["details"], record["prompt"], record["commit"]) == ("never-kept", None, None)
    # ada did much else that day, before this run.
    assert record["pushes"] + record["pulls"] + record["events"] == []
    assert [denial["tool"] for denial in record["denials"]] == ["Bash"]
    assert text.startswith("Run 1 of ada finished\n")
    for part in ("by operator:olga", "$0.75\n", "before records were kept", "sudo id"):
        assert part in text
    assert "Tool calls" not in text and "None" not in text
