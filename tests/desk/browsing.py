"""A person at a browser, who signs in as people do: through the forge's own pages."""

import re

import httpx

from bot.web.desk import entrance, viewer

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Visitor:
    def __init__(self, browser, url, **options):
        self.url = url
        self.context = browser.new_context(base_url=url, **options)
        self.page = self.context.new_page()

    def sign_in(self, person, start="/"):
        page = self.page
        page.goto(start)
        if not start.startswith("/sign-in"):
            page.get_by_role("link", name="Sign in with the forge").click()
        page.fill("#user_name", person.login)
        page.fill("#password", person.password)
        page.press("#password", "Enter")
        # The forge asks for consent only the first time.
        consent, signed_in = page.locator("#authorize-app"), page.locator("form.me")
        consent.or_(signed_in).wait_for()
        if consent.count():
            consent.click()
            signed_in.wait_for()
        return self

    def let_in(self, bot, person):
        """Past the forge's own pages, which the fake GitHub does not have."""
        user = bot.forge.user(person.login)
        secret = viewer.sign_in(bot, user.id, user.login)
        self.context.add_cookies([{"name": entrance.COOKIE, "value": secret, "url": self.url}])
        return self

    def read(self, path):
        """The text of a page that must exist."""
        assert self.page.goto(path).status == 200
        return self.page.inner_text("main")

    def send(self, method, path, **options):
        """A plain request with this browser's cookie."""
        headers = {"Cookie": "; ".join(f"{c['name']}={c['value']}" for c in self.context.cookies())}
        url = httpx.URL(self.url).join(path)
        return httpx.request(method, url, headers=headers, trust_env=False, timeout=60, **options)

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.send("GET", "/").text)[1]

    def post(self, path, **fields):
        return self.send("POST", path, data={"csrf": self.csrf, **fields})

    def tab_to(self, target):
        for _ in range(100):
            self.page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError("the Tab key never gets there")
