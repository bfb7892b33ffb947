"""Reviews, merges, sweeps and deliveries, each on a real Gitea of its own."""

import hashlib
import hmac
import itertools
import json
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import pygit2

from bench.measure import Row, medians, timed, with_bytecode
from bot.demo.gitea import local_gitea
from bot.demo.server import wait_for
from bot.forge.gitea.client.transport import SHARED_BY_THREADS
from bot.forge.wanted import Scope
from bot.reconcile import passes
from tests.e2e.office import Office, reads, writes


@contextmanager
def offices(count):
    with local_gitea() as gitea, tempfile.TemporaryDirectory() as scratch:
        people = {login: gitea.create_user(login) for login in ("alice", "bob", "carol")}
        people["policybot"] = gitea.create_user("policybot", admin=True)
        yield [Office(gitea, people, Path(scratch, str(n))) for n in range(count)]


def without_webhook(office):
    for hook in office.bot.forge.hooks(office.policy):
        office.bot.forge.delete_hook(office.policy, hook.id)


def deliver(client, office, number):
    body = json.dumps({"pull_request": {"number": number}, "padding": "x" * 14_000}).encode()
    secret = office.env["POLICYBOT_WEBHOOK_SECRET"].encode()
    headers = {"X-Gitea-Signature": hmac.new(secret, body, hashlib.sha256).hexdigest()}
    url = f"{office.env['POLICYBOT_URL']}/webhook"
    assert client.post(url, content=body, headers=headers).status_code == 202


def _metric(client, office, name):
    text = client.get(f"{office.env['POLICYBOT_URL']}/metrics").text
    return sum(map(float, re.findall(rf"^policybot_{name}\S* (\S+)$", text, re.MULTILINE)))


def swept(client, office):
    wait_for(lambda: _metric(client, office, "last_sweep"), "the first sweep", 600)


def review():
    with offices(2) as pair, httpx.Client() as client:
        for office, size in zip(pair, (10, 1000), strict=True):
            office.add_repo("billing")
            agents = [office.slug(f"a{n}") for n in range(size)]
            files = {p: t for a in agents for p, t in office.file(a, "mail.read").items()}
            # Only the agent whose file changes needs to exist on the forge.
            office.found(files, apply=False)
            passes.reconcile_part(office.bot, Scope(agents=frozenset(agents[:1])))
            without_webhook(office)
        small, large = pair
        counter = itertools.count()

        def open_pull(office):
            change = office.file(office.slug("a0"), writes("billing"), name=f"Ada {next(counter)}")
            number = office.bob.open_pull(office.policy, change)
            time.sleep(1)  # The forge's own background work on a new pull request.
            return number

        def reviewed(office, server):
            number = open_pull(office)
            start = time.perf_counter()
            deliver(client, office, number)
            # It is logged once the status is posted. Asking the server would slow the review.
            while f'"pull": {number},' not in server.log.read_text():
                assert time.perf_counter() - start < 60, server.log.read_text()
                time.sleep(0.002)
            seconds = time.perf_counter() - start
            assert office.state(number) == "success"
            return seconds

        git = pygit2.init_repository(small.folder / "bare", bare=True)
        remote = git.remotes.create("origin", f"{small.gitea.url}/{small.policy}.git")
        login = pygit2.RemoteCallbacks(pygit2.UserPass("admin", small.admin.token))

        def bare():
            number, call, repo = open_pull(small), small.admin.call, f"/repos/{small.policy}"
            start = time.perf_counter()
            head = call("GET", f"{repo}/pulls/{number}")["head"]["sha"]
            remote.fetch(
                ["+refs/heads/main:refs/heads/main", f"+refs/pull/{number}/head:refs/p"],
                callbacks=login,
            )
            call("GET", f"{repo}/commits/{head}/statuses")
            call("GET", f"{repo}/issues/{number}/comments")
            for part in ("", "/collaborators", "/branch_protections"):
                call("GET", f"/repos/{small.org}/billing{part}")
            call("POST", f"{repo}/issues/{number}/comments", json={"body": "text " * 1000})
            call("POST", f"{repo}/statuses/{head}", json={"context": "bare", "state": "success"})
            return time.perf_counter() - start

        with small.serving("--observe") as one, large.serving("--observe") as other:
            swept(client, small)
            swept(client, large)
            trials = partial(reviewed, small, one), partial(reviewed, large, other)
            floor, few, many = medians(bare, *trials)
    yield Row(
        "Review, delivery to status",
        f"{few:.2f} s; bare calls {floor:.2f} s",
        few / floor,
        "x",
        1.3,
    )
    yield Row("Review, 1,000 agents against 10", f"{many:.2f} s", many / few, "x", 1.5)


def merge():
    counts = []
    with offices(2) as pair:
        for office, size in zip(pair, (20, 500), strict=True):
            office.add_repo("billing")
            for n in range(size - 1):
                office.admin.call("POST", f"/orgs/{office.org}/repos", json={"name": f"r{n}"})
                office.fields["repos"].append(f"r{n}")
            ada = office.slug("ada")
            office.found(office.file(ada))
            office.merge(office.propose(office.file(ada, writes("billing"))))
            office.bot.forge.http.requests.clear()
            office.catch_up()
            counts.append(office.bot.forge.http.requests.total())
            assert office.grant(ada, "billing") == "write"
    yield Row(
        "A merge that adds a grant, 500 repos against 20",
        f"{counts[1]} requests",
        counts[1] / counts[0],
        "x",
        1,
    )


def sweep():
    with offices(1) as (office,):
        repos, files = [f"r{n}" for n in range(60)], {}
        for n, name in enumerate(repos):
            body = {"name": name, "private": True, "auto_init": True}
            office.admin.call("POST", f"/orgs/{office.org}/repos", json=body)
            a, b, c, d = ((repos * 2)[n + step] for step in range(4))
            files |= office.file(office.slug(f"a{n}"), writes(a, b), reads(c, d))
        office.found(files, repos=repos)
        time.sleep(3)  # Until the last vault's push is older than the forge's clock can blur.
        requests = office.bot.forge.http.requests

        def script():
            call = office.admin.call
            pages = (call("GET", f"/orgs/{office.org}/repos?limit=50&page={n}") for n in (1, 2, 3))
            for repo in (f"/repos/{found['full_name']}" for page in pages for found in page):
                for user in call("GET", f"{repo}/collaborators"):
                    call("GET", f"{repo}/collaborators/{user['login']}/permission")
                call("GET", f"{repo}/branch_protections")

        def ours():
            requests.clear()
            assert not passes.reconcile(office.bot, sweep=True).failed

        def command():
            assert "Nothing to do" in office.cli("apply", **with_bytecode(office.folder)).stdout

        trials = (partial(timed, work) for work in (script, command, ours))
        serial, whole, took = medians(*trials, rounds=5)
    measured = f"{took:.2f} s, {requests.total()} requests; script {serial:.2f} s"
    yield Row(
        "Converged sweep, times faster than the script", measured, serial / took, "x", at_least=4
    )
    yield Row(
        "Converged `apply`, the whole process", f"{whole:.2f} s", serial / whole, "x", at_least=1.5
    )
    yield Row("Converged sweep", "writes", requests.total() - requests["GET"], "", 0)


def burst():
    with offices(1) as (office,), httpx.Client(timeout=30, limits=SHARED_BY_THREADS) as client:
        office.found()
        without_webhook(office)
        number = office.propose(office.file(office.slug("ada")))
        with office.serving() as server, ThreadPoolExecutor(32) as senders:
            swept(client, office)

            def volley():
                times = list(
                    senders.map(
                        lambda _: timed(lambda: deliver(client, office, number)), range(1000)
                    )
                )
                time.sleep(1)
                status = Path(f"/proc/{server.pid}/status").read_text()
                return max(times), int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024

            before = _metric(client, office, "reviews_total")
            slowest, first = volley()
            reviews = _metric(client, office, "reviews_total") - before
            _, fifth = [volley() for _ in range(4)][-1]
    yield Row(
        "1,000 deliveries, slowest answer against the forge's 5 s",
        f"{slowest:.2f} s",
        slowest / 5,
        "x",
        0.2,
    )
    yield Row("1,000 deliveries", "reviews made", reviews, "", 100)
    yield Row(
        "Memory after 5,000 deliveries against 1,000", f"{fifth:.0f} MiB", fifth / first, "x", 1.1
    )
