"""All that the client is started with: the office's plan, fitted to this machine."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bot.errors import BotError
from bot.run_messages import RunPlan
from bot.runs import git, host, network, passed, python, scratch
from bot.runs.office import RunOffice
from policy_schema.claude.launch import BUILT_IN_TOOLS, CONFIG_FOLDER, tightened
from policy_schema.model.layout import is_slug

OFFICE_TOKEN = "OFFICE_TOKEN"
# All of the caller's environment that reaches the client, beside the model's credential and the
# proxy.
_PASSED = ("PATH", "LANG", "LC_ALL", "TZ", "ANTHROPIC_BASE_URL", "NODE_EXTRA_CA_CERTS")
_PRELUDE = "prelude.sh"


@dataclass(frozen=True)
class Launch:
    plan: RunPlan
    settings: dict[str, Any]
    mcp: dict[str, Any]
    # The client runs this text in the sandbox before each command.
    prelude: str
    # Holds the files that the command names. None of them holds a credential.
    folder: Path
    home: Path
    environment: dict[str, str]
    warnings: tuple[str, ...]

    @property
    def vault(self) -> Path:
        return self.home / "vault"

    def command(self, client: str, instructions: Path | None = None) -> list[str]:
        model, most_usd = self.plan.model, self.plan.most_usd
        return [
            *(
                client,
                "-p",
                "--input-format",
                "stream-json",
                "--output-format",
                "stream-json",
                "--verbose",
            ),
            *("--settings", str(self.folder / "settings.json"), "--setting-sources", ""),
            *("--strict-mcp-config", "--mcp-config", str(self.folder / "mcp.json")),
            # A transcript would keep git's token if a command printed it.
            "--no-session-persistence",
            *("--tools", ",".join(BUILT_IN_TOOLS)),
            # With no setting sources the client does not load CLAUDE.md by itself.
            *("--append-system-prompt-file", str(instructions or self.vault / "CLAUDE.md")),
            *(("--model", model) if model else ()),
            *(("--max-budget-usd", f"{most_usd:.6f}") if most_usd else ()),
        ]

    def make_folders(self) -> None:
        for folder, key in ((self.home, "homes_dir"), (self.folder, "state_dir")):
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise BotError(
                    f"cannot create {error.filename} ({error.strerror}); see host.{key} in "
                    "office.yaml"
                ) from None

    def write_files(self) -> Path | None:
        """Returns a stand-in for the vault's CLAUDE.md if the agent is to be told other things."""
        for name, value in {"settings.json": self.settings, "mcp.json": self.mcp}.items():
            (self.folder / name).write_text(json.dumps(value, indent=2), "utf-8")
        (self.folder / _PRELUDE).write_text(self.prelude, "utf-8")
        wanted, own = self.plan.instructions.encode(), self.vault / "CLAUDE.md"
        if own.is_file() and not own.is_symlink() and own.read_bytes() == wanted:
            return None
        (self.folder / "CLAUDE.md").write_bytes(wanted)
        return self.folder / "CLAUDE.md"


def fitted(office: RunOffice, plan: RunPlan, variables: Collection[str] = ()) -> Launch:
    """`variables` are the names that `--pass-env` gave."""
    host.check_hidden(office.private_paths, plan)
    agent, folder = plan.agent, office.files_folder(plan)
    home = Path(plan.host.homes_dir, agent)
    neighbours = {path.name for path in home.parent.glob("*") if is_slug(path.name)} - {agent}
    secrets = (*host.MODEL_CREDENTIALS, OFFICE_TOKEN)
    temporary = str(scratch.folder_for(home).resolve())
    settings = tightened(plan.settings, plan.host, agent, secrets, temporary, neighbours)
    if "sandbox" in settings:
        hosts = settings["sandbox"]["network"]["allowedDomains"]
        hosts += [address for address in host.local_addresses(plan) if address not in hosts]
    server = {
        "type": "http",
        "url": f"{plan.office_url.rstrip('/')}/mcp",
        "headers": {"Authorization": f"Bearer ${{{OFFICE_TOKEN}}}"},
    }
    warnings = list(plan.warnings)
    remote = "office" if plan.by_gateway else "forge"
    if plan.host.sandbox and _bypasses_the_proxy(getattr(plan, f"{remote}_url")):
        warnings.append(
            f"sandboxed git cannot reach {'an' if plan.by_gateway else 'a'} {remote}_url that is "
            f"localhost or a private address; give the {remote} a host name"
        )
    if fault := network.bundle_fault(plan):
        warnings.append(fault)
    environment = network.ca_variables(plan, home) | _environment(home) | git.variables(plan)
    if prelude := python.PRELUDE * plan.runs_python + passed.prelude(variables):
        environment["CLAUDE_ENV_FILE"] = str(folder / _PRELUDE)
    return Launch(
        plan=plan,
        settings=settings,
        mcp={"mcpServers": {"office": server}},
        prelude=prelude,
        folder=folder,
        home=home,
        environment=environment,
        warnings=tuple(warnings),
    )


def _environment(home: Path) -> dict[str, str]:
    return {
        "PATH": os.defpath,
        **{name: os.environ[name] for name in _PASSED if os.environ.get(name)},
        "HOME": str(home),
        "SHELL": "/bin/bash",
        "CLAUDE_CONFIG_DIR": str(home / CONFIG_FOLDER),
        "CLAUDE_CODE_TMPDIR": str(scratch.folder_for(home)),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def _bypasses_the_proxy(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        return ip_address(name).is_private
    except ValueError:
        return name == "localhost"
