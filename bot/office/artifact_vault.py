"""Reads an artifact back from its vault, or says what became of it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from bot.forge.errors import ForgeError
from bot.forge.values import Repo
from bot.office.operation import Call, not_found
from bot.office.places import bound_repo
from bot.store.artifacts import Artifact
from policy_schema.model.layout import vault_name

State = Literal["kept", "vault-gone", "vault-replaced", "commit-gone", "unknown"]

_NOTES: dict[State, str] = {
    "vault-gone": "{vault} was deleted or moved out of the org, and this artifact went with it.",
    "vault-replaced": (
        "This artifact was in an earlier {vault}. The one that has been made since does not "
        "hold it."
    ),
    "commit-gone": (
        "The history of {vault} no longer has this artifact's commit, {commit}. It was rewritten, "
        "or restored from an earlier backup."
    ),
    "unknown": "The forge did not say whether {vault} still holds this artifact.",
}
# Each commit with a later one that has it in its history, which stays true for good.
_followed: set[tuple[str, str]] = set()
_MOST_FOLLOWED = 20_000


def vault_of(call: Call, agent: str) -> Repo | None:
    """By its binding: a restored forge may have given the id to another repo."""
    return bound_repo(call, "own", vault_name(agent))


def note(artifact: Artifact, state: State) -> str:
    return _NOTES.get(state, "").format(
        vault=vault_name(artifact.agent), commit=artifact.commit[:10]
    )


def content(call: Call, vault: Repo | None, artifact: Artifact, path: str) -> bytes:
    if vault is None or vault.id != artifact.repo_id:
        raise not_found(note(artifact, "vault-replaced" if vault else "vault-gone"))
    try:
        return call.bot.forge.blob(vault.full_name, artifact.blobs[path])
    except ForgeError as error:
        if error.status in (400, 404) or vault.empty:
            raise not_found(note(artifact, "commit-gone")) from None
        raise


def states(call: Call, vault: Repo | None, latest_first: Sequence[Artifact]) -> Iterator[State]:
    """Each commit is looked for in the next one's history, so that the answer can be kept."""
    forge = call.bot.forge
    tip = later = forge.tip_in_git(vault.full_name, vault.default_branch) if vault else None

    def leads_to(commit: str, end: str) -> bool:
        if commit == end or (commit, end) in _followed:
            return True
        if not (vault and forge.contains(vault.full_name, end, commit)):
            return False
        if len(_followed) >= _MOST_FOLLOWED:
            _followed.clear()
        _followed.add((commit, end))
        return True

    for artifact in latest_first:
        if vault is None or vault.id != artifact.repo_id:
            yield "vault-replaced" if vault else "vault-gone"
        elif any(end and leads_to(artifact.commit, end) for end in dict.fromkeys((later, tip))):
            later = artifact.commit
            yield "kept"
        else:
            yield "commit-gone"
