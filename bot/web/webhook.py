"""The webhook. A delivery is only a hint of where to look: nothing in it is believed."""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request

from bot.forge.hosting import Hosting
from bot.web.api import classed
from bot.web.body import read_body
from bot.worker import Worker

MAX_BODY = 1024 * 1024


def routes(worker: Worker, secret: Callable[[], str], forge: Hosting) -> APIRouter:
    router = APIRouter()
    # Asked now, so that no delivery waits for the forge.
    _ = forge.me

    @router.post("/webhook", status_code=202, openapi_extra=classed("hmac"))
    async def webhook(request: Request) -> dict[str, str]:
        """Deliveries from the forge, signed with the webhook secret."""
        body = await read_body(request, MAX_BODY)
        signed = forge.is_signed(body, request.headers, secret())
        worker.delivered("accepted" if signed else "rejected")
        if not signed:
            raise HTTPException(401, "The signature does not match POLICYBOT_WEBHOOK_SECRET.")
        worker.hint(forge.hint_in(body))
        return {"status": "accepted"}

    return router
