"""A person at the desk without a browser, who signs in through the forge's own forms."""

import httpx

from tests.quick_gitea import authorise, hidden_fields


class Guest:
    def __init__(self, api, person):
        self.http = httpx.Client(base_url=api.url, timeout=120, trust_env=False)
        api.office.cleanup.callback(self.http.close)
        there = self.http.get("/sign-in", params={"moved": 1}).headers["Location"]
        # The forge sends browsers to POLICYBOT_URL, which is not where `served` listens.
        back = httpx.URL(authorise(person, there)).raw_path.decode()
        reply = self.http.get(back)
        assert reply.status_code == 303, reply.text
        self.csrf = hidden_fields(self.get("/").text)["csrf"]

    def get(self, path):
        return self.http.get(path)

    def post(self, path, **fields):
        """The page that the form leads to."""
        return self.http.post(path, data={"csrf": self.csrf, **fields}, follow_redirects=True)
