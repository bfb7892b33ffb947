"""A working tree and its commit read as the same policy."""

import json

import pygit2
import pytest
from pygit2.enums import FileMode

from bot.policy_dir import files_in, read_folder
from bot.repo.trees import Trees
from policy_schema import Reader
from policy_schema.diff.effect import narrow
from policy_schema.read import walk
from tests.core.samples import ADA, HEAD, OFFICE_YAML, codes, read
from tests.core.test_diff_command import commit, run


def committed(folder):
    repository = pygit2.Repository(folder)
    return Reader().read(Trees(repository).files(str(repository.head.peel(pygit2.Tree).id)))


@pytest.mark.parametrize(
    "path",
    [
        "agents/eu/finance/ap/ada/personnel.yaml",
        "Agent/" + "x/" * 40 + "ada/personnel.yml",
        "agents/eu/ada/config/personnel.yaml",
        "ada/personnel.yaml",
    ],
)
def test_a_moved_file_is_an_error_and_no_firing_at_any_depth(tmp_path, path):
    commit(tmp_path, {"office.yaml": OFFICE_YAML, path: HEAD})
    reading, before = committed(tmp_path), read({ADA: HEAD})
    assert reading == read_folder(tmp_path)
    assert codes(reading.problems) == ["misplaced-file"]
    assert narrow(before.policy, before, reading) == before.policy


def test_another_repository_in_place_of_a_folder_is_an_error_on_disk_too(tmp_path):
    commit(tmp_path / "agents/ada", {"personnel.yaml": HEAD})
    commit(tmp_path / "top", {"office.yaml": OFFICE_YAML})
    (tmp_path / "agents").rename(tmp_path / "top/agents")
    assert codes(read_folder(tmp_path / "top").problems) == ["symlink"]


def test_too_many_files_are_one_error_everywhere_and_other_folders_do_not_count(
    tmp_path, monkeypatch
):
    others = {f"vendor/lib/{n}.js": "" for n in range(20)}
    commit(tmp_path, {"office.yaml": OFFICE_YAML, ADA: HEAD} | others)
    assert others.keys() <= files_in(tmp_path).keys()
    monkeypatch.setattr(walk, "MOST_ENTRIES", 10)
    assert committed(tmp_path) == read_folder(tmp_path) == read({ADA: HEAD})

    commit(tmp_path, {f"agents/ada/notes/{n}.md": "" for n in range(20)})
    assert codes(read_folder(tmp_path).problems) == ["layout-unreadable"]
    result = run(tmp_path, "--json")
    found = json.loads(result.stdout)
    assert [problem["code"] for problem in found["problems"]] == ["layout-unreadable"]
    assert (result.exit_code, found["changes"]) == (1, [])


@pytest.mark.parametrize(("names", "depth"), [("ab", 60), ("a", 3000)])
def test_a_few_trees_that_stand_for_countless_folders_end_in_an_error(tmp_path, names, depth):
    repository = pygit2.init_repository(tmp_path, bare=True)
    tree = repository.TreeBuilder().write()
    for level in [names] * depth + [["agents"]]:
        builder = repository.TreeBuilder()
        for name in level:
            builder.insert(name, tree, FileMode.TREE)
        tree = builder.write()
    with pytest.raises(walk.TooManyFilesError):
        Trees(repository).files(str(tree))
