import os
import re
import signal
import socket
import subprocess
import sys
from subprocess import CompletedProcess

import httpx
import pytest
import typer

from bot.cli.demo import demo as demo_command
from bot.demo import checking, story
from bot.demo.mcp_client import Tools
from bot.demo.process import LOOPBACK, free_port, wait_for
from bot.errors import BotError


def test_it_ignores_the_users_settings_and_keep_prints_logins_that_work(start_demo, tmp_path):
    """test_packaging.py plays it without `--keep`."""
    own_database = tmp_path / "own.db"
    (tmp_path / "gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
    demo = start_demo(
        "--keep",
        POLICYBOT_DATABASE_URL=f"sqlite:///{own_database}",
        GIT_CONFIG_GLOBAL=str(tmp_path / "gitconfig"),
    )
    demo.wait_until_it_says("Press Ctrl-C")
    assert "Receipt" in demo.output
    assert demo.output.count(": refused") == 8
    assert "tags are pushed by people" in demo.output
    assert "breaks the rule orders-stay-in" in demo.output
    assert "Fix: Write `vault.write`" in demo.output
    assert "capability.window.closed" in demo.output
    assert "hr has not used artifact.publish" in demo.output
    assert "analyst has not used" not in demo.output
    assert not own_database.exists()

    addresses = dict(re.findall(r"^  (\w[\w ]*?) +(http://\S+)$", demo.output, re.MULTILINE))
    section = demo.output.split("Logins and passwords\n")[1].split("\n\n")[0]
    logins = dict(line.split()[:2] for line in section.splitlines())
    assert set(logins) == {"alice", "bob", "carol", "pat", "forgeadmin", "agent-analyst"}

    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        assert browser.get(f"{addresses['Bot']}/healthz").status_code == 200
        assert "Sign in with the forge" in browser.get(addresses["Desk"]).text
        work = httpx.URL(addresses["Forge"]).join(f"/api/v1/repos/{story.WORK}")
        for login in logins.keys() - {"bob"}:
            assert browser.get(work, auth=(login, logins[login])).status_code == 200, login
        assert browser.get(addresses["Policy repo"]).status_code == 404
        browser.post(addresses["Forge"], data={"user_name": "bob", "password": logins["bob"]})
        assert browser.get(addresses["Policy repo"]).status_code == 200
    tokens = dict(re.findall(r"^  (\w+) +(pbt_\S+)$", demo.output, re.MULTILINE))
    assert addresses["MCP"] == f"{addresses['Bot']}/mcp"
    for holder, tool in (
        ("hr", "hr_propose_hire"),
        ("analyst", "approval_request"),
        ("alice", "approval_decide"),
    ):
        assert tool in Tools(addresses["Bot"], tokens[holder]).names()
    hint = re.search(r"In another shell: (.+)", demo.output)[1]
    assert subprocess.run(["/bin/sh", "-c", hint], env={}).returncode == 0

    os.killpg(demo.process.pid, signal.SIGINT)
    demo.assert_ends_cleanly(0)


def test_a_demo_that_is_terminated_half_way_cleans_up(start_demo):
    demo = start_demo()
    demo.wait_until_it_says("ok policybot serve")
    assert len(demo.processes()) >= 3

    demo.process.terminate()
    demo.assert_ends_cleanly(130)


def test_a_demo_that_is_killed_takes_its_gitea_with_it(start_demo):
    demo = start_demo()
    demo.wait_until_it_says("ok start Gitea")
    assert len(demo.processes()) >= 2

    demo.process.kill()
    wait_for(lambda: not demo.processes(), "the demo's processes to end", 20)


def test_a_gitea_binary_that_is_missing_gives_one_clear_line(start_demo):
    demo = start_demo(POLICYBOT_GITEA_BIN="/no/such/gitea")

    demo.assert_ends_cleanly(2)
    assert "POLICYBOT_GITEA_BIN is /no/such/gitea" in demo.output


def download_through(port, cache):
    proxy = f"http://{LOOPBACK}:{port}"
    return {
        "POLICYBOT_GITEA_BIN": "",
        "XDG_CACHE_HOME": str(cache),
        **dict.fromkeys(["HTTPS_PROXY", "https_proxy"], proxy),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], ""),
    }


def test_a_download_that_fails_says_what_to_do(start_demo, tmp_path):
    demo = start_demo(**download_through(free_port(), tmp_path))

    demo.assert_ends_cleanly(2)
    assert "Could not install Gitea 1.25.5" in demo.output
    assert "POLICYBOT_GITEA_BIN" in demo.output


def test_a_download_that_is_interrupted_leaves_nothing_in_the_cache(start_demo, tmp_path):
    with socket.create_server((LOOPBACK, 0)) as proxy:
        proxy.settimeout(120)
        demo = start_demo(**download_through(proxy.getsockname()[1], tmp_path))
        with proxy.accept()[0]:
            demo.process.terminate()
            demo.assert_ends_cleanly(130)

    assert {path.name for path in (tmp_path / "policybot").iterdir()} <= {"install.lock"}


def test_a_gitea_that_does_not_start_is_quoted(start_demo, tmp_path):
    broken = tmp_path / "gitea"
    broken.write_text("#!/bin/sh\necho 'no such database driver' >&2\nexit 1\n")
    broken.chmod(0o755)
    demo = start_demo(POLICYBOT_GITEA_BIN=str(broken))

    demo.assert_ends_cleanly(2)
    assert "Gitea did not start: no such database driver" in demo.output


@pytest.mark.server
def test_the_demo_fails_when_the_agent_can_push_main(monkeypatch, capsys, quick_demo):
    hire = story.hire

    def hire_and_unprotect(office, screen):
        hire(office, screen)
        # Without its token the bot cannot put the rule back before the agent pushes.
        locked = {"login_name": "policybot", "prohibit_login": True}
        office.gitea.admin.call("PATCH", "/admin/users/policybot", json=locked)
        office.alice.call("DELETE", f"/repos/{story.WORK}/branch_protections/main")

    monkeypatch.setattr(story, "hire", hire_and_unprotect)
    with quick_demo(), pytest.raises(typer.Exit) as stopped:
        demo_command()

    assert stopped.value.exit_code == 1
    assert "FAILED it pushes the same commit to main" in capsys.readouterr().out


@pytest.mark.parametrize(
    "attempt",
    [
        CompletedProcess([], 128, "", "fatal: Authentication failed"),
        httpx.Response(404, json={"message": "not found"}),
    ],
)
def test_a_refusal_for_another_reason_does_not_count(attempt):
    with pytest.raises(BotError, match="but not with"):
        checking.refusal(attempt, "not allowed")


@pytest.mark.server
def test_two_processes_can_install_gitea_at_once(tmp_path):
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "POLICYBOT_GITEA_BIN": ""}
    install = "from bot.demo.install import gitea_binary; print(gitea_binary())"
    both = [
        subprocess.Popen([sys.executable, "-c", install], env=env, stdout=subprocess.PIPE)
        for _ in range(2)
    ]

    (binary,) = {each.communicate()[0].strip() for each in both}
    assert [each.returncode for each in both] == [0, 0]
    assert b"1.25.5" in subprocess.check_output([binary, "--version"])
