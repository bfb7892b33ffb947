"""The tables. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, ForeignKey, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# Ids are never reused, so that "newer than the last one seen" stays true after a delete.
_GROWING_IDS = {"sqlite_autoincrement": True}


def now() -> datetime:
    return datetime.now(UTC)


def stamp(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite would drop the zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Words(TypeDecorator[str]):
    """Text from anywhere. PostgreSQL cannot store a NUL, nor either database half a character."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {
        datetime: Moment,
        str: Words,
        dict[str, Any]: JSON,
        list[str]: JSON,
    }


class Dated:
    """A restored forge hands its ids out again, so each is kept with the age of its holder."""

    # When the forge made it, in seconds. Null until that has been read.
    created: Mapped[int | None] = mapped_column(BigInteger)
    # In a row from revision 0001: a time, in seconds, at which it existed already.
    existed_by: Mapped[int | None] = mapped_column(BigInteger)


class Anchor(Dated, Table):
    """The one row that ties this database to its policy repo."""

    __tablename__ = "anchor"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    repo_id: Mapped[int] = mapped_column(BigInteger)
    branch: Mapped[str]
    # Goes into every digest, so that no status from before a loss of data can be replayed.
    salt: Mapped[str]
    # The webhook that `init` installed last.
    hook_id: Mapped[int | None] = mapped_column(BigInteger)


class Step(Table):
    """One judged move of main, with the policy that was in force after it."""

    __tablename__ = "steps"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    commit: Mapped[str] = mapped_column(index=True)
    # Unique: a merge is judged once, however often its commit is pushed back.
    pull: Mapped[int | None] = mapped_column(unique=True)
    proposer: Mapped[str | None]
    merged_by: Mapped[str | None]
    reviewers: Mapped[list[str]] = mapped_column(default=list)
    # Why the step approved nothing. Null if it was approved.
    unapproved: Mapped[str | None]
    policy: Mapped[bytes] = mapped_column(deferred=True)
    # Whether its receipt is written and has nothing outstanding.
    settled: Mapped[bool] = mapped_column(default=False, index=True)


class Origin(Table):
    """The step that approved a power."""

    __tablename__ = "origins"
    agent: Mapped[str] = mapped_column(primary_key=True)
    capability: Mapped[str] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    step_id: Mapped[int] = mapped_column(ForeignKey("steps.id"), primary_key=True)
    # The id of the unapproved step that brought the power to main, if it waited there.
    waited_since: Mapped[int | None]


class Chore(Table):
    """Where the forge has yet to follow a change. Written in the change's own transaction."""

    __tablename__ = "chores"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    step_id: Mapped[int | None] = mapped_column(ForeignKey("steps.id"))
    scope: Mapped[dict[str, Any]]


class Account(Dated, Table):
    """An agent's forge account. The row and its nonce exist before the account does."""

    __tablename__ = "accounts"
    login: Mapped[str] = mapped_column(primary_key=True)
    agent: Mapped[str] = mapped_column(index=True)
    user_id: Mapped[int | None] = mapped_column(BigInteger, unique=True)
    # Null for an adopted account.
    nonce: Mapped[str | None]
    # The forge does not show these limits, so only this says that they were set.
    confined: Mapped[bool] = mapped_column(default=False)
    # The bot unlocks only what it locked.
    locked: Mapped[bool] = mapped_column(default=False)


class Binding(Dated, Table):
    """The forge's id for a name in the policy: a `repo`, one of the bot's `own`, or a `person`."""

    __tablename__ = "bindings"
    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    forge_id: Mapped[int | None] = mapped_column(BigInteger)
    nonce: Mapped[str | None]


class KeptRule(Table):
    """A protection rule in which the bot changed allowlists, and so keeps them current."""

    __tablename__ = "kept_rules"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    allowlists: Mapped[list[str]]
    made: Mapped[bool]
    # By allowlist, then team: the members listed in place of a team that holds an agent.
    stand_ins: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # When the forge made the rule. Null until that has been read.
    created: Mapped[int | None] = mapped_column(BigInteger)


class TaggedRepo(Table):
    """A repo in which the bot made tag rules, and so keeps their allowlists current."""

    __tablename__ = "tagged_repos"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)


class MaskedGrant(Table):
    """The level last written for a grant that a team's higher level hides from every read."""

    __tablename__ = "masked_grants"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    agent: Mapped[str] = mapped_column(primary_key=True)
    level: Mapped[str]


class Suspension(Table):
    __tablename__ = "suspensions"
    agent: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    by: Mapped[str]
    reason: Mapped[str]


class Reviewed(Table):
    """The last review of a pull request, and what its comment should say."""

    __tablename__ = "reviewed"
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    head: Mapped[str] = mapped_column(default="")
    title: Mapped[str] = mapped_column(default="")
    open: Mapped[bool] = mapped_column(default=True, index=True)
    state: Mapped[str] = mapped_column(default="")
    headline: Mapped[str] = mapped_column(default="")
    comment_id: Mapped[int | None] = mapped_column(BigInteger)
    body: Mapped[str] = mapped_column(default="")
    receipt: Mapped[str] = mapped_column(default="")


class Proposal(Table):
    """Who asked for a branch under proposals/. Written before the branch is."""

    __tablename__ = "proposals"
    branch: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    proposer: Mapped[str] = mapped_column(index=True)
    agent: Mapped[str]
    reason: Mapped[str]
    number: Mapped[int | None] = mapped_column(unique=True)


class Token(Table):
    """An office token: an agent's, or a human's or service's with capabilities of its own."""

    __tablename__ = "tokens"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str] = mapped_column(unique=True)
    agent: Mapped[str | None] = mapped_column(index=True)
    login: Mapped[str | None]
    capabilities: Mapped[list[str]] = mapped_column(default=list)
    note: Mapped[str] = mapped_column(default="")
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class ApprovalRequest(Table):
    """What an agent asked a lead for. Approved and with hours, it is a window."""

    __tablename__ = "approval_requests"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    agent: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    reason: Mapped[str]
    entry: Mapped[Any] = mapped_column(JSON)
    # What the entry meant when it was shown: [capability, target] pairs.
    powers: Mapped[list[list[str]]] = mapped_column(JSON)
    hours: Mapped[float | None]
    state: Mapped[str] = mapped_column(default="pending", index=True)
    decided_by: Mapped[str | None]
    decided_at: Mapped[datetime | None]
    note: Mapped[str] = mapped_column(default="")
    ends_at: Mapped[datetime | None]
    # A window whose end is not yet in the ledger. It counts only until `ends_at` all the same.
    open: Mapped[bool] = mapped_column(default=False, index=True)


class Thread(Table):
    """Who is in a mail thread. Its messages are in the issue."""

    __tablename__ = "threads"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    repo_id: Mapped[int] = mapped_column(BigInteger)
    number: Mapped[int]
    sender: Mapped[str] = mapped_column(index=True)
    recipient: Mapped[str] = mapped_column(index=True)
    subject: Mapped[str]
    unread_by: Mapped[str | None]
    open: Mapped[bool] = mapped_column(default=True)


class Artifact(Table):
    """Held by blob id, so what humans see is what was published, whatever the vault holds now."""

    __tablename__ = "artifacts"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    agent: Mapped[str] = mapped_column(index=True)
    title: Mapped[str]
    summary: Mapped[str]
    repo_id: Mapped[int] = mapped_column(BigInteger)
    commit: Mapped[str]
    folder: Mapped[str]
    # Each path in the folder, with its size, and with its blob's id.
    files: Mapped[dict[str, Any]]
    blobs: Mapped[dict[str, Any]]


class Run(Table):
    __tablename__ = "runs"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    agent: Mapped[str] = mapped_column(index=True)
    by: Mapped[str]
    started_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    outcome: Mapped[str | None]
    # Null if the client did not live to report it.
    cost_usd: Mapped[float | None]
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    user_id: Mapped[int] = mapped_column(BigInteger)
    # The name of its token on the forge, until that is deleted.
    forge_token: Mapped[str | None]


class OpenFinding(Table):
    """Something that the latest pass over its part of the forge failed at, withheld or noticed."""

    __tablename__ = "findings"
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[str]
    text: Mapped[str]
    repo: Mapped[str | None]
    agent: Mapped[str | None]


class OAuthClient(Table):
    """The one application on the forge through which people sign in."""

    __tablename__ = "oauth_client"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    client_id: Mapped[str]
    secret: Mapped[str]


class SignIn(Table):
    __tablename__ = "sign_ins"
    hash: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(BigInteger)
    expires_at: Mapped[datetime]
    # The account's login and creation time then. Null in a sign-in from revision 0001.
    login: Mapped[str | None]
    created: Mapped[int | None] = mapped_column(BigInteger)


class Delivery(Table):
    """When a webhook delivery was last `accepted` or `rejected`, for `doctor` to see."""

    __tablename__ = "deliveries"
    result: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]


class Event(Table):
    """The ledger. Triggers refuse updates and deletes."""

    __tablename__ = "ledger"
    __table_args__ = _GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[str] = mapped_column(index=True)
    agent: Mapped[str | None] = mapped_column(index=True)
    actor: Mapped[str]
    text: Mapped[str]
    data: Mapped[dict[str, Any]]
