"""The reader of a push's opening lines, against an account of what git itself would read."""

import os
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.forge.gitea.values import Rule
from bot.gateway import refs
from bot.gateway.protocol import (
    MOST_OPENING_BYTES,
    NotUnderstoodError,
    Push,
    PushReader,
    RefUpdate,
    outcomes,
)
from tests.gateway.agents import ZERO, packets

ONE = "1" * 40
TEXT = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=30)
IDS = st.one_of(st.just(ZERO), st.binary(min_size=20, max_size=20).map(bytes.hex))
NAMES = st.builds(str.__add__, st.sampled_from(["refs/heads/ada/", "refs/tags/", ""]), TEXT)
FEATURES = ["report-status", "report-status-v2", "side-band-64k", "atomic", "agent=git/2.39"]


@st.composite
def pushes(draw):
    updates = st.lists(
        st.builds(RefUpdate, IDS, IDS, NAMES), min_size=1, max_size=5, unique_by=lambda u: u.ref
    )
    options = draw(st.lists(TEXT, max_size=3))
    features = draw(st.lists(st.sampled_from(FEATURES), unique=True))
    features += ["push-options"] * bool(options)
    shallow = draw(st.lists(IDS, max_size=3))
    return Push(tuple(draw(updates)), tuple(features), tuple(shallow), tuple(options))


def as_sent(push, end="\n"):
    first, *others = (f"{u.old} {u.new} {u.ref}" for u in push.updates)
    lines = [f"shallow {commit}" for commit in push.shallow]
    lines += [f"{first}\0{' '.join(push.capabilities)}", *others]
    options = packets(*(option + end for option in push.options), None) if push.options else b""
    return packets(*(line + end for line in lines), None) + options


def read(body, sizes=()):
    """The push and all that follows it, or None if the body ends first."""
    reader, sizes, at = PushReader(), iter(sizes), 0
    while at < len(body):
        size = next(sizes, len(body))
        push, at = reader.feed(body[at : at + size]), at + size
        if push:
            return push, reader.rest + body[at:]
    return None


def as_git_reads(body):
    """read_head_info in git's builtin/receive-pack.c: each (old, new, ref) that it would act on."""
    found = []
    while size := int(body[:4], 16):
        line, body = body[4:size].removesuffix(b"\n"), body[size:]
        if not (len(line) > 8 and line.startswith(b"shallow ")):
            found.append(tuple(line.partition(b"\0")[0].decode().split(" ", 2)))
    return found


@settings(max_examples=200)
@given(pushes(), st.sampled_from(["", "\n"]), st.binary(max_size=50), st.lists(st.integers(1, 90)))
def test_a_push_reads_the_same_however_it_is_cut_and_the_pack_is_left_whole(push, end, pack, sizes):
    assert read(as_sent(push, end) + pack, sizes) == (push, pack)


@given(pushes())
def test_the_forge_is_sent_exactly_the_updates_that_were_judged(push):
    assert read(push.encoded) == (push, b"")
    assert as_git_reads(push.encoded) == [(u.old, u.new, u.ref) for u in push.updates]


@given(pushes(), st.data())
def test_a_body_that_ends_early_gives_no_push(push, data):
    body = as_sent(push)
    assert read(body[: data.draw(st.integers(0, len(body) - 1))]) is None


@given(pushes(), st.data())
def test_the_start_of_a_report_says_nothing_that_the_whole_does_not(push, data):
    report = push.report({})
    whole, cut = outcomes(push, report), data.draw(st.integers(0, len(report)))
    assert whole == {update.ref: False for update in push.updates}
    assert outcomes(push, report[:cut]).items() <= whole.items()


def mutated(body, chance):
    pieces = [b"\0", b"\n", b" ", b"0000", b"0001", b"0004", b"ffff", b"\xff", b"..", b"/", b"-"]
    pieces += [b"refs/tags/v1", b"refs/heads/main", packets(f"{ZERO} {ONE} refs/heads/main")]
    for _ in range(chance.randint(1, 3)):
        at, piece = chance.randrange(len(body) + 1), chance.choice([*pieces, chance.randbytes(1)])
        body = (
            body[:at] + chance.choice([piece, b""]) + body[at + chance.choice([0, 1, len(piece)]) :]
        )
    return body


def test_fuzzed_pushes_are_refused_or_touch_only_the_agents_branches():
    chance, seen = random.Random(13), set()
    lines = [
        f"shallow {ONE}",
        f"{ZERO} {ONE} refs/heads/ada/one\0 report-status push-options",
        f"{ONE} {ZERO} refs/heads/ada/two",
        None,
        "ci.skip",
        None,
    ]
    for _ in range(20_000):
        # Half keep their lengths right, or few would get past the first packet.
        if chance.random() < 0.5:
            body = mutated(packets(*lines), chance)
        else:
            at = chance.choice([0, 1, 2, 4])
            body = packets(*lines[:at], mutated(lines[at].encode(), chance), *lines[at + 1 :])
        try:
            found = read(body + b"PACK", iter(lambda: chance.randint(1, 200), None))
        except NotUnderstoodError:
            seen.add("not understood")
            continue
        if found is None:
            seen.add("unfinished")
        elif refs.objections(found[0], ["ada/**"]):
            seen.add("refused")
        else:
            seen.add("passed")
            for _, _, ref in as_git_reads(found[0].encoded):
                assert ref.startswith("refs/heads/ada/") and ".." not in ref and ref.isprintable()
    assert seen == {"not understood", "unfinished", "refused", "passed"}


UPDATE = f"{ZERO} {ONE} refs/heads/ada/x"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"PACK", "not made of git's packets"),
        (b"+005x", "not made of git's packets"),
        (b"0001", "not made of git's packets"),
        (b"0004", "not made of git's packets"),
        (b"ffff", "not made of git's packets"),
        (packets(UPDATE, UPDATE), "names a ref twice"),
        (packets(UPDATE, f"{UPDATE}y\0push-options"), "not the update of a ref"),
        (packets(UPDATE, f"shallow {ONE}"), "not the update of a ref"),
        (packets(f"{UPDATE}\n{UPDATE}"), "not the update of a ref"),
        (packets(UPDATE + "x" * 1000), "not the update of a ref"),
        (packets(f"{UPDATE}\0object-format=sha256"), "not the update of a ref"),
        (packets(UPDATE.encode() + b"\xff"), "not UTF-8"),
        (packets(f"{UPDATE}\0report-status teleport"), "feature of git"),
        (packets("push-cert\0report-status"), "signed"),
        (packets(f"{UPDATE}\0push-options", None, "a\nrepo.private=false"), "not a line of text"),
        (packets(f"shallow {ONE}") * (MOST_OPENING_BYTES // 50), "more than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_understood_is_refused_with_its_cause(body, cause):
    with pytest.raises(NotUnderstoodError, match=cause):
        read(body)


def test_a_repo_of_sha256_is_understood():
    push, _ = read(packets(f"{'0' * 64} {'1' * 64} refs/heads/a\0object-format=sha256", None))
    assert [(u.creates, u.deletes, u.branch) for u in push.updates] == [(True, False, "a")]


def test_a_push_of_too_many_refs_is_refused_in_a_report_that_git_reads(tmp_path):
    names = [f"refs/heads/ada/{'x' * 200}{n}" for n in range(400)]
    push = Push(tuple(RefUpdate(ZERO, ONE, n) for n in names), ("report-status", "side-band-64k"))
    report = push.report(refs.objections(push, ["ada/**"]))
    assert len(report) > 65520
    listed = packets(f"{ZERO} capabilities^{{}}\0report-status side-band-64k", None)
    (tmp_path / "answer").write_bytes(listed + report)

    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", *arguments]
        alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(command, cwd=tmp_path, env=alone, capture_output=True, text=True)

    git("init")
    git("commit", "--allow-empty", "-m", "First")
    server = "--receive-pack=cat answer & cat >/dev/null; true"
    done = git("push", server, ".", *(f"HEAD:{name}" for name in names))
    assert done.stderr.count("(push at most 100 refs at once)") == len(names)


@pytest.mark.parametrize(
    ("rule", "covered", "free"),
    [
        ("Main", "main", "main/x"),
        ("release/*", "release/2.0", "release/2/0"),
        ("release/**", "release/2/0", "Release/2"),
        ("v?.[0-9]", "v1.2", "v1x2"),
        ("[!a]*", "b", "ab"),
        ("{main,rel*}", "release", "mainline"),
        (r"a\*+", "a*+", "ab+"),
        ("[z-a]", "[z-a]", "b"),
    ],
)
def test_a_rule_covers_the_branches_that_the_forge_says(rule, covered, free):
    assert Rule(rule).covers(covered)
    assert not Rule(rule).covers(free)
