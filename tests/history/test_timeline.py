"""The replay gives, for any moment, what the bot itself answered at that moment."""

import random
from contextlib import closing
from dataclasses import replace

import pytest

from bot.trust import timeline
from bot.trust.holdings import holdings
from bot.trust.who_can import answer
from policy_schema.catalog.powers import minimal
from tests.e2e.office import reads, writes
from tests.history.office import OFFICE, PastOffice, march

AGENTS = "ada", "ben", "cleo"
# A file takes at most one of each line.
ENTRIES = (
    (reads("billing"), reads("docs"), {"forge.read": {"groups": ["texts"]}}),
    (writes("Billing"), writes("docs", "billing")),
    ({"net.egress": ["*.example.org"]}, {"net.egress": ["api.example.org"]}),
    ("mail.read",),
)
LENT = ("forge.write", "billing"), ("forge.read", "wiki"), ("net.egress", "api.example.org")


def act(office, dice):
    agent = dice.choice(AGENTS)
    hired = agent in office.agents
    match dice.choice(["edit"] * 4 + ["lend", "resume"] * 3 + ["close", "stop", "fire", "group"]):
        case "edit":
            fields = dice.choice([{}, {}, {}, {"extends": "writer"}, {"status": "suspended"}])
            office.file(agent, *map(dice.choice, dice.sample(ENTRIES, dice.randrange(5))), **fields)
            office.merge(merged_by=dice.choice(["alice", "bob"]))
        case "lend" if office.bot.in_force().is_active(agent):
            office.ask(agent, dice.choice(LENT), dice.choice([0.5, 2, 9]), by=f"lead{office.pulls}")
        case "close":
            office.close_a_window()
        case "stop" if hired:
            office.suspend(dice.choice([agent, agent, None]))
        case "resume":
            office.resume(agent)
        case "fire" if hired:
            del office.agents[agent]
            office.step(unapproved="it was pushed, not merged")
        case "group":
            office.office["repo_groups"] = {"texts": dice.sample(OFFICE["repos"], 2)}
            office.trust()


def truth(office):
    """Each agent's powers, its standing ones with their approvals, and its windows' approvers."""
    in_force = office.bot.in_force()
    with office.bot.store.begin() as session:
        return (
            {agent: minimal(in_force.powers(agent)) for agent in AGENTS},
            {
                credit(held)
                for agent in in_force.policy.agents
                for held in holdings(session, replace(in_force, windows={}), agent)
            },
            {(h.agent, h.power) for a in in_force.windows for h in holdings(session, in_force, a)},
        )


def credit(held):
    return held.agent, held.power, held.file, held.via, held.pull, held.commit, held.approved_by


def check(found, expected):
    powers, standing, with_windows = expected
    assert {a: minimal(h.power for h in found if h.agent == a) for a in AGENTS} == powers
    assert sorted(credit(held) for held in found if not held.until) == sorted(standing)
    assert with_windows <= {(held.agent, held.power) for held in found}


@pytest.mark.parametrize("seed", range(3))
def test_every_span_and_moment_agrees_with_what_was_in_force(seed, tmp_path):
    dice, office, seen = random.Random(seed), PastOffice(tmp_path), {}
    with closing(office.bot):
        with office.playing():
            office.at(march(1, 20)).trust()
            for _ in range(70):
                # Half hours, so that changes often fall on a window's end and on a span's.
                office.wait(minutes=30 * dice.randint(1, 3))
                act(office, dice)
                seen[office.now] = truth(office)
        moments = list(seen)
        spans = [(march(1), march(20)), *(sorted(dice.choices(moments, k=2)) for _ in range(5))]
        for start, end in spans:
            with office.bot.store.snapshot() as session:
                periods = list(timeline.periods(session, start, end))
            assert [p.end for p in periods] == sorted(p.end for p in periods)
            assert all(start <= p.start <= p.end <= end for p in periods)
            for at in (moment for moment in moments if start <= moment <= end):
                held = [p.holding for p in periods if p.start <= at and (at < p.end or not p.ended)]
                check(held, seen[at])
        for at in dice.sample(moments, 4):
            names = "forge.read", "net.egress", "mail.read"
            answers = [answer(office.bot, name, at.isoformat()) for name in names]
            check([held for each in answers for held in each.holders], seen[at])
    assert len({frozenset(standing) for _, standing, _ in seen.values()}) > 10


def test_a_clock_that_was_set_back_hides_no_power(tmp_path):
    office = PastOffice(tmp_path)
    with closing(office.bot):
        with office.playing():
            office.at(march(1, 12)).file("ada").trust()
            office.at(march(2, 12)).file("ada", "mail.read").merge()
            office.at(march(2, 10)).file("ada", "office.read").merge()
        with office.bot.store.snapshot() as session:
            periods = list(timeline.periods(session, march(1), march(3)))
    assert [(p.holding.capability, p.start, p.end) for p in periods] == [
        ("mail.read", march(2, 12), march(2, 12)),
        ("office.read", march(2, 12), march(3)),
    ]
