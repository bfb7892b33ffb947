"""What is said, and what the real Apprise makes of it."""

import json
import logging
import smtplib
import sys
from email import message_from_string
from email.policy import default
from unittest.mock import MagicMock

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack

from bot.errors import BotError
from bot.notify import addresses
from bot.notify.addresses import Address
from bot.notify.messages import messages
from bot.settings import Settings
from bot.store.ledger import Event
from tests.notify.inbox import SECRET

DESK = "https://desk.example"
PULL = "https://git.example/north_wind/the-policy/pulls/7"
LOUD = "<!channel> @everyone [pay](https://evil.example) evil.example"


def event(kind, agent=None, **data):
    return Event(kind=kind, agent=agent, actor=LOUD, text=LOUD, data=data)


def review(state="pending", **facts):
    return event("review.posted", **{"pull": 7, "state": state, "url": PULL, **facts})


def said(*events):
    return [message.text for message in messages(events, {}, DESK)[0]]


def settings(**values):
    return Settings(forge_url="http://127.0.0.1:1", repo="a/b", **{"url": DESK, **values})


@pytest.fixture
def printed(capsys):
    """With the libraries' warnings, as the commands log them."""
    logging.root.addHandler(handler := logging.StreamHandler())
    yield capsys.readouterr
    logging.root.removeHandler(handler)


def test_each_message_is_one_sentence_and_a_link():
    assert said(
        event("approval.requested", "ada", request=3, deciders=["pat", "j.doe"], entry=LOUD),
        event("approval.requested", "everyone", request=4),
        review(by_agent=True, proposer="hr", risk="high", awaited=["alice", "bob"]),
        event("review.posted", pull=8, state="success"),
        event("policy.unapproved", commit="abcdef0123", pull=None, proposer=LOUD),
        event("policy.unapproved", commit="abcdef0123", pull=9),
        event("revocation.failed", "ada"),
    ) == [
        f"Request 3 from agent ada needs a decision (ask pat and 1 more). {DESK}/#request-3",
        f"Request 4 from agent everyone needs a decision. {DESK}/#request-4",
        f"Pull request 7 from agent hr, of high risk, needs a review (ask alice, bob). {PULL}",
        f"Pull request 8 is ready for an approver to merge. {DESK}/",
        *(
            f"{what} reached main without approval, so it can only take powers away. "
            f"{DESK}/ledger?kind=policy.unapproved"
            for what in ("Commit abcdef0", "Pull request 9")
        ),
        "Taking access away from agent ada failed, so it may still work. "
        f"{DESK}/ledger?kind=revocation.failed",
    ]


def test_a_name_that_is_not_plain_is_left_out():
    assert said(
        event("approval.requested", LOUD, request=3, deciders=["@here"]),
        review(by_agent=True, proposer="evil.example", risk=LOUD, awaited=[LOUD]),
    ) == [
        f"Request 3 from an agent needs a decision. {DESK}/#request-3",
        f"Pull request 7 from an agent needs a review. {PULL}",
    ]


@pytest.mark.parametrize(
    ("reviews", "count"),
    [
        ([review("failure"), review(draft=True), review("success", draft=True)], 0),
        ([review(digest="a"), review(digest="b")], 1),
        ([review(), review("success"), review("success")], 2),
        ([review("success"), review()], 2),
        ([review(draft=True), review(), review()], 1),
        ([review(), review("failure"), review()], 2),
    ],
)
def test_a_pull_request_is_told_of_when_it_comes_to_need_a_human(reviews, count):
    assert len(said(*reviews)) == count


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        f"discord://{'1' * 18}/{'t' * 64}",
        f"discord://{'1' * 18}/{'t' * 64}?format=markdown",
    ],
)
def test_slack_and_discord_get_a_link_that_works_and_no_mention(url, inbox, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", inbox.url)
    monkeypatch.setattr(NotifySlack, "request_rate_per_sec", 0)
    monkeypatch.setattr(NotifyDiscord, "notify_url", inbox.url)
    texts = said(
        event("approval.requested", "everyone", request=3), review(by_agent=True, proposer="here")
    )

    assert [Address(1, url).send(text) for text in texts] == [None, None]

    for text, body in zip(texts, inbox.taken, strict=True):
        assert json.dumps(text) in body
        assert "@" not in body and "<" not in body


def test_mail_has_the_sentence_as_its_subject(monkeypatch):
    monkeypatch.setattr(smtplib, "SMTP", server := MagicMock())
    server.return_value.sendmail.return_value = {}
    (text,) = said(event("approval.requested", "ada", request=3))

    assert Address(1, "mailto://127.0.0.1?from=bot@a.example&to=ops@a.example").send(text) is None

    mail = message_from_string(server.return_value.sendmail.call_args.args[2], policy=default)
    assert mail["Subject"] == "Request 3 from agent ada needs a decision"


def test_a_failure_is_told_without_the_address(inbox, printed, monkeypatch):
    address = Address(2, inbox.address)
    inbox.answer = lambda body: 404
    assert (address.name, address.send("Hello")) == ("address 2 (JSON)", "it answered 404")
    inbox.answer = inbox.hang
    assert Address(1, inbox.address.replace("=600", "=0.1")).send("Hello") == "it did not answer"
    monkeypatch.setattr(addresses, "SEND_SECONDS", 0.1)
    assert "did not finish" in address.send("Hello")
    assert SECRET not in f"{printed()}{address.key}"


@pytest.mark.parametrize("bad", ["{}", "slak://{}", "slack://{}", "json://[{}", "json:/{}"])
def test_an_address_that_cannot_be_used_is_named_by_its_place(bad, printed):
    with pytest.raises(BotError, match="cannot use address 2 of POLICYBOT_NOTIFY") as refused:
        addresses.load(settings(notify=f"json://127.0.0.1:1 {bad.format(SECRET)}"))
    assert SECRET not in f"{refused.value}{printed()}"


def test_addresses_are_parted_by_lines_spaces_and_commas(tmp_path):
    (file := tmp_path / "notify").write_text("# Ops\na://1, b://2?to=x,y,c://3 d://4,\r\n\na://1\n")
    given = settings(notify_file=file)
    assert addresses.urls(given) == ["a://1", "b://2?to=x,y", "c://3", "d://4"]
    file.write_text("")
    assert addresses.urls(given) == []


def test_what_is_missing_is_named_and_only_when_it_is_needed(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert addresses.load(settings(url=None)) == []
    for given, cause in (
        (settings(notify="json://127.0.0.1:1"), "extra `notify`"),
        (settings(notify="json://127.0.0.1:1", url=None), "needs POLICYBOT_URL"),
        (settings(notify_file=tmp_path / "gone"), "POLICYBOT_NOTIFY_FILE"),
    ):
        with pytest.raises(BotError, match=cause):
            addresses.load(given)
