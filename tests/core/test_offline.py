import json
from importlib.metadata import version

import pytest
import typer
from typer.testing import CliRunner

from bot import cli
from bot.cli.offline import compile_agent, validate
from bot.errors import BotError
from bot.policy_dir import files_in
from bot.roles import render_personnel, role_names, role_template
from policy_schema import Power
from tests.core.samples import ADA, HEAD, OFFICE_YAML, agent, listing, read

app = typer.Typer()
app.command()(validate)
app.command("compile")(compile_agent)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def folder(tmp_path):
    files = {"office.yaml": OFFICE_YAML, ADA: listing("shell"), "agents/bob/personnel.yaml": HEAD}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text, encoding="utf-8")
    return tmp_path


def test_the_version_is_printed():
    result = CliRunner().invoke(cli.app, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"policybot {version('policybot')}\n")


def test_validate_counts_the_agents_of_a_valid_repo(folder):
    result = run("validate", folder)
    assert (result.exit_code, result.stdout) == (0, "Valid: 2 agents.\n")


def test_validate_in_the_wrong_folder_says_so_first(folder):
    assert "There is no office.yaml" in run("validate", folder / "agents").stdout.splitlines()[0]


def test_validate_reports_problems_as_text_or_json_and_exits_1(folder):
    (folder / ADA).write_text(listing("mail.raed"))
    assert run("validate", folder).stdout.splitlines() == [
        f'{ADA}:4:5: error: Unknown capability "mail.raed". [unknown-capability]',
        "  fix: Write `mail.read`.",
        "Invalid: 1 error.",
    ]
    result = run("validate", folder, "--json")
    (problem,) = json.loads(result.stdout)["problems"]
    assert list(problem) == ["severity", "code", "file", "line", "column", "message", "fix"]
    assert result.exit_code == 1


def test_compile_hides_every_colleague_even_one_with_an_invalid_file(folder):
    (folder / "agents/bob/personnel.yaml").write_text("[")
    deny = json.loads(run("compile", "ada", "--dir", folder).stdout)["settings"]["permissions"]
    assert "Read(//srv/office/agents/bob/**)" in deny["deny"]
    refused = run("compile", "bob", "--dir", folder)
    assert (refused.exit_code, refused.stdout) == (1, "")


def test_an_unknown_agent_or_folder_is_one_clear_line(folder):
    with pytest.raises(BotError, match="Did you mean ada"):
        compile_agent("Ada", folder)
    with pytest.raises(BotError, match="Cannot read"):
        validate(folder / "nowhere")


def test_a_folder_is_listed_without_git_and_without_following_links(folder):
    (folder / ".git").mkdir()
    (folder / ".git/config").touch()
    (folder / "agents/eve").symlink_to("ada")
    assert {path: file.symlink for path, file in files_in(folder).items()} == {
        "office.yaml": False,
        ADA: False,
        "agents/bob/personnel.yaml": False,
        "agents/eve": True,
    }


@pytest.mark.parametrize("role", role_names())
def test_a_role_is_valid_in_a_bare_office_and_can_publish(role):
    bare = OFFICE_YAML[: OFFICE_YAML.index("repos:")]
    reading = read({ADA: render_role(role, name="Ada")}, bare)
    assert reading.problems == ()
    assert Power("artifact.publish") in reading.agents["ada"].powers


@pytest.mark.parametrize(
    "text",
    ["x\ncapabilities: [hr.propose]", "null", "*a", "{{ 7 }}", "a: b # c", "\u201cZoë\u201d"],
)
def test_text_given_to_a_role_stays_text(text):
    line = text.replace("\n", " ")
    personnel = agent(render_role("writer", name=line, role=line, instructions=text))
    assert (personnel.name, personnel.role, personnel.instructions) == (line, line, text)
    assert personnel.powers == agent(render_role("writer", name="Ada")).powers


def test_an_unknown_role_lists_the_real_ones():
    with pytest.raises(BotError, match="analyst"):
        render_role("../office", name="Ada")


def render_role(template, **fields):
    return render_personnel(role_template(template) | fields)
