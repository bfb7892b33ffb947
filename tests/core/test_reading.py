import pytest

from policy_schema import File, Power, Reader
from tests.core.samples import ADA, HEAD, blob, codes, listing, office_with, read, repo

LINK = File("1" * 40, 5, lambda: b"other", symlink=True)


def never():
    raise AssertionError("read")


@pytest.mark.parametrize(
    "path",
    [
        *("agents/ada/personnel.yml", "agents/ada/Personnel.yaml", "agents/ada/personel.yaml"),
        *("agents/ada/personnel.yaml.txt", "agents/ada/personnel", "agents/ada/ada.yaml"),
        *("agents/Ada/personnel.yaml", "agents/adá/personnel.yaml", "agents/ada /personnel.yaml"),
        *("agents/ada.yaml", "Agents/ada/personnel.yaml", "agent/ada/personnel.yaml"),
        *("agents/team/ada/personnel.yaml", "ada/personnel.yaml"),
    ],
)
def test_a_near_miss_names_the_right_path_and_is_no_firing(path):
    reading = read({path: HEAD})
    (problem,) = reading.errors
    assert (problem.code, problem.file) == ("misplaced-file", path)
    assert ADA in problem.fix
    assert "ada" in reading.invalid


def test_a_near_miss_beside_the_real_file_makes_the_agent_invalid():
    reading = read({ADA: HEAD, "agents/ada/personnel.yml": HEAD})
    assert (reading.agents, reading.invalid["ada"].name) == ({}, "Ada")


@pytest.mark.parametrize("name", ["1st", "a" * 33])
def test_a_folder_that_cannot_be_a_slug_is_an_error(name):
    assert codes(read({f"agents/{name}/personnel.yaml": HEAD}).errors) == ["misplaced-file"]


def test_a_misnamed_office_file_is_pointed_out():
    problems = Reader().read({"office.yml": blob("")}).problems
    assert codes(problems) == ["missing-office", "misplaced-file"]


@pytest.mark.parametrize("path", [ADA, "agents/ada"])
def test_a_link_is_an_error_and_no_firing(path):
    reading = read({path: LINK})
    assert (codes(reading.problems), reading.invalid) == (["symlink"], {"ada": None})


def test_a_linked_agents_folder_is_unreadable():
    assert codes(read({"agents": LINK}).problems) == ["layout-unreadable"]


def test_other_files_are_ignored_unread():
    paths = ["README.md", "agents/README.md", "agents/.gitkeep", "agents/ada/.DS_Store"]
    paths += ["agents/ada/notes.yaml", "agents/gone/README.md", ".gitea/workflows/ci.yaml"]
    paths += ["agents/CODEOWNERS", "docs/example/personnel.yaml", ADA + ".orig"]
    reading = read({ADA: HEAD} | dict.fromkeys(paths, File(None, 1, never)))
    assert (reading.problems, list(reading.policy.agents)) == ((), ["ada"])


def test_limits_are_checked_before_anything_is_read():
    assert codes(read({ADA: File("a", 256 * 1024 + 1, never)}).problems) == ["file-too-large"]
    crowd = read({f"agents/a{n}/personnel.yaml": File("a", 1, never) for n in range(10_001)})
    assert (codes(crowd.problems), len(crowd.invalid)) == (["too-many-agents"], 10_001)


def test_an_invalid_file_keeps_its_status_and_well_formed_entries():
    part = read({ADA: listing("mail.read", "mail.send:") + "status: suspended\nx: 1"}).invalid
    assert (part["ada"].status, part["ada"].powers) == ("suspended", {Power("mail.read")})


def test_firing_a_recipient_is_only_a_warning_even_for_a_cached_file():
    reader, sender = Reader(), {ADA: listing("mail.send: { to: [cfo] }")}
    assert reader.read(repo(sender | {"agents/cfo/personnel.yaml": HEAD})).problems == ()
    reading = reader.read(repo(sender | {"agents/cto/personnel.yaml": HEAD}))
    (problem,) = reading.problems
    assert (problem.severity, problem.code, problem.line) == ("warning", "unknown-recipient", 4)
    assert "`cto`" in problem.fix
    assert reading.policy


def test_an_unchanged_blob_is_not_read_again():
    reader, files = Reader(), repo({ADA: HEAD})
    first = reader.read(files)
    again = reader.read({path: file._replace(read=never) for path, file in files.items()})
    assert again.agents["ada"] is first.agents["ada"]


def test_a_changed_office_is_applied_to_unchanged_files():
    reader, files = Reader(), {ADA: listing("forge.read: { repos: [billing] }")}
    assert reader.read(repo(files)).problems == ()
    narrower = reader.read(repo(files, office_with("repos: [handbook]")))
    assert codes(narrower.problems) == ["unknown-repo"]


def test_the_cache_forgets_what_is_past_its_capacity():
    reader = Reader(capacity=2)
    first = reader.read(repo({ADA: HEAD})).agents["ada"]
    reader.read(repo({ADA: listing("shell")}))
    assert reader.read(repo({ADA: HEAD})).agents["ada"] is not first
