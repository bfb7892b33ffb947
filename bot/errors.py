"""The failure that is reported in one line, without a traceback."""


class BotError(Exception):
    """Something could not be done. The message says what, and how to put it right."""

    @property
    def sentence(self) -> str:
        text = str(self).rstrip(".")
        return text[:1].upper() + text[1:] + "." * (not text.endswith("?"))


class AboutAgentError(BotError):
    """Its message starts with an agent's slug, which takes no capital."""

    @property
    def sentence(self) -> str:
        return f"{self}."
