"""Whether a token may fetch or push a repo. It asks the database alone, and never the forge."""

from collections.abc import Collection
from dataclasses import dataclass

from bot.context import Bot
from bot.forge.wanted import Wanted
from bot.office import tokens
from bot.office.operation import RefusalError, denied
from bot.store import current
from bot.store import tokens as stored_tokens
from bot.store.current import InForce
from bot.store.tokens import Token
from policy_schema import Power
from policy_schema.catalog.branches import pushable
from policy_schema.catalog.powers import has
from policy_schema.model.layout import vault_name
from policy_schema.model.problems import listing, show


@dataclass(frozen=True)
class TokenHolder:
    agent: str
    token_id: int
    in_force: InForce
    # The same, less what main has taken away and has yet to be judged.
    wanted: Wanted


@dataclass(frozen=True)
class Admission:
    agent: str
    token_id: int
    # The repo's name in the policy, in lower case.
    repo: str
    # The branches that it may push. Empty for a fetch.
    patterns: tuple[str, ...] = ()

    @property
    def is_vault(self) -> bool:
        return self.repo == vault_name(self.agent)

    @property
    def power(self) -> Power | None:
        """The power that the request uses. An agent needs none to fetch its vault."""
        if self.is_vault:
            return Power("vault.write") if self.patterns else None
        return Power("forge.write" if self.patterns else "forge.read", self.repo)


def identify(bot: Bot, secret: str) -> TokenHolder:
    with bot.store.begin() as session:
        if token := tokens.find(session, secret):
            if not token.agent:
                message = "This is a person's token. People use the forge itself for git."
                raise RefusalError(403, "forbidden", message)
            in_force = current.load(session)
            if (wanted := current.wanted(session, in_force)).is_active(token.agent):
                return TokenHolder(token.agent, token.id, in_force, wanted)
    raise unauthorized()


def unauthorized() -> RefusalError:
    message = (
        "The password is an agent's office token, under any user name. This one is missing, "
        "expired or revoked."
    )
    return RefusalError(401, "unauthorized", message)


def admit(holder: TokenHolder, asked: str, *, pushing: bool) -> Admission:
    """`asked` is the name in the request. A repo that does not exist is refused like any other."""
    name = asked.lower().removesuffix(".git")
    patterns = _patterns(holder.wanted, holder.agent, name, pushing)
    return Admission(holder.agent, holder.token_id, name, patterns)


def lost(bot: Bot, admissions: Collection[Admission]) -> dict[Admission, RefusalError]:
    """The admissions that no longer hold, each with its refusal."""
    with bot.store.begin() as session:
        wanted = current.wanted(session, current.load(session))
        held = {each: stored_tokens.get(session, each.token_id) for each in admissions}
    found = ((each, _loss(wanted, each, token)) for each, token in held.items())
    return {admission: refusal for admission, refusal in found if refusal}


def _loss(wanted: Wanted, admission: Admission, token: Token | None) -> RefusalError | None:
    if token is None or tokens.state(token) != "live":
        return unauthorized()
    try:
        left = _patterns(wanted, admission.agent, admission.repo, bool(admission.patterns))
    except RefusalError as refusal:
        return refusal
    if gone := sorted(set(admission.patterns).difference(left)):
        return denied(f"You may no longer push {listing(gone)}.", "forge.write")
    return None


def _patterns(wanted: Wanted, agent: str, name: str, pushing: bool) -> tuple[str, ...]:
    access, vault = wanted.access_of(agent), vault_name(agent)
    if access is None:
        raise unauthorized()
    if name == vault:
        if pushing and not has(wanted.powers(agent), "vault.write"):
            raise denied("A push to your vault needs the capability vault.write.", "vault.write")
        return ("**",) if pushing else ()
    level = access.grants.get(name)
    if pushing and level != "write":
        held = [repo for repo, given in access.grants.items() if given == "write"]
        where = f"You hold it on {listing(held, most=20)}." if held else "You hold it on no repo."
        raise denied(f"A push to {show(name)} needs forge.write there. {where}", "forge.write")
    if level is None:
        held = [*access.grants, vault]
        message = f"You hold no grant on {show(name)}. You can fetch {listing(held, most=20)}."
        raise denied(message, "forge.read")
    return pushable(wanted.powers(agent), agent, name) if pushing else ()
