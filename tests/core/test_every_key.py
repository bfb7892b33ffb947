"""No key of either file escapes a review, a digest or the wait for an approval.

The keys are taken from the models, so a new one fails here until it has samples or is a label.
"""

from copy import deepcopy
from functools import reduce
from typing import get_args, get_origin

import pytest
import yaml
from pydantic import create_model

from policy_schema import Host, Office, Policy
from policy_schema.diff import diff
from policy_schema.diff.effect import assess, narrow, waiting
from policy_schema.model.models import CustomCapability, Model, PersonnelFile
from tests.core.samples import ADA, OFFICE, read

MODELS = {"office": Office, "ada": PersonnelFile}
START = {
    "office": {
        "org": "acme",
        "forge_url": "https://git.example.org",
        "office_url": "https://office.example.org",
        "forge_access": "gateway",
        "approvers": ["alice"],
        "leads": ["alice"],
        "reviews": {"medium": 2, "high": 2},
        "custom_capabilities": {"any": {"includes": ["mail.read"]}},
        "repos": ["a", "b", "c"],
        "repo_groups": {"one": ["b"], "two": ["c"]},
        "roles": {
            "any": {"budget": {"daily_usd": 10}},
            "writer": {"capabilities": ["vault.write"]},
            "reader": {"capabilities": ["office.read"]},
        },
        "owners": [{"repos": ["a"], "people": ["pat"], "max_window_hours": 8}],
        "rules": {"any": {"never": ["shell"], "max_daily_usd": 50, "except": ["ada"]}},
        "mcp_servers": {"any": {"tools": ["get", "Put"]}},
    },
    "ada": {"name": "Ada", "role": "analyst", "budget": {"daily_usd": 10}},
}
# Values that differ from the start's and from each other. The first one widens.
SAMPLES = {
    "office.org": ["other", "third"],
    "office.policy_repo": ["rules", "staff"],
    "office.forge_url": ["https://git.example.org/a", "https://git.example.org/b"],
    "office.office_url": ["https://office.example.org:1", "https://office.example.org:2"],
    "office.forge_access": ["direct"],
    "office.approvers": [["alice", "bob"], ["alice", "carol"]],
    "office.leads": [["alice", "bob"], ["alice", "carol"]],
    "office.repos": [[*"abc", "billing"], [*"abc", "handbook"]],
    "office.reviews.medium": [1, 0],
    "office.reviews.high": [1, 0],
    "office.host.os": ["macos"],
    "office.host.sandbox": [False],
    "office.host.state_dir": ["/state", "/State"],
    "office.host.homes_dir": ["/homes", "/Homes"],
    "office.host.ca_bundle": ["/ca.pem", "/CA.pem"],
    "office.shell_profiles": [{"rust": ["cargo"]}, {"rust": ["rustc"]}],
    "office.custom_capabilities.any.includes": [["hr.propose"], ["office.read"]],
    "office.adopt": [{"bo": "bot-1"}, {"bo": "bot-2"}],
    "office.repo_groups": [{"one": ["b", "a"], "two": ["c"]}, {"one": ["c"], "two": ["c"]}],
    "office.roles.any.capabilities": [["mail.read"], ["office.read"]],
    "office.roles.any.instructions": ["Go.", "Stop."],
    "office.roles.any.run.mode": ["acceptEdits", "dontAsk"],
    "office.roles.any.run.model": ["opus", "sonnet"],
    "office.roles.any.budget.daily_usd": [20, 30],
    "office.roles.any.budget.mode": ["warn"],
    "office.owners.repos": [["b"], ["a", "b"]],
    "office.owners.groups": [["one"], ["two"]],
    "office.owners.people": [["sam"], ["pat", "sam"]],
    "office.owners.max_window_hours": [9, 7],
    "office.rules.any.never": [["shell", "mail.read"], ["hr.propose"]],
    "office.rules.any.max_daily_usd": [60, 40],
    "office.rules.any.except": [["ada", "bo"], ["ada", "cy"]],
    "office.mcp_servers.any.tools": [["get", "Put", "drop"], ["get", "put"], ["get"]],
    "office.mcp_servers.any.description": ["Staging", "Production"],
    "ada.extends": ["writer", "reader"],
    "ada.status": ["suspended", "terminated"],
    "ada.instructions": ["Go.", "Stop."],
    "ada.run.mode": ["acceptEdits", "dontAsk"],
    "ada.run.model": ["opus", "sonnet"],
    "ada.budget.daily_usd": [20, 30],
    "ada.budget.mode": ["warn"],
    "ada.capabilities": [
        ["mail.read"],
        ["office.read"],
        [{"mcp.use": ["any/get"]}],
        [{"mcp.use": ["any/Put"]}],
        *([{f"forge.{name}": {"repos": ["a"]}}] for name in ("read", "review", "issues", "write")),
        *([{"forge.write": {"repos": ["a"], "branches": [glob]}}] for glob in ("x/*", "X/*", "**")),
    ],
}
LABELS = [
    "ada.name",
    "ada.role",
    "office.custom_capabilities.any.description",
    "office.roles.any.description",
    "office.rules.any.why",
]
# It has one valid value.
FIXED = ["office.version"]
# The start is active, and every other status takes away.
WIDENING = [key for key in SAMPLES if key != "ada.status"]


def keys_of(kind, path):
    """The dotted path of each value inside a type. A mapping's one entry is called "any"."""
    if isinstance(kind, type) and issubclass(kind, Model):
        fields = kind.model_fields.items()
        return {k for name, f in fields for k in keys_of(f.annotation, f"{path}.{f.alias or name}")}
    inner = f"{path}.any" if get_origin(kind) is dict else path
    return {key for part in get_args(kind) for key in keys_of(part, inner)} - {inner} or {path}


def state(key=None, value=None, *, hired=True, status="active"):
    files = deepcopy(START)
    files["ada"]["status"] = status
    if key:
        *sections, last = key.split(".")
        part = reduce(lambda data, name: data.setdefault(name, {}), sections, files)
        (part[0] if isinstance(part, list) else part)[last] = value
    reading = read({ADA: yaml.dump(files["ada"])} if hired else {}, yaml.dump(files["office"]))
    assert reading.errors == ()
    return reading


def effect_of(before, after):
    return assess(before.policy, before, after).effect


def test_every_key_of_both_models_has_samples_or_is_a_label():
    keys = {key for name, model in MODELS.items() for key in keys_of(model, name)}
    assert sorted(keys) == sorted([*SAMPLES, *LABELS, *FIXED])


@pytest.mark.parametrize("key", SAMPLES)
def test_a_change_to_a_key_is_in_the_effect_with_a_fingerprint_for_each_value(key):
    effects = [effect_of(state(), state(key, value)) for value in SAMPLES[key]]
    assert all(effects)
    assert len({effect.fingerprint() for effect in effects}) == len(effects)


@pytest.mark.parametrize("key", [key for key in WIDENING if key.startswith("ada.")])
def test_the_fingerprint_of_a_hire_tells_each_value_of_a_key_apart(key):
    hires = [state(), *(state(key, value) for value in SAMPLES[key])]
    assert len({effect_of(state(hired=False), hire).fingerprint() for hire in hires}) == len(hires)


@pytest.mark.parametrize("key", WIDENING)
def test_a_widening_of_a_key_that_nobody_approved_waits(key):
    start, pushed = state(), state(key, SAMPLES[key][0])
    in_force = narrow(start.policy, start, pushed)
    assert waiting(in_force, pushed).widens
    assert not diff(start.policy, in_force).widens


@pytest.mark.parametrize("key", WIDENING)
def test_a_merge_that_only_narrows_leaves_a_widening_of_a_key_waiting(key):
    start, pushed = state(), state(key, SAMPLES[key][0])
    merged = state(key, SAMPLES[key][0], status="suspended")
    assert assess(start.policy, pushed, merged).target == state(status="suspended").policy


@pytest.mark.parametrize("key", LABELS)
def test_a_change_to_a_label_has_no_effect(key):
    start, edited = state(), state(key, "Other")
    assert start.policy != edited.policy
    assert not effect_of(start, edited)


def with_a_new_key(section, value):
    """The sample office as a later version's models would hold it."""

    def grown(model):
        later = create_model("Later", __base__=type(model), extra=(object, None))
        return later.model_construct(**dict(model), extra=value)

    bundles = {name: grown(bundle) for name, bundle in OFFICE.custom_capabilities.items()}
    parts = {Host: {"host": grown(OFFICE.host)}, CustomCapability: {"custom_capabilities": bundles}}
    return Policy(
        grown(OFFICE) if section is Office else OFFICE.model_copy(update=parts[section]), {}
    )


@pytest.mark.parametrize(
    ("section", "field"),
    [
        (Office, "extra"),
        (Host, "host.extra"),
        (CustomCapability, "custom_capabilities.docs.research.extra"),
    ],
)
def test_a_key_that_the_diff_has_no_rule_for_is_shown_and_widens_either_way(section, field):
    values = ["", "a", "A", 0, False, ("a",), {}, {"a": {}}, {"a": Host()}]
    unset, *offices = (with_a_new_key(section, value) for value in (None, *values))
    added = [diff(unset, office) for office in offices]
    removed = [diff(office, unset) for office in offices]
    for result in (*added, *removed):
        assert [(c.field, c.direction) for c in result.office_changes] == [(field, "widens")]
        assert result.risk == "high"
    assert len({result.fingerprint() for result in (*added, *removed)}) == 2 * len(values)
