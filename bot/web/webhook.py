"""The webhook. A delivery is only a hint of where to look: nothing in it is believed."""

import hashlib
import hmac
import json
from collections.abc import Callable, Mapping

from fastapi import APIRouter, HTTPException, Request

from bot.web.api import classed
from bot.web.body import read_body
from bot.worker import Worker

MAX_BODY = 1024 * 1024
_SIGNATURES = ("X-Gitea-Signature", "X-Forgejo-Signature", "X-Hub-Signature-256")


def is_signed(body: bytes, headers: Mapping[str, str], secret: str) -> bool:
    expected = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    given = next((headers[name] for name in _SIGNATURES if name in headers), "")
    return hmac.compare_digest(expected.encode(), given.removeprefix("sha256=").encode())


def hints(body: bytes, bot_id: int) -> list[int | None]:
    """The pull requests that a delivery is about; None stands for main and all of them."""
    try:
        event = json.loads(body)
        if ("comment" in event or "context" in event) and event["sender"]["id"] == bot_id:
            return []
        if pull := event.get("pull_request") or event.get("issue"):
            number = int(pull["number"])
            # A merge is told of before its push, and may be a revocation.
            return [number if 0 < number < 2**31 and pull.get("merged") is not True else None]
        if "ref" in event and event["ref"] != f"refs/heads/{event['repository']['default_branch']}":
            return []
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        pass
    return [None]


def routes(worker: Worker, secret: Callable[[], str], bot_id: int) -> APIRouter:
    router = APIRouter()

    @router.post("/webhook", status_code=202, openapi_extra=classed("hmac"))
    async def webhook(request: Request) -> dict[str, str]:
        """Deliveries from the forge, signed with the webhook secret."""
        body = await read_body(request, MAX_BODY)
        signed = is_signed(body, request.headers, secret())
        worker.delivered("accepted" if signed else "rejected")
        if not signed:
            raise HTTPException(401, "The signature does not match POLICYBOT_WEBHOOK_SECRET.")
        for number in hints(body, bot_id):
            worker.hint(number)
        return {"status": "accepted"}

    return router
