"""Signing in with the forge. Its access token is used once, to learn who it is, and dropped."""

import hmac
import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

import httpx
import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import OAuth2Client
from fastapi import APIRouter, Request, Response

from bot.forge.values import SignInRoutes
from bot.office.operation import RefusalError
from bot.setup.sign_in import CALLBACK
from bot.store import sign_ins
from bot.web.api import classed
from bot.web.desk import viewer, waiting
from bot.web.desk.entrance import COOKIE
from bot.web.desk.rendering import Desk, go_to

_ATTEMPT = "policybot_sign_in"
_WRONG_SECRET = ("invalid_client", "incorrect_client_credentials")


def add_routes(router: APIRouter, desk: Desk) -> None:
    bot = desk.bot

    def client(routes: SignInRoutes) -> Any:
        with bot.store.begin() as session:
            registered = sign_ins.client(session)
        if registered is None:
            raise RefusalError(409, "conflict", f"Signing in is not set up. {routes.how_to_set_up}")
        return OAuth2Client(
            registered.client_id,
            registered.secret,
            token_endpoint_auth_method=routes.client_auth,
            headers={"User-Agent": "policybot"},
            scope=routes.scope,
            redirect_uri=bot.settings.browser_url + CALLBACK,
            code_challenge_method="S256",
            timeout=min(bot.settings.forge_timeout, waiting.REQUEST_SECONDS),
        )

    def set_cookie(response: Response, name: str, value: str, seconds: int) -> None:
        secure = bot.settings.browser_url.startswith("https:")
        response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")

    @router.get("/sign-in", openapi_extra=classed("public"))
    async def start(request: Request) -> Response:
        return await promptly(lambda: to_forge(request))

    @router.get(CALLBACK, openapi_extra=classed("public"))
    async def finish(request: Request) -> Response:
        return await promptly(lambda: from_forge(request))

    async def promptly(step: Callable[[], Response]) -> Response:
        return await waiting.Errand(desk.gate.threads.sign_ins, "", step).result()

    def to_forge(request: Request) -> Response:
        query, home = request.query_params, bot.settings.browser_url
        path = _local(query.get("next", "/"))
        if request.headers.get("Host") != httpx.URL(home).netloc.decode() and "moved" not in query:
            # The forge sends the browser back to that address, so the cookie must be set there.
            return go_to(f"{home}/sign-in?moved=1&next={quote(path, safe='')}")
        verifier = secrets.token_urlsafe(48)
        routes = bot.forge.sign_in_routes(desk.entrance.find_policy_url())
        with client(routes) as oauth:
            url, state = oauth.create_authorization_url(routes.authorize, code_verifier=verifier)
        response = go_to(url)
        set_cookie(response, _ATTEMPT, f"{state}:{verifier}:{quote(path, safe='')}", 600)
        return response

    def from_forge(request: Request) -> Response:
        state, verifier, path, *_ = [*request.cookies.get(_ATTEMPT, "").split(":"), "", ""]
        query, routes = request.query_params, bot.forge.sign_in_routes(desk.policy_url)
        if not (
            state
            and "code" in query
            and hmac.compare_digest(state.encode(), query.get("state", "").encode())
        ):
            raise viewer.sign_in_failed()
        try:
            with client(routes) as oauth:
                oauth.fetch_token(routes.token, code=query["code"], code_verifier=verifier)
                user = oauth.get(routes.user).raise_for_status().json()
                user_id, login = int(user["id"]), str(user["login"])
        except AuthlibBaseError as error:
            if error.error not in _WRONG_SECRET:
                raise viewer.sign_in_failed() from None
            message = f"The forge does not accept the desk's client secret. {routes.how_to_set_up}"
            raise RefusalError(401, "sign-in-failed", message) from None
        except (httpx.HTTPError, httpx2.HTTPError, ValueError, KeyError):
            raise viewer.sign_in_failed() from None
        response = go_to(_local(unquote(path)))
        response.delete_cookie(_ATTEMPT)
        secret = viewer.sign_in(bot, user_id, login)
        set_cookie(response, COOKIE, secret, int(viewer.LIFETIME.total_seconds()))
        return response

    @router.post("/sign-out", openapi_extra=classed("signed-in"))
    async def sign_out(request: Request) -> Response:
        known, _ = await desk.form(request, stop=True)
        await desk.gate.threads.stops.run(known.key, viewer.sign_out, bot, request.cookies[COOKIE])
        response = go_to("/")
        response.delete_cookie(COOKIE)
        return response


def _local(path: str) -> str:
    """Never an address on another site."""
    plain = path.isascii() and path.isprintable() and "\\" not in path and len(path) < 1000
    return path if plain and path.startswith("/") and not path.startswith("//") else "/"
