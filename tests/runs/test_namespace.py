"""Whatever a setting under test allows, nothing that a run does can change this machine."""

import os
import shlex
import stat
from pathlib import Path

import pytest

from tests.runs import namespace


def test_a_folder_of_the_machine_that_is_in_view_cannot_be_changed(tmp_path):
    if obstacle := namespace.obstacle():
        pytest.skip(obstacle)
    (tmp_path / "old").write_text("as it was")
    folder = shlex.quote(str(tmp_path))
    script = f"cd {folder} && {{ echo x > new; echo x > old; rm old; cp old /tmp/copy; }}"

    status = namespace.enter(["sh", "-c", script], keep=[tmp_path]).wait()

    assert status == 0, "the folder is readable, and the namespace's own /tmp is writable"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "as it was"}


def test_only_its_own_tmp_and_processes_are_writable_where_the_client_runs(rig):
    mounts = {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}
    places = {*filter(os.path.exists, mounts), str(namespace.ROOT), "/proc/sys", "/var/tmp"}

    writable = {place for place in places if not os.statvfs(place).f_flag & os.ST_RDONLY}

    assert writable == {"/tmp", "/proc"}
    assert not [path for path in Path("/dev").iterdir() if stat.S_ISBLK(path.lstat().st_mode)]
