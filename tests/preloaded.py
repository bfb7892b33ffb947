"""What the process that `tests.forked` forks from has imported."""

from importlib import import_module

from sqlalchemy.orm import configure_mappers

from tests.quick_python import spare_work

for name in (
    "alembic.command",
    "bot.cli",
    "bot.cli.session",
    "bot.runs.local",
    "bot.runs.remote",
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
spare_work()
