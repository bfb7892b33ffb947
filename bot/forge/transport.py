"""HTTP to the forge: authentication, retries, paging and one-line errors.

Redirects are never followed: after a rename the forge redirects writes too, and they would land on
another repo or turn into reads. A failed request always raises, so it is never taken for "empty".
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import quote

import httpx
import tenacity

from bot import metrics
from bot.errors import BotError

PAGE_SIZE = 50
ATTEMPTS = 4
LONGEST_WAIT = 30.0


class ForgeError(BotError):
    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


def route(*parts: str | int) -> str:
    """A path in which each part stays one segment, whatever it holds."""
    return "".join("/" + quote(str(part), safe="") for part in parts)


class Transport:
    def __init__(
        self,
        url: str,
        token: str,
        *,
        timeout: float = 30,
        sleep: Callable[[float], None] = time.sleep,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.url = url.rstrip("/")
        self.requests: Counter[str] = Counter()
        self._token = token
        self._sleep = sleep
        self._client = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"token {token}"},
            timeout=timeout,
            transport=transport,
        )

    def close(self) -> None:
        self._client.close()

    def send(
        self,
        method: str,
        path: str,
        json: Any = None,
        *,
        params: Mapping[str, str | int] | None = None,
        sudo: str | None = None,
        basic_as: str | None = None,
        allow: Collection[int] = (),
    ) -> httpx.Response:
        """Raises unless the reply is a success or its status is in `allow`."""

        def once() -> httpx.Response:
            self.requests[method] += 1
            metrics.FORGE_REQUESTS.labels(method).inc()
            try:
                reply = self._client.request(
                    method,
                    path,
                    json=json,
                    params=params,
                    headers={"Sudo": sudo} if sudo else None,
                    auth=(basic_as, self._token) if basic_as else httpx.USE_CLIENT_DEFAULT,
                )
            except httpx.HTTPError as error:
                raise ForgeError(
                    f"cannot reach the forge at {self.url} ({self._clean(str(error))}); "
                    "check that it is up, and POLICYBOT_FORGE_URL"
                ) from None
            if reply.is_success or reply.status_code in allow:
                return reply
            raise self._refusal(method, path, reply)

        def worth_repeating(error: BaseException) -> bool:
            # A POST that failed half-way may have happened; the next pass looks before it writes.
            return (
                isinstance(error, ForgeError)
                and (error.status == 429 or (error.transient and method != "POST"))
                and error.retry_after <= LONGEST_WAIT
            )

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(worth_repeating),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_pause,
            sleep=self._sleep,
            reraise=True,
        )(once)

    def json(self, method: str, path: str, json: Any = None, **options: Any) -> Any:
        return self.decode(self.send(method, path, json, **options))

    def find(self, path: str, **options: Any) -> Any | None:
        """The thing at `path`, or None if it is missing or has moved away."""
        reply = self.send("GET", path, allow=(301, 307, 404), **options)
        return self.decode(reply) if reply.is_success else None

    def pages(
        self, path: str, params: Mapping[str, str | int] | None = None, **options: Any
    ) -> list[tuple[Any, httpx.Response]]:
        """Every item of a paged list, each with the reply that carried it."""
        items: list[tuple[Any, httpx.Response]] = []
        page = 0
        while True:
            page += 1
            query = {**(params or {}), "page": page, "limit": PAGE_SIZE}
            reply = self.send("GET", path, params=query, **options)
            batch = self.decode(reply) or []
            items += [(item, reply) for item in batch]
            # A server may cap pages below the size asked for, so only its count or an empty
            # page ends the list.
            total = reply.headers.get("X-Total-Count")
            if not batch or (total is not None and len(items) >= int(total)):
                return items

    def all(
        self, path: str, params: Mapping[str, str | int] | None = None, **opts: Any
    ) -> list[Any]:
        return [item for item, _ in self.pages(path, params, **opts)]

    def decode(self, reply: httpx.Response) -> Any:
        try:
            return reply.json()
        except ValueError:
            raise ForgeError(
                f"{self.url} did not answer {reply.request.url.path} as Gitea or Forgejo would; "
                "check POLICYBOT_FORGE_URL"
            ) from None

    def _refusal(self, method: str, path: str, reply: httpx.Response) -> ForgeError:
        status = reply.status_code
        if status == 401:
            return ForgeError(
                f"the forge at {self.url} rejected the token; check POLICYBOT_FORGE_TOKEN", status
            )
        try:
            reason = str(reply.json()["message"])
        except (ValueError, KeyError, TypeError):
            reason = ""
        if reply.is_redirect:
            reason = "it has moved"
        wait = reply.headers.get("Retry-After", "")
        return ForgeError(
            f"the forge answered {method} {path} with {status}: "
            + self._clean(reason or reply.reason_phrase),
            status,
            float(wait) if wait.isdigit() else 0,
        )

    def _clean(self, text: str) -> str:
        return " ".join(text.replace(self._token, "***").split())[:300]


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, ForgeError) else 0
    return max(asked, 0.1 * 2.0 ** (state.attempt_number - 1))
