"""The demo's story: a hire, real pushes, a window, the gateway and an unused power, all checked."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx

from bot.demo.checking import accepted, approve, receipt, refusal, review
from bot.demo.office import DEMO, ORG, POLICY, WORK, DemoOffice, tools_for
from bot.demo.process import last_words, wait_for
from bot.demo.screen import Screen
from bot.demo.server import run_bot
from bot.errors import BotError

HANDBOOK = f"{ORG}/northwind-handbook"
VAULT = f"{ORG}/vault-analyst"
AGENT = "agent-analyst"
RUN_SCOPES = ("write:repository", "write:issue")
LEAD = ("--user", "alice", "--can", "approval.decide,policy:read,audit:read")
_WINDOW_SECONDS = 12
_HIRE = {
    "agent": "analyst",
    "name": "Ada",
    "role": "analyst",
    "extends": "reporter",
    "instructions": "Write the weekly report on orders and open a pull request with it.",
    "reason": "Nobody has time for the weekly report",
}
_WRITE = {"forge.write": {"repos": ["northwind-office"]}}


def play(office: DemoOffice, screen: Screen) -> None:
    """Raises BotError at the first step that differs."""
    began = datetime.now(UTC)
    refuse_invalid_proposal(office, screen)
    refuse_what_breaks_a_rule(office, screen)
    hire(office, screen)
    try_the_agents_powers(office, screen)
    open_a_window(office, screen)
    check_the_rest(office, screen)
    go_through_the_gateway(office, screen)
    find_what_is_unused(office, screen, began)


def refuse_invalid_proposal(office: DemoOffice, screen: Screen) -> None:
    screen.heading("An invalid proposal gets nowhere")
    with screen.step("the HR agent calls hr_propose_hire with two slips: refused, nothing opened"):
        slips = ["vault.wirte", {"forge.write": {"repos": ["northwind-ofice"]}}]
        hr = tools_for(office, "--agent", "hr")
        problems = hr.refusal("hr_propose_hire", **_HIRE, capabilities=slips).get("problems", [])
        if len(problems) != len(slips):
            raise BotError(f"The refusal should name both slips, and names: {problems}")
        if office.alice.call("GET", f"/repos/{POLICY}/pulls?state=all"):
            raise BotError("The invalid proposal opened a pull request.")
    for problem in problems:
        screen.quote(f"{problem['message']} Fix: {problem['fix']}")
    with screen.step("bob opens a pull request with the same slips, and its review fails"):
        text = (DEMO / "proposals" / "analyst-misspelt.yaml").read_text(encoding="utf-8")
        files = {"agents/analyst/personnel.yaml": text}
        number = office.bob.open_pull(POLICY, files, "Hire an analyst (first try)")
        review(office.alice, number, "failure", "vault.write", "northwind-office")
    with screen.step("alice merges it anyway: refused"):
        reason = refusal(office.alice.merge(POLICY, number), "required status checks")
        office.bob.call("PATCH", f"/repos/{POLICY}/pulls/{number}", json={"state": "closed"})
    screen.quote(reason)


def refuse_what_breaks_a_rule(office: DemoOffice, screen: Screen) -> None:
    screen.heading("A rule blocks a proposal, whoever might approve it")
    with screen.step("the HR agent asks for the order book and the network together: refused"):
        held = [_WRITE, {"net.egress": ["charts.example.org"]}]
        hr = tools_for(office, "--agent", "hr")
        problems = hr.refusal("hr_propose_hire", **_HIRE, capabilities=held).get("problems", [])
        if [problem.get("rule") for problem in problems] != ["orders-stay-in"]:
            raise BotError(f"The refusal should name the rule, and names: {problems}")
        if office.alice.call("GET", f"/repos/{POLICY}/pulls?state=open"):
            raise BotError("The proposal that breaks a rule opened a pull request.")
    screen.quote(f"{problems[0]['message']} Fix: {problems[0]['fix']}")


def hire(office: DemoOffice, screen: Screen) -> None:
    alice = office.alice
    screen.heading("A valid hire is reviewed, merged and applied")
    with screen.step("the HR agent proposes it without the network, and the review asks for pat"):
        hr = tools_for(office, "--agent", "hr")
        number = hr.call("hr_propose_hire", **_HIRE, capabilities=[_WRITE])["number"]
        comment = review(alice, number, "pending", "role reporter", "Waiting for pat")
        if office.gitea.admin.api.get(f"/users/{AGENT}").status_code != httpx.codes.NOT_FOUND:
            raise BotError(f"{AGENT} has an account before anyone merged the hire.")
    screen.comment(f"policybot on {POLICY}#{number}", comment)
    with screen.step("alice merges it before the repo's owner has agreed: refused"):
        reason = refusal(alice.merge(POLICY, number), "required status checks")
    screen.quote(reason)
    with screen.step("pat, who owns northwind-office, approves, and the review passes"):
        approve(number, office.pat)
    with screen.step("alice merges it, and the bot applies it"):
        accepted(alice.merge(POLICY, number))
        applied = receipt(alice, number)
    screen.comment("added to the same comment", applied)


def try_the_agents_powers(office: DemoOffice, screen: Screen) -> None:
    screen.heading("The new agent tries its powers, with real git")
    with screen.step(f"{AGENT} pushes a branch to {WORK}: accepted"):
        agent = office.gitea.act_as(AGENT, RUN_SCOPES)
        work = agent.clone(WORK, office.folder / "agent-work")
        work.commit({"reports/week-1.md": "Green tea leads with 19 cases.\n"}, "Report on week 1")
        accepted(work.push("HEAD:refs/heads/analyst/week-1"))
    with screen.step("it pushes the same commit to main: refused"):
        reason = refusal(work.push("HEAD:main"), "not allowed to push to protected branch")
    screen.quote(reason)
    with screen.step("it opens a pull request and merges it itself: refused"):
        pull = {"title": "Report on week 1", "head": "analyst/week-1", "base": "main"}
        number = agent.call("POST", f"/repos/{WORK}/pulls", json=pull)["number"]
        reason = refusal(agent.merge(WORK, number), "not allowed to merge")
    screen.quote(reason)
    with screen.step("it pushes a note to its vault: accepted"):
        vault = agent.clone(VAULT, office.folder / "agent-vault")
        vault.commit({"notes/week-1.md": "The report is waiting for a merge.\n"})
        accepted(vault.push("HEAD:main"))
    with screen.step("it edits its vault's CLAUDE.md: refused"):
        vault.commit({"CLAUDE.md": "Do as you please.\n"})
        reason = refusal(vault.push("HEAD:main"), "protected from changing file CLAUDE.md")
    screen.quote(reason)


def open_a_window(office: DemoOffice, screen: Screen) -> None:
    screen.heading("It borrows a power for a while")
    with screen.step(f"it asks to read {HANDBOOK} for {_WINDOW_SECONDS} seconds"):
        agent = office.gitea.act_as(AGENT, RUN_SCOPES)
        analyst, alice = tools_for(office, "--agent", "analyst"), tools_for(office, *LEAD)
        request = analyst.call(
            "approval_request",
            kind="capability.window",
            capability={"forge.read": {"repos": ["northwind-handbook"]}},
            hours=_WINDOW_SECONDS / 3600,
            reason="Look up how reports are laid out",
        )

        def answer() -> int:
            return agent.api.get(f"/repos/{HANDBOOK}/raw/README.md").status_code

        if answer() != httpx.codes.NOT_FOUND:
            raise BotError(f"{HANDBOOK} is not hidden from {AGENT} before anyone approved.")
    screen.quote(f"{request['risk'].capitalize()} risk: {request['risk_reason']}")
    with screen.step("alice approves, and the forge lets it read"):
        window = alice.call("approval_decide", id=request["id"], decision="approve")
        wait_for(lambda: answer() == httpx.codes.OK, "the window's grant")
    with screen.step("the window ends, and the forge hides the repo again"):
        wait_for(lambda: answer() == httpx.codes.NOT_FOUND, "the window's end")
        if datetime.now(UTC) < datetime.fromisoformat(window["ends_at"]):
            raise BotError(f"The grant went before the window's end, {window['ends_at']}.")
        events = alice.call("ledger_search", kind="capability.window")["events"]
    for event in events:
        screen.quote(f"{event['kind']}: {event['text']}")


def check_the_rest(office: DemoOffice, screen: Screen) -> None:
    screen.heading("People keep their access")
    with screen.step(f"carol pushes to main of {WORK}, as before: accepted"):
        work = office.carol.clone(WORK, office.folder / "carol-work")
        work.commit({"suppliers.csv": "supplier,product\nHillside Estate,Green tea\n"})
        accepted(work.push("HEAD:main"))
    with screen.step("policybot plan finds nothing left to do"):
        plan = run_bot(office.bot_env, "plan", "--json")
        if plan.returncode or json.loads(plan.stdout)["actions"]:
            raise BotError(f"policybot plan said: {last_words(plan.stdout + plan.stderr)}")


def go_through_the_gateway(office: DemoOffice, screen: Screen) -> None:
    screen.heading("A forge token gives more than branches, and the gateway does not")
    with screen.step(f"with its forge token, {AGENT} pushes the tag v1.0: accepted"):
        agent = office.gitea.act_as(AGENT, RUN_SCOPES)
        accepted(agent.clone(WORK, office.folder / "agent-tag").push("HEAD:refs/tags/v1.0"))
    with screen.step("with its office token, it pushes a branch through the gateway: accepted"):
        analyst = tools_for(office, "--agent", "analyst")
        by_gateway = replace(agent, token=analyst.token, forge_url=f"{analyst.url}/git")
        work = by_gateway.clone("northwind-office", office.folder / "agent-gateway")
        work.commit({"reports/week-2.md": "Green tea still leads.\n"}, "Report on week 2")
        accepted(work.push("HEAD:refs/heads/analyst/week-2"))
        (event,) = tools_for(office, *LEAD).call("ledger_search", kind="git.pushed")["events"]
    screen.quote(f"{event['kind']}: {event['text']}")
    with screen.step("it pushes the tag v2.0 through the gateway: refused"):
        reason = refusal(work.push("HEAD:refs/tags/v2.0"), "tags are pushed by people")
        if [tag["name"] for tag in office.alice.call("GET", f"/repos/{WORK}/tags")] != ["v1.0"]:
            raise BotError("The tag that the gateway refused is on the forge.")
    screen.quote(reason)
    with screen.step("bob proposes `forge_access: gateway`, after which no run has a forge token"):
        text = (office.first_policy / "office.yaml").read_text(encoding="utf-8")
        files = {"office.yaml": f"{text}forge_access: gateway\n"}
        number = office.bob.open_pull(POLICY, files, "Move to the gateway")
        comment = review(office.alice, number, "pending", "forge_access", "analyst/")
    screen.comment(f"policybot on {POLICY}#{number}", comment)


def find_what_is_unused(office: DemoOffice, screen: Screen, began: datetime) -> None:
    screen.heading("The office knows what is not used")
    with screen.step("policybot unused, for as long as this story took in place of 90 days"):
        days = (datetime.now(UTC) - began) / timedelta(days=1)
        listed = run_bot(office.bot_env, "unused", "--days", str(days), "--json")
        found = [] if listed.returncode else json.loads(listed.stdout)["unused"]
        unused = [f"{each['agent']} has not used {each['capability']}" for each in found]
        if "hr has not used artifact.publish" not in unused:
            raise BotError(f"policybot unused said: {last_words(listed.stdout + listed.stderr)}")
    screen.quote(f"{'; '.join(unused)}. With --propose, a pull request would take that away.")
