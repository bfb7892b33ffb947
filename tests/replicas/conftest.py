import hashlib
import hmac
import json
import os
import signal
from functools import partial

import httpx
import pytest

from bot.demo.mcp_client import Tools
from bot.demo.server import free_port, wait_for
from tests.forked import running_bot


class Replica:
    """A server with a mirror of its own. The forge delivers nothing to it: the test does.

    Its timer is an hour away, so that no test passes because of a sweep.
    """

    def __init__(self, office, *, settled=True):
        self.office, port = office, free_port()
        own = {
            "POLICYBOT_DATA_DIR": str(office.folder / f"replica-{port}"),
            "POLICYBOT_SWEEP_SECONDS": "3600",
        }
        self.server = office.cleanup.enter_context(running_bot(office.env | own, port))
        if settled:
            wait_for(lambda: self.finished("sweep") and self.finished("review"), "its first look")

    def finished(self, job):
        return self._has_counted(f'_count{{job="{job}"}}')

    def has_reviewed(self):
        return self._has_counted("reviews_total{")

    def _has_counted(self, name):
        lines = httpx.get(f"{self.server.url}/metrics", trust_env=False).text.splitlines()
        return any(float(line.split()[-1]) for line in lines if name in line)

    def deliver(self, number):
        body = json.dumps({"pull_request": {"number": number}}).encode()
        secret = self.office.env["POLICYBOT_WEBHOOK_SECRET"].encode()
        headers = {"X-Gitea-Signature": hmac.new(secret, body, hashlib.sha256).hexdigest()}
        reply = httpx.post(
            f"{self.server.url}/webhook", content=body, headers=headers, trust_env=False
        )
        assert reply.status_code == 202

    def tools(self, token):
        return Tools(self.server.url, token)

    def kill(self):
        os.kill(self.server.pid, signal.SIGKILL)


@pytest.fixture
def office(office, postgres):
    office.env["POLICYBOT_DATABASE_URL"] = postgres.new_database()
    return office


@pytest.fixture
def start_replica(office):
    return partial(Replica, office)
