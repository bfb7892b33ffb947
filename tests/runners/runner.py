"""A runner's side of the routes, with no client."""

from datetime import timedelta

from bot.clock import now
from bot.office import tokens
from bot.reconcile import ended_runs
from bot.store import run_details, runs
from bot.store.tokens import Token
from tests.api.served import bearer


def runner_token(bot, *agents, login="builder"):
    in_force = bot.in_force()
    with bot.store.begin() as session:
        return tokens.for_user(session, in_force, login, [tokens.RUN], "tester", agents=agents)[1]


class Runner:
    def __init__(self, api, agent):
        self.api, self.agent, self.token = api, agent, runner_token(api.bot, agent)

    def ask(self, **fields):
        return self.api.post("/runs", self.token, **{"agent": self.agent, **fields})

    def start(self, **fields):
        reply = self.ask(**fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def send(self, run, **fields):
        body = {"lease": run["lease"], **fields}
        return self.api.post(f"/runs/{run['id']}/reports", self.token, **body)

    def report(self, run, **fields):
        reply = self.send(run, **fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def tokens_work(self, run):
        """Whether its office token and its token for git are each let in."""
        refs = f"/git/vault-{self.agent}.git/info/refs?service=git-upload-pack"
        replies = (
            self.api.http.post("/mcp", headers=bearer(run["office_token"])),
            self.api.http.get(refs, auth=("any", run["git_token"])),
        )
        return [reply.status_code != 401 for reply in replies]

    def stored(self, run):
        with self.api.bot.store.begin() as session:
            return runs.get(session, run["id"])

    def details(self, run):
        with self.api.bot.store.begin() as session:
            return run_details.texts(session, run["id"]), run_details.calls(session, run["id"])

    def wait(self, run, **length):
        """As if this much time had passed for the run."""
        passed = timedelta(**length)
        with self.api.bot.store.begin() as session:
            row = runs.get(session, run["id"])
            for name in ("started_at", "ended_at", "lease_ends_at", "limit_at"):
                setattr(row, name, getattr(row, name) and getattr(row, name) - passed)
            for token_id in row.token_ids:
                session.get_one(Token, token_id).expires_at -= passed

    def clear_up(self):
        with self.api.bot.store.begin() as session:
            for run in runs.unfinished(session):
                run.lease_ends_at = now()
        ended_runs.keep_leases(self.api.bot)
