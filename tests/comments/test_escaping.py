"""A proposal's words stay words, as judged by Gitea's own renderer."""

import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from bot.review.comment import render, render_receipt
from bot.review.markdown import code, prose
from bot.review.verdict import Preview, Proposer, Receipt, ReceiptLine
from policy_schema import Problem
from tests.comments import scenes

REPO = "escaper/notes"
TEXTS = [
    "**bold** _it_ ~~gone~~ a__b__c *x*",
    "[click](https://example.org) ![i](/i.png) [[Home]] [^1]",
    "https://example.org/a www.example.org bob@example.org <https://example.org>",
    "@escaper (@escaper) #1 !1 escaper/notes#1 closes #1",
    ":smile: :gitea: \N{ROCKET}",
    "$x^2$ $$y$$ $`z`$ \\(a\\)",
    "<details><summary>x</summary> </details> <!-- hidden --> <b>b</b> &lt; &#64;escaper",
    "` **a** `` @escaper ``` `",
    "`a`**b**`c` `` `@escaper`",
    "end\\",
    "# Heading",
    "- [x] done",
    "1. first",
    "1) first",
    ": defined",
    "> [!NOTE]",
    "[!WARNING]",
    "---",
    "#ff0000",
    "rgb(1, 2, 3)",
    "a | b",
    "COMMIT",
    "zero\u200bwidth \u3164 \ufe0f \U000e0041 \u00ad",
]
# Personnel files refuse these, or take them only in instructions.
RAW_TEXTS = ["a\n\n### Approved\n```\n@escaper\r\n---", "left\u202eright\u2066 \x1b[2J \u2028"]


class Page(HTMLParser):
    """Every element but plain code spans, and the visible text."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag != "code" or found.get("class"):
            self.elements.append((tag, found.get("class"), found.get("href")))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def forge(gitea):
    """A renderer in a repo where a user, an issue and a commit exist to be linked to."""
    user = gitea.create_user("escaper")
    user.call("POST", "/user/repos", json={"name": "notes", "auto_init": True})
    user.call("POST", f"/repos/{REPO}/issues", json={"title": "First"})
    commit = user.call("GET", f"/repos/{REPO}/commits")[0]["sha"]

    def page(text):
        body = {"Text": text, "Mode": "comment", "Context": f"/{REPO}"}
        answer = user.api.post(f"/repos/{REPO}/markdown", json=body)
        return Page(answer.raise_for_status().text)

    return page, commit


def comment_with(text, in_files):
    written = json.dumps(in_files, ensure_ascii=False)
    file = scenes.person("shell", name=written, role=written, extra=f"instructions: {written}\n")
    verdict = scenes.verdict(
        {"cfo": file},
        proposer=Proposer(text, False, text),
        preview=Preview((text,), (text,), (text,)),
    )
    assert verdict.valid
    problem = Problem("error", "bad-value", text, 1, 1, text, text)
    broken = replace(verdict.assessment, blocking=(problem,))
    refused = replace(verdict, assessment=broken, refusals=(text,), head_url="", main_url="")
    receipt = Receipt(scenes.HEAD, text, text, (ReceiptLine("failed", text, text),))
    return "\n".join([render(verdict), render(refused), render_receipt(receipt)])


def test_the_renderer_does_act_on_unescaped_text(forge):
    page, commit = forge
    for text in ("@escaper", "#1", ":smile:", "$x$", "https://example.org", commit):
        assert len(page(f"say {text} now").elements) > 1, text


@pytest.mark.parametrize("text", TEXTS + RAW_TEXTS)
def test_no_text_adds_an_element_or_an_invisible_character(forge, text):
    page, commit = forge
    in_files = "plain" if text in RAW_TEXTS else text.replace("COMMIT", commit)
    found = page(comment_with(text.replace("COMMIT", commit), in_files))
    assert found.elements == page(comment_with("plain", "plain")).elements
    assert not set(found.text) & set("\u200b\u3164\U000e0041\u00ad\u202e\u2066\x1b\u2028")


@pytest.mark.parametrize("text", [text for text in TEXTS if text.isascii() and "`" not in text])
def test_no_character_is_lost(forge, text):
    page, _ = forge
    assert text in page(f"- {prose(text)}").text
    assert text in page(f"- {code(text)}").text


def test_a_posted_comment_makes_no_cross_reference(gitea, forge):
    user = gitea.act_as("escaper")
    number = user.call("POST", f"/repos/{REPO}/issues", json={"title": "Second"})["number"]

    def references_after(body):
        user.call("POST", f"/repos/{REPO}/issues/{number}/comments", json={"body": body})
        events = user.call("GET", f"/repos/{REPO}/issues/1/timeline") or []
        return [event["type"] for event in events]

    assert references_after(comment_with("see #1 now", "see #1 now")) == []
    assert references_after("see #1 now") == ["comment_ref"]


def test_the_raw_comment_stays_readable():
    assert prose("grant agent-a write on billing") == "grant agent-a write on billing"
    assert prose("lacks vault.write, my_repo.") == "lacks `vault.write`, `my_repo`."
    assert prose("Write `to: [a]`.") == "Write `to: [a]`."
