"""Gitea's webhooks: installing one, and reading its deliveries."""

import hashlib
import hmac
import json
from collections.abc import Mapping

from bot.forge.gitea.client.pull_reader import in_repo
from bot.forge.gitea.client.writer import Forge
from bot.forge.values import Hint

_SIGNATURES = ("X-Gitea-Signature", "X-Forgejo-Signature", "X-Hub-Signature-256")


def is_signed(body: bytes, headers: Mapping[str, str], secret: str) -> bool:
    expected = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    given = next((headers[name] for name in _SIGNATURES if name in headers), "")
    return hmac.compare_digest(expected.encode(), given.removeprefix("sha256=").encode())


def hint_in(body: bytes, bot_id: int) -> Hint:
    try:
        event = json.loads(body)
        if ("comment" in event or "context" in event) and event["sender"]["id"] == bot_id:
            return Hint()
        if pull := event.get("pull_request") or event.get("issue"):
            number = int(pull["number"])
            if not 0 < number < 2**31:
                return Hint(everywhere=True)
            if pull.get("merged") is not True:
                return Hint(pull=number)
            # A merge is told of before its push, and may be a revocation.
            main, base = str(pull["merge_commit_sha"]), pull["base"]["ref"]
            just_now = event["action"] == "closed" and base == event["repository"]["default_branch"]
            return Hint(main=main, merged=number) if just_now else Hint(pull=number, main=main)
        if "ref" in event:
            is_main = event["ref"] == f"refs/heads/{event['repository']['default_branch']}"
            return Hint(main=str(event.get("after"))) if is_main else Hint()
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        pass
    return Hint(everywhere=True)


def install(forge: Forge, repo: str, url: str, secret: str, last: int | None) -> int:
    """A hook's secret can be neither read nor changed, so the hook is replaced."""
    new = forge.create_hook(repo, url, secret)
    hooks = {hook.id: hook for hook in forge.hooks(repo)}
    made = hooks.pop(new, None)
    for hook in hooks.values():
        # A restored forge can have given the last one's id to someone else's hook.
        alike = made and hook.url.endswith("/webhook") and hook.events == made.events
        if hook.url == url or (hook.id == last and alike):
            forge.delete_hook(repo, hook.id)
    return new


def send_test(forge: Forge, repo: str, url: str) -> bool:
    # Forgejo has no event for statuses.
    wanted = {"push", "pull_request"} | ({"status"} if forge.flavour == "gitea" else set())
    hook = next((hook for hook in forge.hooks(repo) if hook.url == url and hook.active), None)
    if hook is None or not wanted <= hook.events:
        return False
    forge.http.send("POST", in_repo(repo, "hooks", hook.id, "tests"))
    return True
