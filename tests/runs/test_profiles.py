"""The client reads a profile's commands as the review does."""

import pytest

from bot.office.run_plans import has_python_profile
from bot.runs import python
from policy_schema import Power
from policy_schema.catalog import profiles
from policy_schema.diff import diff
from policy_schema.diff.cautions import is_standing
from policy_schema.read.rules import in_words
from tests.core.samples import HEAD, listing, office_with, read
from tests.runs import index
from tests.runs.rig import bash, write

PYTHON = {"shell": {"profile": "python"}}


def test_a_colon_in_a_command_is_plain_text_to_the_client(rig):
    office = rig.office
    office.fields["shell_profiles"] = {"lint": ["touch lint:fix"]}
    office.land(office.office_yaml())
    agent = rig.hire("linter", "vault.write", {"shell": {"profile": "lint"}})

    tried = ("lint:fix", "lint:fix lint-more", "lint", "lint:other", "lint:fixed")
    rig.run(agent, [bash(f"touch {names}") for names in tried])

    assert {path.name for path in rig.vault(agent).glob("lint*")} == {"lint:fix", "lint-more"}


def test_venv_pip_and_pytest_work_as_models_type_them_and_nothing_else_does(rig):
    index.publish_pytest(rig.web)
    egress = {"net.egress": [index.PAGES, index.FILES]}
    agent = rig.hire("coder", "vault.write", PYTHON, egress)
    vault = rig.vault(agent)
    testing = [
        "source .venv/bin/activate && pip install -r requirements.txt && pytest",
        "python -m pytest 2>&1 | tail -5",
        ".venv/bin/pytest",
        f"PYTHONPATH=src {vault}/.venv/bin/pytest",
        "cd tests && . ../.venv/bin/activate && pytest",
    ]
    installing = bash(".venv/bin/pip install -r requirements.txt")
    refused = [f"source {vault}/.venv/bin/activate && ln -s x link", "in-venv ln -s x link"]
    status = bash(f"git -C {vault} status --short --untracked-files=all")

    ran = rig.run(
        agent,
        [
            write(vault / "requirements.txt", "pytest\n"),
            write(vault / "tests/test_it.py", "def test_it(tmp_path):\n    assert tmp_path\n"),
            bash("python -m venv --without-pip venv && python3 -m venv .venv"),
            installing,
            *map(bash, testing + refused),
            status,
        ],
        *("--pass-env", "PIP_INDEX_URL"),
        PIP_INDEX_URL=index.URL,
    )

    assert (vault / "venv/pyvenv.cfg").exists()
    assert "Successfully installed" in ran.script.answer_to(installing)
    assert not ran.saw("WARNING")
    for command in testing:
        assert "1 passed" in ran.script.answer_to(bash(command))
    assert not list(vault.rglob("link"))
    (denial,) = rig.events(agent, "run.denied")
    assert "activate && ln" in denial.text
    assert ran.script.answer_to(status).split("\n") == [
        "?? requirements.txt",
        "?? tests/test_it.py",
    ]


@pytest.mark.parametrize(
    ("typed", "run"),
    [
        ("ls; . env/bin/activate;pytest", "ls; in-venv env/bin/activate;pytest"),
        ('echo "ok" && ./venv/bin/pip list', 'echo "ok" && in-venv ./venv/bin/pip list'),
        ("CI=1 PYTHONPATH=a:b python x.py", "in-venv CI=1 PYTHONPATH=a:b python x.py"),
        ("cd work/x && pytest", "cd '/my vault/work/x' && pytest"),
        ("cd /abs && pytest", None),
        ("source setup.sh", None),
        ("source .venv/bin/activate.sh", None),
        (".venv/bin/pipx run x", None),
        ("CI=1 make", None),
        ("git commit -m 'Run:\nsource .venv/bin/activate && pytest'", None),
        ('echo "a \\" ; .venv/bin/pytest "', None),
        ("cat > README.md <<EOF\nsource .venv/bin/activate\nEOF", None),
    ],
)
def test_only_commands_are_reworded_and_never_text(typed, run):
    assert python.reworded(typed, "/my vault") == (run or typed)


def policy(text, office=""):
    return read({"agents/ada/personnel.yaml": text}, office_with(office)).policy


def test_the_review_says_that_the_python_profile_runs_any_code():
    found = diff(policy(HEAD), policy(listing("shell: { profile: python }")))

    (change,) = found.changes
    assert "run python, pip, pytest and the basic file and text tools" in change.text
    warned = " ".join(warning.text for warning in found.warnings)
    assert "can run any code" in warned
    assert "does not know" not in warned
    assert all(is_standing(warning.text) for warning in found.warnings)
    assert in_words(Power("shell", c) for c in profiles.PYTHON) == "shell on python, pip and pytest"


def test_an_offices_own_python_profile_gains_nothing_from_the_built_in_one():
    own = "shell_profiles: { python: [python3, pytest] }"
    powers = policy(listing("shell: { profile: python }"), own).agents["ada"].powers

    assert {power.target for power in powers} == {"python3", "pytest"}
    assert not has_python_profile(powers)
