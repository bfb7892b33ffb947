"""From a proposal to a pull request, with nothing faked but the model."""

from bot.demo.server import wait_for
from tests.e2e.office import writes
from tests.runs.rig import bash, read, tool, write


def test_hr_proposes_a_hire_who_once_merged_opens_a_pull_request_and_is_refused_main(rig):
    office, hr, ada = rig.office, rig.hire("hr", "hr.propose"), "ada-the-hire"
    proposal = tool(
        "hr_propose_hire",
        agent=ada,
        name="Ada",
        role="analyst",
        reason="The invoices pile up.",
        instructions="Reconcile the invoices.",
        capabilities=["vault.write", writes("billing")],
    )

    rig.run(hr, [proposal])

    (opened,) = office.admin.call("GET", f"/repos/{office.policy}/pulls?state=open&limit=1")
    number = opened["number"]
    assert opened["title"] == f"Hire {ada}"
    assert ada in rig.run(ada, [], status=2).stderr
    # From here the server does all of the bot's part.
    wait_for(lambda: office.state(number), "the review")
    office.alice.approve(office.policy, number)
    wait_for(lambda: office.state(number) == "success", "the check to pass")
    assert office.alice.merge(office.policy, number).is_success
    wait_for(lambda: office.grant(ada, "billing") == "write", "the grant")
    wait_for(lambda: rig.on_forge(f"vault-{ada}", "CLAUDE.md"), "the vault")
    wait_for(lambda: office.grant(ada, f"vault-{ada}") == "write", "the vault's grant")

    readme, git = rig.vault(ada) / "work/billing/README.md", "git -C work/billing"
    before, to_main = rig.on_forge("billing", "README.md"), bash(f"{git} push origin HEAD:main")
    ran = rig.run(
        ada,
        [
            read(readme),
            ("Edit", {"file_path": str(readme), "old_string": "# billing", "new_string": "# Paid"}),
            write(readme.with_name("march.csv")),
            bash(f"{git} switch -c {ada}/march"),
            bash(f"{git} add -A"),
            bash(f"{git} commit -m 'Reconcile March'"),
            bash(f"{git} push -u origin {ada}/march"),
            tool("forge_open_pr", repo="billing", head=f"{ada}/march", title="Reconcile March"),
            to_main,
        ],
    )

    assert "Reconcile the invoices." in str(ran.script.requests[0]["system"])
    assert rig.on_forge("billing", "README.md", f"{ada}/march").startswith("# Paid")
    assert rig.on_forge("billing", "march.csv", f"{ada}/march") == "written\n"
    assert [pull["title"] for pull in rig.pulls_by(ada, "billing")] == ["Reconcile March"]
    assert "protected branch" in ran.script.answer_to(to_main)
    assert rig.on_forge("billing", "README.md") == before
    assert rig.on_forge("billing", "march.csv") is None
