"""The steps on the branch and tag rules of a repo that is not the bot's own. Pure.

Any rule on a branch stops the repo's workflows from pushing to it, so one is made only where an
agent is to write. Elsewhere no rule is made and no list turned on.
"""

import re
from collections.abc import Iterator, Sequence

from bot.forge.types import Allowlist, Repo, Rule, TagRule, can_write
from bot.reconcile import actions as act
from bot.reconcile import protection, tags
from bot.reconcile.state import Finding, Guard, Kept, Observed, Site


def for_writers(
    site: Site, repo: Repo, guard: Guard, observed: Observed, agents: frozenset[str], granting: bool
) -> Iterator[act.Protection]:
    """A list can hide an agent that once had access, and a grant would bring that entry to life.

    So before `granting`, every rule is sent whole.
    """
    branch = repo.default_branch
    for found in guard.rules if guard.effective else (None, *guard.rules):
        kept = _kept(observed, repo, guard, found) if found else Kept(made=True)
        rule = found or protection.in_place_of_none(branch)
        rule, kept = protection.closed_to_agents(rule, guard, kept, agents)
        if (placement := protection.edit(rule, found)).differs or granting:
            yield act.Protect(
                site=site.name,
                repo=repo,
                placement=placement,
                branch=branch if found is guard.effective else None,
                purpose="humans keep their access",
                writers=_writers(guard),
                kept=kept,
            )
    yield from _set_tags(site, repo, guard, tags.needed(guard), granting)


def follow(
    site: Site,
    repo: Repo,
    guard: Guard,
    observed: Observed,
    agents: frozenset[str] | None = None,
    granting: bool = False,
) -> Iterator[act.Protection]:
    """Lists that the bot turned on keep up with the repo's writers, agents or no agents.

    `agents` are taken off the owners' lists too, since a listed reader's approval would count.
    """
    if repo.archived:
        return
    for found in guard.rules:
        rule, kept = protection.following(found, guard, _kept(observed, repo, guard, found), agents)
        placement = protection.edit(rule, found)
        if placement.differs or (granting and rule.approve.enabled):
            yield act.Protect(
                site=site.name,
                repo=repo,
                placement=placement,
                branch=None,
                purpose="its allowlists follow the repo's writers",
                writers=_writers(guard),
                kept=kept,
            )
    yield from _set_tags(site, repo, guard, tags.followed(guard), False)


def side_effects(site: Site, repo: Repo, guard: Guard, agents: Sequence[str]) -> Iterator[Finding]:
    """What protecting the repo for these writing agents costs, beyond keeping them out."""
    if guard.has_workflows:
        text = (
            f"{repo.name} has workflows, and once {repo.default_branch} has a rule their own token "
            "cannot push to it; give a workflow that pushes there a writer's token"
        )
        yield Finding("notice", text, site.name)
    for rule in guard.rules:
        for agent in agents:
            if _covers(rule, f"{agent}/topic"):
                text = (
                    f"the rule {rule.name} of {repo.name} covers the branches under {agent}/, "
                    f"so {agent} cannot push them; narrow the rule"
                )
                yield Finding("notice", text, site.name, agent)


def _set_tags(
    site: Site, repo: Repo, guard: Guard, wanted: Sequence[TagRule], whole: bool
) -> Iterator[act.ProtectTags]:
    sent = tuple(rule for rule in wanted if whole or rule not in guard.tag_rules)
    ids = {rule.id for rule in wanted}
    stale = tuple(r for r in guard.tag_rules if tags.is_ours(r) and r.id not in ids)
    if sent or stale:
        yield act.ProtectTags(
            site=site.name, repo=repo, rules=tuple(wanted), sent=sent, stale=stale
        )


def _kept(observed: Observed, repo: Repo, guard: Guard, rule: Rule) -> Kept:
    """What is the bot's in a rule. A rule is renamed along with its branch, and keeps its age."""
    stored = observed.memory.kept.get(repo.id, {})
    records = {name: kept for name, kept in stored.items() if not kept.outlived(name, guard.rules)}
    if rule.name in records:
        return records[rule.name]
    names = {other.name for other in guard.rules}
    renamed = [k for name, k in records.items() if name not in names and k.created == rule.created]
    as_old = [r for r in guard.rules if r.created == rule.created and r.name not in records]
    return renamed[0] if renamed and len(as_old) == 1 else Kept()


def _writers(guard: Guard) -> Allowlist:
    teams = frozenset(team.name for team in guard.teams if can_write(team.level))
    return Allowlist(True, guard.all_writers, teams)


def _covers(rule: Rule, branch: str) -> bool:
    """For the globs made of stars alone."""
    parts = (map(re.escape, part.split("*")) for part in rule.name.split("**"))
    return re.fullmatch(".*".join("[^/]*".join(part) for part in parts), branch) is not None
