"""A database that the release wrote opens whole, and gives the same answers."""

import hashlib
from pathlib import Path

import pytest

import bot
from bot.demo.gitea import local_gitea
from tests.postgres import POSTGRESQL
from tests.release import stored
from tests.release.compare import losses, recorded


@pytest.fixture(scope="module", params=["sqlite", POSTGRESQL])
def kind(request):
    return request.param


@pytest.fixture
def url(kind, request, tmp_path):
    return stored.restore(kind, tmp_path, kind != "sqlite" and request.getfixturevalue("postgres"))


@pytest.fixture(scope="module")
def empty_gitea():
    """On the shared one, the ids in these databases would be other tests' repos and accounts."""
    with local_gitea() as running:
        yield running


def lengths(answers):
    return {
        (question, key): len(value)
        for question, answer in answers.items()
        if isinstance(answer, dict)
        for key, value in answer.items()
        if isinstance(value, list)
    }


def assert_same(was, now):
    """An answer may gain fields, but no holder, event, token, tool or scope."""
    assert losses(was, now) == []
    assert lengths(was).items() <= lengths(now).items()


def test_every_row_outlasts_the_migrations_and_the_commands_answer_the_same(kind, url, tmp_path):
    before = stored.rows(url)

    answers = stored.printed(stored.settings(url, tmp_path))

    assert_same(recorded(f"{kind}-answers")["printed"], answers)
    after = stored.rows(url)
    for table, rows in before.items():
        assert rows, f"{table} was not in use"
        kept = [{column: row[column] for column in rows[0]} for row in after[table]]
        assert sorted(kept, key=repr) == sorted(rows, key=repr)


@pytest.mark.server
def test_the_releases_tokens_work_and_are_told_the_same(kind, url, tmp_path, empty_gitea):
    was, tokens = recorded(f"{kind}-answers"), recorded(f"{kind}-tokens")

    answers = stored.served(stored.settings(url, tmp_path), empty_gitea, tokens)

    assert_same(was["served"], answers)


def test_a_released_migration_is_never_edited():
    for name, digest in recorded("migrations").items():
        (path,) = Path(bot.__file__).parent.rglob(name)
        assert hashlib.sha256(path.read_bytes()).hexdigest() == digest, "write a new migration"
