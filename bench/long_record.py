"""Fills a database with the days of a busy office: `python -m bench.long_record FOLDER DAYS`."""

import sys
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlalchemy import insert

from bench.offline import office_files
from bot.clock import now
from bot.policy_dir import read_folder
from bot.review.waited import gained
from bot.store import Store, steps, uses
from bot.store.ledger import Event
from bot.store.requests import ApprovalRequest
from bot.store.runs import RunRecord
from bot.store.tokens import Token
from policy_schema import Policy, Power

AGENTS, EVENTS_A_DAY = 50, 300


def fill(folder, days):
    policy = read_folder(office_files(folder / "policy", AGENTS)).policy
    policy = replace(policy, office=policy.office.model_copy(update={"forge_access": "gateway"}))
    before, present = Policy(policy.office, {}), now()
    with closing(Store(f"sqlite:///{folder}/policybot.db")) as store, store.begin() as session:
        session.add(steps.PolicyRepo(id=1, repo_id=1, branch="main", salt="salt"))
        session.add(Token(id=1, hash="hash", agent="a0", capabilities=[], created_by="olga"))
        for day in range(days):
            at, agent = present - timedelta(days=days - day, hours=1), f"a{day % AGENTS}"
            toggled = policy.agents[agent].powers ^ {Power("forge.issues", f"r{day % 4}")}
            changed = {agent: replace(policy.agents[agent], powers=toggled)}
            policy = replace(policy, agents={**policy.agents, **changed})
            step = steps.Step(at=at, commit=f"{day:040x}", pull=day + 1)
            step.proposer, step.merged_by = "bob", "alice"
            steps.add(session, step, policy)
            steps.add_origins(session, step, dict.fromkeys(gained(before, policy)))
            before = policy
            _day(session, at + timedelta(seconds=1), agent)
    (folder / "yesterday").write_text(uses.day_of(present - timedelta(days=1)))


def _day(session, at, agent):
    """A window, a suspension, five runs, two uses for each agent, and the events."""
    soon, later = at + timedelta(minutes=15), at + timedelta(minutes=20)
    window = {"kind": "capability.window", "powers": [["forge.read", "r39"]], "hours": 0.25}
    decision = {"state": "approved", "decided_by": "alice", "decided_at": at, "ends_at": soon}
    session.add(
        ApprovalRequest(at=at, agent=agent, reason="A look", entry={}, **window, **decision)
    )
    run = {"agent": agent, "by": "olga", "token_id": 1, "user_id": 1, "outcome": "finished"}
    session.execute(insert(RunRecord), [run | {"started_at": at, "ended_at": soon}] * 5)
    used = [
        {"agent": f"a{n}", "capability": name, "target": target, "first": at, "last": at}
        for n in range(AGENTS)
        for name, target in (("mail.read", ""), ("forge.write", f"r{n % 19}"))
    ]
    session.execute(insert(uses.DailyUse), [row | {"day": uses.day_of(at)} for row in used])
    events = [
        {
            "at": at,
            "kind": "mail.sent",
            "agent": f"a{n % AGENTS}",
            "text": f"a{n % AGENTS} mailed a0",
        }
        for n in range(EVENTS_A_DAY - 2)
    ]
    for kind, moment in (("suspended", soon), ("resumed", later)):
        text = f"{agent} is {kind}"
        events.append({"at": moment, "kind": f"agent.{kind}", "agent": agent, "text": text})
    session.execute(insert(Event), [e | {"actor": "olga", "data": {"thread": 1}} for e in events])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    fill(Path(sys.argv[1]), int(sys.argv[2]))
