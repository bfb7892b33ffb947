"""A stand-in for Forgejo: the real Gitea behind a proxy handler that has Forgejo's differences.

Every request is held against the API description, and every reply is cut down to the fields that
the description has. Each difference in behaviour names the place in Forgejo's source that has it.
"""

import base64
import re
from dataclasses import replace

from tests.faults.proxy import API, Reply, Request
from tests.forgejo.description import described, objections, operation_of

_BINDS_ADMINS = b'"apply_to_admins"', b'"block_admin_merge_override"'
_RANK = ["none", "read", "write", "admin", "owner"]
_NO_ROUTE = Reply(404, b"Not found.\n", {"content-type": "text/plain"})


class FakeForgejo:
    def __init__(self):
        self.requests, self.objections = [], []
        self.release = (16, 0, 4)
        # A first grant dies between adding the collaborator and setting the level.
        self.grants_break_off = False
        # DISABLE_FORKS.
        self.forks_disabled = False
        # The logins that have enrolled, if GLOBAL_TWO_FACTOR_REQUIREMENT is `all`.
        self.enrolled = None

    def __call__(self, request, forward):
        if not request.is_api:
            return forward(request)
        self.requests.append(request)
        if found := [f"{request}: {objection}" for objection in objections(request)]:
            self.objections += found
            return _error(422, "not in the API description")
        # routers/api/shared/middleware.go, which runs before Sudo is looked at.
        if self.enrolled is not None and _caller(request, forward) not in self.enrolled:
            return _error(403, "This instance requires two-factor authentication.")
        operation = operation_of(request)
        reply = self._answer(operation.path, request, forward)
        if reply.status == 301:
            return replace(reply, status=307)
        if reply.status < 300 and reply.body and not request.path.endswith(".diff"):
            return reply.with_json(described(_as_converted(reply.json), operation.reply))
        return reply

    def _answer(self, route, request, forward):
        method = request.method
        if route == "/version":
            number = ".".join(map(str, self.release))
            return Reply(200).with_json({"version": f"{number}+gitea-1.22.0"})
        if route == "/settings/repository":
            reply = forward(request)
            return reply.with_json(reply.json | {"forks_disabled": self.forks_disabled})
        if route.endswith("/forks") and self.forks_disabled:
            return _NO_ROUTE
        if "/tokens" in route:
            return self._tokens(request, forward)
        if (method, route) == ("PATCH", "/admin/users/{username}"):
            return _edit_user(request, forward)
        if method == "POST" and route.endswith("/hooks"):
            # addHook in routers/api/v1/utils/hook.go passes over an event that it does not know.
            events = [event for event in request.json["events"] if event != "status"]
            return forward(request.with_json(request.json | {"events": events}))
        if "/contents" in route:
            return _contents(request, forward)
        if "/branch_protections" in route:
            return _rules(request, forward)
        if route.endswith("/permission"):
            return _permission(request, forward)
        if method == "PUT" and "/collaborators/" in route:
            return self._grant(request, forward)
        return forward(request)

    def _tokens(self, request, forward):
        """The routes in routers/api/v1/api.go, by the release notes of 11.0.4, 12.0.2 and 16."""
        scheme, secret = request.headers["authorization"].split()
        if request.path.startswith("/admin"):
            if self.release < (16,):
                return _NO_ROUTE
            request = replace(request, target=request.target.replace("/admin", "", 1))
        elif request.method != "GET":
            # No test signs in with a real password.
            wants_password = self.release >= (12, 0, 2) or (11, 0, 4) <= self.release < (12,)
            if scheme != "Basic" or wants_password:
                return _error(401, "auth method not allowed")
        if scheme != "Basic":
            basic = base64.b64encode(f"{_caller(request, forward)}:{secret}".encode()).decode()
            request = replace(
                request, headers=request.headers | {"authorization": f"Basic {basic}"}
            )
        return forward(request)

    def _grant(self, request, forward):
        """AddCollaborator in routers/api/v1/repo/collaborators.go: write first, then the level."""
        if _get(request, forward, request.path).status == 404:
            forward(request.with_json({"permission": "write"}))
        return Reply(500) if self.grants_break_off else forward(request)


def _error(status, message):
    return Reply(status).with_json({"message": message})


def _get(request, forward, path):
    return forward(
        Request("GET", API + path, {"authorization": request.headers["authorization"]}, b"")
    )


def _caller(request, forward):
    return _get(request, forward, "/user").json.get("login")


def _as_converted(data):
    """Accounts and teams as services/convert makes them."""
    if isinstance(data, list):
        return [_as_converted(item) for item in data]
    if not isinstance(data, dict):
        return data
    if "prohibit_login" in data:
        return data | {"pronouns": ""}
    if "units_map" in data:
        return data | {"permission": _team_level(data)}
    return {name: _as_converted(value) for name, value in data.items()}


def _team_level(team):
    """MinUnitAccessMode in models/unit/unit.go: the lowest right that it has on any unit."""
    if team["permission"] in ("admin", "owner"):
        return team["permission"]
    rights = {unit: right for unit, right in team["units_map"].items() if ".ext_" not in unit}
    return min(set(rights.values()) - {"none"}, key=_RANK.index, default="none")


def _edit_user(request, forward):
    """EditUser in routers/api/v1/admin/user.go."""
    body = request.json
    if ("login_name" in body) != ("source_id" in body):
        return _error(422, "source_id and login_name must be specified together")
    account = _get(request, forward, request.path.removeprefix("/admin"))
    if account.status != 200:
        return account
    kept = {"login_name": account.json["login_name"] or account.json["login"]}
    return forward(request.with_json(kept | body))


def _contents(request, forward):
    """GetContentsOrList and handleCheckErrors in services/repository/files."""
    if request.method == "GET":
        repo = _get(request, forward, request.path.partition("/contents")[0])
        return Reply(200, b"[]") if repo.status == 200 and repo.json["empty"] else forward(request)
    changes = [file for file in request.json["files"] if file["operation"] != "create"]
    if "new_branch" not in request.json and not all(file.get("sha") for file in changes):
        return _error(422, "a SHA or commit ID must be provided when updating a file")
    reply = forward(request)
    return replace(reply, status=409) if b"sha does not match" in reply.body else reply


def _rules(request, forward):
    """The order is that of models/git/protected_branch_list.go."""
    request = replace(request, body=request.body.replace(*_BINDS_ADMINS))
    if request.method == "POST" and not re.search(r"[*?\[{]", request.json["rule_name"]):
        # An exact name beats every glob, and among globs the oldest wins, as it does on Gitea.
        created = forward(request)
        if created.status != 201:
            return created
        target = f"{request.target}/{request.json['rule_name']}"
        request = replace(request, method="PATCH", target=target).with_json({"priority": -1000})
    reply = forward(request)
    return replace(reply, body=reply.body.replace(*reversed(_BINDS_ADMINS)))


def _permission(request, forward):
    """RecalculateTeamAccesses in models/perm/access/access.go counts each team's own level."""
    direct = forward(request)
    if direct.status != 200:
        return direct
    repo = request.path.partition("/collaborators/")[0]
    login, teams = direct.json["user"]["login"], _get(request, forward, f"{repo}/teams")
    held = [
        _team_level(team)
        for team in (teams.json if teams.status == 200 else ())
        if _get(request, forward, f"/teams/{team['id']}/members/{login}").status == 200
    ]
    level = max([direct.json["permission"], *held], key=_RANK.index)
    return direct.with_json(direct.json | {"permission": level})
