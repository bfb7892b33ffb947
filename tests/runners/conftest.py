"""An office on the fake GitHub, served with no clock: only a call or the test ends a lease."""

import pytest

from tests.api.served import served
from tests.e2e.office import writes
from tests.runners.runner import Runner


@pytest.fixture(scope="module")
def serving(new_office):
    office = new_office("github")
    office.env["POLICYBOT_DATA_DIR"] = str(office.folder / "state" / "data")
    office.add_repo("billing")
    host = {"state_dir": str(office.folder / "state"), "homes_dir": str(office.folder / "homes")}
    held = "vault.write", "office.read", "approval.request", writes("billing")
    files = office.file(office.slug("ada"), *held) | office.file(office.slug("bea"), *held)
    listed = {"time": {"description": "Clocks", "tools": ["convert_time"]}}
    office.found(files, host=host, mcp_servers=listed)
    with served(office, POLICYBOT_CALLS_PER_MINUTE="100000") as running:
        yield running


@pytest.fixture
def runner(serving):
    made = Runner(serving, serving.office.slug("ada"))
    yield made
    made.clear_up()
