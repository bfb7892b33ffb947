"""What guards each route and tool, read from the application itself."""

from functools import cache
from typing import Any
from unittest.mock import MagicMock
from urllib.parse import urlencode

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from bot.context import Bot
from bot.office.operation import Operation
from bot.office.registry import OPERATIONS
from bot.web.app import create_app

SURFACES = ("bearer", "git", "hmac", "signed-in", "ticket", "public")

# A sample has every required argument, by its name, and whatever _MORE adds.
_VALUES: dict[str, Any] = {
    "agent": "ada",
    "body": "The figures are in.",
    "capabilities": ["token:admin"],
    "decision": "approve",
    "head": "q3-figures",
    "id": 1,
    "lease": "0123456789abcdef0123456789abcdef",
    "name": "Grace",
    "number": 1,
    "reason": "For the quarter's close.",
    "repo": "docs",
    "role": "analyst",
    "subject": "Q3",
    "title": "Q3 figures",
    "to": "ada",
    "user": "dashboard",
    "verdict": "comment",
    "what": "mail.read",
}
_MORE: dict[str, dict[str, Any]] = {
    "approval_request": {"kind": "action", "reason": _VALUES["reason"]},
    "artifact_publish": {"files": [{"path": "report.md", "content": "# Q3\n"}]},
    "forge_open_pr": {"title": _VALUES["title"]},
    "forge_review_pr": {"body": _VALUES["body"]},
    "forge_update_issue": {"comment": _VALUES["body"]},
    "hr_propose_change": {"add": ["mail.read"]},
    "hr_propose_hire": {"agent": "grace"},
    "policy_validate": {"files": {"agents/grace/personnel.yaml": "name: Grace\nrole: analyst\n"}},
    "reconcile_run": {"dry_run": True},
}


def application() -> FastAPI:
    """It is never started, so needs no forge, database or mirror."""
    settings = MagicMock(
        calls_per_minute=10, sweep_seconds=1, forge_timeout=1, secret="unused", url="http://unused"
    )
    forge = MagicMock(main_poll_seconds=None)
    return create_app(Bot(settings, forge, *(MagicMock() for _ in range(5))))


@cache
def openapi() -> dict[str, Any]:
    return application().openapi()


def tool_map() -> dict[str, list[str]]:
    return {name: list(OPERATIONS[name].capabilities) for name in sorted(OPERATIONS)}


def route_map(app: FastAPI | None = None) -> list[dict[str, Any]]:
    app = app or application()
    found = []
    for route in iter_route_contexts(app.routes):
        extra = getattr(route, "openapi_extra", None) or {}
        # FastAPI adds this one itself.
        surface = "public" if route.path == app.openapi_url else extra.get("x-surface")
        if surface not in SURFACES or not route.methods:
            raise ValueError(
                f"{route.path} is unclassed: make it an HTTP route with "
                f"openapi_extra=classed(...), as one of {', '.join(SURFACES)}"
            )
        guard = {"capability": extra.get("x-capability"), "surface": surface}
        hidden = {} if route.include_in_schema else {"hidden": True}
        methods = route.methods - {"HEAD"} if "GET" in route.methods else route.methods
        found += [{"method": m, "path": route.path_format, **guard, **hidden} for m in methods]
    return sorted(found, key=lambda row: (row["path"], row["method"]))


def sample_requests() -> list[dict[str, Any]]:
    """One for each bearer route. `arguments` makes the same call through `tool`."""
    operations = {(op.method, op.path): op for op in OPERATIONS.values()}
    samples = []
    for row in route_map():
        if row["surface"] == "bearer":
            operation = operations.get((row["method"], row["path"]))
            route = {key: row[key] for key in ("method", "path", "capability")}
            samples.append(route | (_sample(operation) if operation else _bare(row["path"])))
    return samples


def _bare(path: str) -> dict[str, Any]:
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    return {"url": path, "body": ping if path == "/mcp" else None}


def _sample(operation: Operation) -> dict[str, Any]:
    fields = operation.arguments.model_fields
    arguments = {n: _VALUES.get(n) for n, field in fields.items() if field.is_required()}
    arguments |= _MORE.get(operation.name, {})
    operation.arguments.model_validate(arguments)
    rest = {n: value for n, value in arguments.items() if f"{{{n}}}" not in operation.path}
    url, posted = operation.path.format(**arguments), operation.method == "POST"
    return {
        "url": f"{url}?{urlencode(rest)}" if rest and not posted else url,
        "body": rest if posted else None,
        "tool": operation.name,
        "arguments": arguments,
    }
