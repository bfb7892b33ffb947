"""Git through the gateway against git straight to the forge, as the same agent."""

import os
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import httpx

from bench.measure import Row, medians, timed
from bench.online import offices, swept
from tests.e2e.office import writes
from tests.gateway.agents import GitAgent

_FILES, _FILE_BYTES, _ROUNDS = 100, 1_000_000, 5


def gateway():
    with offices(1) as (office,), httpx.Client() as client:
        ada, numbers = office.slug("ada"), count()
        # A push takes a repo that has none of its objects yet.
        empty = [f"empty-{n}" for n in range(2 * (_ROUNDS + 1))]
        for name in ("large", "small", *empty):
            office.add_repo(name)
        office.found(office.file(ada, writes("large", "small", *empty)))
        source = office.carol.clone(f"{office.org}/large", office.folder / "source")
        source.commit({f"{n}.bin": os.urandom(_FILE_BYTES) for n in range(_FILES)})
        source.git("gc", "--quiet")
        source.git("push", "origin", "main")

        with office.serving() as server:
            swept(client, office)
            direct = replace(office.agent(ada), forge_url=f"{office.gitea.url}/{office.org}")
            ways = direct, GitAgent(office, "ada").person

            def clone(person):
                folder = office.folder / f"clone-{next(numbers)}"
                git = partial(person.folder(folder).git, "clone", "--bare")
                seconds = timed(lambda: git(f"{person.forge_url}/large.git", "."))
                shutil.rmtree(folder)
                return seconds

            def push(person):
                git = partial(person.folder(source.folder).git, "push")
                url = f"{person.forge_url}/{empty.pop()}.git"
                return timed(lambda: git(url, f"main:refs/heads/{ada}/large"))

            def fetch(behind):
                office.carol.commit(f"{office.org}/small", {"note": str(next(numbers))})
                time.sleep(1)  # The forge's own background work on a push.
                return timed(lambda: behind.git("fetch"))

            small = [p.clone("small", office.folder / f"small-{n}") for n, p in enumerate(ways)]
            fetches = medians(*(partial(fetch, behind) for behind in small), rounds=11)
            # Before any other large transfer has made the server grow.
            growth = _growth(server.pid, lambda: clone(ways[1]))
            clones = medians(*(partial(clone, person) for person in ways), rounds=_ROUNDS)
            pushes = medians(*(partial(push, person) for person in ways), rounds=_ROUNDS)
    for work, (straight, through), most in (
        ("Clone of 100 MB", clones, 1.25),
        ("Push of 100 MB", pushes, 1.25),
        ("Fetch of one commit", fetches, 1.5),
    ):
        measured = f"{through:.2f} s; direct {straight:.2f} s"
        yield Row(f"{work} through the gateway", measured, through / straight, "x", most)
    yield Row("Ten such clones at once", "the server's memory grows by", growth, " MiB", 50)


def _growth(pid, clone):
    """At its highest."""

    def memory():
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024

    def sample():
        while not done.wait(0.02):
            seen.append(memory())

    seen, done = [memory()], threading.Event()
    with ThreadPoolExecutor(11) as pool:
        pool.submit(sample)
        try:
            list(pool.map(lambda _: clone(), range(10)))
        finally:
            done.set()
    return max(seen) - seen[0]
