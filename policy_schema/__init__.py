"""The pure core: files in, problems and compiled powers out. No network, disk or clock."""

from policy_schema.catalog import CATALOG, OFFICE_TOOLS, Capability
from policy_schema.compiler import Compiled, Context, compile
from policy_schema.models import Budget, Host, Office, Run
from policy_schema.policy import Personnel, Policy, Power, Reading
from policy_schema.problems import Problem
from policy_schema.reading import File, Reader, read_entry, read_personnel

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
