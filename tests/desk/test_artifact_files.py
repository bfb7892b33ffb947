"""Artifacts' files, tickets and lost vaults on each forge, without a browser."""

import base64
import html
import re
import unicodedata
from contextlib import ExitStack
from datetime import timedelta
from unittest.mock import patch
from urllib.parse import quote, unquote

import httpx
import pytest

from bot.demo.process import wait_for
from bot.forge.errors import ForgeError
from bot.store.artifacts import Artifact
from bot.web.desk import artifact_files, artifact_tickets, artifacts, viewer
from bot.web.desk.entrance import COOKIE
from tests.api.served import served
from tests.e2e import org
from tests.e2e.ways import ways

NAMES = [
    "l'été.txt",
    "रिपोर्ट.txt",
    "de\u0301compose\u0301.txt",
    "[Q3] R&D/50% + #1; {a}=b!.txt",
    "می\u200cرود 9.41\u202fAM 📈.txt",
]
BROWSER = {"Accept": "text/html"}


class Reader:
    """Someone who is signed in, and the agents whose artifacts they read."""

    def __init__(self, api, person=None):
        self.api, self.office = api, api.office
        user = api.bot.forge.user((person or api.office.alice).login)
        self.cookie = viewer.sign_in(api.bot, user.id, user.login)

    def get(self, path, **headers):
        return self.api.http.get(path, headers={"Cookie": f"{COOKIE}={self.cookie}", **headers})

    def read(self, path):
        return html.unescape(self.get(path).raise_for_status().text)

    def post(self, files, agent="ada", title="T"):
        given = [
            {"path": path, "content": base64.b64encode(data).decode(), "encoding": "base64"}
            for path, data in files.items()
        ]
        return self.api.post("/artifacts", self.api.agent_token(agent), title=title, files=given)

    def publish(self, files, **more):
        return f"/artifacts/{self.post(files, **more).raise_for_status().json()['id']}"

    def ticketed(self, artifact):
        return self.get(f"{artifact}/files/a.html", **BROWSER).headers["Location"]

    def states(self, agent):
        listed = self.api.get("/artifacts", self.api.agent_token(agent)).json()["artifacts"]
        return [each["state"] for each in listed]


@pytest.fixture(scope="module")
def desks(new_office):
    made = {}
    with ExitStack() as stack:

        def desk(kind):
            if kind not in made:
                office = new_office(kind)
                stack.enter_context(office.cleanup)
                ada, bea = (office.file(office.slug(n), "artifact.publish") for n in ("ada", "bea"))
                office.found(ada | bea, leads=["alice"])
                made[kind] = stack.enter_context(served(office))
            return made[kind]

        yield desk


@pytest.fixture
def reader(desks, forge_kind):
    return Reader(desks(forge_kind))


@pytest.fixture(scope="module")
def replica(desks):
    """A second server of the office on GitHub, with a small allowance."""
    with served(desks("github").office, POLICYBOT_CALLS_PER_MINUTE="10") as api:
        yield api


on_each_forge = pytest.mark.parametrize("forge_kind", ["gitea", "github"])
on_github = pytest.mark.parametrize("forge_kind", ["github"])


@on_each_forge
def test_names_in_any_script_come_back_from_the_forge_the_page_and_the_download(reader):
    title, office = "मासिक रिपोर्ट\u00a0: été", reader.office
    files = {name: name.encode() for name in NAMES}
    made = [reader.post(each, title=title).json() for each in (files, {"a.txt": b""})]
    assert made[1]["folder"].endswith("-मासिक-रिपोर्ट-ete-2")
    for given in NAMES:
        name = unicodedata.normalize("NFC", given)
        path = f"{made[0]['folder']}/{name}"
        stored = ways(office).file(
            f"vault-{office.slug('ada')}", path if office.on_github else quote(path)
        )
        page = reader.read(f"/artifacts/{made[0]['id']}?file={quote(given)}")
        download = reader.get(re.search(r'href="([^"]*\?download)"', page)[1])
        assert stored == download.content == given.encode()
        assert title in page and f">{given}</pre>" in page
        saved_as = download.headers["Content-Disposition"].partition("''")[2]
        assert unquote(saved_as) == name.rpartition("/")[2]


@on_github
def test_the_page_says_why_a_file_is_not_shown_whole_or_as_a_table(reader):
    latin = dict.fromkeys(("a.csv", "a.md", "a.txt", "a.html"), "Müller".encode("cp1252"))
    others = {"b.csv": b"a;b,c", "c.tsv": b"a\t1,5\n" * 20_000, "d.txt": b"1" * 10**6}
    artifact = reader.publish(latin | others)
    for name in latin:
        assert "not UTF-8" in reader.read(f"{artifact}?file={name}")
        assert "attachment" in reader.get(f"{artifact}/files/{name}").headers["Content-Disposition"]
    page = reader.read(f"{artifact}?file=b.csv")
    assert "either commas or semicolons" in page and ">a;b,c</pre>" in page
    assert "first 16,666 rows" in reader.read(f"{artifact}?file=c.tsv")
    assert "first line is too long" in reader.read(f"{artifact}?file=d.txt")


@on_github
def test_a_ticket_reads_one_artifact_on_any_replica_until_it_or_the_sign_in_ends(reader, replica):
    one, other = (reader.publish({"a.html": data}) for data in (b"one", b"other"))
    address, bare = reader.ticketed(one), reader.api.http
    assert reader.cookie not in address
    assert reader.get(f"{one}/files/a.html").text == "one"
    assert replica.http.get(address).text == "one"

    missing = bare.get(address.replace("a.html", "b.html"))
    assert (missing.status_code, missing.headers["Referrer-Policy"]) == (404, "no-referrer")

    later = re.sub(r"-(\d+)-", lambda ends: f"-{int(ends[1]) + 1}-", address)
    with patch.object(artifact_tickets, "LIFETIME", timedelta(0)):
        ended = reader.ticketed(one)
    for refused in (address.replace(one, other), later, ended, f"{one}/view/é/a.html"):
        assert bare.get(refused).status_code == 403

    Reader(reader.api)  # Another sign-in of the same person does not keep it alive.
    viewer.sign_out(reader.api.bot, reader.cookie)
    assert bare.get(address).status_code == 403


def test_a_ticket_ends_with_the_grant_on_the_vault(reader):
    office, vault = reader.office, f"vault-{reader.office.slug('ada')}"
    office.give(office.carol.login, vault, "read")
    address = Reader(reader.api, office.carol).ticketed(reader.publish({"a.html": b"a"}))
    with patch.object(artifact_files, "_TRUSTED_SECONDS", 1e-6):
        assert reader.api.http.get(address).text == "a"
        org.api(office, "DELETE", vault, f"/collaborators/{office.carol.login}")
        assert reader.api.http.get(address).status_code == 404


@on_github
def test_thirty_images_spend_no_allowance_and_one_request_to_the_forge_each(reader, replica):
    images = {f"{n}.svg": b"<svg>%d</svg>" % n for n in range(30)}
    artifact = reader.publish({"a.html": b"", **images})
    with patch.object(artifact_files, "_TRUSTED_SECONDS", 1e12):
        tight = Reader(replica)
        base = httpx.URL(tight.ticketed(artifact))
        reader.office.github.log.clear()
        assert {name: replica.http.get(base.join(name)).content for name in images} == images
        assert len(reader.office.github.log) < 40
        assert tight.get("/artifacts").status_code == 200


@on_github
def test_paging_keeps_the_search_and_the_agent(reader):
    for title in ("Paged one", "Other", "Paged two"):
        reader.publish({"a.txt": b""}, title=title)
    with patch.object(artifacts, "PAGE_SIZE", 1):
        first = reader.read(f"/artifacts?text=PAGED&agent={reader.office.slug('ada')}")
        older = re.search(r'href="([^"]*)" rel="next"', first)[1]
        second = reader.read(f"/artifacts{older}")
    assert "Paged two" in first and "Paged one" in second and "agent=" in older
    assert "No artifact matches" in reader.read("/artifacts?text=paged&agent=x%00")


@on_each_forge
def test_the_desk_and_the_tools_say_what_became_of_an_artifact(reader):
    office, forge = reader.office, reader.api.bot.forge
    vault = f"{office.org}/vault-{office.slug('bea')}"
    first = reader.post({"a.txt": b"first"}, "bea").json()
    kept, lost = f"/artifacts/{first['id']}", reader.publish({"a.txt": b"lost"}, agent="bea")
    assert reader.states("bea") == ["kept", "kept"]
    with patch.object(type(forge), "repo_by_id", side_effect=ForgeError("down")):
        assert reader.states("bea") == ["unknown", "unknown"]

    if office.on_github:
        with office.github.lock:
            office.github.repo(vault).refs["refs/heads/main"] = first["commit"]
    else:
        branch = {"new_branch_name": "earlier", "old_ref_name": first["commit"]}
        office.admin.call("POST", f"/repos/{vault}/branches", json=branch)
        # Gitea answers 500 while the last push is in one of its queues.
        change = {"default_branch": "earlier"}
        wait_for(lambda: office.admin.api.patch(f"/repos/{vault}", json=change).is_success, "Gitea")
    reader.publish({"a.txt": b"since"}, agent="bea")
    assert reader.states("bea") == ["kept", "commit-gone", "kept"]
    assert "no longer has this artifact's commit" in reader.read(lost)
    assert "no longer has" not in reader.read(kept)
    # As when the forge has cleaned up.
    with reader.api.bot.store.begin() as session:
        session.get_one(Artifact, int(lost.rpartition("/")[2])).blobs = {"a.txt": "1" * 40}
    page = reader.read(lost)
    assert "no longer has this artifact's commit" in page and "Download" not in page

    if office.on_github:
        office.github.delete_repo(vault)
    else:
        office.admin.call("DELETE", f"/repos/{vault}")
    assert reader.states("bea") == ["vault-gone"] * 3
    assert "was deleted" in reader.read(kept) and "Download" not in reader.read(kept)
    assert "was deleted" in reader.get(f"{kept}/files/a.txt").text
    assert "was deleted" in reader.post({"a.txt": b""}, "bea").json()["message"]

    org.sweep(office)
    reader.publish({"a.txt": b"anew"}, agent="bea")
    assert reader.states("bea") == ["kept", *["vault-replaced"] * 3]
    assert "was in an earlier vault" in reader.read(kept)
