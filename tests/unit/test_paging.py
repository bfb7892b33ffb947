"""Cutting diffs and threads into pages, and finding the lines that a diff shows."""

import tracemalloc
from itertools import chain, repeat

from hypothesis import given
from hypothesis import strategies as st

from bot.office import diffs, paging

TEXTS = st.text('a\n"\x01é😀', max_size=400)


@given(st.lists(TEXTS), st.integers(10, 100))
def test_pieces_fit_lose_nothing_and_do_not_depend_on_how_the_text_arrives(texts, room):
    pieces = list(paging.pieces(texts, room))
    assert "".join(pieces) == "".join(texts)
    assert all(paging.size(piece) <= room for piece in pieces)
    assert pieces == list(paging.pieces(["".join(texts)], room))


@given(TEXTS, st.lists(TEXTS, max_size=8))
def test_a_threads_pages_fit_hold_everything_and_stay_put_when_it_grows(body, texts):
    comments = [{"author": "pat", "text": text} for text in texts]

    def pages(thread):
        count = paging.thread_page(body, thread, 1, 300)[1]
        return [paging.thread_page(body, thread, page, 300)[0] for page in range(1, count + 1)]

    before, after = pages(comments), pages([*comments, {"author": "sam", "text": "New"}])
    assert "".join(page["body"] for page in before) == body
    assert "".join(c["text"] for page in before for c in page["comments"]) == "".join(texts)
    assert all(paging.size(page) <= 330 for page in before)
    assert after[: len(before) - 1] == before[:-1]


def test_a_character_may_be_split_between_chunks_and_bad_bytes_are_replaced():
    assert diffs.page_of([b"\xc3", b"\xa9 \xff\0 \xc3"], 1, 100) == ("é \ufffd\0 \ufffd", False)


def test_an_endless_diff_is_read_only_as_far_as_the_page():
    assert diffs.page_of(repeat(b"+line\n" * 1000), 3, 100) == ("+line\n" * 14, True)


def test_a_line_of_fifty_megabytes_is_never_held():
    last = b"\ndiff --git a/b b/b\n--- a/b\n+++ b/b\n@@ -1 +1,2 @@\n"
    tracemalloc.start()
    try:
        shown = diffs.shown_lines(chain(repeat(b"x" * 50_000, 1000), [last]), {"b"})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert shown.hunks == {("b", "old"): [range(1, 2)], ("b", "new"): [range(1, 3)]}
    assert peak < 2_000_000


def test_a_files_content_cannot_pass_for_a_header():
    diff = (
        b"diff --git a/old b/new\nrename from old\nrename to new\n--- a/old\n+++ b/new\n"
        b"@@ -1 +1 @@\n--- a/fake\n+++ b/fake\n@@ -9,0 +10,2 @@\n+\r@@ -50 +50 @@\n+y\n"
        b"diff --git a/logo b/logo\nBinary files a/logo and b/logo differ\n"
    )
    shown = diffs.shown_lines([diff], {"new", "fake", "logo"})
    assert shown.files == ["new"]
    assert shown.hunks["new", "new"] == [range(1, 2), range(10, 12)]
