"""The mirror's fetches: none waits for another, none leaves too much, and all obey the proxy."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pygit2
import pytest

from bot.errors import BotError
from bot.repo import packs
from bot.repo.mirror import Mirror, TooLargeError
from tests.faults.proxy import proxy_to
from tests.faults.scene import PATIENCE


@pytest.fixture(scope="module")
def office(new_office):
    made = new_office()
    made.repo = made.add_repo("files")
    return made


@pytest.fixture
def mirror_of(office, tmp_path):
    def make(url=office.gitea.url):
        return Mirror(tmp_path / "mirror.git", url, office.repo, office.admin.token, PATIENCE)

    return make


def open_pull(office, content):
    number = office.admin.open_pull(office.repo, {"file.bin": content})
    return office.admin.head(office.repo, number), number


def files_in(folder):
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("content", [os.urandom, bytes], ids=["as sent", "unpacked"])
def test_a_pull_request_over_the_limit_is_refused_once_and_leaves_nothing(
    office, mirror_of, tmp_path, monkeypatch, content
):
    monkeypatch.setattr(packs, "MOST_BYTES", 2**20)
    large, small = open_pull(office, content(2**21)), open_pull(office, content(2**19))
    sent = []
    with proxy_to(office.gitea.url, lambda r, forward: sent.append(r) or forward(r)) as proxy:
        mirror = mirror_of(proxy.url)
        mirror.fetch_branch("main")
        before = files_in(tmp_path)

        with pytest.raises(TooLargeError, match=r"more than 1 MiB.*force-push"):
            mirror.fetch_commit(*large)
        sent.clear()
        with pytest.raises(TooLargeError):
            mirror.fetch_commit(*large)

        assert (sent, files_in(tmp_path)) == ([], before)
        assert not mirror.has(large[0])
        assert mirror.fetch_commit(*small)


def test_files_that_travel_small_count_together(office, mirror_of, monkeypatch):
    monkeypatch.setattr(packs, "MOST_BYTES", 2**20)
    number = office.admin.open_pull(office.repo, {f"log{n}": f"{n}" * 2**19 for n in range(3)})

    with pytest.raises(TooLargeError):
        mirror_of().fetch_commit(office.admin.head(office.repo, number), number)


def test_main_is_fetched_and_read_while_a_pull_requests_fetch_hangs(office, mirror_of):
    head, number = open_pull(office, "text\n")
    hanging, release = threading.Event(), threading.Event()

    def stall(request, forward):
        if head.encode() in request.body:
            hanging.set()
            release.wait(PATIENCE)
        return forward(request)

    with proxy_to(office.gitea.url, stall) as proxy, ThreadPoolExecutor() as pool:
        mirror = mirror_of(proxy.url)
        try:
            slow = pool.submit(mirror.fetch_commit, head, number)
            assert hanging.wait(PATIENCE)
            tip = pool.submit(mirror.fetch_branch, "main").result(PATIENCE / 2)
            assert mirror.file(tip, "README.md")
            assert not slow.done()
        finally:
            release.set()
        assert slow.result()


def test_packs_and_open_files_stay_few_however_often_main_moves(tmp_path):
    source = pygit2.init_repository(tmp_path / "o/r.git", bare=True)
    folder, author = tmp_path / "mirror.git", pygit2.Signature("a", "a@example.invalid")
    mirror, other = (Mirror(folder, tmp_path.as_uri(), "o/r", "none", 30) for _ in range(2))
    commits = []
    for number in range(5 * packs.MOST_PACKS):
        tree = source.TreeBuilder()
        tree.insert("n", source.create_blob(b"%d" % number), pygit2.enums.FileMode.BLOB)
        source.create_commit("refs/heads/main", author, author, "n", tree.write(), commits[-1:])
        commits.append(mirror.fetch_branch("main"))
        # As another process would, whose packs are rolled up under it.
        assert other.file(commits[-1], "n")[1] == b"%d" % number

    for reader in (mirror, other):
        assert [int(reader.file(commit, "n")[1]) for commit in commits] == list(range(len(commits)))
    assert len(list(folder.glob("objects/pack/*.pack"))) <= 2 * packs.MOST_PACKS
    opened = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert sum(str(folder) in path for path in opened) <= packs.MOST_OPEN_PACKS


@pytest.fixture
def environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return monkeypatch


def test_fetches_and_pushes_go_through_http_proxy_unless_no_proxy_names_the_forge(
    office, mirror_of, environment
):
    mirror, sent = mirror_of(), []
    with proxy_to(office.gitea.url, lambda r, forward: sent.append(r) or forward(r)) as proxy:
        environment.setenv("HTTP_PROXY", proxy.url)
        tip = mirror.fetch_branch("main")
        mirror.push_file("proxied", tip, None, "new.txt", b"new\n", "Add a file")
        assert {r.target.rpartition("/")[2] for r in sent if r.method == "POST"} == {
            "git-upload-pack",
            "git-receive-pack",
        }
        sent.clear()
        environment.setenv("NO_PROXY", "example.invalid,127.0.0.1")
        assert mirror.file(mirror.fetch_branch("proxied"), "new.txt")
        assert sent == []


def test_an_https_forge_is_asked_for_through_https_proxy(office, mirror_of, environment):
    forge = office.gitea.url.removeprefix("http://")
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as pool:
        proxy.settimeout(PATIENCE)
        environment.setenv("HTTPS_PROXY", f"http://me:hush@127.0.0.1:{proxy.getsockname()[1]}")
        fetching = pool.submit(mirror_of(f"https://{forge}").fetch_branch, "main")
        with proxy.accept()[0] as connection:
            assert connection.recv(4096).startswith(f"CONNECT {forge} ".encode())
            connection.sendall(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")
        with pytest.raises(BotError, match="cannot fetch") as refusal:
            fetching.result()
    assert "hush" not in str(refusal.value)
