import json

import pytest

from bot.forge.gitea.webhooks import hint_in, is_signed
from bot.forge.values import Hint

BOT, HUMAN = {"id": 1}, {"id": 2}
REPO = {"default_branch": "trunk"}
EVERYWHERE = Hint(everywhere=True)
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


def merged(action, base):
    pull = {"number": 7, "merged": True, "merge_commit_sha": "abc", "base": {"ref": base}}
    return {"action": action, "pull_request": pull, "repository": REPO}


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"pull_request": {"number": 7}, "sender": BOT}, Hint(pull=7)),
        ({"comment": {}, "issue": {"number": 7}, "sender": HUMAN}, Hint(pull=7)),
        ({"comment": {}, "issue": {"number": 7}, "sender": BOT}, Hint()),
        ({"context": "policybot/review", "sender": BOT}, Hint()),
        ({"context": "policybot/review", "sender": HUMAN}, EVERYWHERE),
        ({"ref": "refs/heads/trunk", "after": "abc", "repository": REPO}, Hint(main="abc")),
        ({"ref": "refs/heads/topic", "repository": REPO}, Hint()),
        (merged("closed", "trunk"), Hint(main="abc", merged=7)),
        (merged("closed", "topic"), Hint(pull=7, main="abc")),
        (merged("edited", "trunk"), Hint(pull=7, main="abc")),
        ({"pull_request": {"number": 10**30}}, EVERYWHERE),
        ({"pull_request": "7"}, EVERYWHERE),
        ({"pull_request": {"number": 7, "merged": True}}, EVERYWHERE),
        ([], EVERYWHERE),
        (None, EVERYWHERE),
    ],
)
def test_a_delivery_says_where_to_look_and_an_odd_one_means_everywhere(event, expected):
    assert hint_in(json.dumps(event).encode(), BOT["id"]) == expected
