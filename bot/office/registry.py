"""Every operation, by name."""

from bot.office import (
    admin,
    approvals,
    artifacts,
    colleagues,
    events,
    hr,
    issues,
    mail,
    pulls,
    reviews,
    run_records,
    runners,
)
from bot.office.operation import Operation

_MODULES = (
    hr,
    approvals,
    mail,
    colleagues,
    pulls,
    reviews,
    issues,
    artifacts,
    admin,
    events,
    runners,
    run_records,
)

OPERATIONS = {
    found.name: found
    for module in _MODULES
    for found in vars(module).values()
    if isinstance(found, Operation)
}
