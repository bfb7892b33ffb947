"""The failure that is reported in one line, without a traceback."""


class BotError(Exception):
    """Something could not be done. The message says what, and how to put it right."""
