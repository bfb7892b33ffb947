import json

import pytest

from bot.web.webhook import hints, is_signed

BOT, HUMAN = {"id": 1}, {"id": 2}
REPO = {"default_branch": "trunk"}
# RFC 4231, test case 2.
BODY = b"what do ya want for nothing?"
DIGEST = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Gitea-Signature": DIGEST},
        {"X-Forgejo-Signature": DIGEST},
        {"X-Hub-Signature-256": f"sha256={DIGEST}"},
    ],
)
def test_each_forges_signature_holds_for_its_body_and_secret_only(headers):
    assert is_signed(BODY, headers, "Jefe")
    assert not is_signed(BODY + b" ", headers, "Jefe")
    assert not is_signed(BODY, headers, "jefe")


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"pull_request": {"number": 7}, "sender": BOT}, [7]),
        ({"comment": {}, "issue": {"number": 7}, "sender": HUMAN}, [7]),
        ({"comment": {}, "issue": {"number": 7}, "sender": BOT}, []),
        ({"context": "policybot/review", "sender": BOT}, []),
        ({"context": "policybot/review", "sender": HUMAN}, [None]),
        ({"ref": "refs/heads/trunk", "repository": REPO}, [None]),
        ({"ref": "refs/heads/topic", "repository": REPO}, []),
        ({"pull_request": {"number": 10**30}}, [None]),
        ({"pull_request": "7"}, [None]),
        ({"pull_request": {"number": 7, "merged": True}}, [None]),
        ([], [None]),
        (None, [None]),
    ],
)
def test_a_delivery_says_where_to_look_and_an_odd_one_means_everywhere(event, expected):
    assert hints(json.dumps(event).encode(), BOT["id"]) == expected
