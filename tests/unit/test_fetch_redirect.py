"""A fetch carries the bot's token from its first request, so it must stay on the forge's host."""

import pytest

from bot.errors import BotError
from bot.repo.mirror import Mirror
from tests.faults.proxy import Reply, proxy_to


def test_a_fetch_is_not_redirected_to_another_host(tmp_path):
    seen = []

    def redirecting(request, forward):
        seen.append((request.target, "authorization" in request.headers))
        other = f"http://localhost:{server.server_port}/login{request.target}"
        return Reply(404) if "/login" in request.target else Reply(302, headers={"Location": other})

    with proxy_to("http://127.0.0.1:1", redirecting) as server, pytest.raises(BotError):
        Mirror(tmp_path / "mirror.git", server.url, "o/policy", "token", 5).fetch_branch("main")
    assert seen == [("/o/policy.git/info/refs?service=git-upload-pack", True)]
