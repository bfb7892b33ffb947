"""An office whose agents hold tools of the server `lab`, which each test configures as it needs."""

import json
from contextlib import contextmanager

import httpx

from bot.demo.server import wait_for
from bot.office import tokens
from bot.store import ledger
from tests import forked
from tests.e2e.github_office import GitHubOffice
from tests.mcp.third_party import write_servers

LISTED = {
    "lab": {"tools": ["rich", "act", "neighbour", "late", "postgres_query"]},
    "other": {"tools": ["act"]},
    "time": {"tools": ["get_current_time", "convert_time"]},
    "git": {"tools": ["git_log", "git_commit"]},
}
HELD = [
    "lab/rich",
    "lab/act",
    "lab/late",
    "lab/postgres_query",
    "other/act",
    "time/convert_time",
    "git/git_log",
]


class Agent:
    """Speaks the protocol of 2025 by hand, so that a test sees exactly what is sent."""

    def __init__(self, lab, slug):
        self.lab, self.slug = lab, slug
        bot = lab.office.bot
        in_force = bot.in_force()
        with bot.store.begin() as session:
            row, self.token = tokens.for_agent(session, in_force, slug, "tester")
        self.token_id = row.id

    def send(self, method, patience=120, **params):
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": "2025-11-25",
        }
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        body = json.dumps(message)
        return self.lab.http.post("/mcp", content=body, headers=headers, timeout=patience).json()

    def tools(self):
        return {tool["name"]: tool for tool in self.send("tools/list")["result"]["tools"]}

    def names(self):
        return set(self.tools())

    def call(self, name, /, **arguments):
        return self.send("tools/call", name=name, arguments=arguments)

    def act(self, do="pid", server="lab", **arguments):
        """What the scripted server answered, or the office's refusal."""
        result = self.call(f"{server}__act", do=do, **arguments)["result"]
        return json.loads(result["content"][0]["text"])

    def events(self, kind):
        with self.lab.office.bot.store.begin() as session:
            found = ledger.search(session, agent=self.slug, kind=kind, limit=1000)
        return [e.data for e in found if e.data.get("token", self.token_id) == self.token_id]

    def outcomes(self):
        return [event["outcome"] for event in self.events("mcp.called")]


class Lab:
    def __init__(self, office, *others):
        self.office, self.file = office, office.folder / "mcp.json"
        self.configure()
        office.env |= {
            "POLICYBOT_MCP_SERVERS_FILE": str(self.file),
            "POLICYBOT_CALLS_PER_MINUTE": "100000",
        }
        files = {}
        for name in ("ada", *others):
            files |= office.file(office.slug(name), "office.read", {"mcp.use": HELD})
        office.found(files, mcp_servers=LISTED)

    def configure(self, **entries):
        write_servers(self.file.with_suffix(".new"), **entries)
        self.file.with_suffix(".new").rename(self.file)

    def agent(self, name="ada"):
        return Agent(self, self.office.slug(name))

    @contextmanager
    def serving(self, port=None, **env):
        with (
            forked.running_bot(self.office.env | env, port or self.office.port) as self.server,
            httpx.Client(base_url=self.server.url, timeout=120, trust_env=False) as self.http,
        ):
            yield self


@contextmanager
def lab_on(github, folder, *others):
    """The fixture `new_office` would also start a Gitea, which no test here needs."""
    office = GitHubOffice(github, folder)
    with office.cleanup:
        yield Lab(office, *others)


def noted(notes):
    return notes.read_text().split() if notes.exists() else []


def wait_until_noted(notes, count=1):
    wait_for(lambda: len(noted(notes)) >= count, "the call to reach the server")
