"""The check against the description can fail, in each part of a request."""

import pytest

from tests.faults.proxy import API, Request
from tests.forgejo.description import objections

RULE = "/repos/o/r/branch_protections/main"
MOVE = {"operation": "create", "path": "a", "mode": "100644"}


@pytest.mark.parametrize(
    ("method", "path", "body", "objection"),
    [
        ("GET", "/repos/o/r/contents-ext/a", {}, "no such route"),
        ("PUT", RULE, {}, "no such route"),
        ("GET", "/repos/o/r/pulls?colour=red", {}, "no parameter colour"),
        ("GET", "/repos/o/r/pulls?state=ajar", {}, "no value ajar"),
        ("PATCH", RULE, {"priority": 1}, "no field priority"),
        ("PATCH", RULE, {"enable_force_push": True}, "no field enable_force_push"),
        ("PATCH", RULE, {"block_admin_merge_override": True}, "no field block_admin"),
        ("PATCH", RULE, {"enable_push": "yes"}, "valid boolean"),
        ("PUT", "/repos/o/r/collaborators/u", {"permission": "pull"}, "permission"),
        ("POST", "/repos/o/r/contents", {"files": [MOVE]}, "no field mode"),
        ("POST", "/admin/users", {"username": "u"}, "required"),
    ],
)
def test_what_forgejo_lacks_is_objected_to(method, path, body, objection):
    (found,) = objections(Request(method, API + path, {}, b"").with_json(body))
    assert objection in found
