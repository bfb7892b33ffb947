"""The office that every fault meets, and the one change that is made in it.

`kept` and `old` write to billing. The change fires `old`, and hires `ada` with write on ledger,
which has no rule yet, and read on billing. `kept` has no part in it, and must notice nothing.
"""

import json
import time
from contextlib import suppress
from functools import partial

from bot.demo.server import wait_for
from bot.errors import BotError
from bot.review.comment import MARKER
from tests.e2e.office import reads, writes
from tests.faults.proxy import passing, proxy_to
from tests.faults.watch import Watch

PATIENCE = 180


def identity(request):
    """What makes two requests the same one. An account's password is new at each attempt."""
    body = {key: value for key, value in request.json.items() if key != "password"}
    return request.method, request.target, json.dumps(body, sort_keys=True)


class Scene:
    def __init__(self, office):
        self.office, self.watch, self.fault = office, Watch(office), passing
        self.ada, self.old, self.kept = map(office.slug, ("ada", "old", "kept"))
        self.proxy = office.cleanup.enter_context(proxy_to(office.gitea.url, self._handle))
        office.env["POLICYBOT_FORGE_URL"] = self.proxy.url

    def _handle(self, request, forward):
        self.watch.sending(request)
        return self.fault(request, partial(self.watch.forward, forward=forward))

    def abandon(self, request, seconds=0.01):
        """Hang up on the forge in the middle of a write."""
        repo = request.path.removeprefix("/repos/").removesuffix("/contents")
        git = self.office.gitea.log.parent / "data" / "gitea-repositories" / f"{repo}.git"
        branch, pause = git / "refs/heads/main", git / "hooks/post-receive.d/a-pause"
        first_commit = request.path.endswith("/contents") and not branch.exists()
        if first_commit:
            # The worst moment is made to last: git has the commit, and the forge has not heard.
            pause.write_text("#!/bin/sh\nsleep 10\n")
            pause.chmod(0o755)

        def hang_up(request):
            with self.proxy.sent(request):
                wait_for(branch.exists, "the commit") if first_commit else time.sleep(seconds)
            time.sleep(0.2)  # For the forge to notice.

        self.watch.forward(request, hang_up)
        if first_commit:
            pause.unlink()

    def found(self):
        office = self.office
        office.add_repo("billing")
        office.add_repo("ledger")
        billing = writes("billing")
        office.found(office.file(self.kept, billing) | office.file(self.old, billing))
        for agent in (self.kept, self.old):
            office.agent(agent)
        self.watch.keeps = {
            (self.kept, repo): "write" for repo in ("billing", f"vault-{self.kept}")
        }
        self.watch.writes.clear()
        return self

    def hurry(self):
        """Retries follow each other without a pause."""
        self.office.bot.forge.http._sleep = lambda _: None

    def open_change(self):
        office = self.office
        files = office.file(self.ada, writes("ledger"), reads("billing"))
        files |= office.file(self.old, writes("billing"), status="terminated")
        self.number = office.bob.open_pull(office.policy, files)

    def merge(self, style="merge"):
        reply = self.office.alice.merge(self.office.policy, self.number, style)
        assert reply.is_success, reply.text

    def merge_change(self, style="merge"):
        """Reviewed and merged without a fault. The bot has not seen the merge."""
        self.open_change()
        self.office.catch_up()
        self.merge(style)

    def play(self, until):
        """The whole change. `until(condition)` lets the bot work until the condition holds."""
        self.open_change()
        until(self.reviewed)
        self.merge()
        until(self.applied)

    def passes_until(self, condition):
        """The server's loop without its pauses. Only a `BotError` may end a pass."""
        for _ in range(400):
            with suppress(BotError):
                self.office.catch_up()
            if condition():
                return
        raise AssertionError(f"the bot did not converge:\n{self.receipt()}")

    def wait_until(self, condition):
        wait_for(condition, f"the change to be {condition.__name__}", PATIENCE)

    def reviewed(self):
        return self.office.state(self.number) == "success"

    def receipt(self):
        comments = self.office.admin.comments(self.office.policy, self.number)
        bodies = [comment["body"] for comment in comments if MARKER in comment["body"]]
        assert len(bodies) <= 1
        return "".join(bodies).partition("### Receipt")[2].replace("`", "")

    def applied(self):
        lines = [line for line in self.receipt().splitlines() if line.startswith("- ")]
        return bool(lines) and all("applied:" in line for line in lines)

    def check_promises(self):
        """No failed read revoked, no write on an open branch, no false receipt: at no moment."""
        assert self.watch.violations == []

    def check(self, *, receipt=True):
        """The promises held throughout, and the forge now stands as the change asks."""
        self.fault = passing
        office, ada, old, kept = self.office, self.ada, self.old, self.kept
        self.check_promises()
        for claim in (
            f"set up the account agent-{ada}",
            f"set up vault-{ada}, with CLAUDE.md written and protected",
            "protect the default branch of ledger",
            f"grant agent-{ada} write on ledger",
            f"grant agent-{ada} read on billing",
            f"lock agent-{old} and delete its tokens",
            f"remove agent-{old} from billing",
            f"remove agent-{old} from vault-{old}",
        ):
            assert self.watch.is_true(claim), claim
            assert not receipt or (claim in self.watch.claims and claim in self.receipt())
        assert office.grant(kept, "billing") == "write"
        for repo in ("billing", "ledger"):
            rule = office.admin.call("GET", f"/repos/{office.org}/{repo}/branch_protections/main")
            assert "carol" in rule["push_whitelist_usernames"]
        office.restart()
        before = len(self.watch.writes)
        assert not office.sweep().failed
        assert list(map(str, self.watch.writes[before:])) == []
