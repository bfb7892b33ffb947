"""`python -m bot.demo.download SPEC FOLDER` unpacks one conda-forge package into FOLDER/prefix.

rattler's native threads cannot be stopped, and can crash a Python that shuts down under them, even
just after a download. So they get a process of their own, which ends without shutting Python down.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def download(spec: rattler.MatchSpec, scratch: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        [record for record in records if spec.matches(record)],
        scratch / "prefix",
        cache_dir=scratch / "packages",
        show_progress=False,
    )


if __name__ == "__main__":
    try:
        asyncio.run(download(rattler.MatchSpec(sys.argv[1]), Path(sys.argv[2])))
    except Exception as error:  # rattler's exceptions share no narrower base
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
