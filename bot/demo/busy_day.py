"""A day's work after the story, so that each page of the desk has something to show.

All of it goes through the forge and the office's tools. No model is at hand, so no agent runs.
"""

from bot.demo.checking import accepted, approve, receipt
from bot.demo.office import DEMO, ORG, POLICY, DemoOffice, files_in, tools_for
from bot.demo.process import wait_for
from bot.demo.screen import Screen
from bot.demo.story import LEAD, VAULT

WEBSITE = "northwind-website"
_ARTIFACTS = (
    ("orders", "Orders and payments", "Each order of the month, and whether it is paid."),
    ("chart", "Cases by product", "Green tea leads."),
    ("report", "The month's figures", "48 cases sold; one order is unpaid."),
)


def play(office: DemoOffice, screen: Screen) -> None:
    screen.heading("A busy day, to look at on the desk")
    with screen.step("three more hires; write on an empty repo is withheld"):
        _hire_staff(office)
    with screen.step("the agents exchange mail and publish artifacts"):
        _work(office)
    with screen.step("they ask for five things, and alice approves one window"):
        _ask(office)
    with screen.step("the HR agent proposes a change, and it stays open"):
        tools_for(office, "--agent", "hr").call(
            "hr_propose_change",
            agent="analyst",
            add=["artifact.publish"],
            reason="The weekly report should be on the desk",
        )
    with screen.step("alice pushes an addition straight to main, where it waits for approval"):
        _push_to_main(office)
    with screen.step(f"carol may read {VAULT}, and so sees that agent on the desk"):
        office.alice.call("PUT", f"/repos/{VAULT}/collaborators/carol", json={"permission": "read"})


def _hire_staff(office: DemoOffice) -> None:
    alice = office.alice
    alice.call("POST", f"/orgs/{ORG}/repos", json={"name": WEBSITE, "private": True})
    listed = (office.first_policy / "office.yaml").read_text(encoding="utf-8")
    files = files_in(DEMO / "staff")
    files["office.yaml"] = listed.replace("\nrepos: [", f"\nrepos: [{WEBSITE}, ")
    number = office.bob.open_pull(POLICY, files, "Hire support, a bookkeeper and a webmaster")
    approve(number, alice, office.pat)
    accepted(alice.merge(POLICY, number))
    receipt(alice, number)


def _work(office: DemoOffice) -> None:
    support, bookkeeper = (tools_for(office, "--agent", each) for each in ("support", "bookkeeper"))
    thread = support.call(
        "mail_send", to="bookkeeper", subject="Order 1042", body="Two tins arrived dented. Refund?"
    )
    bookkeeper.call("mail_reply", id=thread["id"], body="Yes, $18. I will ask a lead.")
    for folder, title, summary in _ARTIFACTS:
        files = files_in(DEMO / "artifacts" / folder)
        bookkeeper.call(
            "artifact_publish",
            title=title,
            summary=summary,
            files=[{"path": path, "content": content} for path, content in files.items()],
        )


def _ask(office: DemoOffice) -> None:
    def ask(agent: str, kind: str, reason: str, **details: object) -> int:
        tools = tools_for(office, "--agent", agent)
        return int(tools.call("approval_request", kind=kind, reason=reason, **details)["id"])

    window = ask(
        "analyst",
        "capability.window",
        "Follow the handbook's layout in this week's report",
        capability={"forge.read": {"repos": ["northwind-handbook"]}},
        hours=8,
    )
    tools_for(office, *LEAD).call("approval_decide", id=window, decision="approve")
    ask(
        "support",
        "capability.window",
        "A customer asks for a price in euros, and I need today's rate.",
        capability={"net.egress": ["rates.example.org"]},
        hours=2,
    )
    ask(
        "bookkeeper",
        "capability.window",
        "Order 1043 has the wrong product, and I want to propose a correction.",
        capability={"forge.write": {"repos": ["northwind-office"]}},
        hours=1,
    )
    ask("support", "budget.override", "The queue has doubled since the newsletter.", usd=10)
    ask("bookkeeper", "action", "Refund $18 on order 1042: two tins arrived dented.")


def _push_to_main(office: DemoOffice) -> None:
    """An owner can lift the rule, but a push brings no addition into force."""
    path = "agents/support/personnel.yaml"
    text = files_in(DEMO / "staff")[path] + "  - net.egress: [status.example.org]\n"
    rule = f"/repos/{POLICY}/branch_protections/main"
    clone = office.alice.clone(POLICY, office.folder / "alice-policy")
    clone.commit({path: text}, "Let support see the status page")

    def pushed() -> bool:  # A pass of the bot's can come between the two.
        lifted = {"enable_push": True, "enable_push_whitelist": False}
        office.alice.call("PATCH", rule, json=lifted)
        return clone.push("HEAD:main").returncode == 0

    wait_for(pushed, "alice's push")
    office.alice.call("PATCH", rule, json={"enable_push": False})
    lead = tools_for(office, *LEAD)
    wait_for(lambda: lead.call("ledger_search", kind="policy.unapproved")["events"], "the verdict")
