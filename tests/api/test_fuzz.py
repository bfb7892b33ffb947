"""Schemathesis, from the live OpenAPI document, on an office that it is free to wreck."""

import subprocess
import sys
from unittest.mock import patch

import pytest

from bot.office.gate import Gate
from bot.office.tokens import USER_CAPABILITIES
from policy_schema import CATALOG
from tests.api.served import contract, served
from tests.e2e.office import writes

# The token comes from the environment, to keep it off the command line.
CONFIG = 'headers = { Authorization = "Bearer ${TOKEN}" }\n'
OPTIONS = (
    "--seed=1 --max-examples=10 --phases=fuzzing --mode=all --checks=not_a_server_error "
    "--generation-database=none --suppress-health-check=all --request-timeout=120 --no-color"
)
TOOLS = contract("mcp-capability-map")
# Revoking has a run of its own, because it may hit the very token that it uses.
RUNS = {
    "agent": [tool for tool, needed in TOOLS.items() if needed[0] in CATALOG] + ["mcp"],
    "user": [t for t, needed in TOOLS.items() if needed[0] not in CATALOG and t != "token_revoke"],
    "revoker": ["token_revoke", "mcp"],
}


@pytest.fixture(scope="module")
def api(new_office):
    office = new_office()
    office.add_repo("docs")
    bare = [name for name, each in CATALOG.items() if each.tools and each.parameters.bare]
    jobs = [{name: {"repos": ["docs"]}} for name in ("forge.review", "forge.issues")]
    office.found(office.file(office.slug("ada"), *bare, *jobs, writes("docs")), leads=["alice"])
    with served(office, POLICYBOT_CALLS_PER_MINUTE="1000000") as running:
        yield running


@pytest.mark.parametrize("run", RUNS)
def test_no_generated_request_gets_a_server_error(api, run, tmp_path):
    token = api.agent_token("ada") if run == "agent" else api.user_token(*USER_CAPABILITIES)
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"]
    command += [*OPTIONS.split(), *(f"--include-operation-id={name}" for name in RUNS[run])]
    with patch.object(Gate, "perform", autospec=True, side_effect=Gate.perform) as perform:
        done = subprocess.run(
            command, cwd=tmp_path, env={"TOKEN": token}, capture_output=True, encoding="utf-8"
        )
    assert done.returncode == 0, done.stdout + done.stderr
    got_past_the_gate = {call.args[2].name for call in perform.call_args_list}
    assert got_past_the_gate == set(RUNS[run]) - {"mcp"}
