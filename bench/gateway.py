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
from bench.online import deliver, offices, swept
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
            fetches = medians(*(partial(fetch, behind) for behind in small), rounds=21)
            # Before any other large transfer has made the server grow.
            delivery = partial(deliver, client, office, 1)
            growth, slowest = _ten_at_once(server.pid, lambda: clone(ways[1]), delivery)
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
    work = "Deliveries meanwhile, slowest answer against the forge's 5 s"
    yield Row(work, f"{slowest:.2f} s", slowest / 5, "x", 0.2)


def _ten_at_once(pid, clone, delivery):
    """The most that the server's memory grew by, and the seconds of the slowest delivery."""

    def memory():
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024

    def sampled(measure, pause):
        return max(measure() for _ in iter(lambda: done.wait(pause), True))

    before, done = memory(), threading.Event()
    with ThreadPoolExecutor(12) as pool:
        highest = pool.submit(sampled, memory, 0.02)
        slowest = pool.submit(sampled, partial(timed, delivery), 0.5)
        try:
            list(pool.map(lambda _: clone(), range(10)))
        finally:
            done.set()
    return highest.result() - before, slowest.result()
