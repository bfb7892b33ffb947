import pytest

from tests.mcp.lab import lab_on


@pytest.fixture(scope="session")
def lab(new_github, tmp_path_factory):
    env = {"FROM_OUTSIDE": "a-value-from-outside", "NOT_NAMED": "stays with the bot"}
    with lab_on(new_github(), tmp_path_factory.mktemp("office"), "bea", "cy") as made:
        made.file.write_bytes(b"\xff{")  # `serve` must start all the same.
        with made.serving(**env):
            yield made


@pytest.fixture(autouse=True)
def _no_server_left(request):
    """The bot outlives these tests, and would go on starting the last one's servers."""
    used = request.getfixturevalue("lab") if "lab" in request.fixturenames else None
    yield
    if used:
        used.configure()


@pytest.fixture
def ada(lab):
    return lab.agent()


@pytest.fixture
def notes(tmp_path):
    return tmp_path / "notes"
