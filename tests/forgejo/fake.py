"""A stand-in for Forgejo: the real Gitea behind a proxy handler that has Forgejo's differences.

Every request is held against the API description, and every reply is cut down to the fields that
the description has. The differences in behaviour are those read in Forgejo's source.
"""

import re
from dataclasses import replace

from tests.faults.proxy import API, Reply, Request
from tests.forgejo.description import described, objections, operation_of

VERSION = "16.0.4+gitea-1.22.0"
_BINDS_ADMINS = b'"apply_to_admins"', b'"block_admin_merge_override"'
_RANK = ["none", "read", "write", "admin", "owner"]


class FakeForgejo:
    def __init__(self):
        self.requests, self.objections = [], []
        # A first grant dies between adding the collaborator and setting the level.
        self.grants_break_off = False

    def __call__(self, request, forward):
        if not request.is_api:
            return forward(request)
        self.requests.append(request)
        if found := [f"{request}: {objection}" for objection in objections(request)]:
            self.objections += found
            return Reply(422, b'{"message": "not in the API description"}')
        operation = operation_of(request)
        reply = self._answer(operation.path, request, forward)
        if reply.status == 301:
            return replace(reply, status=307)
        if reply.status < 300 and reply.body:
            return reply.with_json(described(reply.json, operation.reply))
        return reply

    def _answer(self, route, request, forward):
        if route == "/version":
            return Reply(200).with_json({"version": VERSION})
        if "/branch_protections" in route:
            return _rules(request, forward)
        if route.endswith("/permission"):
            return _effective_permission(request, forward)
        if request.method == "PUT" and "/collaborators/" in route:
            return self._grant(request, forward)
        return forward(request)

    def _grant(self, request, forward):
        """A new collaborator starts with write, and is then given the level asked for."""
        if forward(replace(request, method="GET", body=b"")).status == 404:
            forward(request.with_json({"permission": "write"}))
        return Reply(500) if self.grants_break_off else forward(request)


def _rules(request, forward):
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


def _effective_permission(request, forward):
    """Access through a team counts, which on Gitea it does not."""
    direct = forward(request)
    if direct.status != 200:
        return direct
    repo, login = re.fullmatch(r"(.*)/collaborators/(.*)/permission", request.path).groups()
    seen = forward(Request("GET", API + repo, request.headers | {"sudo": login}, b""))
    rights = seen.json["permissions"] if seen.status == 200 else {}
    held = [level for level, right in (("write", "push"), ("read", "pull")) if rights.get(right)]
    level = max([direct.json["permission"], *held], key=_RANK.index)
    return direct.with_json(direct.json | {"permission": level})
