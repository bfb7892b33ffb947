"""Pull requests to a small office, as the verdicts that the comment is made from."""

from bot.review.verdict import Approvals, Preview, Proposer, Verdict
from policy_schema.diff.effect import assess, narrow
from tests.core.samples import read

OFFICE = """\
org: northwind
forge_url: https://git.northwind.example
office_url: https://office.northwind.example
approvers: [alice, bob]
repos: [handbook, billing]
"""
ON_GATEWAY = OFFICE + "forge_access: gateway\n"
URL = "https://git.northwind.example/northwind/policy/src/commit/"
HEAD = "3f9c2ab" + "0" * 33
HR = Proposer("hr", True, "We need someone for the quarterly close")
NEEDS_ONE = Approvals(1, awaited=("alice", "bob"))


def person(*entries, name="Ada", role="analyst", extra=""):
    listed = "".join(f"  - {entry}\n" for entry in entries)
    return f"name: {name}\nrole: {role}\n{extra}capabilities:\n{listed}"


STAFF = {
    "hr": person("hr.propose", "mail.read", name="Hana", role="recruiter"),
    "cfo": person("mail.read", "forge.read: {repos: [billing]}", name="Cleo", role="finance"),
}


def reading(agents):
    """`agents` has files by slug, and may have "office"; None is a deleted file."""
    files = {f"agents/{s}/personnel.yaml": t for s, t in agents.items() if t and s != "office"}
    return read(files, agents.get("office", OFFICE))


def verdict(edits, *, staff=STAFF, pushed=None, proposer=HR, **fields):
    """`staff` is in force, `pushed` reached main unapproved, and `edits` is the pull request."""
    approved, main = reading(staff), reading(staff | (pushed or {}))
    in_force = narrow(approved.policy, approved, main)
    merged = reading(staff | (pushed or {}) | edits)
    assessment = assess(in_force, main, merged, proposer.name if proposer.is_agent else None)
    paths = {"office.yaml" if s == "office" else f"agents/{s}/personnel.yaml" for s in edits}
    places = {"head_url": URL + "head", "main_url": URL + "main", "paths": frozenset(paths)}
    places["review_url"] = "https://git.northwind.example/northwind/policy/pulls/7/files"
    return Verdict(7, HEAD, proposer, in_force, assessment, **places | fields)


def hire():
    analyst = person(
        "vault.write",
        "forge.write: {repos: [billing]}",
        "net.egress: [api.example.org]",
        "mail.send: {to: [cfo]}",
        extra="instructions: Reconcile the quarter's invoices.\nbudget: {daily_usd: 10}\n",
    )
    writes = (
        "create the account agent-analyst and the repo vault-analyst",
        "protect main on billing (humans keep their access)",
        "grant agent-analyst write on billing",
    )
    return verdict({"analyst": analyst}, approvals=NEEDS_ONE, preview=Preview(writes))


def hire_on_gateway():
    engineer = person(
        "vault.write",
        'forge.write: {repos: [billing], branches: ["docs/**"]}',
        "forge.review: {repos: [handbook]}",
        role="engineer",
        extra="budget: {daily_usd: 10}\n",
    )
    return verdict({"ada": engineer}, staff=STAFF | {"office": ON_GATEWAY})


def back_to_direct():
    writers = crowd(3, "vault.write", "forge.write: {repos: [billing]}")
    return verdict(
        {"office": OFFICE},
        staff=STAFF | writers | {"office": ON_GATEWAY},
        proposer=Proposer("carol", False, "Our release script needs a token"),
        approvals=NEEDS_ONE,
    )


def tools_of_another_server():
    office = OFFICE + (
        "mcp_servers:\n  sentry:\n    description: Errors from production\n"
        "    tools: [search_issues, update_issue]\n"
    )
    cfo = STAFF["cfo"] + "  - mcp.use: [sentry/search_issues]\n"
    proposer = Proposer("carol", False, "Cleo should see why invoices fail")
    return verdict({"office": office, "cfo": cfo}, proposer=proposer, approvals=NEEDS_ONE)


def invalid():
    return verdict({"analyst": person("vault.wrte", "forge.read: {repos: [biling]}")})


def conflict():
    refusal = "This pull request conflicts with main. Merge main into it and push."
    in_force = reading(STAFF).policy
    return Verdict(7, HEAD, HR, in_force, None, refusals=(refusal,))


def no_change():
    cfo = person("forge.read: {repos: [BILLING]}", "mail.read", name="Cleo Park", role="finance")
    return verdict({"cfo": cfo}, proposer=Proposer("carol", False, ""))


def approves_waiting():
    return verdict(
        {"hr": STAFF["hr"] + "  - office.read\n"},
        pushed={"cfo": STAFF["cfo"].replace("forge.read", "forge.write")},
        proposer=Proposer("carol", False, "Let hr see who is here"),
        approvals=Approvals(2, given=("alice",), awaited=("bob",), outdated=("bob",)),
        preview=Preview(
            ("grant agent-cfo write on billing",),
            ("The repo handbook does not exist, so nothing is granted on it.",),
            ("remove agent-hr from handbook",),
        ),
    )


def firing_while_main_is_broken():
    pushed = {"hr": STAFF["hr"] + "  - vault.wrte\n", "mole": person("shell")}
    return verdict({"cfo": None}, pushed=pushed, proposer=Proposer("alice", False, "Cleo is done"))


def crowd(size, *entries):
    return {f"clerk-{n}": person("mail.read", *entries, name=f"Clerk {n}") for n in range(size)}


def sandbox_off():
    admitted = ("give carol write on policy",)
    office = OFFICE.replace("bob]", "bob, carol]") + "host:\n  sandbox: false\n"
    return verdict(
        {"office": office},
        staff=crowd(15, "shell"),
        proposer=Proposer("carol", False, "The sandbox is slow"),
        preview=Preview(admitted, unusual=admitted),
        approvals=NEEDS_ONE,
    )


def long_instructions():
    steps = "".join(f"  {n}. Check ledger {n} against the bank's statement.\n" for n in range(1, 9))
    extra = f"instructions: |\n{steps}run: {{mode: acceptEdits}}\n"
    return verdict({"cfo": person("mail.read", name="Cleo", role="finance", extra=extra)})


SCENES = (
    hire,
    invalid,
    conflict,
    no_change,
    approves_waiting,
    firing_while_main_is_broken,
    sandbox_off,
    long_instructions,
    hire_on_gateway,
    back_to_direct,
    tools_of_another_server,
)
