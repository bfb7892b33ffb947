"""Requests whose replies are checked against a model.

Only a reply that does not fit is reported as the forge's fault. A mistake in the code that reads
it stays an ordinary exception, with its traceback.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from bot.forge.gitea.client.transport import StrangeReplyError, Transport

M = TypeVar("M", bound=BaseModel)


class Api:
    def __init__(self, transport: Transport) -> None:
        self._http = transport

    def check(self, model: type[M], data: object, path: str) -> M:
        try:
            return model.model_validate(data)
        except ValidationError:
            # Its text would quote the reply, which can hold a secret.
            raise StrangeReplyError(self._http.url, path) from None

    def check_all(self, model: type[M], items: object, path: str) -> list[M]:
        """Gitea puts null in the place of a pull request or an event that it could not load."""
        if not isinstance(items, list | None):
            raise StrangeReplyError(self._http.url, path)
        gaps = path.endswith(("/pulls", "/timeline"))
        return [self.check(model, item, path) for item in items or () if item or not gaps]

    def call(self, model: type[M], method: str, path: str, body: Any = None, **options: Any) -> M:
        return self.check(model, self._http.json(method, path, body, **options), path)

    def get(self, model: type[M], path: str, **options: Any) -> M:
        return self.call(model, "GET", path, **options)

    def find(self, model: type[M], path: str) -> M | None:
        data = self._http.find(path)
        return None if data is None else self.check(model, data, path)

    def page(self, model: type[M], path: str, **options: Any) -> list[M]:
        """One page of a list, or the whole of one that has no pages."""
        return self.check_all(model, self._http.json("GET", path, **options), path)

    def every(
        self, model: type[M], path: str, params: Mapping[str, str | int] | None = None, **opts: Any
    ) -> list[M]:
        return self.check_all(model, self._http.all(path, params, **opts), path)
