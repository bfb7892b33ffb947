"""The demo office: Northwind's people and repos on a forge, and the bot's settings for it."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import StrictUndefined, Template

from bot.demo.gitea import Gitea
from bot.demo.mcp_client import Tools
from bot.demo.person import Person
from bot.demo.process import LOOPBACK, free_port, last_words
from bot.demo.server import run_bot
from bot.errors import BotError
from bot.resources import TEMPLATES

DEMO = TEMPLATES / "demo"
ORG = "northwind"
POLICY = f"{ORG}/policy"
WORK = f"{ORG}/northwind-office"

# What a forge that hosts agents should set: without these an agent can rename a protected file
# away, and fork a repo to keep it after its grant is gone.
GITEA_SETTINGS = """\
[git.config]
diff.renames = false
[repository]
ALLOW_FORK_WITHOUT_MAXIMUM_LIMIT = false
"""


@dataclass(frozen=True)
class DemoOffice:
    gitea: Gitea
    alice: Person
    bob: Person
    carol: Person
    pat: Person
    folder: Path
    """For whatever the demo writes. It goes when the demo ends."""
    first_policy: Path
    bot_port: int
    bot_env: dict[str, str] = field(repr=False)
    tools: dict[tuple[str, ...], Tools] = field(default_factory=dict)


def found_office(gitea: Gitea, folder: Path) -> DemoOffice:
    """Northwind before policybot: alice owns the org, carol writes to its repos, pat to one."""
    alice, bob, carol, pat = map(gitea.create_user, ("alice", "bob", "carol", "pat"))
    alice.call("POST", "/orgs", json={"username": ORG, "visibility": "private"})
    for content in sorted((DEMO / "repos").iterdir()):
        repo = f"{ORG}/{content.name}"
        alice.call("POST", f"/orgs/{ORG}/repos", json={"name": content.name, "private": True})
        alice.call("PUT", f"/repos/{repo}/collaborators/carol", json={"permission": "write"})
        carol.commit(repo, files_in(content), message="Start the repo")
    alice.call("PUT", f"/repos/{WORK}/collaborators/pat", json={"permission": "write"})

    port = free_port()
    bot_url = f"http://{LOOPBACK}:{port}"
    first_policy = folder / "policy"
    for name, text in files_in(DEMO / "policy", forge_url=gitea.url, office_url=bot_url).items():
        (first_policy / name).parent.mkdir(parents=True, exist_ok=True)
        (first_policy / name).write_text(text, encoding="utf-8")

    env = {
        "POLICYBOT_FORGE_URL": gitea.url,
        "POLICYBOT_FORGE_TOKEN": gitea.create_user("policybot", admin=True).token,
        "POLICYBOT_REPO": POLICY,
        "POLICYBOT_URL": bot_url,
        "POLICYBOT_WEBHOOK_SECRET": secrets.token_hex(32),
        "POLICYBOT_DATA_DIR": str(folder / "data"),
    }
    return DemoOffice(gitea, alice, bob, carol, pat, folder, first_policy, port, env)


def tools_for(office: DemoOffice, *holder: str) -> Tools:
    """The office's tools, with the token that `policybot token create` mints for these options."""
    if holder not in office.tools:
        minted = run_bot(office.bot_env, "token", "create", *holder)
        if minted.returncode:
            raise BotError(f"policybot token create failed: {last_words(minted.stderr)}")
        office.tools[holder] = Tools(office.bot_env["POLICYBOT_URL"], minted.stdout.strip())
    return office.tools[holder]


def files_in(root: Path, **values: str) -> dict[str, str]:
    """The files under `root` by relative path, each rendered with `values`."""
    return {
        path.relative_to(root).as_posix().removesuffix(".j2"): Template(
            path.read_text(encoding="utf-8"), undefined=StrictUndefined, keep_trailing_newline=True
        ).render(values)
        for path in sorted(root.rglob("*"))
        if path.is_file()
    }
