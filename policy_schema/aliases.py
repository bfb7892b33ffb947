"""Keeps the modules of the first release importable under the names that they had there."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_CLIENT = "bot.forge.gitea.client"
_FOLDERS = {
    "model": "fields layout models policy problems suggest",
    "read": "editing entries json_schema near_misses office_file personnel_file reading "
    "syntax validation walk",
    "catalog": "powers",
    "diff": "agent_diff cautions changes effect narrowing office_diff risk",
    "claude": "compiler launch",
}
# Each old module, with those that hold its names now.
MOVED: dict[str, tuple[str, ...]] = {
    **{
        f"policy_schema.{name}": (f"policy_schema.{folder}.{name}",)
        for folder, names in _FOLDERS.items()
        for name in names.split()
    },
    "policy_schema.document": ("policy_schema.read.document", "policy_schema.model.yaml_text"),
    "policy_schema.layout": ("policy_schema.model.layout", "policy_schema.model.agent_names"),
    "bot.forge.reader": (f"{_CLIENT}.reader",),
    "bot.forge.writer": (f"{_CLIENT}.writer",),
    "bot.forge.transport": (f"{_CLIENT}.transport",),
    "bot.forge.types": ("bot.forge.values", "bot.forge.gitea.values"),
}
# In an old module, the names that have changed since.
_RENAMED = {"policy_schema.agent_diff": {"Side": "AgentState", "Atom": "ChangeKey"}}


class _Aliases:
    """A finder and a loader, as `importlib` asks for them."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for new in map(import_module, MOVED[module.__name__]):
            names = vars(new).items()
            vars(module).update((k, v) for k, v in names if k == "__all__" or k[0] != "_")
        for was, now in _RENAMED.get(module.__name__, {}).items():
            setattr(module, was, getattr(module, now))


def install() -> None:
    sys.meta_path.append(_Aliases())
