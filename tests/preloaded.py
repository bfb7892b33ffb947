"""What the process that `tests.forked` forks from has imported."""

import gc
from importlib import import_module

for name in (
    "bot.cli",
    "bot.cli.session",
    "bot.runs.run",
    "bot.setup.doctor",
    "bot.setup.init",
    "bot.web.app",
    "pytest",  # Each child imports the tests' main module again.
    "sqlalchemy.dialects.sqlite",
    "tests.forked",
    "uvicorn",
):
    import_module(name)

# A collection in a child would otherwise touch, and so copy, every page.
gc.freeze()
