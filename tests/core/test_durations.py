import pytest

from policy_schema.model.durations import in_words


@pytest.mark.parametrize(
    ("hours", "words"),
    [
        (1 / 3, "20 minutes"),
        (0.333333, "20 minutes"),
        (0.9999999, "1 hour"),
        (1.5, "1 hour 30 minutes"),
        (0.01, "36 seconds"),
        (1e-9, "less than a second"),
        (36, "36 hours"),
        (49, "2 days 1 hour"),
        (168, "7 days"),
        (1e308, "1e+308 hours"),
    ],
)
def test_hours_are_said_as_people_say_them(hours, words):
    assert in_words(hours) == words
