"""The first release's modules, under their old names."""

from importlib import import_module
from pkgutil import resolve_name

import pytest

from policy_schema.aliases import MOVED


@pytest.mark.parametrize("old", [name for name in MOVED if name.startswith("policy_schema.")])
def test_an_old_module_holds_the_names_of_those_that_replace_it(old):
    names = {name for new in MOVED[old] for name in dir(import_module(new)) if name[0] != "_"}
    assert names <= set(dir(import_module(old)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("agent_diff:Side", "diff.agent_diff:AgentState"),
        ("agent_diff:Atom", "diff.agent_diff:ChangeKey"),
        ("diff:terms", "diff.compare:terms"),
        ("document:flow", "model.yaml_text:flow"),
        ("syntax:MISSING_SPACE", "model.yaml_text:MISSING_SPACE"),
        ("layout:home_dir", "model.agent_names:home_dir"),
    ],
)
def test_a_name_that_was_changed_or_moved_is_still_found(old, new):
    assert resolve_name(f"policy_schema.{old}") is resolve_name(f"policy_schema.{new}")
