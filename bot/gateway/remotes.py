"""Finds where on the forge an admitted request goes: by the id that its repo's name is bound to."""

import time

from bot.context import Bot
from bot.forge.records import is_bound
from bot.forge.values import GitRemote
from bot.gateway.admission import Admission
from bot.office.operation import conflict
from bot.store import bindings
from bot.store.current import InForce
from bot.trust.bound import account_of

# A fetch is several requests. Those after its first go where that one went, for this long.
_KEPT_SECONDS = 5.0
_WAIT = "A new grant takes a moment, so try again shortly, or tell a lead."


class Remotes:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._recent: dict[Admission, tuple[GitRemote, float]] = {}

    def recent(self, admission: Admission) -> GitRemote | None:
        remote, until = self._recent.get(admission, (None, 0.0))
        return remote if time.monotonic() < until else None

    def find(self, in_force: InForce, admission: Admission) -> GitRemote:
        bot, name = self._bot, admission.repo
        user = account_of(bot, in_force, admission.agent)
        if user is None or user.locked:
            raise conflict(
                "You have no working account on the forge. Try again shortly, or tell a lead."
            )
        with bot.store.begin() as session:
            bound = bindings.get(session, "own" if admission.is_vault else "repo", name)
        remote = None if bound.forge_id is None else bot.identity.git_remote(user, bound.forge_id)
        if (
            remote is None
            or not is_bound(remote.repo, name, bound)
            or remote.repo.owner.lower() != in_force.office.org.lower()
        ):
            raise conflict(f"The forge does not give you {name}. {_WAIT}")
        if admission.patterns and (remote.repo.archived or remote.repo.mirror):
            raise conflict(f"{name} is archived or a mirror, and takes no push. Tell a lead.")
        if admission.patterns and remote.repo.empty:
            # The first branch would become the default one.
            raise conflict(f"{name} is empty, and a person has to push its first commit.")
        if admission.patterns and not remote.can_push:
            raise conflict(f"The forge does not give you write on {name}. {_WAIT}")
        moment = time.monotonic()
        kept = {key: found for key, found in self._recent.items() if moment < found[1]}
        self._recent = kept | {admission: (remote, moment + _KEPT_SECONDS)}
        return remote
