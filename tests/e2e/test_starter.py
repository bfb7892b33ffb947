"""The starter as its users meet it: in a clone, with an editor and its README."""

import json
import re

import jsonschema
import pytest
import yaml

from bot.office import tokens
from bot.office.gate import Gate
from bot.office.hr import Hire, hr_propose_hire
from bot.setup import init
from policy_schema.model.layout import PERSONNEL_SCHEMA, personnel_path

HINT = re.compile(r"# yaml-language-server: \$schema=(\S+)\n")


def check_as_an_editor(file):
    text = file.read_text("utf-8")
    schema = json.loads((file.parent / HINT.match(text)[1]).read_text("utf-8"))
    jsonschema.validate(yaml.safe_load(text), schema)
    with pytest.raises(jsonschema.ValidationError, match="misspelt"):
        jsonschema.validate(yaml.safe_load(text) | {"misspelt": 1}, schema)


def test_each_file_names_its_schema_and_the_readmes_hire_is_valid(office):
    init.initialise(office.bot, lambda: init.starter(office.bot, ["alice"]), "tester", print)
    root = office.folder / "clone"
    office.alice.clone(office.policy, root)
    hire = root / personnel_path("analyst")
    hire.parent.mkdir()
    hire.write_text(
        re.search(r"```yaml\n(.*?)```", (root / "README.md").read_text("utf-8"), re.S)[1]
    )
    settings = root / "office.yaml"
    settings.write_text(settings.read_text().replace("repos: []", "repos: [billing]"))

    for file in (settings, root / personnel_path("hr"), hire):
        check_as_an_editor(file)
    done = office.cli("validate", root)
    assert done.returncode == 0, done.stdout
    assert "schemas/" not in done.stdout


def test_a_proposed_hire_names_the_schema_once_the_repo_has_it(office):
    hr, ada = office.slug("hr"), office.slug("ada")
    office.found(office.file(hr, "hr.propose"), apply=False)
    now = office.bot.in_force()
    with office.bot.store.begin() as session:
        _, secret = tokens.for_agent(session, now, hr, "tester")
    call = Gate(office.bot).identify(f"Bearer {secret}")
    hire = Hire(agent=ada, name="Ada", role="analyst", reason="Work", dry_run=True)
    assert not HINT.search(hr_propose_hire.run(call, hire)["file"])

    schema = init.starter(office.bot, ["alice"])[PERSONNEL_SCHEMA].read().decode()
    office.land({PERSONNEL_SCHEMA: schema})

    root = office.folder / "clone"
    office.alice.clone(office.policy, root).commit(
        {personnel_path(ada): hr_propose_hire.run(call, hire)["file"]}
    )
    check_as_an_editor(root / personnel_path(ada))
