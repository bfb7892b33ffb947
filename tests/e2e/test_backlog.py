"""However much has reached main, its last removal goes first and every ruling stays the same."""

import pytest

from bot.forge.errors import ForgeError
from bot.office import tokens
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.reconcile import passes
from bot.reconcile.one_pass import chore_ids
from bot.trust import ahead, judging
from policy_schema.model.layout import personnel_path
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.e2e.pushes import notes, push_commits


@pytest.fixture(scope="module")
def office(new_office):
    made = new_office()
    made.add_repo("billing")
    files = [made.file(made.slug(name), writes("billing")) for name in ("ada", "bea", "cy", "di")]
    return made.found({path: text for file in files for path, text in file.items()})


def is_locked(office, agent):
    return org.account(office, f"agent-{agent}")["prohibit_login"]


def test_hundreds_of_commits_cost_few_requests_and_the_last_firing_goes_first(office, monkeypatch):
    ada, bea, cy, new = map(office.slug, ("ada", "bea", "cy", "new"))
    office.merge(office.propose(office.file(new, "mail.read")))
    undone = [office.file(bea), office.file(bea, writes("billing"))]
    push_commits(office, [*notes(150), *undone, *notes(150), {personnel_path(ada): None}])
    judged, take, note, other = [], judging._take, ahead.note, office.connect()

    def take_after_a_sweep(bot, now, move):
        if not judged:
            judged.append(len(sent))
            passes.reconcile(other, sweep=True)
            assert is_locked(office, ada) and office.grant(ada, "billing") is None
            # This one arrives while the rest is still being judged.
            push_commits(office, [office.file(cy, reads("billing"))])
            monkeypatch.setattr(judging, "_LOOK_SECONDS", 0)
        elif len(judged) == 1:
            judged.append(move)
            passes.reconcile(other)
            assert office.grant(cy, "billing") == "read"
        take(bot, now, move)

    def look_once(bot, now, tip):
        monkeypatch.setattr(judging, "_LOOK_SECONDS", 3600)
        note(bot, now, tip)

    monkeypatch.setattr(ahead, "note", look_once)
    monkeypatch.setattr(judging, "_take", take_after_a_sweep)
    with org.requests(office) as sent:
        now = judging.advance(office.bot)

    assert len(judged) == 2 and len(sent) <= 20
    assert (now.is_active(new), now.is_active(ada)) == (True, False)
    assert not office.catch_up().failed
    assert (office.grant(bea, "billing"), office.grant(cy, "billing")) == (None, "read")
    assert chore_ids(office.bot) == set()


def test_a_merged_firing_goes_through_while_the_merge_cannot_be_judged(office, monkeypatch):
    di = office.slug("di")
    number = office.propose(office.file(di, status="terminated"))
    with office.bot.store.begin() as session:
        _, token = tokens.for_agent(session, office.bot.in_force(), di, "tester")
    assert Gate(office.bot).identify(f"Bearer {token}").caller.name == di
    office.merge(number)

    def failing(*_):
        raise ForgeError("the statuses fail", 500)

    with monkeypatch.context() as broken:
        broken.setattr(office.bot.forge, "statuses", failing)
        for _ in range(2):
            with pytest.raises(ForgeError):
                judging.advance(office.bot)
        assert len(chore_ids(office.bot)) == 1
        passes.reconcile(office.bot, sweep=True)
        assert is_locked(office, di)
        with pytest.raises(RefusalError, match="revoked"):
            Gate(office.bot).identify(f"Bearer {token}")

    office.catch_up()
    assert f"applied: lock agent-{di}" in office.comment(number)
