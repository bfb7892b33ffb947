"""One office and one running server, shared by the tests of the agents' tools.

Each test file has agents of its own, so that the files can run in any order.
"""

from contextlib import ExitStack

from bot.demo.mcp_client import Tools
from bot.demo.server import wait_for
from bot.office import tokens
from policy_schema.model.layout import personnel_path
from tests.e2e.office import reads, writes

COMMENTED = """\
# Keep this one modest.
name: Cleo
role: clerk  # since May
capabilities:
- mail.read  # for the queue
- forge.read: {repos: [docs]}  # look-ups
"""


class Workplace:
    def __init__(self, office):
        self.office, self.slug = office, office.slug
        for repo in ("docs", "billing"):
            office.add_repo(repo)
        held = {
            "hr": ["hr.propose"],
            "eager": ["hr.propose"],
            "asker": ["approval.request", reads("docs")],
            "temp": ["approval.request"],
            "ann": ["mail.read", {"mail.send": {"to": [self.slug("ben")]}}, "office.read"],
            "ben": ["mail.read"],
            "cat": ["mail.read", "mail.send"],
            "dev": [writes("billing"), reads("docs")],
            "author": ["artifact.publish"],
            "poet": ["artifact.publish"],
        }
        files = {personnel_path(self.slug("clerk")): COMMENTED}
        for name, capabilities in held.items():
            files |= office.file(self.slug(name), *capabilities)
        office.found(files, leads=["alice"])
        self._server = office.cleanup.enter_context(ExitStack())
        self.start()
        self.lead = self._tools(tokens.for_user, "alice", tokens.USER_CAPABILITIES)

    def start(self):
        self._server.enter_context(self.office.serving(POLICYBOT_CALLS_PER_MINUTE="100000"))

    def stop(self):
        self._server.close()

    def tools(self, name):
        return self._tools(tokens.for_agent, self.slug(name))

    def _tools(self, mint, *holder):
        bot = self.office.bot
        now = bot.in_force()
        with bot.store.begin() as session:
            _, secret = mint(session, now, *holder, "tester")
        return Tools(self.office.env["POLICYBOT_URL"], secret)

    def events(self, kind, name):
        return self.lead.call("ledger_search", kind=kind, agent=self.slug(name))["events"]

    def await_grant(self, name, repo, level):
        wait_for(lambda: self.office.grant(self.slug(name), repo) == level, f"{level} on {repo}")
