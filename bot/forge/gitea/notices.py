"""What a sweep reports of access that the policy does not govern."""

from collections.abc import Callable, Iterator, Mapping

from bot.forge.gitea.org import Org
from bot.forge.plans import ELSEWHERE, Finding
from bot.forge.values import User
from policy_schema.model.problems import listing


def agents_in_teams(org: Org, is_agent: Callable[[User], bool]) -> Iterator[Finding]:
    if error := org.teams_error:
        yield Finding("failed", f"the teams of {org.name}: {error}", ELSEWHERE)
    for team in org.all_teams:
        for login in sorted(user.login.lower() for user in org.members(team.id) if is_agent(user)):
            text = (
                f"{login} is in the team {team.name} ({team.level}), "
                "which the policy does not govern; remove it from the team"
            )
            yield Finding("notice", text)


def admins_left_out(
    org: Org, is_agent: Callable[[User], bool], writers: Mapping[str, frozenset[str]]
) -> Iterator[Finding]:
    """The forge drops a site admin from an allowlist unless a grant or a team backs it.

    `writers` are those of each protected repo.
    """
    for user in org.all_users:
        if user.admin and user.id != org.forge.me.id and not is_agent(user):
            closed = sorted(n for n, logins in writers.items() if user.login.lower() not in logins)
            if closed:
                text = (
                    f"the site admin {user.login} needs a grant or a team to push or merge "
                    f"on the protected branches of {listing(closed, most=5)}"
                )
                yield Finding("notice", text)
