import pytest

from tests.e2e.github_office import GitHubOffice


@pytest.fixture(scope="module")
def lab_office(new_github, tmp_path_factory):
    """`new_office` would start a Gitea, which no test here needs."""
    office = GitHubOffice(new_github(), tmp_path_factory.mktemp("office"))
    with office.cleanup:
        yield office


@pytest.fixture
def ada(lab):
    return lab.agent()


@pytest.fixture
def notes(tmp_path):
    return tmp_path / "notes"
