"""Powers compared: changes, their risk and warnings, and what an unapproved step may narrow."""

from policy_schema.diff.changes import Change, Diff, OfficeChange, Remark
from policy_schema.diff.compare import diff
from policy_schema.diff.compare import terms as terms  # The release had it here.

__all__ = ["Change", "Diff", "OfficeChange", "Remark", "diff"]
