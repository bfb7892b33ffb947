"""All the requests that a change causes, git's included, counted on their way to the forge."""

import time

import httpx

from bench.measure import Row
from bench.online import offices, swept
from bot.demo.server import wait_for
from bot.forge.values import STATUS
from tests.e2e.office import reads, writes
from tests.faults.proxy import proxy_to

OPEN_PULLS = 100
PATIENCE = 900
# Longer than the forge takes to deliver a webhook, and the bot to assess every open pull request.
QUIET_SECONDS = 15


class Requests:
    def __init__(self):
        self.seen, self.last = [], time.monotonic()

    def __call__(self, request, forward):
        self.seen.append(request)
        try:
            return forward(request)
        finally:
            self.last = time.monotonic()

    def until_quiet(self):
        """The number of requests since the last call, once they have stopped."""
        self.last = time.monotonic()
        wait_for(lambda: time.monotonic() - self.last > QUIET_SECONDS, "quiet", PATIENCE)
        count, self.seen = len(self.seen), []
        return count

    def until_verdict(self, number, since):
        def verdicts():
            posted = ((n, request.json) for n, request in enumerate(self.seen[since:], 1))
            return [
                n
                for n, body in posted
                if body.get("context") == STATUS and f"(#{number}," in body["description"]
            ]

        return wait_for(verdicts, f"the verdict on #{number}", PATIENCE)[0]


def cost():
    with offices(1) as (office,), httpx.Client() as client:
        for name in ("billing", "docs"):
            office.add_repo(name)
        ada, bea, cy, dee = agents = [office.slug(name) for name in ("ada", "bea", "cy", "dee")]
        office.found({path: text for a in agents for path, text in office.file(a).items()})
        for n in range(OPEN_PULLS):
            office.bob.open_pull(office.policy, office.file(office.slug(f"new{n}"), reads("docs")))
        requests = Requests()

        def proposed(files):
            number = office.bob.open_pull(office.policy, files)
            wait_for(lambda: office.state(number) == "success", "its review", PATIENCE)
            requests.until_quiet()
            return number

        def merged(files):
            assert office.alice.merge(office.policy, proposed(files)).is_success

        def firing(agent):
            number = office.bob.open_pull(office.policy, office.file(agent, status="terminated"))
            return requests.until_verdict(number, since=0)

        with (
            proxy_to(office.gitea.url, requests) as proxy,
            office.serving(POLICYBOT_FORGE_URL=proxy.url, POLICYBOT_SWEEP_SECONDS="3600"),
        ):
            swept(client, office)
            among = f"with {OPEN_PULLS} open pull requests"
            merged({"README.md": "First\n"})
            yield Row(f"A README merge, {among}", "requests", requests.until_quiet(), "", 30)

            for agent, repo in ((ada, "a repo without a rule"), (bea, "a protected repo")):
                merged(office.file(agent, writes("billing")))
                count = requests.until_quiet()
                assert office.grant(agent, "billing") == "write"
                yield Row(f"A merge that adds write on {repo}", "requests", count, "", 20)

            merged({"NOTES.md": "Second\n"})
            measured = "requests from the merge to its verdict"
            yield Row("A firing opened after a README merge", measured, firing(cy), "", 40)

            # Someone else's status has every open pull request read again, as the timer does.
            head = office.admin.call("GET", f"/repos/{office.policy}/branches/main")["commit"]["id"]
            office.bob.commit(office.policy, office.file(dee, status="terminated"), "main", "fire")
            requests.until_quiet()
            status = {"context": "ci", "state": "success"}
            office.admin.call("POST", f"/repos/{office.policy}/statuses/{head}", json=status)
            wait_for(lambda: len(requests.seen) > 50, "the reviews", PATIENCE)
            pull = {"title": "Fire", "head": "fire", "base": "main"}
            number = office.bob.call("POST", f"/repos/{office.policy}/pulls", json=pull)["number"]
            count = requests.until_verdict(number, since=len(requests.seen))
            measured = "requests from its opening to its verdict"
            yield Row("A firing opened while all are reviewed afresh", measured, count, "", 40)
