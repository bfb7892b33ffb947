from contextlib import closing

import pytest

from tests.e2e.office import reads, writes
from tests.history.office import PastOffice, march

FORMULA = '=HYPERLINK("x") <script>alert(1)</script> \u202eÉmile'


def play(office):
    """Twelve days in March."""
    office.file("ada", writes("billing"), "mail.read", {"net.egress": ["*.example.org"]})
    office.at(march(1, 9)).file("ben", extends="writer").trust()
    office.at(march(2, 9)).file("cleo", reads("billing")).merge(reviewers=["carol"])
    office.at(march(3, 9)).use("ada", "forge.write", "billing")
    office.at(march(4, 8)).use("cleo", "forge.read", "billing")
    office.at(march(4, 10)).ask("ben", ("forge.read", "billing"), 2)
    office.at(march(4, 11)).use("ben", "forge.read", "billing")
    office.at(march(4, 13)).ask("ben", ("shell", "make"), 1, "denied", reason=FORMULA, note="No")
    office.at(march(4, 18)).use("cleo", "forge.read", "billing")
    office.at(march(5, 9)).suspend("cleo", "A drill: only")
    office.at(march(6, 9)).resume("cleo")
    office.agents["ada"]["capabilities"][0] = reads("billing")
    office.at(march(7, 9)).merge(merged_at=march(6, 17))
    office.at(march(8, 9)).file("cleo").step(unapproved="it was pushed, not merged")
    office.at(march(9, 9)).file("cleo", reads("billing")).merge(merged_by="bob", proposer="ada")
    office.at(march(9, 12)).use("ben", "forge.read", "docs")
    del office.agents["ben"]
    office.at(march(10, 9)).merge()
    office.office["forge_access"] = "direct"
    office.at(march(12, 9)).merge()


@pytest.fixture(scope="package")
def past(tmp_path_factory):
    office = PastOffice(tmp_path_factory.mktemp("past"))
    with closing(office.bot):
        with office.playing():
            play(office)
        yield office
