"""Deliverables. The bot commits them to the agent's vault, so the agent needs no write."""

import base64
import binascii
import re
import unicodedata
from itertools import count
from typing import Literal

from pydantic import Field

from bot.clock import now, stamp
from bot.forge.errors import ForgeError
from bot.office.operation import (
    Arguments,
    Call,
    Line,
    Reason,
    RefusalError,
    Result,
    conflict,
    invalid,
    not_found,
    operation,
)
from bot.office.places import bound_repo, confirm_held
from bot.store import artifacts, ledger
from bot.store.artifacts import Artifact
from policy_schema.model.layout import vault_name
from policy_schema.model.problems import show

MOST_BYTES = 5 * 1024 * 1024
# No part starts with a dot, which rules out `..`, `.git` and `.claude` at once.
_PART = re.compile(r"\w(?:[\w .,()+-]*[\w)])?")
_INSTRUCTIONS = ("claude.md", "claude.local.md", "agents.md")


class ArtifactFile(Arguments):
    path: Line = Field(
        description="Inside the artifact's folder, such as report.html or data/q3.csv."
    )
    content: str
    encoding: Literal["utf-8", "base64"] = Field("utf-8", description="base64 for binary files.")


class Publication(Arguments):
    title: Line
    files: list[ArtifactFile] = Field(
        min_length=1, max_length=50, description="Up to 5 MiB in all."
    )
    summary: Reason | None = None


@operation("POST", "/artifacts")
def artifact_publish(call: Call, args: Publication) -> Result:
    """Publish a deliverable (report, page, image, PDF, data) for humans to see. The office commits
    it to your vault under artifacts/<date>-<title>/."""
    agent, forge, files = call.caller.name, call.bot.forge, _decoded(args.files)
    vault = bound_repo(call, "own", vault_name(agent))
    if vault is None or vault.empty:
        raise conflict("Your vault is not set up yet. Try again shortly, or tell a lead.")
    with call.bot.store.lock(f"vault-{agent}"):
        name = f"artifacts/{now():%Y-%m-%d}-{_slug(args.title)}"
        names = (name if n == 1 else f"{name}-{n}" for n in count(1))
        folder = next(
            n for n in names if not forge.has_path(vault.full_name, vault.default_branch, n)
        )
        confirm_held(call, "artifact.publish")
        create = {f"{folder}/{path}": data for path, data in files.items()}
        made = forge.commit(
            vault.full_name, vault.default_branch, f"Publish {folder}", create=create
        )
    artifact = Artifact(
        agent=agent,
        title=args.title,
        summary=args.summary or "",
        repo_id=vault.id,
        commit=made.commit,
        folder=folder,
        files={path: len(data) for path, data in files.items()},
        blobs={path: made.blobs[f"{folder}/{path}"] for path in files},
    )
    with call.bot.store.begin() as session:
        artifacts.add(session, artifact)
        text = f"{agent} published {folder}"
        ledger.record(
            session, "artifact.published", text, agent=agent, actor=agent, artifact=artifact.id
        )
    return describe(artifact)


@operation("GET", "/artifacts")
def artifact_list(call: Call, args: Arguments) -> Result:
    """List your latest 100 artifacts."""
    with call.bot.store.begin() as session:
        mine = artifacts.latest(session, 100, agent=call.caller.name)
    return {"artifacts": [describe(artifact) for artifact in mine]}


def content(call: Call, artifact: Artifact, path: str) -> bytes:
    """Only from the agent's vault: a restored forge may have given the id to another repo."""
    vault = bound_repo(call, "own", vault_name(artifact.agent))
    if vault and vault.id == artifact.repo_id:
        try:
            return call.bot.forge.blob(vault.full_name, artifact.blobs[path])
        except ForgeError as error:
            if error.status not in (400, 404):
                raise
    raise not_found(f"The vault of {artifact.agent} no longer holds this file.")


def describe(artifact: Artifact) -> Result:
    fields = {
        name: getattr(artifact, name)
        for name in ("id", "agent", "title", "summary", "folder", "commit")
    }
    files = [{"path": path, "bytes": size} for path, size in artifact.files.items()]
    return {**fields, "files": files, "published_at": stamp(artifact.at)}


def _decoded(files: list[ArtifactFile]) -> dict[str, bytes]:
    decoded: dict[str, bytes] = {}
    for file in files:
        path = unicodedata.normalize("NFC", file.path)
        parts = path.split("/")
        if not all(_PART.fullmatch(part) and len(part.encode()) <= 200 for part in parts):
            raise invalid(
                f"{show(path)} is not a path inside the artifact. Use relative names of "
                "letters, digits, "
                "spaces and . , ( ) + - _ that start with a letter or digit, like data/q3.csv."
            )
        if any(part.lower() in _INSTRUCTIONS for part in parts):
            raise invalid(f"{show(path)} would be read as instructions. Give it another name.")
        new = f"{path.lower()}/"
        if any(
            new.startswith(old := f"{other.lower()}/") or old.startswith(new) for other in decoded
        ):
            raise invalid(f"{show(path)} is given twice, or as both a file and a folder.")
        try:
            binary = file.encoding == "base64"
            packed = "".join(file.content.split()).encode() if binary else b""
            decoded[path] = (
                base64.b64decode(packed, validate=True) if binary else file.content.encode()
            )
        except binascii.Error:
            raise invalid(f"The content of {show(path)} is not base64.") from None
    if sum(map(len, decoded.values())) > MOST_BYTES:
        raise RefusalError(
            413, "too-large", "An artifact can hold 5 MiB. Publish less, or in parts."
        )
    return decoded


def _slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", plain))[:60].rstrip("-") or "artifact"
