"""The parts of messages that are true only of GitHub."""

from bot.forge.wording import Wording

_NO_WAY = "so agents cannot reach GitHub. `policybot doctor` says more."

WORDING = Wording(
    people_page="settings/access",
    shared="App",
    stop_by_hand="suspending the agents' App (the org's Settings, GitHub Apps, Configure)",
    objection_ends=(
        "its reviewer approves, or they or an admin of this repo dismiss it. If anyone else "
        "has dismissed it, it still stands, and its reviewer must approve"
    ),
    past_objection=(
        "If GitHub blocks the merge for that request, dismiss it and merge. Any writer can."
    ),
    not_sole_author=(
        "someone else has pushed to it or retargeted it, or it comes from a fork that "
        "policybot cannot read. A pull request from a new branch that {author} makes in this "
        "repo would count; or let someone else open it, so that {author} can review"
    ),
    barred="neither in the org nor a collaborator on the policy repo, or else suspended",
    window_protects=(
        "If POLICYBOT_GITHUB_RULESETS covers the repo, a ruleset keeps other Apps off its default "
        "branch for as long as any agent can write there."
    ),
    sharing_setting="GitHub",
    sharing=(
        "all agents act as one App. Only policybot holds its tokens, and only the office tells one "
        "agent from another"
    ),
    now_shared=(
        "All agents act as {login}, through policybot. None of them is given its key or a token."
    ),
    allow_pulls="switch them on in the repo's settings",
    unseen_bots=(
        "GitHub does not show who has tokens. It lists the org's other Apps only while "
        "policybot's App has read on the organization permission Administration. Do not import "
        "an App that `init` made: that would grant every repo that it is on."
    ),
    phrases={
        "a forge account (unless agents share one), ": "",
        "a site admin or an approver": "an approver",
        ", workflow files that it pushes included": "",
        "can close or reopen an issue wherever its forge account can write. An account that "
        "agents share can write wherever any of them does": (
            "may close an issue in any repo that the agents' App is installed on"
        ),
    },
    bot_faults={
        "rejected": "GitHub rejects the key of the bot's App. Put a valid one in its file, or "
        "change POLICYBOT_GITHUB_APP_KEY and restart.",
        "weak": "The bot's App is suspended, is not installed, or lacks a permission. "
        "`policybot doctor` says which.",
    },
    agents_faults={
        "rejected": f"GitHub rejects the key of the agents' App, {_NO_WAY}",
        "another account": f"The agents' App is not the one on record, {_NO_WAY}",
        "missing": f"The server has no usable id and key of the agents' App, {_NO_WAY}",
        "not in use": f"The agents' App is not on record yet, {_NO_WAY}",
        "weak": "The agents' App is suspended, is not installed, or lacks a permission. "
        "`policybot doctor` says which.",
    },
)
