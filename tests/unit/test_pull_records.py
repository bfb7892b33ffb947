"""The ledger's record of agents' pull requests, on both databases."""

from dataclasses import replace

from bot.forge.values import Pull, Repo, User
from bot.store import ledger, pulls
from tests.unit.test_store import store, url  # noqa: F401

REPO, AUTHOR = Repo(3, "acme", "billing", created=100), User(7, "machine", created=50)
PULL = Pull(1, "Title", AUTHOR, "main", "abc", "ada/fix", "acme/billing", True, "url")


def test_a_record_counts_only_for_the_same_repo_branch_and_author(store):  # noqa: F811
    def write(kind, agent, **written):
        with store.begin() as session:
            facts = pulls.facts(REPO, PULL, **written)
            ledger.record(session, kind, "", agent=agent, number=1, **facts)

    def record(repo=REPO, **changes):
        pull = replace(PULL, **changes)
        with store.begin() as session:
            return pulls.records(session, repo, [pull])[pull.number]

    with store.begin() as session:
        # As earlier versions wrote them.
        ledger.record(session, pulls.OPENED, "", agent="old", url="url")
        ledger.record(session, pulls.OPENED, "", agent="old", url="url", number=1, repo="billing")
    assert record().agent is None
    write(pulls.OPENED, "ada", title="Title", body="One")
    write(pulls.UPDATED, "ada", body="Two")

    assert record().agent == "ada"
    assert [record().is_edited("body", text) for text in ("One", "Two")] == [True, False]
    assert record().is_edited("title", "WIP: Title")
    for other in (
        record(number=2),
        record(head_branch="bo/fix"),
        record(author=replace(AUTHOR, id=8)),
        record(author=replace(AUTHOR, created=51)),
        record(replace(REPO, id=4)),
        record(replace(REPO, created=101)),
    ):
        assert other == pulls.PullRecord(None, {})
    write(pulls.OPENED, "bo", body="After a restore")
    assert record().agent == "bo" and not record().is_edited("title", "Any")
    with store.begin() as session:
        assert pulls.accounts_used(session, "ada", "ada/fix") == [AUTHOR]
        assert pulls.accounts_used(session, "ada", "ada/other") == []
