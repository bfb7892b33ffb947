"""Digests hold values alone, and those of the first release are still honoured."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from bot.review.approvals import digest_of, digests_of
from policy_schema.diff import Change, OfficeChange, agent_diff
from policy_schema.diff.effect import assess, narrow
from tests.core.samples import read

RECORDED = json.loads(Path(__file__).with_name("digests.json").read_text())
SALT, CASES = RECORDED["salt"], RECORDED["cases"]


def effect_of(case):
    approved, main, merged = (
        read(RECORDED["files"] | case.get(state, case["approved"]))
        for state in ("approved", "main", "merged")
    )
    return assess(narrow(approved.policy, approved, main), main, merged).effect


@pytest.fixture(scope="module")
def effects():
    return [effect_of(case) for case in CASES]


def test_a_released_digest_is_honoured_for_its_own_effect_and_for_no_other(effects):
    def shown(effect):
        changes = [(c.agent, c.capability, c.direction, c.targets) for c in effect.changes]
        return changes, [(c.field, c.old, c.new) for c in effect.office_changes]

    for case, own in zip(CASES, effects, strict=True):
        for effect in effects:
            honoured = case["digest"] in digests_of(effect, case["number"], SALT)
            assert honoured == (shown(effect) == shown(own)), case
            assert honoured == (effect.fingerprint() == own.fingerprint()), case
        assert case["digest"] not in digests_of(own, case["number"] + 1, SALT)
        assert case["digest"] not in digests_of(own, case["number"], "other")


def test_rewording_changes_no_digest(effects, monkeypatch):
    monkeypatch.setattr(agent_diff, "budget_in_words", lambda budget: f"an allowance of {budget}")
    for case, effect in zip(CASES, effects, strict=True):
        other = effect_of(case)
        reworded = replace(
            other,
            changes=tuple(replace(c, text="x", why="y", risk="high") for c in other.changes),
            office_changes=tuple(replace(c, text="z") for c in other.office_changes),
            notes=("new",),
            warnings=(),
            risk="high",
            reason="other",
        )
        assert digests_of(reworded, 1, SALT) == digests_of(effect, 1, SALT)


def test_the_fingerprint_of_a_hire_is_these_values(effects):
    hire = '{"agents":[["ada","status","widens",["active","agent-ada",10.0,"warn"]]],"office":[]}'
    assert hire in {effect.fingerprint() for effect in effects}


@pytest.mark.parametrize(
    "later",
    [
        {"changes": (Change("ada", "forge.review", "widens", "", ("api",), "low", "", 1),)},
        {"changes": (Change("ada", "forge.write", "widens", "", ("api:a/*",), "low", "", 1),)},
        {"changes": (Change("ada", "forge.read", "widens", "", ("a",), "low", "", 1, "", ("b",)),)},
        {"changes": (Change("ada", "budget", "widens", "", (), "low", "", 1, "", (5, "new")),)},
        {"changes": (Change("ada", "budget", "widens", "", (), "low", "", 1, "", (5, "warn", 9)),)},
        {"office_changes": (OfficeChange("rules.cap", "", "50", "narrows", ""),)},
    ],
)
def test_an_effect_that_the_release_could_not_express_has_only_todays_digest(effects, later):
    effect = replace(effects[1], **later)
    assert digests_of(effect, 1, SALT) == {digest_of(effect, 1, SALT)}
