"""A person at the desk without a browser, who signs in through the forge's own forms."""

import html
import re

import httpx


class Guest:
    def __init__(self, api, person):
        self.http = httpx.Client(base_url=api.url, timeout=120, trust_env=False)
        api.office.cleanup.callback(self.http.close)
        there = self.http.get("/sign-in", params={"moved": 1}).headers["Location"]
        # The forge sends browsers to POLICYBOT_URL, which is not where `served` listens.
        back = httpx.URL(_authorised(person, there)).raw_path.decode()
        assert self.http.get(back).status_code == 303
        self.csrf = _fields(self.get("/").text)["csrf"]

    def get(self, path):
        return self.http.get(path)

    def post(self, path, **fields):
        """The page that the form leads to."""
        return self.http.post(path, data={"csrf": self.csrf, **fields}, follow_redirects=True)


def _authorised(person, address):
    with httpx.Client(base_url=person.forge_url, timeout=60, trust_env=False) as forge:
        login = {"user_name": person.login, "password": person.password}
        forge.post("/user/login", data=_fields(forge.get("/user/login").text) | login)
        reply = forge.get(address)
        # The forge asks for consent only the first time.
        if not reply.is_redirect:
            reply = forge.post("/login/oauth/grant", data=_fields(reply.text) | {"granted": "true"})
        return reply.headers["Location"]


def _fields(page):
    found = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page)
    return {name: html.unescape(value) for name, value in found}
