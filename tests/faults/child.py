"""`policybot serve` in a real child process, forked from one that has done the imports."""

import multiprocessing
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["bot.cli", "bot.cli.session", "bot.web.app", "pytest", "sqlalchemy.dialects.sqlite", "uvicorn"]
)


def server(env, port):
    """Not yet started."""
    return _CONTEXT.Process(target=_serve, args=(env, port), daemon=True)


def _serve(env, port):
    from bot.cli import main

    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["policybot", "serve", "--port", str(port)]
    main()
