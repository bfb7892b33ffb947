"""The capability catalog. Each capability is defined once, in `builtin`."""

from policy_schema.catalog.builtin import CATALOG, OFFICE_TOOLS
from policy_schema.catalog.capability import Access, Capability, Risk
from policy_schema.catalog.parameters import ANYONE
from policy_schema.catalog.profiles import SHELL_PROFILES

__all__ = ["ANYONE", "CATALOG", "OFFICE_TOOLS", "SHELL_PROFILES", "Access", "Capability", "Risk"]
