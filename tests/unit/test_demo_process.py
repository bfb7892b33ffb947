"""The demo's servers leave nothing running."""

import sys

from bot.demo.process import LOOPBACK, free_port, serving

# Like Gitea with git, it starts a helper in another process group, which outlives it for a moment.
SERVER = """
import http.server, subprocess, sys
helper = subprocess.Popen(
    ["sh", "-c", "read -r _; sleep 0.3; touch ended"],
    stdin=subprocess.PIPE, process_group=0, close_fds=False,
)
address = sys.argv[1], int(sys.argv[2])
http.server.HTTPServer(address, http.server.SimpleHTTPRequestHandler).serve_forever()
"""


def test_stopping_a_server_waits_for_its_helpers_in_other_process_groups(tmp_path):
    port = free_port()
    command = [sys.executable, "-c", SERVER, LOOPBACK, str(port)]
    with serving("it", command, f"http://{LOOPBACK}:{port}", tmp_path / "log", cwd=tmp_path):
        assert not (tmp_path / "ended").exists()
    assert (tmp_path / "ended").exists()
