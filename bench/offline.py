"""The offline commands as whole processes.

`validate` runs against a script that only imports pydantic and loads the YAML, and `diff` against
`validate`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.measure import Row, medians, timed, with_bytecode

FLOOR = """
import pathlib, sys, yaml
from pydantic import BaseModel
for path in pathlib.Path(sys.argv[1]).rglob("*.yaml"):
    yaml.load(path.read_bytes(), yaml.CSafeLoader)
"""
OFFICE = """\
org: northwind
forge_url: https://git.example.org
office_url: https://office.example.org
approvers: [alice]
repos: [{repos}]
"""
GROUP = "  g{n}: [r{n}, r{other}]\n"
ROLE = """\
  role{n}:
    instructions: Open small pull requests.
    run: {{ mode: dontAsk }}
    budget: {{ daily_usd: 20 }}
    capabilities: [artifact.publish, approval.request, forge.read: {{ groups: [g{n}] }}]
"""
RULE = """\
  rule{n}:
    why: What is in g{n} must not leave.
    never: [{{ forge.read: {{ groups: [g{n}] }} }}, net.egress]
    max_daily_usd: {cap}
"""
PERSONNEL = """\
name: Agent {n}
role: analyst
extends: role{role}
instructions: Summarise the week's merged work for team {n}.
budget: {{ daily_usd: 10, mode: hard_stop }}
capabilities:
  - vault.write
  - mail.read
  - mail.send: {{ to: [a0, a1] }}
  - forge.read: {{ repos: [r{read}] }}
  - forge.write: {{ groups: [g{write}], via: pull_request }}
  - shell
"""


def office_files(folder, agents):
    """Twenty each of groups, roles and rules. Every rule binds, and is half met by some agents."""
    folder.mkdir(exist_ok=True)
    for n in range(agents):
        path = folder / "agents" / f"a{n}" / "personnel.yaml"
        path.parent.mkdir(parents=True)
        path.write_text(PERSONNEL.format(n=n, role=n % 20, read=n % 23, write=n % 19))
    sections = {"repo_groups": GROUP, "roles": ROLE, "rules": RULE}
    text = OFFICE.format(repos=", ".join(f"r{n}" for n in range(40))) + "".join(
        f"{key}:\n" + "".join(each.format(n=n, other=20 + n, cap=20 + n) for n in range(20))
        for key, each in sections.items()
    )
    (folder / "office.yaml").write_text(text)
    return folder


def runner(scratch, peaks, variables=()):
    """Runs Python with some arguments, and adds its peak memory in MiB to `peaks`."""
    env = os.environ | with_bytecode(scratch) | dict(variables)

    def run(*args):
        child = subprocess.Popen(
            [sys.executable, *args], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        with child.stderr:
            said = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, said.decode()
        peaks.append(usage.ru_maxrss / 1024)

    return run


def _commit(folder):
    # Without gc.auto=0, git would pack the objects in the background while they are being read.
    settings = (
        "user.name=Alice",
        "user.email=alice@example.org",
        "commit.gpgsign=false",
        "gc.auto=0",
    )
    git = ["git", "-C", folder, *(part for setting in settings for part in ("-c", setting))]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Edit"]):
        subprocess.run([*git, *command], check=True)


def validate():
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (office_files(Path(scratch, str(n)), n) for n in (1000, 10_000))
        peaks = []
        run = runner(scratch, peaks)
        floor, ours, tenfold = medians(
            lambda: timed(lambda: run("-c", FLOOR, small)),
            lambda: timed(lambda: run("-m", "bot", "validate", small)),
            lambda: timed(lambda: run("-m", "bot", "validate", large)),
            rounds=15,
        )
    yield Row(
        "`validate`, 1,000 agents", f"{ours:.2f} s; script {floor:.2f} s", ours / floor, "x", 1.5
    )
    yield Row("`validate`, 10,000 against 1,000", f"{tenfold:.2f} s", tenfold / ours, "x", 10)
    yield Row("`validate`, 10,000 agents", "peak memory", round(peaks[-1]), " MiB", 300)


def diff():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "policy")
        for agents in (0, 10_000):
            _commit(office_files(folder, agents))
        run = runner(scratch, [])
        floor, ours = medians(
            lambda: timed(lambda: run("-m", "bot", "validate", folder)),
            lambda: timed(lambda: run("-m", "bot", "diff", "HEAD~", "HEAD", "--dir", folder)),
            rounds=5,
        )
    measured = f"{ours:.2f} s; `validate` {floor:.2f} s"
    yield Row("`diff` that hires 10,000 agents", measured, ours / floor, "x", 2.5)
