"""Dates as people type them."""

from datetime import datetime

import pytest

from bot import dates


@pytest.mark.parametrize(
    ("typed", "first", "last"),
    [
        *(
            (day, "2026-03-04T00:00", "2026-03-04T23:59:59.999999")
            for day in ("2026-03-04", " 2026-3-4\n", "2026/03/04", "20260304")
        ),
        *(
            (time, "2026-03-04T09:30", "2026-03-04T09:30:00.999999")
            for time in (
                "2026-03-04 9:30",
                "2026-03-04t09:30:00z",
                "2026-03-04\xa009:30 UTC",
                "2026-03-04T11:30+02:00",
                "2026-03-03 23:30:00 -1000",
                "20260304T093000Z",
            )
        ),
        ("2026-03-04T09:30:00.25Z", "2026-03-04T09:30:00.25", "2026-03-04T09:30:00.25"),
        ("0001-01-01", "0001-01-01T00:00", "0001-01-01T23:59:59.999999"),
        ("9999-12-31", "9999-12-31T00:00", "9999-12-31T23:59:59.999999"),
    ],
)
def test_a_span_includes_the_whole_day_or_second_at_its_end(typed, first, last):
    assert dates.span(typed, typed) == tuple(datetime.fromisoformat(f"{t}Z") for t in (first, last))


@pytest.mark.parametrize(
    ("typed", "fault"),
    [
        ("03/04/2026", "is ambiguous"),
        ("3.4.26", "is ambiguous"),
        ("2026-02-30", "is not on the calendar"),
        ("2026-03-04T25:00", "is not on the calendar"),
        ("0000-01-01", "is not on the calendar"),
        ("0001-01-01T00:00+05:00", "is not on the calendar"),
        ("9999-12-31T23:00-05:00", "is not on the calendar"),
        ("12026-03-04", "is not a date"),
        ("2026-03-04+02:00", "is not a date"),
        ("last week", "is not a date"),
        ("", "is not a date"),
    ],
)
def test_a_refusal_names_the_option_and_the_form_to_use(typed, fault):
    with pytest.raises(dates.DateError, match=f"^--until .* {fault}.* as in 2026-03-04"):
        dates.span(None, typed)


def test_an_end_before_the_start_is_refused():
    with pytest.raises(dates.DateError, match=r"--to .*03-03.* is before --from .*03-04"):
        dates.span("2026-03-04", "2026-03-03", ("--from", "--to"))


def test_a_mistyped_date_is_told_from_a_commit():
    assert all(map(dates.is_date, ["2026-02-30", "03/04/2026", "20260304T0930"]))
    assert not any(map(dates.is_date, ["20260304", "c7a2503", "main~2"]))
