"""What the tests of the machine account ask of an office."""

from bot.trust.bound import account_of


def held(office, *repos, who=None):
    """Its direct grant on each: "read", "write", "admin" or None."""

    def on(repo):
        path = f"/repos/{office.org}/{repo}/collaborators/{who or office.machine.login}"
        if office.admin.api.get(path).status_code != 204:
            return None
        return office.admin.call("GET", f"{path}/permission")["permission"]

    return [on(repo) for repo in repos]


def acting(office, agent):
    """The login that the office would act as for this agent."""
    user = account_of(office.bot, office.bot.in_force(), agent)
    return user and user.login


def use_token(office, token):
    office.env["POLICYBOT_AGENTS_TOKEN"] = token
    office.restart()


def receipt(office, number):
    text = office.comment(number).partition("### Receipt")[2].replace("\\", "").replace("`", "")
    return [line.split(" ", 2)[2] for line in text.splitlines() if line.startswith("- ")]
