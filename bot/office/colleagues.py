"""The tools of `office.read`."""

from collections import Counter

from bot.office.operation import Arguments, Call, Result, operation
from bot.store import runs, threads


@operation("GET", "/colleagues")
def colleagues_list(call: Call, args: Arguments) -> Result:
    """List the office's agents, with each one's role and status."""
    return {"colleagues": _colleagues(call)}


@operation("GET", "/overview")
def office_overview(call: Call, args: Arguments) -> Result:
    """Show each agent with its status, whether it is running now, and how much open mail it has."""
    with call.bot.store.begin() as session:
        mail = threads.open_counts(session)
        running = runs.running(session)
    agents = [
        {**agent, "running": agent["agent"] in running, "open_mail": mail.get(agent["agent"], 0)}
        for agent in _colleagues(call)
    ]
    statuses = Counter(agent["status"] for agent in agents)
    return {
        "org": call.in_force.office.org,
        "statuses": dict(statuses),
        "agents": agents,
    }


def _colleagues(call: Call) -> list[Result]:
    return [
        {
            "agent": slug,
            "name": personnel.name,
            "role": personnel.role,
            "status": call.in_force.status(slug),
        }
        for slug, personnel in sorted(call.in_force.policy.agents.items())
    ]
