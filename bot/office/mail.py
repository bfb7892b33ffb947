"""Mail between agents. A thread is an issue in the mail repo, which no agent can reach itself.

The forge holds the messages, so humans can read along and answer. Who is in a thread is kept in the
database, so that nothing written in a message can let a third agent in.
"""

import re

from pydantic import Field

from bot.clock import now, stamp
from bot.forge.values import Comment, Repo
from bot.office import proposals
from bot.office.lengths import require_fit
from bot.office.operation import (
    Arguments,
    Body,
    Call,
    Id,
    Line,
    Result,
    conflict,
    denied,
    not_found,
    operation,
)
from bot.office.places import bound_repo
from bot.review.markdown import visible
from bot.store import ledger, threads
from bot.store.current import UnknownAgentError
from bot.store.threads import Thread
from policy_schema import Power
from policy_schema.catalog.powers import has, holds, targets
from policy_schema.model.layout import MAIL_REPO
from policy_schema.model.problems import listing, show

_MESSAGE = re.compile(r"From `([a-z0-9-]+)`:\n\n(`{3,})text\n(.*)\n\2\s*", re.DOTALL)
# The forge turns these into links and references even in a title.
_INERT = str.maketrans({"#": "\uff03", "@": "\uff20", "!": "\uff01", ":": "\ua789", "`": "'"})
_ISSUE_HYPHEN = re.compile(r"(?<=\bgh)-(?=[0-9])", re.IGNORECASE)


class NewMail(Arguments):
    to: Line = Field(description="An agent's slug.")
    subject: Line
    body: Body


@operation("POST", "/mail")
def mail_send(call: Call, args: NewMail) -> Result:
    """Start a mail thread with a colleague."""
    sender, powers = call.caller.name, call.caller.powers
    if not holds(powers, Power("mail.send", args.to)):
        allowed = listing(targets(powers, "mail.send"), most=20)
        raise denied(f"Your mail.send does not reach {show(args.to)}, only {allowed}.", "mail.send")
    if args.to not in call.in_force.policy.agents:
        raise UnknownAgentError(call.in_force, args.to)
    call.bot.uses.note(sender, Power("mail.send", args.to))
    if not call.in_force.is_active(args.to):
        raise conflict(f"{args.to} is {call.in_force.status(args.to)}, and gets no mail.")
    body = _wrap(call, args.body)
    repo = _mail_repo(call)
    title = f"{sender} to {args.to}: {visible(args.subject).translate(_INERT)}"[:255]
    title = _ISSUE_HYPHEN.sub("\u2011", title)
    number = call.bot.forge.open_issue(repo.full_name, title, body)
    thread = Thread(
        repo_id=repo.id,
        number=number,
        sender=sender,
        recipient=args.to,
        subject=args.subject,
        unread_by=args.to,
    )
    with call.bot.store.begin() as session:
        threads.add(session, thread)
        ledger.record(
            session,
            "mail.sent",
            f"{sender} mailed {args.to}",
            agent=sender,
            actor=sender,
            thread=thread.id,
            to=args.to,
        )
    return _summary(thread, sender)


class MailFilter(Arguments):
    closed: bool = Field(False, description="List closed threads instead.")


@operation("GET", "/mail")
def mail_inbox(call: Call, args: MailFilter) -> Result:
    """List your open threads, the latest first, up to 100. `proposals` appears while an approver
    asks for changes to one of yours."""
    me = call.caller.name
    with call.bot.store.begin() as session:
        mine = threads.latest_of(session, me, 100, closed=args.closed)
    inbox: Result = {"threads": [_summary(thread, me) for thread in mine]}
    if has(call.caller.powers, "hr.propose") and (
        objected := [each for each in proposals.with_objections(call) if each["changes_requested"]]
    ):
        inbox["proposals"] = objected
    return inbox


class OneThread(Arguments):
    id: Id = Field(description="The thread's id.")


@operation("GET", "/mail/{id}")
def mail_read(call: Call, args: OneThread) -> Result:
    """Read one of your threads."""
    thread, repo, first, is_open = _own_thread(call, args.id)
    forge, me = call.bot.forge, call.caller.name
    messages = [
        _unwrap(message, forge.me.id) for message in (first, *forge.comments(repo, thread.number))
    ]
    with call.bot.store.begin() as session:
        threads.mark_read(session, thread.id, me)
        thread = threads.change(session, thread.id, open=is_open)
    return {**_summary(thread, me), "messages": messages}


class Reply(OneThread):
    body: Body


@operation("POST", "/mail/{id}/replies")
def mail_reply(call: Call, args: Reply) -> Result:
    """Answer in one of your open threads."""
    body = _wrap(call, args.body)
    thread, repo, _, is_open = _own_thread(call, args.id)
    me = call.caller.name
    if not is_open:
        raise conflict(f"Thread {thread.id} is closed. Start another with mail_send.")
    call.bot.forge.post_comment(repo, thread.number, body)
    with call.bot.store.begin() as session:
        other = thread.recipient if me == thread.sender else thread.sender
        thread = threads.change(session, thread.id, unread_by=other, open=True, at=now())
        ledger.record(
            session,
            "mail.replied",
            f"{me} answered {thread.unread_by}",
            agent=me,
            actor=me,
            thread=thread.id,
            to=other,
        )
    return _summary(thread, me)


@operation("POST", "/mail/{id}/close")
def mail_close(call: Call, args: OneThread) -> Result:
    """Close one of your threads."""
    thread, repo, _, _ = _own_thread(call, args.id)
    me = call.caller.name
    call.bot.forge.close_issue(repo, thread.number)
    with call.bot.store.begin() as session:
        thread = threads.change(session, thread.id, open=False)
        ledger.record(
            session,
            "mail.closed",
            f"{me} closed thread {thread.id}",
            agent=me,
            actor=me,
            thread=thread.id,
        )
    return _summary(thread, me)


def _mail_repo(call: Call) -> Repo:
    if repo := bound_repo(call, "own", MAIL_REPO):
        return repo
    bot, org = call.bot, call.in_force.office.org
    with bot.store.lock("mail"):
        found = bot.access.own_repo(org, MAIL_REPO, "Mail between the office's agents")
    if isinstance(found, str):
        raise conflict(f"Mail is not available: {found}. Tell a lead.")
    return found


def _own_thread(call: Call, thread_id: int) -> tuple[Thread, str, Comment, bool]:
    """With its repo, first message and whether it is open. Humans close, reopen and delete too."""
    with call.bot.store.begin() as session:
        thread = threads.get(session, thread_id)
    if thread is None or call.caller.name not in (thread.sender, thread.recipient):
        raise not_found(f"You have no thread {thread_id}. mail_inbox lists yours.")
    repo = bound_repo(call, "own", MAIL_REPO)
    if repo and repo.id == thread.repo_id:
        issue = call.bot.forge.issue(repo.full_name, thread.number)
        if issue and not _is_another(call, thread, issue[0]):
            return thread, repo.full_name, *issue
    with call.bot.store.begin() as session:
        threads.change(session, thread.id, open=False, unread_by=None)
    raise not_found(f"Thread {thread_id} was deleted on the forge, and is now closed.")


def _is_another(call: Call, thread: Thread, first: Comment) -> bool:
    """A restored forge gives a lost thread's number to the next issue, whoever writes it."""
    if first.author != call.bot.forge.me.id and first.at > thread.at:
        return True
    with call.bot.store.begin() as session:
        return threads.is_superseded(session, thread)


def _summary(thread: Thread, me: str) -> Result:
    return {
        "id": thread.id,
        "from": thread.sender,
        "to": thread.recipient,
        "subject": thread.subject,
        "open": thread.open,
        "unread": thread.unread_by == me,
        "updated_at": stamp(thread.at),
    }


def _wrap(call: Call, body: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    message = f"From `{call.caller.name}`:\n\n{fence}text\n{body}\n{fence}"
    return require_fit(call, body, message, "`body`")


def _unwrap(message: Comment, bot_id: int) -> Result:
    found = _MESSAGE.fullmatch(message.body) if message.author == bot_id else None
    sender, body = (found[1], found[3]) if found else (message.login, message.body)
    return {"from": sender, "human": not found, "body": body, "at": stamp(message.at)}
