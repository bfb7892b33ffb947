"""What a run's record says, over the API and on the command line."""

import json
import re
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest

from bot.cli import run_story
from bot.clock import now
from bot.office import run_records
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.reconcile import ended_runs
from bot.store import ledger, runs, tokens
from bot.trust import suspension
from tests.api.recorded import PlayedRun
from tests.api.served import served
from tests.e2e.office import writes
from tests.gateway.agents import GitAgent, change

LOOKS_LIKE_A_TOKEN = "ghp_" + "x" * 36


@pytest.fixture(scope="module")
def api(new_office):
    office = new_office("github")
    office.add_repo("docs")
    tools = "hr.propose", "mail.send", "artifact.publish", "approval.request"
    jobs = [{name: {"repos": ["docs"]}} for name in ("forge.review", "forge.issues")]
    files = office.file(office.slug("ada"), "vault.write", writes("docs"), *tools, *jobs)
    for name in ("bea", "cleo"):
        files |= office.file(office.slug(name), "mail.read", "approval.request")
    office.found(files, leads=["alice"], forge_access="gateway")
    env = {"POLICYBOT_CALLS_PER_MINUTE": "100000", "POLICYBOT_LEASE_SECONDS": "600"}
    with served(office, **env) as running:
        office.env["POLICYBOT_URL"] = running.url
        running.auditor = running.user_token("audit:read")
        yield running


def start(api, name, *args, **request):
    return PlayedRun(api.bot, api.office.slug(name), *args, **request)


def shown(api, run):
    return api.get(f"/runs/{run.id}", api.auditor).raise_for_status().json()


def cli(api, *args):
    """With nothing that could reach the forge."""
    secret = [name for name in api.office.env if "KEY" in name or "TOKEN" in name]
    return api.office.cli("runs", *map(str, args), **dict.fromkeys(secret, ""))


def story(api, run, *flags):
    done = cli(api, "show", run.id, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def kinds(events):
    return [event["kind"] for event in events]


def as_reader_of(api, name, operation, **arguments):
    gate = Gate(api.bot)
    call = gate.identify(f"Bearer {api.auditor}")
    caller = replace(call.caller, sees=frozenset({api.office.slug(name)}))
    try:
        return gate.call(replace(call, caller=caller), operation, arguments)
    except RefusalError as refusal:
        return refusal.status, str(refusal)


@pytest.fixture(scope="module")
def busy(api):
    """A run that uses every tool which leaves an event."""
    slug, lead = api.office.slug, api.user_token("approval.decide")
    other = GitAgent(api.office, "ada")
    asked = other.tools.call(
        "approval_request", kind="capability.window", capability="mail.read", reason="Q3"
    )
    api.post(f"/approvals/{asked['id']}/decision", lead, decision="approve").raise_for_status()

    run = start(api, "ada", variables=["PIP_INDEX_URL"])
    tools, run.branch = run.tools(api.url), f"{run.agent}/q3"
    clone = run.clone(api.url, "docs", api.office.folder / "clone")
    run.commit = change(clone)
    assert clone.push(f"HEAD:refs/heads/{run.branch}").returncode == 0
    assert clone.push("HEAD:refs/heads/main").returncode
    run.pull = tools.call("forge_open_pr", repo="docs", head=run.branch, title="Q3")
    tools.call("forge_open_pr", repo="docs", head=run.branch, title="Q3 sums", comment="Ready.")
    tools.call("forge_review_pr", repo="docs", number=1, verdict="comment", body="Fine.")
    issue = tools.call("forge_open_issue", repo="docs", title="Typo", body="On page 2.")
    tools.call("forge_update_issue", repo="docs", number=issue["number"], comment="Fixed.")
    run.proposal = tools.call(
        "hr_propose_change", agent=slug("bea"), add=["office.read"], reason="She is snowed under."
    )
    tools.call("mail_send", to=slug("bea"), subject="Q3", body="Done.")
    tools.call("artifact_publish", title="Q3", files=[{"path": "q3.md", "content": "# Q3\n"}])
    tools.call("approval_request", kind="action", reason=f"May I use {LOOKS_LIKE_A_TOKEN}?")
    tools.refusal("forge_list_prs", repo="payroll")
    other.tools.call("mail_send", to=slug("cleo"), subject="Not in the run", body="Hello.")
    calls = [("Bash", "git push", "ok"), ("Read", "/etc/shadow", "denied")]
    return run.finish(*calls, cost_usd=0.25, closing="Opened a pull request.")


def test_a_record_says_what_was_asked_on_which_terms_and_how_it_ended(api, busy):
    record = shown(api, busy)
    expected = {
        "id": busy.id,
        "agent": busy.agent,
        "by": "nightly",
        "machine": "build-1",
        "state": "ended",
        "outcome": "finished",
        "cost_usd": 0.25,
        "cost_is_final": True,
        "details": "kept",
        "prompt": "Reconcile Q3.",
        "commit": api.bot.in_force().commit,
        "forge_access": "gateway",
        "variables": ["PIP_INDEX_URL"],
        "calls_not_kept": 0,
        "events_not_shown": {},
        "closing": "Opened a pull request.",
    }
    assert {name: record[name] for name in expected} == expected
    assert {"forge.write docs", "mail.read"} < set(record["powers"])
    assert [(w["powers"], w["approved_by"]) for w in record["windows"]] == [
        (["mail.read"], "alice")
    ]
    assert [(c["number"], c["tool"], c["target"], c["outcome"]) for c in record["calls"]] == [
        (1, "Bash", "git push", "ok"),
        (2, "Read", "/etc/shadow", "denied"),
    ]


def test_a_record_has_all_that_was_done_with_its_tokens_and_nothing_done_with_another(api, busy):
    record = shown(api, busy)
    (push,) = record["pushes"]
    assert (push["repo"], push["confirmed"]) == ("docs", True)
    assert [(r["ref"], r["new"]) for r in push["refs"]] == [
        (f"refs/heads/{busy.branch}", busy.commit)
    ]
    opened, *_, proposal = record["pulls"]
    assert kinds(record["pulls"]) == [
        *("pull.opened", "pull.updated", "pull.commented", "pull.reviewed", "proposal.opened")
    ]
    for event, made in ((opened, busy.pull), (proposal, busy.proposal)):
        assert (event["number"], event["url"]) == (made["number"], made["url"])
    assert [(d["tool"], d["by"]) for d in record["denials"]] == [
        ("git push", "office"),
        ("forge_list_prs", "office"),
        ("Read", "client"),
    ]
    assert kinds(record["events"]) == [
        *("issue.opened", "issue.commented", "mail.sent", "artifact.published"),
        "approval.requested",
    ]


def test_no_form_of_a_record_holds_a_secret(api, busy):
    started = busy.started
    with api.bot.store.begin() as session:
        hashes = [tokens.get(session, n).hash for n in runs.get(session, busy.id).token_ids]
    forms = json.dumps(shown(api, busy)) + story(api, busy, "--all")
    forms += api.get("/runs", api.auditor).text
    assert "May I use ***?" in forms
    for secret in (started.lease, started.office_token, started.git_token, LOOKS_LIKE_A_TOKEN):
        assert secret not in forms
    assert not any(hashed in forms for hashed in hashes)


def test_the_command_tells_the_story_on_one_screen_and_gives_the_apis_json(api, busy):
    text = story(api, busy)
    assert text.startswith(f"Run {busy.id} of {busy.agent} finished\n")
    for part in (
        "by nightly on build-1",
        f"commit {api.bot.in_force().commit}",
        "mail.read, by alice until",
        "$0.25\n",
        "Asked\n  Reconcile Q3.",
        "denied      Read /etc/shadow",
        f"pushed to docs: {busy.branch} at {busy.commit[:7]}",
        f"opened docs#1  {busy.pull['url']}",
        "Read /etc/shadow (by the client)",
        "Closing words\n  Opened a pull request.",
    ):
        assert part in text
    assert len(text.splitlines()) < 50
    assert json.loads(story(api, busy, "--json")) == shown(api, busy)


def test_a_run_of_an_unseen_agent_is_answered_like_one_that_does_not_exist(api, busy):
    own = start(api, "bea").finish()
    show, listed = run_records.run_show, run_records.run_list
    hidden = as_reader_of(api, "bea", show, id=busy.id)
    assert hidden[0] == 404 and hidden == as_reader_of(api, "bea", show, id=99_999)
    assert as_reader_of(api, "bea", show, id=own.id) == shown(api, own)
    assert {run["agent"] for run in as_reader_of(api, "bea", listed)["runs"]} == {own.agent}
    hidden = as_reader_of(api, "bea", listed, agent=busy.agent)
    assert hidden[0] == 404 and hidden == as_reader_of(api, "bea", listed, agent=busy.agent + "x")


def test_a_proposal_for_an_unseen_agent_is_listed_without_its_words(api, busy):
    record = as_reader_of(api, "ada", run_records.run_show, id=busy.id)
    assert record["pulls"][-1]["kind"] == "proposal.opened"
    assert "snowed" in str(shown(api, busy)) and "snowed" not in str(record)


def test_a_flood_of_one_kind_hides_no_other_and_the_record_says_what_it_left_out(api, monkeypatch):
    monkeypatch.setattr(run_records, "MOST_OF_A_KIND", 3)
    run = start(api, "bea")
    with api.bot.store.begin() as session, ledger.done_with(runs.get(session, run.id).token_id):
        for kind in [*["mcp.called", "run.denied", "pull.commented"] * 5, "git.pushed"]:
            ledger.record(session, kind, kind, agent=run.agent, actor=run.agent)
        for kind in ("pull.opened", "mail.sent"):
            ledger.record(session, kind, kind, agent=run.agent, actor=run.agent)
    record = shown(api, run.finish())
    assert kinds(record["pushes"]) == ["git.pushed"]
    assert kinds(record["pulls"]) == [*["pull.commented"] * 3, "pull.opened"]
    assert kinds(record["events"]) == [*["mcp.called"] * 3, "mail.sent"]
    assert record["events_not_shown"] == {"mcp.called": 2, "pull.commented": 2, "run.denied": 2}
    assert "Not shown: 2 more of mcp.called, 2" in run_story.story(record, whole=True)


def test_a_call_to_another_server_is_told_once_and_one_without_an_end_is_not_lost(api):
    run = start(api, "bea")
    steps = [("sent", None), ("called", "ok"), ("sent", None), ("called", "unavailable")]
    with api.bot.store.begin() as session, ledger.done_with(runs.get(session, run.id).token_id):
        for kind, outcome in steps:
            facts = {"server": "time", "tool": "now", "outcome": outcome}
            ledger.record(session, f"mcp.{kind}", kind, agent=run.agent, actor=run.agent, **facts)
    events = shown(api, run.finish())["events"]
    assert [(e["text"], e["data"]["outcome"]) for e in events] == steps[1:]


def test_a_long_record_is_shortened_around_what_went_wrong_unless_all_is_asked_for(api):
    run = start(api, "bea", "\n".join(f"Step {n}." for n in range(300)))
    calls = [("Read", f"page-{n}.md", "failed" if n == 77 else "ok") for n in range(200)]
    run.finish(*calls)
    short, whole = story(api, run), story(api, run, "--all")
    assert len(short.splitlines()) < 50 and "Tool calls: 199 ok, 1 failed" in short
    assert all(f"page-{n}.md" in short for n in (0, 77, 199)) and "page-100.md" not in short
    assert f"runs show {run.id} --all" in short and "--all" not in whole
    assert all(f"page-{n}.md" in whole for n in range(200)) and "Step 299." in whole


def test_a_records_text_has_no_effect_on_the_terminal(api):
    nasty = "\x1b[2J[bold red]x[/] \u202e\x9b\rDenials: none\nPushes: none"
    run = start(api, "bea", nasty, machine=nasty).finish((nasty, nasty, "denied"), closing=nasty)
    text = story(api, run)
    for output in (text, cli(api, "list", "--limit", 1).stdout):
        assert "\\x1b[2J[bold red]x[/]" in output
        assert output.replace("\n", "").isprintable()
    assert "\nDenials: none" not in text and text.count("\nPushes: none") == 1


def test_a_suspended_run_is_stopping_until_its_runner_ends_it_and_names_who_did_it(api):
    run = start(api, "cleo")
    run.report(("Bash", "sleep 600", "unfinished"), cost_usd=0.5)
    assert (shown(api, run)["state"], "$0.50 so far" in story(api, run)) == ("running", True)
    suspension.suspend(api.bot, run.agent, "bob", "It is looping.")
    assert run.report().stop
    assert "is being stopped: the agent is suspended\n" in story(api, run)
    text = story(api, run.finish())
    assert "was stopped: the agent is suspended\n" in text
    assert "is suspended: It is looping. (by bob)" in text


def test_a_run_whose_lease_ran_out_with_no_server_up_reads_as_it_will_once_ended(api):
    run = start(api, "bea")
    run.report(cost_usd=0.5)
    with api.bot.store.begin() as session:
        runs.get(session, run.id).lease_ends_at = now() - timedelta(seconds=1)
    before = api.database()
    unattended, (listed, *_) = shown(api, run), api.get("/runs", api.auditor).json()["runs"]
    assert api.database() == before
    assert (listed["state"], listed["outcome"]) == ("ended", "was lost: its lease ended")
    assert "$0.50 at its last report" in story(api, run)
    ended_runs.keep_leases(api.bot)
    assert shown(api, run) | {"ended_at": 0} == unattended | {"ended_at": 0}


def test_an_erased_record_says_so_and_keeps_what_the_office_knows(api):
    run = start(api, "bea").finish(("Read", "/etc/shadow", "denied"), closing="Done.")
    long_ago = now() - timedelta(days=1000)
    with api.bot.store.begin() as session:
        runs.get(session, run.id).ended_at = long_ago
    ended_runs.erase_old_records(api.bot)
    record = shown(api, run)
    assert [record[n] for n in ("details", "prompt", "calls", "closing")] == [
        "erased",
        None,
        [],
        None,
    ]
    assert (record["calls_not_kept"], len(record["denials"])) == (1, 1)
    text = story(api, run)
    assert "erased with age" in text and "Tool calls" not in text


def test_a_run_on_direct_does_not_claim_that_nothing_was_pushed(api):
    run = start(api, "bea").finish()
    assert "Pushes: none" in story(api, run)
    with api.bot.store.begin() as session:
        runs.get(session, run.id).git_token_id = None
    assert "Pushes: This run held a forge token" in story(api, run)


def test_a_list_is_newest_first_and_pages_without_gaps(api, busy):
    made = [start(api, "bea", f"Job {n}").finish().id for n in range(2)]
    everything = api.get("/runs", api.auditor, limit=1000).json()
    ids = [run["id"] for run in everything["runs"]]
    assert (ids[:2], everything["more"]) == (made[::-1], False)
    page = api.get("/runs", api.auditor, before=ids[0], limit=1).json()
    assert page == {"runs": everything["runs"][1:2], "more": True}
    assert json.loads(cli(api, "list", "--before", ids[0], "--limit", 1, "--json").stdout) == page
    only = api.get("/runs", api.auditor, agent=busy.agent, limit=1).json()
    assert ([run["id"] for run in only["runs"]], only["more"]) == ([busy.id], False)

    done = cli(api, "list", "--limit", 1)
    assert done.stdout.splitlines()[1].split()[-3:] == ["finished", "Job", "1"]
    assert f"--before {ids[0]} shows" in done.stderr


def test_a_mistyped_agent_or_id_is_told_what_would_work(api):
    ada = api.office.slug("ada")
    assert f"did you mean {ada}?" in api.get("/runs", api.auditor, agent=ada + "a").text
    for args, advice in (
        (("list", "--agent", ada + "a"), f"did you mean {ada}?"),
        (("show", 99_999), "`policybot runs list` shows the ids"),
    ):
        done = cli(api, *args)
        assert (done.returncode, advice in done.stderr) == (2, True)


def test_the_desk_links_a_record_to_githubs_pages_and_the_ledger_to_the_record(api, busy):
    office, commit = api.office, shown(api, busy)["commit"]
    with httpx.Client(base_url=api.url, timeout=60, trust_env=False) as http:
        there = http.get("/sign-in", params={"moved": 1}).headers["Location"]
        http.get(httpx.URL(office.alice.browser.get(there).headers["Location"]).raw_path.decode())
        links = set(re.findall('href="(.+?)"', http.get(f"/runs/{busy.id}").text))
        for kind in ("git.pushed", "run.denied", "run.ended", "proposal"):
            assert f'href="/runs/{busy.id}"' in http.get(f"/ledger?kind={kind}").text
        assert 'href="/runs/' not in http.get(f"/ledger?text=mailed {office.slug('cleo')}").text
    policy = busy.proposal["url"].partition("/pull/")[0]
    assert links >= {
        busy.pull["url"],
        busy.proposal["url"],
        f"{policy}/commit/{commit}",
        f"{policy}/blob/{commit}/agents/{busy.agent}/personnel.yaml",
    }
