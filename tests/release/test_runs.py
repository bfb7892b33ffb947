"""A run that the release stored has a record, as far as the release kept one."""

import json

from bot.demo.server import run_bot
from tests.release import stored


def test_a_released_run_shows_its_outcome_cost_and_denials_and_says_what_it_lacks(tmp_path):
    env = stored.settings(stored.restore("sqlite", tmp_path), tmp_path)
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
