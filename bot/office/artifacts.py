"""Deliverables. The bot commits them to the agent's vault, so the agent needs no write."""

import base64
import binascii
from contextlib import suppress
from itertools import count
from typing import Literal

from pydantic import Field

from bot.clock import now, stamp
from bot.forge.errors import ForgeError
from bot.forge.patience import hurried
from bot.office.artifact_names import checked_path, composed, slug
from bot.office.artifact_vault import State, note, states, vault_of
from bot.office.operation import (
    Arguments,
    Call,
    Line,
    Reason,
    RefusalError,
    Result,
    conflict,
    invalid,
    operation,
)
from bot.office.places import confirm_held
from bot.store import artifacts, bindings, ledger
from bot.store.artifacts import Artifact
from policy_schema.model.layout import vault_name
from policy_schema.model.problems import show

MOST_BYTES = 5 * 1024 * 1024
_PATIENCE_SECONDS = 10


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
    vault = vault_of(call, agent)
    if vault is None and _had_vault(call):
        raise conflict(
            f"Your vault, {vault_name(agent)}, was deleted or moved out of the org. Try again once "
            "the office has made a new one, or tell a lead."
        )
    if vault is None or vault.empty:
        raise conflict("Your vault is not set up yet. Try again shortly, or tell a lead.")
    with call.bot.store.lock(f"vault-{agent}"):
        name = f"artifacts/{now():%Y-%m-%d}-{slug(args.title)}"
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
        title=composed(args.title),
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
    return describe(artifact, "kept")


@operation("GET", "/artifacts")
def artifact_list(call: Call, args: Arguments) -> Result:
    """List your latest 100 artifacts. `state` is `kept` while your vault holds one; otherwise
    `note` says what became of it."""
    agent = call.caller.name
    with call.bot.store.begin() as session:
        mine = artifacts.latest(session, 100, agent=agent)
    found: list[State] = []
    # Those that the forge has not answered for are listed all the same.
    with suppress(ForgeError), hurried(_PATIENCE_SECONDS):
        for state in states(call, vault_of(call, agent), mine) if mine else ():
            found.append(state)
    found += ["unknown"] * (len(mine) - len(found))
    return {"artifacts": list(map(describe, mine, found))}


def describe(artifact: Artifact, state: State) -> Result:
    fields = {
        name: getattr(artifact, name)
        for name in ("id", "agent", "title", "summary", "folder", "commit")
    }
    files = [{"path": path, "bytes": size} for path, size in artifact.files.items()]
    standing = {"state": state, "note": note(artifact, state) or None}
    return {**fields, "files": files, "published_at": stamp(artifact.at), **standing}


def _had_vault(call: Call) -> bool:
    with call.bot.store.begin() as session:
        return bindings.get(session, "own", vault_name(call.caller.name)).forge_id is not None


def _decoded(files: list[ArtifactFile]) -> dict[str, bytes]:
    decoded: dict[str, bytes] = {}
    for file in files:
        path = checked_path(file.path, decoded)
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
