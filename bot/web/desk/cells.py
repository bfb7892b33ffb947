"""One agent's row of the Access grid: a cell for each repo, MCP server and capability."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from bot.last_use import LastUse
from bot.store.current import InForce
from bot.web.desk.agent import sentences
from bot.web.desk.forge_access import RANK, ForgeAccess, ShownAccess
from policy_schema import CATALOG, Power
from policy_schema.catalog.globs import glob_in, repo_in
from policy_schema.catalog.mcp import MCP_USE, server_and_tool
from policy_schema.catalog.powers import by_capability, effective, holds, is_glob, minimal
from policy_schema.catalog.profiles import in_short
from policy_schema.model.layout import vault_name

REPO, SERVER = "repo:", "mcp:"
# One column for all of them, since a team may have every repo.
VAULTS = "vaults"


@dataclass(frozen=True)
class Cell:
    # What the policy gives, in short and as a sentence.
    text: str = ""
    title: str = ""
    window: bool = False
    targets: list[str] = field(default_factory=list)
    used: datetime | None = None
    # `used` is only a fetch, where the agent may do more.
    fetched: bool = False
    # For a repo or a vault.
    access: ShownAccess | None = None


def column_of(power: Power) -> str:
    if power.capability == MCP_USE:
        return SERVER + server_and_tool(power.target)[0]
    if CATALOG[power.capability].grant:
        return REPO + repo_in(power.target).lower()
    return power.capability


def columns_of(in_force: InForce, forge: ForgeAccess, agent: str) -> set[str]:
    """Those in which the policy or the forge gives it something."""
    columns = set(map(column_of, in_force.powers(agent)))
    for repo in forge.repos_of(agent) - {vault_name(agent)}:
        column = VAULTS if forge.is_vault(repo) else REPO + repo
        if column not in columns and forge.of(agent, repo).is_held:
            columns.add(column)
    return columns


def cells_of(
    in_force: InForce, forge: ForgeAccess, agent: str, columns: set[str], used: LastUse
) -> dict[str, Cell]:
    standing = effective(in_force.policy.agents[agent], in_force.office)
    by_column: dict[str, list[Power]] = {}
    for power in sorted(minimal(in_force.powers(agent))):
        by_column.setdefault(column_of(power), []).append(power)
    cells = {
        column: Cell(
            _in_short(column, held),
            "Can " + "; ".join(sentences(in_force.office, frozenset(held), agent)),
            not all(holds(standing, power) for power in held),
            _targets(column, held),
            max(filter(None, map(used.of, held)), default=None),
        )
        for column, held in by_column.items()
    }
    for column in (column for column in columns if column.startswith(REPO)):
        repo, cell = column.removeprefix(REPO), cells.get(column, Cell())
        if cell.used is None and (at := used.of(Power("forge.read", repo))):
            cell = replace(cell, used=at, fetched=bool(cell.text))
        cells[column] = replace(cell, access=forge.of(agent, repo))
    if (cell_of_vault := cells.get("vault.write")) is not None:
        cells["vault.write"] = replace(cell_of_vault, access=forge.of(agent, vault_name(agent)))
    if VAULTS in columns:
        cells |= _others_vaults(forge, agent)
    return cells


def _others_vaults(forge: ForgeAccess, agent: str) -> dict[str, Cell]:
    """The widest stands for all."""
    vaults = (r for r in forge.repos_of(agent) - {vault_name(agent)} if forge.is_vault(r))
    held = {v: access for v in sorted(vaults) if (access := forge.of(agent, v)).is_held}
    if not held:
        return {}
    widest = max(held.values(), key=lambda access: RANK[access.level or "none"])
    return {VAULTS: Cell(targets=list(held), access=widest)}


def _in_short(column: str, held: list[Power]) -> str:
    if column.startswith(REPO):
        # Write, or review and issues, or all three. Each includes read.
        return ", ".join(name.removeprefix("forge.") for name in by_capability(frozenset(held)))
    return f"{len(held)} tool{'s' * (len(held) > 1)}" if column.startswith(SERVER) else "yes"


def _targets(column: str, held: list[Power]) -> list[str]:
    if column.startswith(REPO):
        return [glob_in(power.target) for power in held if is_glob(power)]
    if column.startswith(SERVER):
        return [server_and_tool(power.target)[1] for power in held]
    targets = [power.target for power in held if power.target]
    return in_short(targets) if column == "shell" else targets
