"""Whole comments. After rewording, rewrite them with UPDATE_GOLDEN=1 and read the diff."""

import os
import re
from pathlib import Path

import pytest

from bot.review.comment import MARKER, ROOM, as_json, describe, headline, render, render_receipt
from bot.review.markdown import prose
from bot.review.verdict import Proposer, Receipt, ReceiptLine
from policy_schema.diff.cautions import is_standing
from tests.comments import scenes

GOLDEN = Path(__file__).parent / "golden"
CAROL = Proposer("carol", False, "")
LINES = (
    ReceiptLine("applied", "remove agent-cfo from billing"),
    ReceiptLine("withheld", "grant agent-hr write on handbook", "main is not protected"),
    ReceiptLine("failed", "lock agent-cfo", "the forge answered 502"),
)


def matches(name, text):
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / name).write_text(text, encoding="utf-8")
    assert text == (GOLDEN / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("scene", scenes.SCENES)
def test_a_comment_matches_its_golden_file(scene):
    text = render(scene())
    assert text.startswith(MARKER)
    matches(f"{scene.__name__}.md", text)


@pytest.mark.parametrize(
    ("name", "unapproved"), [("receipt", None), ("receipt_unapproved", "carol is no approver")]
)
def test_a_receipt_matches_its_golden_file(name, unapproved):
    matches(f"{name}.md", render_receipt(Receipt(scenes.HEAD, "carol", unapproved, LINES)))


def test_the_plain_forms_match_their_golden_file():
    lines = [headline(scene()) for scene in scenes.SCENES]
    matches("plain.txt", "\n".join([*lines, "", describe(scenes.hire().assessment.effect), ""]))


def unfolded(verdict):
    return re.sub(r"<details>.*?</details>", "", render(verdict), flags=re.DOTALL)


def test_a_hire_shows_only_its_own_warning_and_loses_none():
    hire = scenes.hire()
    warnings = as_json(hire.assessment.effect, ())["warnings"]
    assert len(warnings) == len(hire.assessment.effect.warnings) == 10
    assert [w["text"] for w in warnings if not w["standing"]] == [
        "It can read private code and send data out."
    ]
    for warning in warnings:
        assert prose(warning["text"]) in render(hire)
        assert (prose(warning["text"]) in unfolded(hire)) != warning["standing"]
    assert len(list(filter(None, unfolded(hire).splitlines()))) <= 15


def test_a_warning_that_depends_on_the_target_or_is_unknown_stays_open():
    office = scenes.OFFICE + "shell_profiles: {build: [make, frob]}\n"
    file = scenes.person("shell: {profile: build}", 'net.egress: ["*.example.org"]')
    shown = unfolded(scenes.verdict({"new": file}, staff={"office": office}))
    assert all(part in shown for part in ("run any code", "not know `frob`", "Whoever controls"))
    assert not is_standing("This merge ends its window.")


def test_the_heading_is_about_the_pull_request_unless_what_waits_is_riskier():
    edits = {"hr": scenes.STAFF["hr"] + "  - shell\n"}
    alike = scenes.verdict(edits, pushed={"aaa": scenes.person("vault.write")}, proposer=CAROL)
    assert "Medium risk: hr can now run" in headline(alike)
    assert headline(alike).endswith("It also approves what waits on main.")
    worse = scenes.verdict(edits, pushed={"aaa": scenes.person("hr.propose")}, proposer=CAROL)
    for text in (headline(worse), render(worse).splitlines()[1]):
        assert "High risk, from what waits on main: aaa can now read personnel" in text


def test_a_change_to_300_agents_is_said_once_and_names_them_all():
    edits = scenes.crowd(300, "vault.write")
    edits["clerk-299"] += "  - hr.propose\n"
    text = render(scenes.verdict(edits, staff=scenes.crowd(300)))
    assert text.count("can now edit its own vault") == 1
    assert all(f"[{slug}](" in text for slug in edits)
    assert text.index("**clerk-299**") < text.index("Each of 300 agents") < 1000
    assert len(text) < ROOM


def test_size_cuts_the_settings_and_never_a_widening():
    staff = scenes.crowd(500)
    edits = {slug: f"{text}  - net.egress: [{slug}.example.org]\n" for slug, text in staff.items()}
    text = render(scenes.verdict(edits, staff=staff))
    assert all(f"can now reach `{slug}.example.org` · [line" in text for slug in staff)
    assert "are cut for size" in text


def test_a_comment_whose_names_alone_exceed_the_room_still_names_every_agent():
    edits = {f"clerk-of-the-long-ledgers-{n}": scenes.person("mail.read") for n in range(2000)}
    assert sum(len(slug) + 2 for slug in edits) > ROOM
    text = render(scenes.verdict(edits))
    assert set(re.findall(r"clerk-of-the-long-ledgers-\d+", text)) == edits.keys()
    assert len(re.findall(r"\[clerk-", text)) == 20


def test_a_hire_among_1000_colleagues_is_one_line_about_them():
    text = render(scenes.verdict({"new": scenes.person("shell")}, staff=scenes.crowd(1000)))
    assert "The deny lists of 1,000 colleagues now hide the home of new." in text
    assert "at most 3 are shown" in text
    assert len(text) < 12_000
