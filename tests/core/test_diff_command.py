"""`policybot diff` on real git repositories."""

import json

import pygit2
import pytest
import typer
from typer.testing import CliRunner

from bot.cli.diff import diff
from bot.errors import BotError
from tests.core import company
from tests.core.samples import ADA, OFFICE_YAML, listing, office_with

START = {"office.yaml": OFFICE_YAML, ADA: listing("mail.read")}


def commit(folder, files, prefix=""):
    repository = pygit2.init_repository(folder)
    for path, text in files.items():
        file = folder / prefix / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    repository.index.add_all()
    repository.index.write()
    author = pygit2.Signature("Alice", "alice@example.org")
    parents = [] if repository.head_is_unborn else [repository.head.target]
    repository.create_commit("HEAD", author, author, "Edit", repository.index.write_tree(), parents)


def run(folder, *options, base="HEAD~1"):
    app = typer.Typer()
    app.command()(diff)
    arguments = [base, "HEAD", "--dir", str(folder), *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize("prefix", ["", "ops/policy"])
def test_it_prints_the_review_or_its_json(tmp_path, prefix):
    commit(tmp_path, START, prefix)
    commit(tmp_path, {ADA: listing("hr.propose")}, prefix)
    text = run(tmp_path / prefix)
    assert text.exit_code == 0
    assert "High risk: ada can now read personnel files" in text.stdout
    assert "needs 1 approving review" in text.stdout
    found = json.loads(run(tmp_path / prefix, "--json").stdout)
    assert (found["risk"], found["problems"]) == ("high", [])
    assert [(c["agent"], c["capability"], c["direction"]) for c in found["changes"]] == [
        ("ada", "hr.propose", "widens"),
        ("ada", "mail.read", "narrows"),
    ]


@pytest.mark.parametrize(
    ("entry", "reviews", "said"),
    [
        ("office.read", "{medium: 2, high: 2}", "needs no review"),
        ("shell", "{medium: 1, high: 2}", "needs 1 approving review"),
        ("hr.propose", "{high: 5}", "needs 2 approving reviews"),
    ],
)
def test_it_needs_the_reviews_of_its_risk_and_no_more_than_there_are_approvers(
    tmp_path, entry, reviews, said
):
    commit(tmp_path, START | {"office.yaml": office_with(f"reviews: {reviews}")})
    commit(tmp_path, {ADA: listing(entry)})
    assert f"**Valid; {said}.**\n" in run(tmp_path).stdout


def test_errors_exit_1_with_their_fixes(tmp_path):
    commit(tmp_path, START)
    commit(tmp_path, {ADA: listing("mail.raed")})
    text, found = run(tmp_path), run(tmp_path, "--json")
    assert (text.exit_code, found.exit_code) == (1, 1)
    assert "Write `mail.read`." in text.stdout
    assert json.loads(found.stdout)["problems"][0]["code"] == "unknown-capability"


def test_lifting_a_rule_and_using_the_room_at_once_exits_1_as_its_review_fails(tmp_path):
    commit(tmp_path, {"office.yaml": company.OFFICE, ADA: company.engineer(company.PAYMENTS)})
    both = company.engineer(company.PAYMENTS, company.EGRESS)
    commit(tmp_path, {"office.yaml": company.edited("[fraud]", "[fraud, ada]"), ADA: both})
    text, brief, found = run(tmp_path), run(tmp_path, "--brief"), run(tmp_path, "--json")
    assert [done.exit_code for done in (text, brief, found)] == [1, 1, 1]
    assert "Invalid" in text.stdout and "[rule-broken]" in brief.stdout
    assert "rule-broken" in [problem["code"] for problem in json.loads(found.stdout)["problems"]]


def test_brief_keeps_each_change_and_its_own_warnings_and_nothing_folded(tmp_path):
    commit(tmp_path, START)
    commit(tmp_path, {ADA: listing("forge.write: { repos: [billing] }")})
    found, brief = json.loads(run(tmp_path, "--json").stdout), run(tmp_path, "--brief").stdout
    assert all(change["text"] in brief for change in found["changes"])
    shown = {(warning["standing"], warning["text"] in brief) for warning in found["warnings"]}
    assert shown == {(True, False), (False, True)}
    assert "<details>" not in brief
    with pytest.raises(BotError, match="Give only one"):
        run(tmp_path, "--brief", "--json")


def test_a_first_office_is_high_risk_and_none_at_all_is_an_error(tmp_path):
    commit(tmp_path, {"README.md": "Soon."})
    assert "There is no office.yaml" in run(tmp_path, base="HEAD").stdout
    commit(tmp_path, START)
    assert json.loads(run(tmp_path, "--json").stdout)["risk"] == "high"


def test_a_wrong_folder_or_revision_is_named(tmp_path):
    with pytest.raises(BotError, match="not a folder in a git repository"):
        run(tmp_path)
    commit(tmp_path, START)
    for revision in ("nope", "HEAD~9", "a..b", "HEAD:office.yaml", ""):
        with pytest.raises(BotError, match="There is no revision"):
            run(tmp_path, base=revision)
