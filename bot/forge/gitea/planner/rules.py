"""The steps on the branch and tag rules of a repo that is not the bot's own. Pure.

Any rule on a branch stops the repo's workflows from pushing to it, so one is made only where an
agent is to write. Elsewhere no rule is made and no list turned on.
"""

from collections.abc import Iterator, Sequence

from bot.forge.gitea.planner import actions as act
from bot.forge.gitea.planner import allowlists, tags
from bot.forge.gitea.planner.state import Observed, RepoProtection, RepoState
from bot.forge.gitea.values import Allowlist, Rule, TagRule
from bot.forge.plans import Finding
from bot.forge.records import RuleRecord
from bot.forge.values import Repo, can_write


def for_writers(
    state: RepoState,
    repo: Repo,
    protection: RepoProtection,
    observed: Observed,
    agents: frozenset[str],
    granting: bool,
) -> Iterator[act.ProtectionChange]:
    """A list can hide an agent that once had access, and a grant would bring that entry to life.

    So before `granting`, every rule is sent whole.
    """
    branch = repo.default_branch
    for found in protection.rules if protection.effective else (None, *protection.rules):
        record = _record_of(observed, repo, protection, found) if found else RuleRecord(made=True)
        rule = found or allowlists.in_place_of_none(branch)
        rule, record = allowlists.closed_to_agents(rule, protection, record, agents)
        if (change := allowlists.edit(rule, found)).differs or granting:
            yield act.Protect(
                repo_name=state.name,
                repo=repo,
                change=change,
                branch=branch if found is protection.effective else None,
                purpose="humans keep their access",
                first=not protection.rules,
                writers=_writers(protection),
                record=record,
            )
    yield from _set_tags(state, repo, protection, tags.needed(protection), granting)


def follow(
    state: RepoState,
    repo: Repo,
    protection: RepoProtection,
    observed: Observed,
    agents: frozenset[str] | None = None,
    granting: bool = False,
) -> Iterator[act.ProtectionChange]:
    """Lists that the bot turned on keep up with the repo's writers, agents or no agents.

    `agents` are taken off the owners' lists too, since a listed reader's approval would count.
    """
    if repo.archived:
        return
    for found in protection.rules:
        rule, record = allowlists.following(
            found, protection, _record_of(observed, repo, protection, found), agents
        )
        change = allowlists.edit(rule, found)
        if change.differs or (granting and rule.approve.enabled):
            yield act.Protect(
                repo_name=state.name,
                repo=repo,
                change=change,
                branch=None,
                purpose="its allowlists follow the repo's writers",
                writers=_writers(protection),
                record=record,
            )
    yield from _set_tags(state, repo, protection, tags.followed(protection), False)


def side_effects(
    state: RepoState, repo: Repo, protection: RepoProtection, agents: Sequence[str]
) -> Iterator[Finding]:
    """What protecting the repo for these writing agents costs, beyond keeping them out."""
    if protection.has_workflows:
        text = (
            f"{repo.name} has workflows, and once {repo.default_branch} has a rule their own token "
            "cannot push to it; give a workflow that pushes there a writer's token"
        )
        yield Finding("notice", text, state.name)
    for rule in protection.rules:
        for agent in agents:
            if rule.covers(f"{agent}/topic"):
                text = (
                    f"the rule {rule.name} of {repo.name} covers the branches under {agent}/, "
                    f"so {agent} cannot push them; narrow the rule"
                )
                yield Finding("notice", text, state.name, agent)


def _set_tags(
    state: RepoState, repo: Repo, protection: RepoProtection, wanted: Sequence[TagRule], whole: bool
) -> Iterator[act.ProtectTags]:
    sent = tuple(rule for rule in wanted if whole or rule not in protection.tag_rules)
    ids = {rule.id for rule in wanted}
    stale = tuple(r for r in protection.tag_rules if tags.is_ours(r) and r.id not in ids)
    if sent or stale:
        yield act.ProtectTags(
            repo_name=state.name, repo=repo, rules=tuple(wanted), sent=sent, stale=stale
        )


def _record_of(
    observed: Observed, repo: Repo, protection: RepoProtection, rule: Rule
) -> RuleRecord:
    """What is the bot's in a rule. A rule is renamed along with its branch, and keeps its age."""
    stored = observed.stored.rules.get(repo.id, {})
    records = {
        name: record
        for name, record in stored.items()
        if not allowlists.outlived(record, name, protection.rules)
    }
    if rule.name in records:
        return records[rule.name]
    names = {other.name for other in protection.rules}
    renamed = [k for name, k in records.items() if name not in names and k.created == rule.created]
    as_old = [r for r in protection.rules if r.created == rule.created and r.name not in records]
    return renamed[0] if renamed and len(as_old) == 1 else RuleRecord()


def _writers(protection: RepoProtection) -> Allowlist:
    teams = frozenset(team.name for team in protection.teams if can_write(team.level))
    return Allowlist(True, protection.all_writers, teams)
