"""Random offices with roles, groups, rules and owners, checked against a plain second reading."""

import random
from copy import deepcopy
from dataclasses import replace

import pytest
import yaml

from policy_schema import Context, File, Reader, compile, read_entry
from policy_schema.catalog.branches import matches, pushable
from policy_schema.catalog.mcp import listed_targets
from policy_schema.catalog.powers import effective, targets
from policy_schema.diff import diff
from policy_schema.diff.effect import assess, narrow
from policy_schema.diff.forge_access import ending_windows
from policy_schema.diff.rules import must_end, refusals
from policy_schema.diff.rules_and_owners import rule_and_owner_changes

REPOS, GROUPS, ROLES, SLUGS = ["a", "b", "c", "d"], ["g", "h"], ["r", "s"], ["x", "y"]
HOSTS = ["p.example.org", "q.example.org", "*.example.org"]
FORGE = ["forge.read", "forge.write", "forge.review", "forge.issues"]
GLOBS = ["a/**", "a/*", "A/*", "**"]
TOOLS = ["m/get", "m/put", "n/get"]
SERVERS = {"m": {"tools": ["get", "put"]}, "n": {"tools": ["get"]}}
ACCESS = ["direct", "gateway"]
BASE = {
    "org": "acme",
    "forge_url": "https://git.example.org",
    "office_url": "https://office.example.org",
    "approvers": ["alice"],
    "mcp_servers": SERVERS,
}


class Random(random.Random):
    def some(self, items, least=0, most=2):
        return self.sample(items, self.randint(least, min(most, len(items))))

    def repos(self):
        lists = {"repos": self.some(REPOS, 1), "groups": self.some(GROUPS, 1)}
        return {key: lists[key] for key in self.some(list(lists), 1)}

    def entry(self, name):
        if name == "net.egress":
            return {name: self.some(HOSTS, 1)}
        if name == "mcp.use":
            return {name: self.some(TOOLS, 1)}
        return {name: self.repos()} if name in FORGE else name

    def entries(self, least=0):
        names = self.some([*FORGE, "net.egress", "mcp.use", "hr.propose"], least, 3)
        entries = {name: self.entry(name) for name in names}
        if "forge.write" in entries:
            entries["forge.write"]["forge.write"]["branches"] = self.some(GLOBS)
        return list(entries.values())

    def settings(self):
        values = {
            "instructions": self.choice(["Go.", "Stop."]),
            "run": self.choice([{"mode": "dontAsk"}, {"model": "opus"}]),
            "budget": {"daily_usd": self.choice([5, 20]), "mode": "hard_stop"},
        }
        chosen = {key: values[key] for key in self.some(list(values), 1, 3)}
        return chosen | {"capabilities": self.entries()}

    def agent(self):
        status = self.choice(["active"] * 5 + ["suspended"])
        extends = {"extends": self.choice(ROLES)} if self.random() < 0.7 else {}
        return {"name": "N", "role": "R", "status": status, **extends, **self.settings()}

    def rule(self):
        if self.random() < 0.25:
            return {"max_daily_usd": self.choice([10, 30])}
        first = self.entry(self.choice([*FORGE, "forge.read"]))
        way_out = self.choice(["net.egress", "mcp.use"])
        second = self.choice([way_out, self.entry(way_out), "hr.propose", "forge.write"])
        return {"never": [first, second], "except": self.some(SLUGS, 0, 1)}

    def company(self):
        office = BASE | {
            "repos": REPOS,
            "repo_groups": {name: self.some(REPOS) for name in GROUPS},
            "roles": {name: self.settings() for name in ROLES},
            "rules": {},
            "forge_access": self.choice(ACCESS),
        }
        return office, {slug: self.agent() for slug in SLUGS}

    def edit(self, office, agents):
        office, agents = deepcopy((office, agents))
        for _ in range(self.choice([1, 1, 2])):
            slug, kind = self.choice(SLUGS), self.randrange(11)
            if kind == 0:
                office["repo_groups"][self.choice(GROUPS)] = self.some(REPOS)
            elif kind == 1:
                office["roles"][self.choice(ROLES)] = self.settings()
            elif kind in (2, 3):
                office["rules"][self.choice("mn")] = self.rule()
            elif kind == 4:
                office["rules"].pop(self.choice("mn"), None)
            elif kind == 5:
                office["owners"] = [{**self.repos(), "people": [self.choice(["pat", "sam"])]}]
            elif kind == 6:
                agents[slug]["capabilities"] = agents[slug]["capabilities"][1:]
            elif kind == 7:
                office["forge_access"] = self.choice(ACCESS)
            elif kind == 8:
                office["mcp_servers"] = SERVERS | {"m": {"tools": self.some(["get", "put"], 1)}}
            else:
                agents[slug] = self.agent()
        return office, agents


def reading(office, agents, in_force=None):
    files = {"office.yaml": office} | {f"agents/{s}/personnel.yaml": a for s, a in agents.items()}
    data = {path: yaml.dump(value, Dumper=_NoAliases).encode() for path, value in files.items()}
    blobs = {path: File(None, len(d), lambda d=d: d) for path, d in data.items()}
    return Reader().read(blobs, in_force)


class _NoAliases(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


def spelled(entry, office):
    """An entry's name and targets, with no group left. None stands for a bare name."""
    if isinstance(entry, str):
        return entry, None
    ((name, given),) = entry.items()
    if name not in FORGE:
        return name, set(given)
    grouped = (repo for group in given.get("groups", ()) for repo in office["repo_groups"][group])
    return name, {*given.get("repos", ()), *grouped}


def globs_on(repo, slug, agent, office):
    role = office["roles"].get(agent.get("extends"), {})
    return {
        glob
        for entry in role.get("capabilities", []) + agent["capabilities"]
        if "forge.write" in entry and repo in spelled(entry, office)[1]
        for glob in (f"{slug}/**", *entry["forge.write"]["branches"])
    }


def twin(agent, office):
    """Without `branches`, since one entry cannot give its repos different globs."""
    role = office["roles"].get(agent.get("extends"), {})
    united = {}
    for entry in role.get("capabilities", []) + agent["capabilities"]:
        name, targets = spelled(entry, office)
        united[name] = None if targets is None else targets | united.get(name, set())
    entries = [
        name if to is None else {name: {"repos": sorted(to)} if name in FORGE else sorted(to)}
        for name, to in united.items()
        if to != set()
    ]
    texts = "\n\n".join(part["instructions"] for part in (role, agent) if "instructions" in part)
    flat = role | agent | {"capabilities": entries, "instructions": texts}
    return {key: value for key, value in flat.items() if key != "extends"}


@pytest.mark.parametrize("seed", range(5))
def test_a_policy_with_roles_and_groups_compiles_as_its_spelled_out_twin(seed):
    choose = Random(seed)
    for _ in range(40):
        office, agents = choose.company()
        short = reading(office, agents).policy
        flat = BASE | {"repos": REPOS, "forge_access": office["forge_access"]}
        long = reading(flat, {s: twin(a, office) for s, a in agents.items()})
        for slug, agent in agents.items():
            powers = short.agents[slug].powers
            plain = frozenset(power for power in powers if ":" not in power.target)
            assert replace(short.agents[slug], powers=plain) == long.agents[slug]
            for repo in REPOS:
                assert set(pushable(powers, slug, repo)) == globs_on(repo, slug, agent, office)
        assert all(":" in t for change in diff(long.policy, short).changes for t in change.targets)
        for slug in SLUGS:
            context = Context(SLUGS)
            assert compile(short.agents[slug], short.office, context) == compile(
                long.agents[slug], long.office, context
            )


def broken_rules(office, agents, windows):
    """The design's sentences, applied one by one."""
    office = office.model_dump(mode="json")

    def forbids(entry, power):
        name, targets = spelled(entry, office)
        if power.capability not in (FORGE if name == "forge.read" else [name]):
            return False
        wild = name == "net.egress" and HOSTS[-1] in {power.target, *(targets or ())}
        return targets is None or power.target in targets or wild

    for name, rule in office["rules"].items():
        for slug, agent in agents.items():
            if not agent.active or slug in rule["except"]:
                continue
            powers = agent.powers.union(*(lent for holder, lent in windows if holder == slug))
            if rule["never"] and all(any(forbids(e, p) for p in powers) for e in rule["never"]):
                yield name, slug
            cap = rule["max_daily_usd"]
            if cap is not None and not (agent.budget and agent.budget.daily_usd <= cap):
                yield name, slug


def pushes(policy):
    return {
        (slug, repo, branch)
        for slug, agent in policy.agents.items()
        for repo in REPOS
        for glob in pushable(effective(agent, policy.office), slug, repo)
        for branch in ("a/b", "a/b/c", "A/b", "b", f"{slug}/b")
        if matches(glob, branch)
    }


def lent_to(slug, windows):
    return frozenset().union(*(lent for holder, lent in windows if holder == slug))


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_merges_pushes_and_windows_leaves_a_rule_broken(seed):
    choose, seen = Random(seed), set()
    files = choose.company()
    main = reading(*files)
    in_force, windows = main.policy, []
    for _ in range(250):
        before, step = in_force, choose.choice(["merge"] * 5 + ["push", "window", "window", "end"])
        if step == "window":
            slug = choose.choice(SLUGS)
            asked, _ = read_entry(choose.entries(1)[0], in_force.office, window=True)
            refused = refusals(in_force, slug, asked | lent_to(slug, windows))
            would = list(broken_rules(in_force.office, in_force.agents, [*windows, (slug, asked)]))
            assert bool(refused) == bool(would)
            windows += [] if refused else [(slug, asked)]
            seen.add("refused" if refused else "opened")
            continue
        if step == "end":
            windows = windows[1:]
            continue
        edited = choose.edit(*files)
        after = reading(*edited, in_force.office)
        if step == "push":
            in_force = narrow(in_force, main, after)
            assert not diff(before, in_force).widens
            assert not rule_and_owner_changes(before.office, in_force.office)
            assert in_force.office.forge_access == before.office.forge_access
            assert pushes(in_force) <= pushes(before)
        else:
            lent = {slug: lent_to(slug, windows) for slug, _ in windows}
            result = assess(in_force, main, after, windows=lent)
            if result.blocking:
                own, unlisted = result.own, "unknown-tool" in {p.code for p in result.blocking}
                assert own.widens or not own.changes or own.office_changes or unlisted
                seen.add("blocked")
                continue
            in_force = result.target
            assert not list(broken_rules(before.office, in_force.agents, []))
            assert result.approves_waiting or result.own.widens or not result.effect.widens
            assert result.effect.widens or pushes(in_force) <= pushes(before)
            assert result.effect.widens or in_force.office.by_gateway >= before.office.by_gateway
            ending = {slug: set(must_end(in_force, slug, powers)) for slug, powers in lent.items()}
            for slug, powers in ending_windows(before.office, in_force.office, lent).items():
                ending[slug] |= powers
            told = {slug for slug, text in result.effect.warnings if text.startswith("This ends")}
            assert told == {slug for slug, powers in ending.items() if powers}
            windows = [(slug, each) for slug, each in windows if each.isdisjoint(ending[slug])]
            seen.add("merged")
        files, main = edited, after
        for agent in in_force.agents.values():
            assert set(targets(agent.powers, "mcp.use")) <= listed_targets(in_force.office)
            written = {target for name, target in agent.powers if name == "forge.write"}
            assert {target.partition(":")[0] for target in written} <= written
        assert not list(broken_rules(in_force.office, in_force.agents, windows))
    assert seen == {"refused", "opened", "blocked", "merged"}
