import json
from contextlib import ExitStack, contextmanager
from itertools import islice

import pytest

from bot.demo.process import wait_for
from bot.store import ledger
from bot.web.api import MAX_STREAMS
from tests.api.served import bearer


@contextmanager
def following(api, token, headers=None, **query):
    """Yields the stream's frames, each as a dict; a comment is under the key ""."""

    def frames(lines):
        while frame := dict(line.split(": ", 1) for line in iter(lambda: next(lines, ""), "")):
            yield frame

    headers = bearer(token) | (headers or {})
    with api.http.stream("GET", "/api/v1/events", headers=headers, params=query) as reply:
        assert reply.headers["Content-Type"].startswith("text/event-stream")
        yield frames(reply.iter_lines())


def note(api, *texts):
    with api.bot.store.begin() as session:
        for text in texts:
            ledger.record(session, "test.noted", text)


def test_an_event_arrives_live_and_its_text_stays_text(api):
    with following(api, api.user_token("event:subscribe")) as frames:
        assert next(frames)[""] == "waiting"
        note(api, "one\n\nevent: two")
        frame = next(frames)
    (event,) = api.events(limit=1)
    assert (frame["id"], frame["event"]) == (str(event["id"]), "test.noted")
    assert json.loads(frame["data"]) == event


@pytest.mark.parametrize("by", ["header", "query"])
def test_a_stream_resumes_without_a_gap_even_if_it_had_seen_no_event(api, by):
    token, missed = api.user_token("event:subscribe"), [str(number) for number in range(450)]
    with following(api, token) as frames:
        last = next(frames)["id"]
    note(api, *missed)
    start = {"headers": {"Last-Event-ID": last}, "after": 0} if by == "header" else {"after": last}
    with following(api, token, **start) as frames:
        assert [json.loads(frame["data"])["text"] for frame in islice(frames, 450)] == missed


def test_revoking_the_token_ends_the_stream(api):
    token = api.user_token("event:subscribe")
    with following(api, token) as frames:
        next(frames)
        api.revoke(token)
        note(api, "too late")
        assert not [frame for frame in islice(frames, 3) if "too late" in frame.get("data", "")]
        assert next(frames, None) is None


@pytest.mark.parametrize("query", [{"after": "yesterday"}, {"since": 1}])
def test_a_wrong_starting_point_is_refused(api, query):
    assert api.get("/events", api.user_token("event:subscribe"), **query).status_code == 422


def test_open_streams_are_capped_and_closing_makes_room(api):
    headers = bearer(api.user_token("event:subscribe", login="eager"))

    def status(stack):
        stream = api.http.stream("GET", "/api/v1/events", headers=headers)
        return stack.enter_context(stream).status_code

    with ExitStack() as stack:
        assert [status(stack) for _ in range(MAX_STREAMS + 1)] == [200] * MAX_STREAMS + [429]
    with ExitStack() as stack:
        wait_for(lambda: status(stack) == 200, "room for a stream")
