"""The parts of messages that are true only of one forge."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Wording:
    """The defaults are Gitea's, and serve where no forge is asked."""

    # What all agents are, when they share one identity.
    shared: str = "machine account"
    # How an operator stops all agents without policybot. It follows "stop all agents by".
    stop_by_hand: str = (
        "deleting the machine account's token on the forge "
        "(signed in as that account: Settings, Applications)"
    )
    # What ends a request for changes. It follows "until".
    objection_ends: str = "its reviewer approves or it is dismissed"
    # A sentence, if the forge itself holds a narrowing for a request for changes.
    past_objection: str = ""
    # Why `only_author_pushed` may be false, and the remedy. It follows "since".
    not_sole_author: str = (
        "someone else has pushed to it or retargeted it, or it was reopened. A new pull request "
        "from {author} would count"
    )
    # Why `may_sign_in` may be false. It follows "the account is".
    barred: str = "locked or deactivated"
    # What a window that gives write does to its repos. Only a review asks the forge which.
    window_protects: str = (
        "A default branch without a rule gets one, which outlasts the window and stops the repo's "
        "own workflows from pushing to it."
    )
    # What makes all agents share one identity.
    sharing_setting: str = "POLICYBOT_AGENTS_TOKEN"
    # What `doctor` says of that, and what `init` says when it begins.
    sharing: str = (
        "all agents share one machine account. policybot cannot lock it or delete its tokens, and "
        "only the office tells one agent from another"
    )
    now_shared: str = (
        "{login} is now the machine account: all agents act as it, it is kept off protected "
        "branches, and each sweep removes any grant of its in {org} that no agent "
        "needs. If it is a person's, put another account's token in POLICYBOT_AGENTS_TOKEN "
        "and run `policybot trust`."
    )
    # How pull requests are switched on where the bot cannot.
    allow_pulls: str = (
        "take repo.pulls out of DISABLED_REPO_UNITS under [repository] in the forge's app.ini"
    )
    # The page of a repo that lists the people and teams with access, after the repo's address.
    people_page: str = "settings/collaboration"
    # What the guesses of `import` lack, unless the bot is a site admin.
    unseen_bots: str = "Only a site admin sees who has tokens, so that sign of a bot is missing."
    # In the place of the sentences of /healthz, by the fault of the bot's or the agents' token.
    bot_faults: Mapping[str, str] = field(default_factory=dict)
    agents_faults: Mapping[str, str] = field(default_factory=dict)
    # In the place of phrases that are made where no forge is known, as in `policy_schema`.
    phrases: Mapping[str, str] = field(default_factory=dict)

    def rephrased(self, text: str) -> str:
        """Not for text that a user wrote."""
        for general, own in self.phrases.items():
            text = text.replace(general, own)
        return text

    @property
    def no_adoption(self) -> str:
        return f"`adopt` in office.yaml has no effect, since all agents share the {self.shared}"

    @property
    def without_database(self) -> str:
        return f"if it cannot wait, stop all agents by {self.stop_by_hand}"
