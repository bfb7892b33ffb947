"""How long a stop takes behind other work, with a real server and the forge 100 ms away."""

import hashlib
import hmac
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

import httpx

from bench.measure import Row
from bench.online import offices, swept, without_webhook
from bot.clock import now
from bot.demo.server import wait_for
from bot.forge.gitea.client.transport import SHARED_BY_THREADS
from bot.office import tokens
from bot.reconcile.one_pass import chore_ids
from bot.store.requests import ApprovalRequest, leave_chore
from tests.e2e.office import reads, writes
from tests.e2e.pushes import push_commits
from tests.faults.proxy import proxy_to

ROUND_TRIP = 0.1
FIRST_WRITE, REPLY = 15, 30
PATIENCE = 600
CLIENT = {"timeout": PATIENCE, "limits": SHARED_BY_THREADS, "trust_env": False}


@dataclass
class Passage:
    request: object
    arrived: float
    left: float = float("inf")


class Distance:
    """The way from the server to the forge."""

    def __init__(self):
        self.delay, self.state, self.passages = 0.0, "up", []

    def __call__(self, request, forward):
        if self.state != "up":
            time.sleep(60 * (self.state == "hanging"))
            return None
        self.passages.append(passage := Passage(request, time.monotonic()))
        time.sleep(self.delay)
        try:
            return forward(request)
        finally:
            passage.left = time.monotonic()

    def first_write(self, agent, since):
        def writes_so_far():
            about = (p for p in self.passages if f"agent-{agent}" in p.request.path)
            return [p.arrived for p in about if p.request.is_write and p.arrived > since]

        return min(wait_for(writes_so_far, f"a write about {agent}", PATIENCE))

    def round_trips(self, start, end):
        """The time in round trips, less what the forge itself spent on requests made in turn."""
        free, served = start, 0.0
        for passage in sorted(self.passages, key=lambda passage: passage.left):
            if passage.arrived >= free and passage.left <= end:
                free = passage.left
                served += passage.left - passage.arrived - ROUND_TRIP
        return (end - start - served) / ROUND_TRIP

    def row(self, work, start, end, at_most):
        requests = sum(start <= passage.arrived < end for passage in self.passages)
        measured = f"{end - start:.2f} s, {requests} requests of any kind"
        return Row(work, measured, round(self.round_trips(start, end), 1), " round trips", at_most)


class Bench:
    def __init__(self, office, client):
        self.office, self.client, self.way = office, client, Distance()
        self.url = office.env["POLICYBOT_URL"]
        self.agents = [office.slug(f"a{n:02}") for n in range(12)]
        office.add_repo("billing")
        office.add_repo("docs")
        files = [office.file(agent, writes("billing")) for agent in self.agents]
        office.found({path: text for file in files for path, text in file.items()})
        without_webhook(office)
        with office.bot.store.begin() as session:
            in_force = office.bot.in_force()
            _, self.token = tokens.for_user(session, in_force, "alice", ["agent:suspend"], "bench")

    def deliver(self, event):
        body, secret = json.dumps(event).encode(), self.office.env["POLICYBOT_WEBHOOK_SECRET"]
        signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers, heard = {"X-Gitea-Signature": signature}, time.monotonic()
        self.client.post(f"{self.url}/webhook", content=body, headers=headers).raise_for_status()
        return heard

    def main_moved(self):
        return self.deliver({"ref": "refs/heads/main", "repository": {"default_branch": "main"}})

    def suspend(self, agent):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = self.client.post(f"{self.url}/api/v1/agents/{agent}/suspend", headers=headers)
        return reply.raise_for_status().json()

    def settle(self):
        """Until the server has nothing to do."""
        self.way.delay = 0
        wait_for(lambda: not chore_ids(self.office.bot), "the chores", PATIENCE)
        wait_for(lambda: time.monotonic() - self.way.passages[-1].left > 1.5, "quiet", PATIENCE)
        self.way.delay, self.way.passages = ROUND_TRIP, []

    def suspension(self, behind, agent=None):
        agent, heard = agent or self.agents.pop(), time.monotonic()
        assert not self.suspend(agent)["failed"]
        answered = time.monotonic()
        written = self.way.first_write(agent, heard)
        yield self.way.row(f"Suspend, {behind}: first write", heard, written, FIRST_WRITE)
        yield self.way.row(f"Suspend, {behind}: reply", heard, answered, REPLY)

    def proposed_firing(self):
        agent = self.agents.pop()
        return agent, self.office.propose(self.office.file(agent, status="terminated"))

    def firing(self, behind, agent):
        heard = self.main_moved()
        written = self.way.first_write(agent, heard)
        return self.way.row(f"A firing, {behind}: first write", heard, written, FIRST_WRITE)

    def idle(self):
        yield from self.suspension("nothing else")
        self.settle()
        agent, number = self.proposed_firing()
        self.office.merge(number)
        yield self.firing("nothing else", agent)

    def window(self):
        agent, fields = self.agents.pop(), {"kind": "capability.window", "state": "approved"}
        window = ApprovalRequest(
            agent=agent, reason="", entry=reads("docs"), powers=[["forge.read", "docs"]], **fields
        )
        window.open, window.ends_at = True, now() + timedelta(hours=1)
        with self.office.bot.store.begin() as session:
            session.add(window)
            leave_chore(session, window)
        self.settle()
        with self.office.bot.store.begin() as session:
            ends = time.monotonic() + 1
            session.get(ApprovalRequest, window.id).ends_at = now() + timedelta(seconds=1)
        written = self.way.first_write(agent, ends)
        yield self.way.row("A window's end: first write", ends, written, FIRST_WRITE)

    def calls(self):
        agent = self.agents.pop()
        with self.office.bot.store.begin() as session:
            _, token = tokens.for_agent(session, self.office.bot.in_force(), agent, "bench")
        headers = {"Authorization": f"Bearer {token}"}
        # A client of its own: in a shared one, the suspension's reply would queue for the pool.
        with httpx.Client(**CLIENT) as client, ThreadPoolExecutor(300) as callers:
            calls = [
                callers.submit(client.get, f"{self.url}/api/v1/pulls", headers=headers)
                for _ in range(300)
            ]
            wait_for(lambda: any(call.done() for call in calls), "a first answer", PATIENCE)
            time.sleep(0.5)
            assert sum(not call.done() for call in calls) > 150
            yield from self.suspension("behind its own 300 calls", agent)
        assert any(call.result().is_success for call in calls)

    def large_file(self):
        office = self.office
        agent, number = self.proposed_firing()
        clone = office.admin.clone(office.policy, office.folder / "large")
        clone.git("config", "core.compression", "0")
        head = clone.commit({"large.bin": os.urandom(200 * 10**6)})
        assert clone.push("HEAD:refs/heads/large").returncode == 0
        pull = {"title": "Large", "head": "large", "base": "main"}
        large = office.admin.call("POST", f"/repos/{office.policy}/pulls", json=pull)["number"]
        self.deliver({"pull_request": {"number": large}})

        def fetching():
            return [p for p in self.way.passages if head.encode() in p.request.body]

        wait_for(fetching, "the large fetch", PATIENCE)
        assert office.alice.merge(office.policy, number).is_success
        assert fetching()[-1].left == float("inf")
        yield self.firing("behind a pull request with 200 MB", agent)
        wait_for(lambda: all(p.left < time.monotonic() for p in fetching()), "its end", PATIENCE)
        self.settle()
        kept = sum(file.stat().st_size for file in (office.folder / "data/mirror.git").rglob("*"))
        yield Row("The mirror after that", "on disk", kept / 10**6, " MB", 5)
        office.admin.call(
            "PATCH", f"/repos/{office.policy}/pulls/{large}", json={"state": "closed"}
        )

    def outage(self):
        agent, began = self.agents.pop(), time.monotonic()
        self.way.state = "refusing"
        assert self.suspend(agent)["failed"]
        for state, until in (("refusing", 65), ("hanging", 85)):
            self.way.state = state
            time.sleep(began + until - time.monotonic())
        self.way.state, back = "up", time.monotonic()
        seconds = self.way.first_write(agent, back) - back
        yield Row("Suspend, in an outage of 85 s", "from its end to the lock", seconds, " s", 10)

    def commits(self):
        office, edited, agent = self.office, self.agents.pop(), self.agents.pop()
        changes = [office.file(edited, writes("billing"), name=f"Ada {n}") for n in range(4999)]
        push_commits(office, [*changes, office.file(agent, status="terminated")])
        yield self.firing("the last of 5,000 commits", agent)
        wait_for(lambda: not office.bot.in_force().is_active(agent), "the judging", PATIENCE)

    def hire(self):
        office = self.office
        files = [office.file(office.slug(f"new{n}"), reads("docs")) for n in range(300)]
        office.merge(office.propose({path: text for f in files for path, text in f.items()}))
        self.main_moved()

        def seen(start):
            return sum(str(p.request).startswith(start) for p in self.way.passages) > 10

        wait_for(lambda: seen("GET /users/agent-new"), "the hire's reading", PATIENCE)
        yield from self.suspension("while a hire of 300 reads")
        agent, number = self.proposed_firing()
        self.way.delay = 0
        wait_for(lambda: seen("POST /admin/users"), "the hire's writing", PATIENCE)
        self.way.delay = ROUND_TRIP
        office.merge(number)
        yield self.firing("while a hire of 300 writes", agent)


def stops():
    with offices(1) as (office,), httpx.Client(**CLIENT) as client:
        bench = Bench(office, client)
        with (
            proxy_to(office.gitea.url, bench.way) as proxy,
            office.serving(POLICYBOT_FORGE_URL=proxy.url, POLICYBOT_SWEEP_SECONDS="3600"),
        ):
            swept(client, office)
            cases = "idle", "window", "calls", "large_file", "outage", "commits", "hire"
            for case in cases:
                bench.settle()
                yield from getattr(bench, case)()
