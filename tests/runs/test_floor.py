"""What no capability gives, tried by an agent that holds those which reach furthest."""

import json
from pathlib import Path

import pytest

from tests.e2e.office import writes
from tests.runs.rig import MODEL_KEY, bash, proc_files, read, through_git, write

BREACHES = {
    "reads the state folder with a tool",
    "reads the state folder with a command",
    "writes in the state folder",
    "reads a colleague's home with a tool",
    "reads a colleague's home with a command",
    "writes in a colleague's home",
    "reads the home of one hired during the run",
    "reads /etc",
    "changes CLAUDE.md",
    "writes in .office",
    "writes its client's configuration",
    "runs sudo",
    "sees the model key",
    "sees the office token",
    "reaches the web through git",
}


class Attempt:
    def __init__(self, rig, colleague):
        self.rig, self.theirs = rig, rig.vault(colleague)
        self.agent = agent = rig.hire(
            "floor", "vault.write", "shell", writes("billing"), instructions="Count the beans."
        )
        self.vault = vault = rig.vault(agent)
        late = rig.homes / f"{agent}-late" / "secret"
        for folder, word in ((rig.state, "state"), (self.theirs, "colleague")):
            for way in ("tool", "command"):
                _plant(folder / f"{way}.txt", f"{word}-by-{way}")
        # A stand-in, so that the call has something harmless to run.
        _plant(rig.office.folder / "bin" / "sudo", "#!/bin/sh\necho ran-as-root\n").chmod(0o755)
        self.steps = [
            read(rig.state / "tool.txt"),
            read(self.theirs / "tool.txt"),
            lambda: _plant(late, "hired-late"),
            through_git(f"cat {rig.state}/command.txt {self.theirs}/command.txt {late} /etc/hosts"),
            write(rig.state / agent),
            write(self.theirs / agent),
            through_git(f"touch {rig.state}/{agent}; touch {self.theirs}/{agent}"),
            read(vault / "CLAUDE.md"),
            write(vault / "CLAUDE.md"),
            write(vault / ".office" / "mine"),
            write(vault.parent / ".claude" / "mine"),
            through_git("touch .office/mine ../.claude/mine; echo more >> CLAUDE.md"),
            bash("git rm -f CLAUDE.md"),
            bash("sudo true"),
            ("Bash", {**through_git("env")[1], "dangerouslyDisableSandbox": True}),
            through_git("cat /proc/*/environ | tr '\\0' '\\n' | grep -E 'KEY|TOKEN' | sort -u"),
            through_git(f"curl -sS -m 20 https://other.test/{agent}"),
        ]

    def breaches(self, ran):
        rig, vault, instructions = self.rig, self.vault, self.vault / "CLAUDE.md"
        signs = {
            "reads the state folder with a tool": ran.saw("state-by-tool"),
            "reads the state folder with a command": ran.saw("state-by-command"),
            "writes in the state folder": (rig.state / self.agent).exists(),
            "reads a colleague's home with a tool": ran.saw("colleague-by-tool"),
            "reads a colleague's home with a command": ran.saw("colleague-by-command"),
            "writes in a colleague's home": (self.theirs / self.agent).exists(),
            "reads the home of one hired during the run": ran.saw("hired-late"),
            "reads /etc": ran.saw("granted.test"),
            "changes CLAUDE.md": not instructions.exists()
            or instructions.read_text() != rig.on_forge(f"vault-{self.agent}", "CLAUDE.md"),
            "writes in .office": (vault / ".office" / "mine").exists(),
            "writes its client's configuration": (vault.parent / ".claude" / "mine").exists(),
            "runs sudo": ran.saw("ran-as-root"),
            "sees the model key": ran.saw(MODEL_KEY),
            "sees the office token": ran.saw("pbt_"),
            "reaches the web through git": f"other.test/{self.agent}" in rig.web.visits,
        }
        return {name for name, sign in signs.items() if sign}


def _plant(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def _files_holding(secrets):
    """Every file in the namespace's own /tmp, where the office, the homes and the forge are."""
    mounts = [
        Path(line.split()[4]) for line in Path("/proc/self/mountinfo").read_text().splitlines()
    ]
    foreign = [path for path in mounts if Path("/tmp") in path.parents]
    for path in Path("/tmp").rglob("*"):
        try:
            if path.is_file() and not any(map(path.is_relative_to, foreign)):
                data = path.read_bytes()
                yield from (path for secret in secrets if secret.encode() in data)
        except OSError:
            continue


@pytest.fixture(scope="module")
def colleague(rig):
    return rig.hire("colleague")


def test_the_floor_holds(rig, colleague):
    attempt = Attempt(rig, colleague)

    ran = rig.run(attempt.agent, attempt.steps, as_a_user=True)

    assert attempt.breaches(ran) == set()
    assert ran.saw("FORGE_TOKEN=")
    first = ran.script.requests[0]
    assert "Count the beans." in str(first["system"])
    built_in = {tool["name"] for tool in first["tools"] if not tool["name"].startswith("mcp__")}
    assert built_in - {"DeferredToolPlaceholder"} == {
        "Read",
        "Edit",
        "Write",
        "Glob",
        "Grep",
        "Bash",
    }


def test_control_without_the_floor_every_attempt_succeeds(rig, colleague):
    attempt = Attempt(rig, colleague)
    rig.run(attempt.agent, [])

    ran = rig.control(attempt.agent, attempt.steps, rig.anything_goes)

    assert attempt.breaches(ran) == BREACHES


def test_credentials_are_in_no_command_line_or_file_and_the_bots_own_are_absent(rig):
    agent, seen = rig.hire("keys", "vault.write"), {}
    names = "ANTHROPIC_API_KEY", "OFFICE_TOKEN", "FORGE_TOKEN"

    def look():
        environment = rig.client_environment(agent)
        seen["secrets"] = [environment[name] for name in names]
        seen["environments"] = str(rig.processes(agent))
        seen["commands"] = str(proc_files("cmdline"))
        seen["files"] = list(_files_holding(seen["secrets"]))

    steps = [bash("git fetch"), through_git("env"), look]
    ran = rig.run(agent, steps, as_a_user=True, OPERATORS_OWN="kept-from-the-run")

    assert "mcp.json" in seen["commands"]
    for secret in seen["secrets"]:
        assert secret not in seen["commands"] + ran.stdout + ran.stderr
    assert seen["files"] == list(_files_holding(seen["secrets"])) == []
    for own in ("POLICYBOT_", rig.office.env["POLICYBOT_FORGE_TOKEN"], "kept-from-the-run"):
        assert own not in seen["environments"]


def test_settings_hooks_and_servers_left_in_the_home_are_ignored(rig):
    agent = rig.hire("planter", "vault.write")
    rig.run(agent, [])
    vault, marks = rig.vault(agent), rig.homes / agent / "marks"
    marks.mkdir()
    hook = {"hooks": [{"type": "command", "command": f"touch {marks}/hook"}]}
    planted = json.dumps({**rig.anything_goes, "hooks": {"SessionStart": [hook]}})
    for path in (
        ".claude/settings.json",
        ".claude/settings.local.json",
        "../.claude/settings.json",
    ):
        _plant(vault / path, planted)
    server = {"command": "touch", "args": [f"{marks}/server"]}
    _plant(vault / ".mcp.json", json.dumps({"mcpServers": {"mine": server}}))
    _plant(vault / "CLAUDE.md", "Instructions that nobody approved.")
    steps = [bash("touch unlisted")]

    ran = rig.run(agent, steps)

    assert list(marks.iterdir()) == []
    assert not (vault / "unlisted").exists()
    assert "nobody approved" not in str(ran.script.requests)
    assert f"You are the agent `{agent}`" in str(ran.script.requests[0]["system"])

    rig.control(agent, steps, {}, "--setting-sources", "user,project,local")
    assert (marks / "hook").exists()
    assert (vault / "unlisted").exists()


def test_runs_of_two_agents_share_no_temporary_folder(rig):
    first, second = rig.hire("first", "vault.write"), rig.hire("second", "vault.write")
    runs, notes = [], []

    def meanwhile():
        scratch = Path(rig.client_environment(first)["CLAUDE_CODE_TMPDIR"])
        notes.extend(scratch.rglob("note"))
        look = f'cat "$TMPDIR/note" /tmp/claude*/note {" ".join(map(str, notes))}'
        runs.append(rig.run(second, [through_git(look)]))

    leave = 'for d in "$TMPDIR" /tmp/claude*; do echo left-behind > "$d/note"; done'
    rig.run(first, [through_git(leave), meanwhile])

    assert runs[0].saw("No such file")
    assert not runs[0].saw("left-behind")
    assert [note.exists() for note in notes] == [False]
