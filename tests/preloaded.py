"""What the process that `tests.forked` forks from has imported."""

import gc
from importlib import import_module

from sqlalchemy.orm import configure_mappers

for name in (
    "alembic.command",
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

configure_mappers()
# A collection in a child would otherwise touch, and so copy, every page.
gc.freeze()
