"""Tests that use the `rig` fixture run in a second pytest, inside namespaces.

The outer pytest starts it once, hands it each such test by name, and reports its results as its
own. So selection, xdist and failure reports work as for any other test.
"""

import json
import os
import socket
import sys
import tempfile

import pytest
from _pytest.runner import runtestprotocol

from tests.runs import namespace

_CHANNEL = "POLICYBOT_RIG_CHANNEL"
_INSIDE = _CHANNEL in os.environ
_INNER = pytest.StashKey()
_OBSTACLE = pytest.StashKey()


@pytest.fixture(scope="session")
def rig(request, tmp_path_factory):
    if not _INSIDE:
        pytest.skip(f"the real client cannot be run here: {request.config.stash[_OBSTACLE]}")
    from tests.runs.rig import running_rig

    with running_rig(request.getfixturevalue("new_office")()) as made:
        yield made


def _needs_rig(item):
    return "rig" in getattr(item, "fixturenames", ())


def _name(item):
    """xdist adds the group to an id."""
    return item.nodeid.removesuffix("@rig") if item and _needs_rig(item) else None


def pytest_itemcollected(item):
    if _needs_rig(item):
        item.add_marker(pytest.mark.xdist_group("rig"))


class Inner:
    def __init__(self, config):
        from bot.demo.install import gitea_binary
        from tests.github.description import trimmed
        from tests.mcp import third_party

        # Inside there is no network, and the cache is out of sight.
        gitea, description, servers = gitea_binary(), trimmed(), third_party.installed()
        ours, theirs = socket.socketpair()
        self.output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        options = ["-p", "no:cacheprovider", f"--tb={config.option.tbstyle}"]
        with ours, theirs:
            self.process = namespace.enter(
                [sys.executable, "-m", "pytest", *options, "tests/runs"],
                keep=[gitea, description, servers],
                env={
                    _CHANNEL: str(theirs.fileno()),
                    "POLICYBOT_GITEA_BIN": str(gitea),
                    "GITHUB_DESCRIPTION": str(description),
                    third_party.VARIABLE: str(servers),
                },
                pass_fds=[theirs.fileno()],
                stdout=self.output,
                stderr=self.output,
            )
            self.channel = ours.makefile("rw")
        config.add_cleanup(self.close)

    def run(self, item, following):
        print(json.dumps([_name(item), _name(following)]), file=self.channel, flush=True)
        if reply := self.channel.readline():
            return json.loads(reply)
        self.output.seek(0)
        raise RuntimeError(f"the pytest in the namespace has ended:\n{self.output.read()}")

    def close(self):
        # The namespace takes every process and file in it along.
        self.process.kill()
        self.process.wait()
        self.output.close()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    config, stash = item.config, item.config.stash
    if _INSIDE or not _needs_rig(item):
        return None
    if _OBSTACLE not in stash:
        stash[_OBSTACLE] = namespace.obstacle()
    if stash[_OBSTACLE]:
        return None

    def ask():
        if _INNER not in stash:
            stash[_INNER] = Inner(config)
        return stash[_INNER].run(item, nextitem)

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    call = pytest.CallInfo.from_call(ask, "call", reraise=KeyboardInterrupt)
    if _INNER in stash and getattr(config.option, "loadgroup", False) and not _name(nextitem):
        # The group is over, and its servers would idle beside the other tests.
        stash[_INNER].close()
        del stash[_INNER]
    if call.excinfo:
        reports = [pytest.TestReport.from_item_and_call(item, call)]
    else:
        read = config.hook.pytest_report_from_serializable
        reports = [read(config=config, data=data) for data in call.result]
    for report in reports:
        report.nodeid, report.location = item.nodeid, item.location
        item.ihook.pytest_runtest_logreport(report=report)
    # The test before this one kept the fixtures of its file, for a teardown that ran elsewhere.
    item.session._setupstate.teardown_exact(nextitem)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    # The usual loop runs nothing after errors in collection, and prints them.
    if not _INSIDE or session.testsfailed:
        return None
    config, items = session.config, {item.nodeid: item for item in session.items}
    with socket.socket(fileno=int(os.environ[_CHANNEL])) as connection:
        channel = connection.makefile("rw")
        while line := channel.readline():
            name, following = json.loads(line)
            reports = runtestprotocol(items[name], False, items.get(following, session))
            write = config.hook.pytest_report_to_serializable
            data = [write(config=config, report=report) for report in reports]
            print(json.dumps(data), file=channel, flush=True)
    return True
