"""Every operation, by name."""

from bot.office import admin, approvals, artifacts, colleagues, hr, issues, mail, pulls, reviews
from bot.office.operation import Operation

OPERATIONS = {
    found.name: found
    for module in (hr, approvals, mail, colleagues, pulls, reviews, issues, artifacts, admin)
    for found in vars(module).values()
    if isinstance(found, Operation)
}
