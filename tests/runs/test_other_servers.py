"""The real client with tools of a real MCP server behind the office."""

from tests.mcp import third_party
from tests.runs.rig import Rig, at_work, read, tool


def test_the_granted_tool_works_and_its_neighbour_is_absent(rig, new_office):
    team = Rig(office := new_office("github"), rig.model, rig.web)
    ada, file = office.slug("ada"), team.state / "mcp.json"
    entry = third_party.time_server() | {"env": {"TZ": "UTC", "API_KEY": "kept-from-agents"}}
    office.env |= third_party.write_servers(file, time=entry)
    outside = third_party.write_servers(office.folder / "mcp.json", time=entry)
    asked = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    granted = tool("time__convert_time", **asked)
    neighbour = tool("time__get_current_time", timezone="UTC")
    fields = {
        "files": office.file(ada, {"mcp.use": ["time/convert_time"]}),
        "mcp_servers": {"time": {"tools": ["convert_time", "get_current_time"]}},
    }

    with at_work(team, rig.office.fields["host"]["ca_bundle"], **fields):
        third_party.wait_until_offered(team.tools(ada), "time__convert_time")
        ran = team.run(ada, [granted, neighbour, read(file)])
        refused = office.cli("run", ada, "Go", **outside)

    assert "T21:00:00+09:00" in ran.script.answer_to(granted)
    assert "No such tool available" in ran.script.answer_to(neighbour)
    assert not ran.saw("kept-from-agents")
    (called,) = team.events(ada, "mcp.called")
    assert (called.data["tool"], called.data["outcome"]) == ("convert_time", "ok")
    assert "POLICYBOT_MCP_SERVERS_FILE lies outside host.state_dir" in refused.stderr
