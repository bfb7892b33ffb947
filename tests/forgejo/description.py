"""Forgejo 16's API description, read out of the client that was generated from it.

The client is forgejo-python (MIT licence, by Erdem Halil). Each of its methods holds one
operation's method, path, query and body, and its models hold the fields.
"""

import ast
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pydantic
import pyfj
from pyfj import models

# Its fields are whatever the type of hook takes.
_FREE_FORM = models.CreateHookOptionConfig


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    # Each parameter's allowed values, or None for any.
    query: dict
    body: type | None
    reply: type | None

    def matches(self, path):
        # A branch's name, a file's path and a ref may hold slashes.
        pattern = re.sub(r"\{(branch|filepath|ref)\}$", ".+", self.path)
        return re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path)


def operation_of(request):
    found = [op for op in _operations() if op.method == request.method and op.matches(request.path)]
    return min(found, key=lambda op: op.path.count("{"), default=None)


def objections(request):
    """Everything in a request that the description does not allow."""
    operation = operation_of(request)
    if operation is None:
        yield "no such route"
        return
    for name, value in parse_qsl(urlsplit(request.target).query):
        if name not in operation.query:
            yield f"no parameter {name}"
        elif value not in (operation.query[name] or [value]):
            yield f"no value {value} of {name}"
    if operation.body is None:
        yield from ["no body"] * bool(request.json)
        return
    try:
        body = operation.body.model_validate_json(request.body or b"{}", strict=True)
    except pydantic.ValidationError as error:
        yield from (f"{fault['loc']}: {fault['msg']}" for fault in error.errors())
    else:
        yield from (f"no field {name}" for name in _unknown(body))


def described(data, model):
    """`data` without the fields that the description lacks."""
    if isinstance(data, list):
        return [described(item, model) for item in data]
    if model is None or not isinstance(data, dict):
        return data
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    return {
        name: described(value, _model_in(str(fields[name].annotation)))
        for name, value in data.items()
        if name in fields
    }


def _unknown(value):
    if isinstance(value, list):
        for item in value:
            yield from _unknown(item)
    elif isinstance(value, pydantic.BaseModel) and not isinstance(value, _FREE_FORM):
        yield from value.model_extra
        for _, inner in value:
            yield from _unknown(inner)


def _model_in(source):
    named = (getattr(models, name, None) for name in re.findall(r"\b[A-Z]\w+", source))
    return next((m for m in named if hasattr(m, "model_fields")), None)


@cache
def _operations():
    files = sorted((Path(pyfj.__file__).parent / "_generated" / "api").glob("*.py"))
    owners = (node for file in files for node in ast.parse(file.read_bytes()).body)
    methods = (m for owner in owners if isinstance(owner, ast.ClassDef) for m in owner.body)
    return [op for m in methods if isinstance(m, ast.FunctionDef) for op in _read(m)]


def _read(method):
    nodes = list(ast.walk(method))
    types = {arg.arg: arg.annotation for arg in method.args.kwonlyargs}
    query, body = {}, None
    for node in nodes:
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == "_query":
            for key, value in zip(node.value.keys, node.value.values, strict=True):
                query[key.value] = _choices(types.get(ast.unparse(value)))
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_payload":
            body = body or _model_in(ast.unparse(node.value))
    for node in nodes:
        call = getattr(node.func, "attr", None) if isinstance(node, ast.Call) else None
        if call in ("_request", "_paginate"):
            paging = {"page": None, "limit": None} if call == "_paginate" else {}
            path = ast.unparse(node.args[1]).removeprefix("f").strip("'")
            reply = _model_in(ast.unparse(method.returns))
            yield Operation(node.args[0].value, path, query | paging, body, reply)


def _choices(annotation):
    source = ast.unparse(annotation) if annotation else ""
    if source.startswith("bool"):
        return ["true", "false"]
    return re.findall(r"'([^']*)'", source) or None
