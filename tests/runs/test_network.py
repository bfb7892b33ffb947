"""Runs behind a proxy, and under a company's own certificate authority."""

import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from bot.runs import network
from policy_schema import Host
from tests.core.samples import OFFICE
from tests.runs.namespace import WEB_ADDRESS
from tests.runs.proxy import serve_proxy
from tests.runs.rig import bash, proc_files, through_git, tool


@pytest.fixture(scope="module")
def surfer(rig):
    return rig.hire("surfer", "vault.write", "office.read", {"net.egress": ["granted.test"]})


def test_a_run_goes_through_the_proxy_to_what_is_granted_and_never_sees_its_password(rig, surfer):
    model = urlsplit(os.environ["ANTHROPIC_BASE_URL"])
    # Only the proxy knows where model.test is.
    places = {f"model.test:{model.port}": (model.hostname, model.port)}
    places |= {f"{name}.test:443": (WEB_ADDRESS, 443) for name in ("granted", "other")}
    lines = []
    with serve_proxy(places) as proxy:
        env = {"ALL_PROXY": proxy.url, "HTTPS_PROXY": proxy.url, "NO_PROXY": "127.0.0.1"}
        ran = rig.run(
            surfer,
            [
                bash("curl -sS https://granted.test/by-proxy"),
                bash("curl -sS https://other.test/by-proxy"),
                bash("git ls-remote origin"),
                tool("colleagues_list"),
                through_git("env"),
                lambda: lines.extend(proc_files("cmdline").values()),
            ],
            as_a_user=True,
            ANTHROPIC_BASE_URL=f"http://model.test:{model.port}",
            **env,
        )
        shown = rig.finish(rig.model.script([]), rig.command("run", surfer, "--dry-run", **env))

    assert proxy.asked == {f"model.test:{model.port}", "granted.test:443"}
    assert {visit for visit in rig.web.visits if "by-proxy" in visit} == {"granted.test/by-proxy"}
    assert ran.saw("refs/heads/main")
    assert surfer in ran.script.answer_to(tool("colleagues_list"))
    assert ran.saw("GIT_AUTHOR_NAME=")
    assert not ran.saw(proxy.password)
    assert proxy.password not in "".join([ran.stdout, ran.stderr, shown.stdout, *lines])
    assert shown.status == 0


def test_a_proxy_that_the_client_cannot_use_is_reported_without_its_password(rig, surfer):
    # The bot itself has no use for it: its forge is plain HTTP.
    env = {"HTTPS_PROXY": "http://staff:hunter2@127.0.0.1:1"}
    client = rig.office.folder / "complaining-client"
    client.write_text('#!/bin/sh\necho 99.0.0\necho "cannot use $HTTPS_PROXY" >&2\n')
    client.chmod(0o755)

    ran = rig.run(surfer, [], status=2, POLICYBOT_CLAUDE_BIN=str(client), **env)

    assert "cannot use http://staff:***@127.0.0.1:1" in ran.stderr


def test_the_hosts_bundle_reaches_the_tools_that_bring_their_own(rig, surfer):
    site, bundle = "https://granted.test", rig.office.fields["host"]["ca_bundle"]
    steps = [bash(f"curl -sS {site}/curl"), bash(f"wget -O - {site}/wget"), through_git("env")]

    ran = rig.run(surfer, steps, NODE_EXTRA_CA_CERTS="")

    lines = ran.script.answer_to(steps[-1]).splitlines()
    told = {line.partition("=")[0]: bundle for line in lines if line.endswith(f"={bundle}")}
    assert told.keys() >= {"NODE_EXTRA_CA_CERTS", "npm_config_cafile", "CARGO_HTTP_CAINFO"}
    # Outside the sandbox, which hides a Python that is installed in someone's home.
    for arguments in (
        ["-m", "pip", "download", "--retries=0", f"--index-url={site}/pip", "none"],
        ["-c", f"import requests; requests.get('{site}/requests')"],
    ):
        subprocess.run([sys.executable, *arguments], env=told | {"PIP_NO_CACHE_DIR": "1"})
    reached = {f"granted.test/{path}" for path in ("curl", "wget", "pip/none/", "requests")}
    assert reached <= rig.web.visits


def test_a_bundle_that_commands_cannot_read_is_named_and_not_forced_on_them(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/ca.pem").touch()
    (tmp_path / "link.pem").symlink_to("state/ca.pem")
    for name, fault in {"none.pem": "no readable file", "link.pem": "the sandbox hides"}.items():
        host = Host(state_dir=f"{tmp_path}/state", ca_bundle=f"{tmp_path}/{name}")
        office = OFFICE.model_copy(update={"host": host})

        assert fault in network.bundle_fault(office)
        assert network.ca_variables(office, tmp_path) == {}
