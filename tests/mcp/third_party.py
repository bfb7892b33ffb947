"""PyPI's `mcp-server-time` and `mcp-server-git`, as entries for POLICYBOT_MCP_SERVERS_FILE.

They run on an older `mcp` than the bot's, so they speak an older protocol and have a virtual
environment of their own. It is made in the cache when a test first wants it.
"""

import hashlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import venv
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from bot.demo.install import cache_folder
from bot.demo.server import wait_for

# Names the environment where the cache is out of sight, as in tests/runs.
VARIABLE = "MCP_THIRD_PARTY"
_PINS = Path(__file__).with_suffix(".txt")


def installed():
    if named := os.environ.get(VARIABLE):
        return Path(named)
    digest = hashlib.sha256(_PINS.read_bytes() + f"{sys.base_prefix}{sys.version}".encode())
    cache = cache_folder().absolute()
    folder = cache / f"mcp-servers-{digest.hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "mcp-servers.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _install(Path(scratch, "venv"))
                Path(scratch, "venv").rename(folder)
    return folder


def _install(folder):
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "-r", _PINS]
    done = subprocess.run(pip, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"pip could not install {_PINS.name}: {done.stderr.strip()}")


def _python():
    return str(installed() / "bin/python")


def time_server():
    """Its tools are `get_current_time(timezone)` and `convert_time`."""
    return {"command": _python(), "args": ["-m", "mcp_server_time"], "env": {"TZ": "UTC"}}


def git_server(repo):
    """Its tools, such as `git_log(repo_path)` and `git_commit`, work on this local repo."""
    return {"command": _python(), "args": ["-m", "mcp_server_git", "--repository", str(repo)]}


@contextmanager
def time_server_over_http(secret, port=0):
    """It answers 401 to a request without the entry's header."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, script = listener.getsockname()[1], Path(__file__).with_name("time_over_http.py")
        process = subprocess.Popen(
            [_python(), "-P", script, str(listener.fileno())],
            env={"TZ": "UTC", "SECRET": secret},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    with process:
        try:
            assert process.stdout.readline() == b"up\n"
            headers = {"Authorization": f"Bearer {secret}"}
            yield {"type": "http", "url": f"http://127.0.0.1:{port}/mcp", "headers": headers}
        finally:
            process.kill()


def write_servers(path, **entries):
    """Returns the variable that names the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mcpServers": entries}))
    return {"POLICYBOT_MCP_SERVERS_FILE": str(path)}


def wait_until_offered(tools, *names):
    wait_for(lambda: tools.names().issuperset(names), f"the tools {names}", 60)
