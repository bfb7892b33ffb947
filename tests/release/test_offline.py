"""What the release's users import, type and write still means the same."""

import json
from pathlib import Path

import pytest

from bot.demo.server import run_bot
from tests.release import offline
from tests.release.compare import losses, recorded

COMPILED, PROBLEMS = recorded("compiled"), recorded("problems")
RELEASED_TOOLS = recorded("names")["policy_schema:OFFICE_TOOLS"]["value"]


def test_every_released_name_is_importable_and_takes_the_same_calls():
    released = recorded("names")
    assert losses(released, {name: offline.python_name(name) for name in released}) == []


def test_every_released_command_takes_the_same_arguments_and_flags():
    assert losses(recorded("commands"), offline.commands()) == []


def test_every_released_route_is_served_under_the_same_guard():
    # Another test holds this file to the application.
    served = Path(__file__).parents[2] / "contracts/http-capability-map.json"
    released = [{k: v for k, v in route.items() if k != "hidden"} for route in recorded("routes")]
    assert losses(released, json.loads(served.read_bytes())) == []


def test_every_released_variable_is_still_a_setting():
    names = recorded("variables")

    # The warning about a slip names the setting that was meant, and only a real one.
    warnings = run_bot({name + name[-1]: "1" for name in names}, "ledger").stderr

    assert [name for name in names if f"did you mean {name}?" not in warnings] == []


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_mistake_keeps_its_problem_code(problem):
    assert problem in offline.problems(PROBLEMS[problem])


def _denies_a_newer_tool(rule):
    tool = rule.removeprefix("mcp__office__")
    return tool != rule and tool not in RELEASED_TOOLS


@pytest.mark.parametrize("title", COMPILED)
def test_an_upgrade_changes_no_agents_tools_rules_scopes_or_grants(title):
    sample = COMPILED[title]
    present = offline.compiled(sample["files"], sample["context"])

    for slug, was in sample["agents"].items():
        rules = present[slug]["settings"]["permissions"]
        rules["deny"] = [rule for rule in rules["deny"] if not _denies_a_newer_tool(rule)]
        assert {key: present[slug][key] for key in was} == was


@pytest.mark.parametrize(
    ("was", "grown", "broken"),
    [
        ({"a": {}}, {"a": {}, "b": {}}, {"b": {}}),
        ({"a": 1}, {"a": 1, "b": 2}, {"a": 2}),
        ([{"a": 1}], [{"b": 1}, {"a": 1, "c": 1}], [{"b": 1}]),
        ({"$required": ["a"]}, {"$required": []}, {"$required": ["a", "b"]}),
        ({"$order": ["a", "b"]}, {"$order": ["a", "b", "c"]}, {"$order": ["a", "c", "b"]}),
        ({"$choices": ["a"]}, {"$choices": ["a", "b"]}, {"$choices": ["b"]}),
        ({"$least": 1}, {"$least": None}, {"$least": 2}),
        ({"$most": None}, {"$most": None}, {"$most": 9}),
    ],
)
def test_the_comparison_passes_an_addition_and_fails_a_loss(was, grown, broken):
    assert losses(was, grown) == []
    assert len(losses(was, broken)) == 1
