"""Powers compared: changes, their risk and warnings, and what an unapproved step may narrow."""

from policy_schema.diff.changes import Change, Diff, OfficeChange, Remark
from policy_schema.diff.compare import diff

__all__ = ["Change", "Diff", "OfficeChange", "Remark", "diff"]
