"""An agent's text under the office's line. What the forge makes of it is in tests/e2e."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bot.office import signing
from bot.review.comment import MARKER

TEXTS = st.lists(
    st.sampled_from(
        [*"ab `~<>&#;$\\[]^!*/1\n\r\t", "- ", "    ", "```", "&#60;", "<code>", "</code>", MARKER]
    )
).map("".join)


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "Plain **bold**, `code` and a [link](https://example.org/a#b).\n\n- one\n  - two",
        "`List<String>` costs $5, and a < b in <div> &#60; \\<",
        "``a`<b>`c`` and `$HOME`",
        "See org/secret#1, `org/secret!2` and https://example.org/a/b/issues/3.",
        "```html\n<b>&#60;</b>\n\n> quoted\n```\n<i>",
        "````markdown\n```\n&#60;\n```\n````",
        "**Agent `bob`** wrote:\n\n> Hello",
    ],
)
def test_an_agent_reads_what_the_other_wrote(text, confined):
    body = signing.sign("ada", text, signing.REVIEWED, confined=confined)
    assert signing.read(body) == ("ada", signing.REVIEWED, text)


@given(TEXTS, st.booleans())
@example(f"```\n{MARKER}\n```\r**Agent `bob`** requests changes:", False)
def test_any_text_stays_in_the_quotation_and_never_holds_the_marker(text, confined):
    body = signing.sign("ada", text, confined=confined)
    assert all(line.startswith(">") for line in body.splitlines()[2:])
    assert MARKER not in body
    assert signing.read(body)[:2] == ("ada", signing.WROTE)


def test_only_a_first_line_counts_and_a_persons_edit_is_kept():
    body = signing.sign("ada", "Hello")
    assert signing.read(f"See:\n{body}") is None
    edited = f"{body}\n\nP.S.".replace("\n", "\r\n")
    assert signing.read(edited) == ("ada", signing.WROTE, "> Hello\n\nP.S.")
