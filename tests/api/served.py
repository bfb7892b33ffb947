"""An office's API on a loopback port, without the background work: all that happens is a call's."""

import json
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from unittest.mock import patch

import httpx
import uvicorn

from bot.demo.mcp_client import over_mcp
from bot.office import tokens
from bot.store.ledger_search import EventFilter, page
from bot.web.app import create_app
from scripts.generate import ROOT


def contract(name):
    return json.loads((ROOT / f"contracts/{name}.json").read_bytes())


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


class Api:
    def __init__(self, office, bot, port, http):
        self.office, self.bot, self.port, self.http = office, bot, port, http
        self.url = f"http://127.0.0.1:{port}"

    def agent_token(self, name):
        now = self.bot.in_force()
        with self.bot.store.begin() as session:
            return tokens.for_agent(session, now, self.office.slug(name), "tester")[1]

    def user_token(self, *capabilities, login="alice", expires=None):
        now = self.bot.in_force()
        with self.bot.store.begin() as session:
            agents = now.policy.agents if tokens.RUN in capabilities else ()
            return tokens.for_user(
                session, now, login, capabilities, "tester", expires, agents=agents
            )[1]

    def revoke(self, token):
        with self.bot.store.begin() as session:
            tokens.revoke(session, tokens.find(session, token).id, "tester")
        return token

    def get(self, path, token, **query):
        return self.http.get(f"/api/v1{path}", headers=bearer(token), params=query)

    def post(self, path, token, **body):
        return self.http.post(f"/api/v1{path}", headers=bearer(token), json=body)

    def call_tool(self, token, name, arguments):
        return over_mcp(self.url, token, lambda client: client.call_tool(name, arguments))

    def list_tools(self, token):
        return over_mcp(self.url, token, lambda client: client.list_tools()).tools

    def events(self, limit=50, **query):
        with self.bot.store.begin() as session:
            return page(session, EventFilter(**query), limit, self.bot.pull_url)[0]

    def database(self):
        """Every row, as SQL."""
        with closing(sqlite3.connect(self.bot.store.file)) as connection:
            return set(connection.iterdump())


@contextmanager
def served(office, observe=False, **env):
    bot = office.connect(**env)
    with patch("bot.web.app.Worker", autospec=True):
        app = create_app(replace(bot, observing=observe))
    # By default both ends drop an idle connection after 5 s, and a request can cross that.
    config = uvicorn.Config(
        app, log_config=None, timeout_graceful_shutdown=1, timeout_keep_alive=600
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # As `serve` does.
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False
            ) as http:
                yield Api(office, bot, port, http)
        finally:
            server.should_exit = True
            thread.join()
