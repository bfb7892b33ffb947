"""docs/company.md is there to be copied, so its files and its refusal are the real ones."""

import re
from pathlib import Path

from policy_schema.diff.owners import owned
from tests.core.samples import read

PAGE = (Path(__file__).parents[2] / "docs" / "company.md").read_text(encoding="utf-8")
ADA = "agents/ada/personnel.yaml"


def reading(more=""):
    files = {m[2]: m[1] for m in re.finditer(r"```yaml\n(# (\S+)\n.*?)```", PAGE, re.DOTALL)}
    office = files.pop("office.yaml")
    return read(files | {ADA: files[ADA] + more}, office)


def test_the_example_is_valid():
    found = reading()
    assert not found.problems
    assert sorted(found.policy.agents) == ["ada", "fraud", "hr", "wim"]
    assert set(owned(found.policy.office)) == {"billing", "ledger"}


def test_the_refusal_on_the_page_is_what_validate_says():
    (problem,) = reading("  - net.egress: [api.example.org]\n").problems
    assert f"{problem.message} Fix: {problem.fix}" in " ".join(PAGE.split())
