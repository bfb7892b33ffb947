"""The OAuth2 application through which people sign in to the desk."""

from bot.connection import Bot
from bot.store.sign_ins import OAuthClient

CALLBACK = "/sign-in/callback"


def register(bot: Bot) -> None:
    """The forge shows a secret only once, so an application whose secret is lost is replaced."""
    name, redirect = f"policybot for {bot.settings.repo}", bot.settings.browser_url + CALLBACK
    with bot.store.begin() as session:
        known = session.get(OAuthClient, 1)
    ours = [app for app in bot.forge.applications() if app.name == name]
    if known and any(
        app.client_id == known.client_id and app.redirects == (redirect,) for app in ours
    ):
        return
    client_id, secret = bot.forge.create_application(name, redirect)
    with bot.store.begin() as session:
        session.merge(OAuthClient(id=1, client_id=client_id, secret=secret))
    for app in ours:
        bot.forge.delete_application(app.id)
