"""The real client with tools of a real MCP server behind the office."""

import json

from policy_schema.catalog.mcp import offered_name
from tests.mcp import scripted, third_party
from tests.runs.rig import Rig, at_work, read, tool

# The office offers these under other names.
ODD_NAMES = ["admin.tools/list", "a_name_that_is_" + "very_" * 12 + "long"]
ODD = [f"my.lab/{name}" for name in ODD_NAMES]


def test_the_granted_tool_works_and_its_neighbour_is_absent(rig, new_office):
    team = Rig(office := new_office("github"), rig.model, rig.web)
    ada, file = office.slug("ada"), team.state / "mcp.json"
    entry = third_party.time_server() | {"env": {"TZ": "UTC", "API_KEY": "kept-from-agents"}}
    odd = scripted.entry(TOOLS=json.dumps([[name] for name in ODD_NAMES]))
    office.env |= third_party.write_servers(file, time=entry, **{"my.lab": odd})
    outside = third_party.write_servers(office.folder / "mcp.json", time=entry)
    asked = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    granted = tool("time__convert_time", **asked)
    neighbour = tool("time__get_current_time", timezone="UTC")
    fields = {
        "files": office.file(ada, {"mcp.use": ["time/convert_time", *ODD]}),
        "mcp_servers": {
            "time": {"tools": ["convert_time", "get_current_time"]},
            "my.lab": {"tools": ODD_NAMES},
        },
    }

    with at_work(team, rig.office.fields["host"]["ca_bundle"], **fields):
        ran = team.run(ada, [granted, neighbour, read(file), *(tool(offered_name(t)) for t in ODD)])
        refused = office.cli("run", ada, "Go", **outside)

    assert "T21:00:00+09:00" in ran.script.answer_to(granted)
    assert "No such tool available" in ran.script.answer_to(neighbour)
    assert not ran.saw("kept-from-agents")
    called = [(e.data["tool"], e.data["outcome"]) for e in team.events(ada, "mcp.called")]
    assert sorted(called) == sorted((name, "ok") for name in ("convert_time", *ODD_NAMES))
    assert "POLICYBOT_MCP_SERVERS_FILE lies outside host.state_dir" in refused.stderr
