"""What the desk says of a human's draft, on either forge."""

from bot.reviewing import review_pulls


def see_a_draft_become_ready(office, lead):
    number = office.propose_draft(office.file(office.slug("new")))
    row = lead.page.locator("li", has_text=f"#{number} · by bob")
    assert "Review and merge" not in lead.read("/")
    assert row.locator(".badge").all_inner_texts() == ["draft"]

    office.mark_ready(number)
    review_pulls(office.bot, [number])
    assert "Review and merge" in lead.read("/")
    assert row.locator(".badge").all_inner_texts() == ["ready"]
