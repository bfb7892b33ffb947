"""What spares the tests' own processes work that has nothing to do with the bot."""

import gc
import ssl

import certifi

_create_context = ssl.create_default_context


def spare_work():
    """Each of thousands of HTTP clients would read all public certificates again."""
    public = {"cafile": certifi.where()}
    shared = _create_context(**public)

    def context(*args, **options):
        return shared if not args and options == public else _create_context(*args, **options)

    ssl.create_default_context = context
    # What is imported by now stays. The collector need not walk it, nor copy its pages in a fork.
    gc.freeze()
    gc.set_threshold(20_000)
