"""The pure core: files in, problems and compiled powers out. No network, disk or clock.

The folders are a stack, and each imports only from those below it: `diff`, then `read` and
`claude` side by side, then `catalog`, then `model`.
"""

from importlib import import_module
from types import ModuleType

from policy_schema import aliases
from policy_schema.catalog import CATALOG, OFFICE_TOOLS, Capability
from policy_schema.claude.compiler import Compiled, Context, compile
from policy_schema.model.models import Budget, Host, Office, Run
from policy_schema.model.policy import Personnel, Policy, Power, Reading
from policy_schema.model.problems import Problem
from policy_schema.read.reading import File, Reader, read_entry, read_personnel

__all__ = [
    "CATALOG",
    "OFFICE_TOOLS",
    "Budget",
    "Capability",
    "Compiled",
    "Context",
    "File",
    "Host",
    "Office",
    "Personnel",
    "Policy",
    "Power",
    "Problem",
    "Reader",
    "Reading",
    "Run",
    "compile",
    "read_entry",
    "read_personnel",
]


aliases.install()


def __getattr__(name: str) -> ModuleType:
    """In the release, importing the package was enough to reach its modules."""
    if f"{__name__}.{name}" not in aliases.MOVED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
