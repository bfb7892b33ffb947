"""An office without a forge, whose past is played through the bot's own code on a clock of ours."""

import csv
import hashlib
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from bot.connection import connect
from bot.settings import Settings
from bot.store import requests, steps, suspensions, uses
from bot.store.requests import ApprovalRequest
from bot.trust import recording, resumption, suspension_record
from policy_schema import File, Power, Reader
from tests.forked import run_bot
from tests.release import stored

OFFICE = {
    "org": "northwind",
    "forge_url": "https://git.example.org",
    "office_url": "https://office.example.org",
    "forge_access": "gateway",
    "approvers": ["alice", "bob"],
    "repos": ["Billing", "docs", "wiki"],
    "repo_groups": {"texts": ["docs", "wiki"]},
    "roles": {"writer": {"capabilities": [{"forge.write": {"groups": ["texts"]}}]}},
}


def march(day, hour=0, minute=0):
    return datetime(2025, 3, day, hour, minute, tzinfo=UTC)


class PastOffice:
    def __init__(self, folder, url=None):
        self.env = stored.settings(url or f"sqlite:///{folder}/policybot.db", folder)
        values = {name.removeprefix("POLICYBOT_").lower(): v for name, v in self.env.items()}
        self.bot = connect(Settings.model_validate(values))
        del self.env["POLICYBOT_FORGE_TOKEN"]
        self.now, self.office, self.agents, self.pulls = march(1), dict(OFFICE), {}, 0
        self._reader, self._founded = Reader(), False

    @contextmanager
    def playing(self):
        class Clock(datetime):
            @staticmethod
            def now(zone):
                return self.now

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("bot.clock.datetime", Clock)
            yield self

    def at(self, moment):
        self.now = moment
        return self

    def file(self, agent, *capabilities, **fields):
        self.agents[agent] = {"name": agent, "role": "analyst", "capabilities": list(capabilities)}
        self.agents[agent] |= fields
        return self

    def step(self, **facts):
        texts = {f"agents/{agent}/personnel.yaml": file for agent, file in self.agents.items()}
        data = {p: yaml.dump(t).encode() for p, t in (texts | {"office.yaml": self.office}).items()}
        reading = self._reader.read({p: File(None, len(d), lambda d=d: d) for p, d in data.items()})
        assert reading.policy, reading.errors
        in_force = self.bot.in_force() if self._founded else None
        commit = hashlib.sha1(f"{self.now} {facts}".encode()).hexdigest()
        with self.bot.store.begin() as session:
            session.merge(steps.PolicyRepo(id=1, repo_id=1, branch="main", salt="salt"))
            step = steps.Step(**{"commit": commit} | facts)
            recording.record(session, in_force, step, reading.policy)
        self._founded = True

    def trust(self):
        self.step(merged_by="operator:olga")

    def merge(self, **facts):
        self.pulls += 1
        self.step(**{"pull": self.pulls, "proposer": "bob", "merged_by": "alice"} | facts)

    def ask(self, agent, power, hours, state="approved", by="lena", reason="A look", note=""):
        asked = {"kind": "capability.window", "reason": reason, "entry": {}, "hours": hours}
        request = ApprovalRequest(agent=agent, powers=[list(power)], **asked)
        with self.bot.store.begin() as session:
            requests.add(session, request)
            requests.decide(session, request, state, by, note)

    def close_a_window(self):
        with self.bot.store.begin() as session:
            for window in requests.open_windows(session)[:1]:
                requests.close_window(session, window, "a lead ended it")

    def suspend(self, agent, reason=""):
        entry = suspension_record.record(self.bot, agent, "operator:olga", reason, 5)
        assert not isinstance(entry, str), entry

    def resume(self, agent):
        in_force = self.bot.in_force()
        with self.bot.store.begin() as session:
            if suspensions.remove(session, agent):
                resumption.record(session, in_force, [agent], "operator:otto")

    def use(self, agent, *power):
        with self.bot.store.begin() as session:
            uses.note(session, agent, Power(*power), self.now, self.now)

    def wait(self, **length):
        self.now += timedelta(**length)

    def cli(self, *args):
        return run_bot(self.env, *map(str, args))


def rows(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
