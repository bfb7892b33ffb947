"""What the office keeps of a runner's reports: once, masked, and within limits."""

import pytest

from bot.masking import masked
from bot.office import run_reports
from bot.reconcile import passes
from bot.runs import calls, passed


def call(number, outcome="ok", target="git status"):
    return {"number": number, "tool": "Bash", "target": target, "outcome": outcome}


def test_a_call_is_kept_once_and_never_rewritten_and_its_denial_is_ledgered_once(serving, runner):
    run, last = runner.start(), serving.events(limit=1)[0]["id"]
    runner.report(run, calls=[call(1, "unfinished"), call(2, "failed", "sudo id"), call(3)])
    again = [call(1, "ok", "ls"), call(2, "denied"), call(2, "denied"), call(3, "failed")]

    for sent in (again, again, [call(2, "ok")]):
        runner.report(run, calls=sent)

    assert [(c.target, c.outcome) for c in runner.details(run)[1]] == [
        ("git status", "ok"),
        ("sudo id", "denied"),
        ("git status", "ok"),
    ]
    (denial,) = serving.events(kind="run.denied", after=last)
    assert denial["text"] == f"{runner.agent} was refused Bash sudo id"


def test_past_the_limit_only_denials_are_kept_and_the_rest_are_counted(runner, monkeypatch):
    monkeypatch.setattr(run_reports, "MOST_CALLS", 2)
    monkeypatch.setattr(run_reports, "MORE_DENIALS", 1)
    run = runner.start()

    runner.report(run, calls=[*map(call, (1, 2, 3)), call(4, "denied"), call(5, "denied")])

    assert [kept.number for kept in runner.details(run)[1]] == [1, 2, 4]
    assert runner.stored(run).calls == 5


def test_the_office_masks_tokens_that_a_runner_left_in(serving, runner):
    run = runner.start(prompt=f"Use {runner.token}.")
    leak = f"{run['git_token']} \x1b[2J"

    runner.report(run, calls=[call(1, "denied", leak)], closing=leak, outcome=f"failed: {leak}")

    rows = "".join(serving.database())
    assert runner.token not in rows and run["git_token"] not in rows
    assert runner.stored(run).outcome == "failed: *** \\x1b[2J"


@pytest.mark.parametrize(
    "fields",
    [
        {"calls": [call(1, target="x" * 501)]},
        {"calls": [call(1)] * 201},
        {"closing": "x" * 10_001},
        {"cost_usd": -1},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_report_past_a_limit_is_refused_by_its_field(runner, fields):
    reply = runner.send({"id": 1, "lease": "any"}, **fields)

    assert reply.status_code == 422
    assert reply.json()["message"].startswith(next(iter(fields)))


def test_a_sweep_erases_the_details_of_old_runs_and_keeps_their_outcome_and_cost(serving, runner):
    made = {}
    for days in (91, 89):
        made[days] = run = runner.start(prompt="Count.")
        runner.report(run, calls=[call(1)], cost_usd=2, closing="Three.", outcome="finished")
        runner.wait(run, days=days)

    passes.reconcile(serving.bot, sweep=True)

    assert runner.details(made[91]) == (None, [])
    assert (runner.stored(made[91]).outcome, runner.stored(made[91]).cost_usd) == ("finished", 2)
    texts, kept = runner.details(made[89])
    assert (texts.prompt, texts.closing, len(kept)) == ("Count.", "Three.", 1)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("pip -i https://me:p@ss@index.test/simple", "pip -i https://me:***@index.test/simple"),
        (f"pip -i https://{'T0ken' * 4}@index.test", "pip -i https://***@index.test"),
        (f"pip -i https://{'T0ken' * 4}:x@index.test", "pip -i https://***@index.test"),
        ("https://me@corp.test:hunter2@a.test", "https://me@corp.test:***@a.test"),
        ("ssh://git@forge.test:22/a@v1", "ssh://git@forge.test:22/a@v1"),
        ("ssh://git@forge.test/a", "ssh://git@forge.test/a"),
        ("key=sk-ant-api03-" + "a" * 40, "key=***"),
        ("ghs_" + "A1" * 18 + " and ours", "*** and ***"),
        ("https://example.org:8443/@ada", "https://example.org:8443/@ada"),
    ],
)
def test_secrets_are_masked_by_value_and_by_shape(text, shown):
    assert masked(text, ["ours", ""]) == shown


def test_a_passed_address_gives_up_its_token_and_no_ordinary_word():
    token = "T0ken" * 4
    given = {"INDEXES": f"https://{token}:x@a.test https://me:p%40ssword@b.test", "A_KEY": "z" * 8}

    shown = masked(f"me, x, {token}, p@ssword, zzzzzzzz", passed.secrets_in(given))

    assert shown == "me, x, ***, ***, ***"


@pytest.mark.parametrize("password", ["hunter2", "hun/ter2", "12/hun@ter2"])
@pytest.mark.parametrize("user", ["me", "me@corp.test"])
def test_a_passed_address_gives_up_its_password_whatever_it_holds(user, password):
    given = {"INDEX": f"https://{user}:{password}@a.test/simple"}

    assert masked(f"Bad password {password}", passed.secrets_in(given)) == "Bad password ***"


def test_a_passed_address_with_an_at_sign_in_its_path_gives_up_its_password():
    given = {"INDEX": "https://me:hunter2@a.test/@scope"}

    assert masked("Bad password hunter2", passed.secrets_in(given)) == "Bad password ***"


@pytest.mark.parametrize(
    ("tool", "given", "target"),
    [
        ("Write", {"file_path": "/v/a.md", "content": "private"}, "/v/a.md"),
        ("Edit", {"file_path": "/v/a.md", "new_string": "private"}, "/v/a.md"),
        ("Grep", {"pattern": "TODO", "path": "work"}, "TODO work"),
        ("WebFetch", {"url": "https://a.test", "prompt": "private"}, "https://a.test"),
        ("mcp__office__mail_send", {"to": "bea", "subject": "private", "body": "x"}, "to=bea"),
        ("mcp__office__db__query", {"id": "private"}, "db"),
        ("Bash", "not a mapping", ""),
    ],
)
def test_a_target_is_what_a_call_was_aimed_at_and_not_what_it_carried(tool, given, target):
    assert calls.target_of(tool, given) == target
