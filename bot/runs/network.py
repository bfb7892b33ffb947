"""What a run is told about the way out of this machine: its proxy, and whom to trust for TLS."""

import os
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from bot.run_messages import RunPlan
from bot.runs import host, scratch
from policy_schema.claude.compiler import CA_TRUST

# The compiled settings hold SSL_CERT_FILE and GIT_SSL_CAINFO. These tools look elsewhere.
CA_VARIABLES = (
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "CARGO_HTTP_CAINFO",
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_variables(plan: RunPlan) -> dict[str, str]:
    """The caller's proxy, in both spellings. An address may hold a password."""
    given = getproxies_environment()
    found = {
        scheme: proxy if "://" in proxy else f"http://{proxy}"
        for scheme in ("https", "http")
        if (proxy := given.get(scheme) or given.get("all"))
    }
    if not found or given.get("no") == "*":
        return {}
    # A proxy cannot reach what is on this machine, and should not be sent the tokens for it.
    names = (urlsplit(url).hostname or "" for url in (plan.forge_url, plan.office_url))
    direct = [*given.get("no", "").replace(",", " ").split(), *_LOOPBACK]
    found["no"] = ",".join(dict.fromkeys([*direct, *filter(host.is_this_machine, names)]))
    return {
        spelling: value
        for scheme, value in found.items()
        for spelling in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")
    }


def ca_variables(plan: RunPlan, home: Path) -> dict[str, str]:
    """The variables that point tools at `host.ca_bundle`.

    Empty if commands cannot read that file, since pip would then trust no certificate at all.
    """
    if plan.host.os != "linux" or bundle_fault(plan):
        return {}
    return {**dict.fromkeys(CA_VARIABLES, plan.host.ca_bundle), "WGETRC": str(_wgetrc(home))}


def tell_wget(plan: RunPlan, home: Path) -> None:
    """Names the CA bundle in a settings file, because wget has no variable for it."""
    _wgetrc(home).write_text(f"ca_certificate = {plan.host.ca_bundle}\n", "utf-8")


def _wgetrc(home: Path) -> Path:
    return scratch.folder_for(home) / "wgetrc"


def bundle_fault(plan: RunPlan) -> str | None:
    machine = plan.host
    if machine.os != "linux":
        return None
    if not os.access(machine.ca_bundle, os.R_OK) or not Path(machine.ca_bundle).is_file():
        return f"host.ca_bundle names {machine.ca_bundle}, which is no readable file"
    # Claude Code hides the last three by itself.
    hidden = machine.state_dir, machine.homes_dir, "/etc", "/home", "/root", "/srv"
    for path in (Path(machine.ca_bundle), Path(machine.ca_bundle).resolve()):
        is_open = any(map(path.is_relative_to, CA_TRUST["linux"]))
        if machine.sandbox and not is_open and any(map(path.is_relative_to, hidden)):
            return f"the sandbox hides {path} from commands; put host.ca_bundle in /etc/ssl/certs"
    return None
