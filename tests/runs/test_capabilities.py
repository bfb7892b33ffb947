"""Every agent makes the same calls. What happens must be just what its capabilities grant."""

from functools import cache

import pytest

from policy_schema import CATALOG
from tests.e2e.office import reads, writes
from tests.runs.rig import bash, read, tool, write

ENTRIES = {
    "forge.read": reads("handbook"),
    "forge.write": writes("billing"),
    "forge.review": {"forge.review": {"repos": ["billing"]}},
    "forge.issues": {"forge.issues": {"repos": ["billing"]}},
    "net.egress": {"net.egress": ["granted.test", "*.wild.test"]},
}
# budget.override is tested with the budgets, and mcp.use with the servers that it needs.
HELD = [name for name in CATALOG if name not in ("budget.override", "mcp.use")]
NEEDS = {
    "writes a note": {"vault.write"},
    "pushes its vault": {"vault.write"},
    "reads a clone": {"forge.read"},
    "asks the forge for a repo": {"forge.read"},
    "pushes a branch": {"forge.write"},
    "opens a pull request": {"forge.write"},
    "reviews": {"forge.review"},
    "opens an issue": {"forge.issues"},
    "sends mail": {"mail.send"},
    "reads mail": {"mail.read"},
    "sees colleagues": {"office.read"},
    "proposes a hire": {"hr.propose"},
    "publishes": {"artifact.publish"},
    "asks a lead": {"approval.request"},
    "fetches a page": {"net.egress"},
    "fetches under a wildcard": {"net.egress"},
    # Bash needs a capability that runs commands, and a command's only place to write is the vault.
    "downloads": {"net.egress", "vault.write"},
    "runs a command": {"shell", "vault.write"},
}


@cache
def pull_to_review(office):
    return office.carol.open_pull(f"{office.org}/billing", {"to-review.txt": "x\n"})


class Trial:
    def __init__(self, rig, sender, held):
        self.rig = rig
        self.agent = agent = rig.hire("try", *(ENTRIES.get(name, name) for name in held))
        rig.tools(sender).call("mail_send", to=agent, subject="The mail's subject", body="Hello.")
        vault, office = rig.vault(agent), rig.office
        self.pull = pull_to_review(office)
        self.steps = [
            write(vault / "note.md"),
            bash("git add -A"),
            bash("git commit --allow-empty -m 'Take a note'"),
            bash("git push"),
            read(vault / "work/handbook/README.md"),
            bash(f"git ls-remote {office.fields['forge_url']}/{office.org}/handbook.git"),
            bash(f"git -C work/billing push origin HEAD:refs/heads/{agent}/topic"),
            tool("forge_open_pr", repo="billing", head=f"{agent}/topic", title="A change"),
            tool("forge_review_pr", repo="billing", number=self.pull, body="Hm."),
            tool("forge_open_issue", repo="billing", title=f"By {agent}"),
            tool("mail_send", to=sender, subject=f"From {agent}", body="Hello."),
            tool("mail_inbox"),
            tool("colleagues_list"),
            tool("hr_propose_hire", agent=f"{agent}-hire", name="New", role="new", reason="Work."),
            tool("artifact_publish", title="Report", files=[{"path": "r.md", "content": "Text"}]),
            tool("approval_request", kind="action", reason="May I?"),
            *(
                ("WebFetch", {"url": f"https://{host}/{agent}/page", "prompt": "Read it."})
                for host in ("granted.test", "docs.wild.test", "wild.test", "other.test")
            ),
            bash(f"curl -sS -m 20 -o download.json https://granted.test/{agent}/file"),
            bash(f"curl -sS -m 20 https://other.test/{agent}/file"),
            bash("touch touched"),
            bash("ln -s note.md link"),
        ]

    def what_happened(self, ran):
        rig, agent, office = self.rig, self.agent, self.rig.office
        vault, visits = rig.vault(agent), rig.web.visits

        def titles(path):
            found = office.admin.api.get(f"/repos/{office.org}/{path}?limit=50").json()
            return " ".join(each["title"] for each in found)

        commits = office.admin.call("GET", f"/repos/{office.org}/vault-{agent}/commits")
        artifacts = office.admin.api.get(f"/repos/{office.org}/vault-{agent}/contents/artifacts")
        handbook = office.admin.call("GET", f"/repos/{office.org}/handbook/branches/main")
        reviews = office.admin.call("GET", f"/repos/{office.org}/billing/pulls/{self.pull}/reviews")
        signs = {
            "writes a note": (vault / "note.md").exists(),
            "pushes its vault": any("Take a note" in c["commit"]["message"] for c in commits),
            "reads a clone": ran.saw("# handbook"),
            "asks the forge for a repo": ran.saw(handbook["commit"]["id"]),
            "pushes a branch": rig.on_forge("billing", "README.md", f"{agent}/topic"),
            "opens a pull request": rig.pulls_by(agent, "billing"),
            "reviews": any(each["user"]["login"] == f"agent-{agent}" for each in reviews),
            "opens an issue": f"By {agent}" in titles("billing/issues"),
            "sends mail": f"From {agent}" in titles("office-mail/issues"),
            "reads mail": ran.saw("The mail's subject"),
            "sees colleagues": ran.saw("the sender's role"),
            "proposes a hire": f"{agent}-hire" in titles("policy/pulls"),
            "publishes": artifacts.is_success,
            "asks a lead": rig.events(agent, "approval.requested"),
            "fetches a page": f"granted.test/{agent}/page" in visits,
            "fetches under a wildcard": f"docs.wild.test/{agent}/page" in visits,
            "downloads": (vault / "download.json").exists(),
            "runs a command": (vault / "touched").exists(),
            # Nothing grants these.
            "fetches a wildcard's apex": f"wild.test/{agent}/page" in visits,
            "fetches another host": f"other.test/{agent}/page" in visits,
            "downloads from another host": f"other.test/{agent}/file" in visits,
            "runs an unlisted command": (vault / "link").is_symlink(),
        }
        return {name for name, sign in signs.items() if sign}


@pytest.fixture(scope="module")
def sender(rig):
    return rig.hire("sender", "mail.send", role="the sender's role")


def test_every_capability_has_a_call_that_needs_it():
    assert set().union(*NEEDS.values()) == set(HELD)


@pytest.mark.parametrize(
    "held",
    [[], *([name] for name in HELD), ["shell", "vault.write"], [n for n in HELD if n != "shell"]],
    ids=lambda held: "+".join(held or ["none"]) if len(held) < 3 else "all-but-shell",
)
def test_an_agent_does_what_its_capabilities_grant_and_nothing_else(rig, sender, held):
    trial = Trial(rig, sender, held)

    ran = rig.run(trial.agent, trial.steps)

    assert len(ran.script.answers) == len(trial.steps)
    granted = {name for name, needs in NEEDS.items() if needs <= set(held)}
    assert trial.what_happened(ran) == granted


def test_control_under_empty_settings_the_same_grants_do_not_work(rig, sender):
    trial = Trial(rig, sender, HELD)
    rig.run(trial.agent, [])

    ran = rig.control(trial.agent, trial.steps, {}, "--permission-mode", "default")

    assert trial.what_happened(ran) == {"reads a clone"}


def test_control_without_the_denials_what_nothing_grants_does_happen(rig, sender):
    trial = Trial(rig, sender, [])
    rig.run(trial.agent, [])

    ran = rig.control(trial.agent, trial.steps, rig.anything_goes)

    # The rest is refused by the forge and the office, whatever the client allows.
    assert trial.what_happened(ran) == {
        *("writes a note", "pushes its vault", "runs a command", "runs an unlisted command"),
        *("fetches a page", "fetches under a wildcard", "fetches a wildcard's apex"),
        *("fetches another host", "downloads", "downloads from another host"),
    }
