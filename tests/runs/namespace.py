"""Runs a command in namespaces of its own, where nothing of this machine's Claude Code shows.

`unshare` starts this file as the first process. It hides the home folder, /tmp and the managed
settings, gives the test names addresses on the loopback device, makes all but the new /tmp
read-only, and runs the command as "nobody". User namespaces make that the same for root and for
anyone else. To the machine, "nobody" is still whoever ran the tests, so only the mounts keep a
setting under test from writing to it.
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
_MOUNT_SETATTR, _THIS_HANDLE, _RECURSIVE, _READ_ONLY = 442, 0x1000, 0x8000, 1
# A read-only mount does not stop a write to a device, so the machine's disks must be out of sight.
_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty")]
_STREAMS = {"fd": "", "stdin": "0", "stdout": "1", "stderr": "2"}


def enter(command, keep=(), env=(), **options):
    """Start `command` inside, from an empty environment. The paths in `keep` stay in view."""
    keep = {ROOT, sys.prefix, sys.base_prefix, *keep}
    folders = dict.fromkeys([*(str(Path(shutil.which(p)).parent) for p in _PROGRAMS), "/usr/bin"])
    unshare = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--mount-proc"]
    script = [sys.executable, "-I", __file__, os.pathsep.join(sorted(map(str, keep)))]
    basics = {"PATH": os.pathsep.join(folders), "HOME": "/tmp", "LANG": "C.UTF-8"}
    return subprocess.Popen(
        [*unshare, "--kill-child", *script, *command],
        env={**basics, "PYTHONPATH": str(ROOT), **dict(env)},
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
        os.close(handle)


def _set_read_only(handle, on, flags=0):
    change = struct.pack("4Q", _READ_ONLY * on, _READ_ONLY * (not on), 0, 0)
    arguments = handle, b"", _THIS_HANDLE | flags, change, ctypes.c_size_t(len(change))
    if ctypes.CDLL(None, use_errno=True).syscall(_MOUNT_SETATTR, *arguments):
        raise OSError(ctypes.get_errno(), "cannot make mounts read-only, which needs Linux 5.12")


def _spare_proc():
    """The sandbox may mount a /proc of its own only while a whole, writable one is mounted.

    This one is about to be covered by the new /dev, so no path leads to it.
    """
    _mount("proc", "/dev/shm", b"proc")
    return os.open("/dev/shm", os.O_PATH)


def _freeze(spare_proc):
    # Nested namespaces write to the processes' folders in /proc. The rest of it is the machine's.
    for entry in Path("/proc").iterdir():
        if not entry.name.isdigit() and not entry.is_symlink():
            _mount(entry, entry, flags=_BIND_TREE)
    _set_read_only(os.open("/", os.O_PATH), True, _RECURSIVE)
    for handle in (os.open("/tmp", os.O_PATH), os.open("/proc", os.O_PATH), spare_proc):
        _set_read_only(handle, False)
    os.close(spare_proc)


def _network():
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        address = socket.AF_INET, socket.inet_aton(DEVICE_ADDRESS)
        fcntl.ioctl(control, _SET_ADDRESS, struct.pack("16sH2x4s16x", b"lo:1", *address))
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    Path("/tmp/hosts").write_text(_HOSTS)
    _mount("/tmp/hosts", "/etc/hosts", flags=_BIND_TREE)


def _first_process(keep, *command):
    hidden = ["/tmp", "/etc/claude-code", "/home", "/root", "/dev"]
    with suppress(KeyError):
        hidden.append(pwd.getpwuid(int(Path("/proc/self/uid_map").read_text().split()[1])).pw_dir)
    spare_proc = _spare_proc()
    _hide(map(Path, hidden), [*keep.split(os.pathsep), *_DEVICES])
    for name, number in _STREAMS.items():
        Path("/dev", name).symlink_to(f"/proc/self/fd/{number}")
    _network()
    _freeze(spare_proc)
    as_nobody = ["unshare", "--map-user=65534", "--map-group=65534"]
    child = subprocess.Popen([*as_nobody, *command], cwd=ROOT, close_fds=False)
    # Orphans come to this process, and would stay as zombies.
    while (ended := os.wait())[0] != child.pid:
        pass
    sys.exit(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    _first_process(*sys.argv[1:])
