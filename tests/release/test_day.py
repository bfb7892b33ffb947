"""The JSON, tools, ledger kinds and metrics of the release, on a real Gitea."""

import pytest

from bot.demo.gitea import local_gitea
from tests.release.compare import losses, recorded
from tests.release.day import Day


@pytest.mark.server
def test_a_day_in_an_office_shows_all_that_it_showed_under_the_release(tmp_path):
    with local_gitea() as gitea:
        seen = Day(gitea, tmp_path, tmp_path / "state", tmp_path / "homes").play()

    assert losses(recorded("day"), seen) == []
