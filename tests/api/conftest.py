import pytest

from tests.api.served import served
from tests.e2e.office import writes


@pytest.fixture(scope="session")
def api(new_office):
    """ada keeps her powers throughout; eve is there to be changed. alice and bob lead."""
    office = new_office()
    office.add_repo("docs")
    files = office.file(office.slug("ada"), "office.read", writes("docs"))
    files |= office.file(office.slug("eve"), "office.read")
    with served(office.found(files, leads=["alice", "bob"])) as running:
        yield running
