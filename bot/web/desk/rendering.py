"""What every page shares: its headers, its template, its viewer and its form check."""

import hmac
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

import jinja2
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup, escape

from bot.clock import now
from bot.office.gate import Gate
from bot.office.operation import Operation, RefusalError, Result, not_found
from bot.resources import TEMPLATES
from bot.web.api import classed
from bot.web.body import read_body
from bot.web.desk.entrance import ViewerLookup
from bot.web.desk.viewer import Viewer
from bot.web.desk.waiting import Errand
from policy_schema.model.durations import in_words
from policy_schema.model.problems import printable

Render = Callable[[Request, Viewer], Response]

PAGE_SIZE = 50
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "frame-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Desk:
    def __init__(self, gate: Gate) -> None:
        self.gate, self.bot = gate, gate.bot
        self.entrance = ViewerLookup(gate)
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES / "pages"),
            autoescape=True,
            # Not `trim_blocks`: the newline after a tag may be all that parts two words.
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        self._templates.filters |= {
            "moment": _moment,
            "left": _left,
            "duration": in_words,
            "prose": _prose,
            "visible": printable,
        }

    def shows(
        self, router: APIRouter, path: str, *, in_outage: bool = False
    ) -> Callable[[Render], None]:
        """Declares a page. One that leads to a stop is also shown while the forge is silent."""

        def declare(render: Render) -> None:
            async def endpoint(request: Request) -> Response:
                known = await self.entrance.on_record(request)
                viewer = await self.entrance.admit(request, known, urgent=in_outage)
                pool = self.gate.threads.pages if in_outage else self.gate.threads.forge_pages
                return await Errand(pool, viewer.key, partial(render, request, viewer)).result()

            router.add_api_route(
                path, endpoint, name=render.__name__, openapi_extra=classed("signed-in")
            )

        return declare

    async def form(self, request: Request, *, stop: bool) -> tuple[Viewer, dict[str, str]]:
        """With the viewer on record, who has yet to be admitted."""
        known = await self.entrance.on_record(request, stop=stop)
        fields = dict(parse_qsl((await read_body(request, 16_384)).decode(errors="replace")))
        if not hmac.compare_digest(fields.pop("csrf", "").encode(), known.csrf.encode()):
            raise RefusalError(
                403,
                "forbidden",
                "This form is out of date. Go back, reload the page and try again.",
            )
        return known, {name: value for name, value in fields.items() if value.strip()}

    def call(self, viewer: Viewer, operation: Operation, **arguments: Any) -> Result:
        if (agent := arguments.get("agent")) and not viewer.sees(agent):
            raise no_such("agent")
        return self.gate.call(viewer.call, operation, arguments)

    @property
    def policy_url(self) -> str:
        """For links. Until the forge has named its own address, the bot's way to it must do."""
        settings = self.bot.settings
        return self.entrance.policy_url or f"{settings.forge_url}/{settings.repo}"

    def page(self, request: Request, name: str, status: int = 200, **values: Any) -> Response:
        def link(**changes: object) -> str:
            query = {**request.query_params, **changes}
            return "?" + urlencode({key: value for key, value in query.items() if value})

        shared = {
            "viewer": getattr(request.state, "viewer", None),
            "desk": self,
            "request": request,
            "link": link,
        }
        html = self._templates.get_template(f"{name}.html").render(shared | values)
        return HTMLResponse(html, status, HEADERS)

    def refused(self, request: Request, refusal: RefusalError) -> Response:
        name = "sign_in" if refusal.status == 401 else "refused"
        return self.page(request, name, refusal.status, refusal=refusal)


def no_such(thing: str) -> RefusalError:
    """The same answer whether it is missing or hidden."""
    return not_found(f"There is no such {thing}, or it is not yours to see.")


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303, HEADERS)


def number(text: str | None) -> int | None:
    """An id or a page, if the text is one that every database can hold."""
    return int(text) if text and re.fullmatch("[1-9][0-9]{0,8}", text) else None


def _parsed(moment: datetime | str) -> datetime:
    return datetime.fromisoformat(moment) if isinstance(moment, str) else moment


def _moment(moment: datetime | str) -> Markup:
    at = _parsed(moment)
    return Markup('<time datetime="{}">{}</time>').format(
        at.isoformat(timespec="seconds"), f"{at:%Y-%m-%d %H:%M} UTC"
    )


def _left(moment: datetime | str) -> Markup:
    at = _parsed(moment)
    seconds = max(0, int((at - now()).total_seconds()))
    text = in_words(seconds // 60 / 60) if seconds >= 60 else "less than a minute"
    clock = Markup('<time class="countdown" datetime="{}" data-seconds="{}">{} left</time>')
    return clock.format(at.isoformat(), seconds, text)


def _prose(text: str) -> Markup:
    """The core's sentences put names in backticks."""
    parts = printable(text).split("`")
    if len(parts) % 2 == 0:
        return escape("`".join(parts))
    return Markup("").join(
        Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in enumerate(parts)
    )
