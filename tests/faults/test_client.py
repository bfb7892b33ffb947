"""The forge client alone, given replies that no forge sends."""

import time
from email.utils import formatdate

import httpx
import pytest

from bot.forge.errors import ForgeError
from bot.forge.gitea.client import wire
from bot.forge.gitea.client.transport import Transport
from bot.forge.gitea.client.writer import Forge

URL = "http://127.0.0.1:1"
READS = {
    "me": lambda forge: forge.me,
    "user": lambda forge: forge.user("ada"),
    "user_by_id": lambda forge: forge.user_by_id(1),
    "repo": lambda forge: forge.repo("o/r"),
    "branch": lambda forge: forge.branch("o/r", "main"),
    "rules": lambda forge: forge.rules("o/r"),
    "collaborators": lambda forge: forge.collaborators("o/r"),
    "is_collaborator": lambda forge: forge.is_collaborator("o/r", "ada"),
    "pull_merged_as": lambda forge: forge.pull_merged_as("o/r", "abc"),
    "create_user": lambda forge: forge.create_user("ada", "ada@example.invalid"),
}
STRANGE = {
    "an empty object": lambda _: httpx.Response(200, json={}),
    "other fields": lambda _: httpx.Response(200, json={"ok": True}),
    "a list of numbers": lambda _: httpx.Response(200, json=[1], headers={"X-Total-Count": "1"}),
    "a page": lambda _: httpx.Response(200, html="<h1>Back soon</h1>"),
    "a gateway's 404": lambda _: httpx.Response(404, text="404 page not found"),
    "a login": lambda _: httpx.Response(307, headers={"Location": "/login"}),
    "a move to https": lambda request: httpx.Response(
        301, headers={"Location": str(request.url.copy_with(scheme="https"))}
    ),
}


def client(answer, sleep=lambda _: None):
    return Forge(Transport(URL, "secret", sleep=sleep, transport=httpx.MockTransport(answer)))


@pytest.mark.parametrize("reply", STRANGE)
def test_a_strange_reply_is_an_error_and_never_a_missing_thing(reply):
    for call in READS.values():
        with pytest.raises(ForgeError, match="POLICYBOT_FORGE_URL"):
            call(client(STRANGE[reply]))


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_stops_later_requests_without_blocking(as_date):
    sent, slept = [], []
    wait = formatdate(time.time() + 200, usegmt=True) if as_date else "200"

    def limited(request):
        sent.append(request)
        return httpx.Response(429, headers={"Retry-After": wait})

    forge = client(limited, slept.append)
    for _ in range(3):
        with pytest.raises(ForgeError):
            forge.user("ada")
    assert (len(sent), slept) == (1, [])


def test_a_mistake_in_reading_a_good_reply_is_not_blamed_on_the_forge(monkeypatch):
    forge = client(lambda _: httpx.Response(200, json={"permission": "read"}))
    assert forge.level("o/r", "ada") == "read"
    monkeypatch.setattr(wire, "level", lambda name: {}[name])
    with pytest.raises(KeyError):
        forge.level("o/r", "ada")


def test_a_reply_that_does_not_fit_is_not_quoted():
    forge = client(lambda _: httpx.Response(201, json={"client_secret": "hunter2"}))
    with pytest.raises(ForgeError) as caught:
        forge.create_application("desk", URL)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__suppress_context__ and caught.value.__cause__ is None
