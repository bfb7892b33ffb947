from contextlib import ExitStack

import pytest

from tests.notify.inbox import open_inbox


@pytest.fixture
def new_inbox(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:
        yield lambda: stack.enter_context(open_inbox())


@pytest.fixture
def inbox(new_inbox):
    return new_inbox()
