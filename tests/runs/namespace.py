"""Runs a command in namespaces of its own, where nothing of this machine's Claude Code shows.

`unshare` starts this file as the first process. It hides the home folder, /tmp and the managed
settings, gives the test names addresses on the loopback device, and runs the command as "nobody".
User namespaces make that the same for root and for anyone else.
"""

import ctypes
import fcntl
import os
import pwd
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
# The sandbox refuses a granted name that resolves to one of the machine's own addresses. The
# loopback device answers for its whole subnet, so the web server can have one that is not listed.
DEVICE_ADDRESS, WEB_ADDRESS = "203.0.113.1", "203.0.113.7"
# WebFetch asks the last of these whether a domain may be fetched.
WEB_NAMES = ("granted.test", "docs.wild.test", "wild.test", "other.test", "api.anthropic.com")
_HOSTS = f"127.0.0.1 localhost forge.test office.test\n{WEB_ADDRESS} {' '.join(WEB_NAMES)}\n"
_PROGRAMS = ("unshare", "bwrap", "socat", "git", "curl")
_BIND_TREE, _SET_FLAGS, _SET_ADDRESS, _UP = 0x5000, 0x8914, 0x8916, 1


def enter(command, keep=(), env=(), **options):
    """Start `command` inside, from an empty environment. The paths in `keep` stay in view."""
    keep = {ROOT, sys.prefix, sys.base_prefix, *keep}
    folders = dict.fromkeys([*(str(Path(shutil.which(p)).parent) for p in _PROGRAMS), "/usr/bin"])
    unshare = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--mount-proc"]
    script = [sys.executable, "-I", __file__, os.pathsep.join(sorted(map(str, keep)))]
    return subprocess.Popen(
        [*unshare, "--kill-child", *script, *command],
        env={"PATH": os.pathsep.join(folders), "HOME": "/tmp", "LANG": "C.UTF-8", **dict(env)},
        cwd=ROOT,
        **options,
    )


def obstacle():
    """Why this machine cannot run the client's sandbox inside a namespace, if it cannot."""
    if sys.platform != "linux":
        return "namespaces need Linux"
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        return f"install {', '.join(missing).replace('bwrap', 'bubblewrap')}"
    sandbox = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    trial = enter(sandbox, stderr=subprocess.PIPE, text=True)
    reason = trial.communicate()[1].strip().rpartition("\n")[2]
    return f"user namespaces are not available ({reason})" if trial.returncode else None


def _mount(source, target, kind=b"", flags=0):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(os.fsencode(source), os.fsencode(target), kind, flags, None):
        raise OSError(ctypes.get_errno(), f"cannot mount on {target}")


def _hide(folders, keep):
    held = {Path(path): os.open(path, os.O_PATH) for path in keep}
    for folder in folders:
        if folder.is_dir() and folder != Path("/"):
            _mount("tmpfs", folder, b"tmpfs")
    for path, handle in held.items():
        if not path.exists():
            source = Path(f"/proc/self/fd/{handle}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.mkdir() if source.is_dir() else path.touch()
            _mount(source, path, flags=_BIND_TREE)


def _network():
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        address = socket.AF_INET, socket.inet_aton(DEVICE_ADDRESS)
        fcntl.ioctl(control, _SET_ADDRESS, struct.pack("16sH2x4s16x", b"lo:1", *address))
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    Path("/tmp/hosts").write_text(_HOSTS)
    _mount("/tmp/hosts", "/etc/hosts", flags=_BIND_TREE)


def _first_process(keep, *command):
    hidden = ["/tmp", "/etc/claude-code", "/home", "/root"]
    with suppress(KeyError):
        hidden.append(pwd.getpwuid(int(Path("/proc/self/uid_map").read_text().split()[1])).pw_dir)
    _hide(map(Path, hidden), keep.split(os.pathsep))
    _network()
    as_nobody = ["unshare", "--map-user=65534", "--map-group=65534"]
    child = subprocess.Popen([*as_nobody, *command], cwd=ROOT, close_fds=False)
    # Orphans come to this process, and would stay as zombies.
    while (ended := os.wait())[0] != child.pid:
        pass
    sys.exit(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    _first_process(*sys.argv[1:])
