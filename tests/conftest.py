"""What all tests share: a real Gitea, repeatable property tests, and no skipping in CI.

`make check` leaves out the tests that are marked `server`. A test gets that mark from its fixtures,
or must carry it if it starts a server in some other way.
"""

import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.quick_python import spare_work

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# Hundreds of commands are started, and each would compile the whole program again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


_SERVERS = {"gitea", "postgres", "browser", "rig", "start_demo", "new_github"}
# Fixtures that several files share, and that take too long to build on every worker.
_SHARED_BY_FILES = ("northwind", "workplaces", "api", "teams", "lab")
# These folders hold the longest tests, which would keep the last worker busy alone.
_FIRST = ("release", "install", "faults", "replicas")


def pytest_configure(config):
    for marker in (
        "server: needs a forge, PostgreSQL, a browser or a package index",
        "smoke: is part of `make check` though it needs a server",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name not in _FIRST)
    for item in items:
        if _SERVERS.intersection(item.fixturenames):
            item.add_marker(pytest.mark.server)
        if not item.get_closest_marker("xdist_group") and (group := _group(item)):
            item.add_marker(pytest.mark.xdist_group(group))


def _group(item):
    """Tests that share an office stay on one worker, which then builds it only once."""
    scopes = {name: found[-1].scope for name, found in item._fixtureinfo.name2fixturedefs.items()}
    for name in _SHARED_BY_FILES:
        if scopes.get(name) in ("package", "session"):
            return name
    return f"{item.path.parent.name}-{item.path.stem}" if "module" in scopes.values() else None


def pytest_collection_finish():
    spare_work()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """An unmarked test finds no Gitea to start, so none slips into `make check`."""
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("server"):
            patch.setenv("POLICYBOT_GITEA_BIN", "kept from a test without pytest.mark.server")
        return (yield)


@pytest.fixture(scope="session")
def gitea():
    """A real Gitea, one for each worker. Its tests keep apart by the names they choose."""
    from tests.quick_gitea import quick_gitea  # here, so that the core's tests need none of it

    with quick_gitea() as running:
        yield running


@pytest.fixture(scope="session")
def new_github(_githubs):
    """Makes a fake GitHub, with the arguments of `GitHub`. It stays up until `close()`."""
    from tests.github.fake import GitHub

    def make(**options):
        _githubs.append(GitHub(**options))
        return _githubs[-1]

    return make


@pytest.fixture(scope="session")
def _githubs():
    made = []
    yield made
    for each in made:
        each.close()


@pytest.fixture(autouse=True)
def _described_requests(_githubs):
    """The test that goes against GitHub's description fails, even on a fake that is shared."""
    yield
    for each in _githubs:
        each.verify()


@pytest.fixture
def github(new_github, _githubs):
    """A fake github.com of this test's own. Its manual is in tests/github/__init__.py."""
    with new_github() as fake:
        yield fake
        _githubs.remove(fake)


@pytest.fixture
def github_server(new_github, _githubs):
    """The same, as Enterprise Server."""
    with new_github(server=True) as fake:
        yield fake
        _githubs.remove(fake)


@pytest.fixture
def github_office(github, tmp_path):
    """An org on the fake github.com, with both Apps and nothing else. It needs no Gitea."""
    from tests.e2e.github_office import GitHubOffice

    made = GitHubOffice(github, tmp_path)
    with made.cleanup:
        yield made


@pytest.fixture(scope="session")
def quick_demo():
    """Within `quick_demo()`, a demo in this process takes the same shortcuts as the other tests."""
    from contextlib import contextmanager

    from tests import forked
    from tests.quick_gitea import quick_gitea

    @contextmanager
    def shortcuts():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("bot.demo.run.local_gitea", quick_gitea)
            patch.setattr("bot.demo.run.running_bot", forked.running_bot)
            for module in ("office", "run", "story"):
                patch.setattr(f"bot.demo.{module}.run_bot", forked.run_bot)
            yield

    return shortcuts


@pytest.fixture(scope="session")
def postgres():
    """A real PostgreSQL, one for each worker. Each test takes a database of its own."""
    from tests.postgres import local_postgres

    with local_postgres() as running:
        yield running


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI skips no test, and this one was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def people(gitea):
    from tests.quick_gitea import create_people

    return create_people(gitea)


@pytest.fixture(scope="session")
def new_office(gitea, people, new_github, tmp_path_factory):
    """Makes offices, for fixtures that share one among several tests. See `forge_kind`."""
    from contextlib import ExitStack

    from tests import forked
    from tests.e2e.github_office import GitHubOffice
    from tests.e2e.office import Office

    with ExitStack() as stack:

        def make(kind="gitea"):
            folder = tmp_path_factory.mktemp("office")
            if kind == "gitea":
                office = Office(gitea, people, folder, forked)
            else:
                office = GitHubOffice(new_github(server=kind == "github-server"), folder)
            stack.enter_context(office.cleanup)
            return office

        yield make


@pytest.fixture
def forge_kind():
    """Also "github" or "github-server", for a test that is marked with `on_both_forges`."""
    return "gitea"


@pytest.fixture
def office(new_office, forge_kind, request):
    """An org with nothing in it yet."""
    made = new_office(forge_kind)
    if "forgejo" in request.fixturenames:  # Its dialect is largely about personal tokens.
        made.use_personal_token()
    with made.cleanup:
        yield made


@pytest.fixture(scope="session")
def workplaces(new_office):
    from functools import cache

    from tests.e2e.workplace import Workplace

    return cache(lambda kind: Workplace(new_office(kind)))


@pytest.fixture
def workplace(workplaces, forge_kind):
    """An office with agents and a running server, for the tests of the agents' tools."""
    return workplaces(forge_kind)


@pytest.fixture(scope="session")
def teams(new_office):
    from functools import cache

    from tests.e2e.team import Team

    return cache(
        lambda kind: Team(new_office(kind if kind == "github" else "gitea"), shared=kind != "own")
    )


@pytest.fixture(params=["own", "shared", "github"])
def team(teams, request):
    """Agents that work on one repo, for the tests of the forge tools."""
    return teams(request.param)
