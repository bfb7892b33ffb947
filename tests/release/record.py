"""Made the folder 0.1.0 from the released commit. The tests never run it.

    python -m tests.release.record [offline] [sqlite] [postgresql]

It needs git's history, bubblewrap and pg_dump. It works under mounts of its own, so that the
release can use its default folders and no path of this machine gets into what it stores.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from bot.demo.gitea import local_gitea
from bot.demo.install import gitea_binary
from tests.postgres import local_postgres
from tests.release import stored
from tests.release.compare import RECORDED
from tests.release.day import Day

COMMIT = "747970c"
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RELEASE, STATE, HOMES = Path("/tmp/policybot-0.1.0"), Path("/var/lib/office"), "/srv/office/agents"
_AS_RELEASED = {"PYTHONPATH": str(RELEASE)}


def _output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


def _write(name, value):
    (RECORDED / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")


def _without_a_forge():
    def python(*args):
        return json.loads(_output(sys.executable, *args, env=_AS_RELEASED, cwd=RELEASE))

    for name, value in python(HERE / "record_offline.py", RELEASE).items():
        _write(name, value)
    fields = python(
        "-c", "import json, bot.settings as s; print(json.dumps([*s.Settings.model_fields]))"
    )
    _write("variables", [f"POLICYBOT_{name.upper()}" for name in (*fields, "gitea_bin")])
    _write("routes", json.loads((RELEASE / "contracts/http-capability-map.json").read_bytes()))
    first = RELEASE / "bot/store/migrations/versions/0001_first_tables.py"
    _write("migrations", {first.name: hashlib.sha256(first.read_bytes()).hexdigest()})


def _dump(postgres, url):
    options = "--no-owner", "--no-privileges", "--inserts", f"--dbname={url.rpartition('/')[2]}"
    env = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "policybot"}
    env["PGPASSWORD"] = postgres.password
    text = _output(postgres.programs / "pg_dump", *options, env=env, text=True)
    # Comments and psql's own commands, and a setting that servers before version 17 refuse.
    text = re.sub(r"(?m)^(--|\\(un)?restrict|SET transaction_timeout).*\n", "", text)
    (RECORDED / "postgresql.sql").write_text(re.sub(r"\n\n+", "\n\n", text).strip() + "\n", "utf-8")


def _day(kind, postgres):
    folder = Path("/tmp", kind)
    folder.mkdir()
    url = postgres.new_database() if postgres else f"sqlite:///{STATE}/policybot.db"
    with local_gitea() as gitea:
        day = Day(gitea, folder, STATE, HOMES, POLICYBOT_DATABASE_URL=url, **_AS_RELEASED)
        seen = day.play()
        day.leave_work_undone()
    _write(f"{kind}-tokens", day.tokens)
    if postgres:
        _dump(postgres, url)
    else:
        _write("day", seen)
        assert not (STATE / "policybot.db-wal").exists()
        shutil.copyfile(STATE / "policybot.db", RECORDED / "sqlite.db")
    env = stored.settings(stored.restore(kind, folder, postgres), folder) | _AS_RELEASED
    with local_gitea() as gitea:
        answers = {"printed": stored.printed(env), "served": stored.served(env, gitea, day.tokens)}
    _write(f"{kind}-answers", answers)


def _inside(part):
    RELEASE.mkdir()
    _output("tar", "-x", "-C", RELEASE, input=_output("git", "archive", COMMIT, cwd=ROOT))
    if part == "offline":
        _without_a_forge()
    else:
        with local_postgres() if part == "postgresql" else nullcontext() as postgres:
            _day(part, postgres)


def _outside(parts):
    RECORDED.mkdir(exist_ok=True)
    mounts = shlex.split("--ro-bind / / --dev /dev --tmpfs /tmp --tmpfs /var/lib --tmpfs /srv")
    mounts += ["--ro-bind", ROOT, ROOT, "--bind", RECORDED, RECORDED]
    user = shlex.split("--unshare-user --uid 65534 --gid 65534 --die-with-parent")
    command = ["bwrap", *mounts, *user, sys.executable, "-m", "tests.release.record", "inside"]
    env = {"PATH": os.environ["PATH"], "POLICYBOT_GITEA_BIN": str(gitea_binary())}
    children = [subprocess.Popen([*command, part], env=env, cwd=ROOT) for part in parts]
    sys.exit(max(abs(child.wait()) for child in children))


if __name__ == "__main__":
    if sys.argv[1:2] == ["inside"]:
        _inside(sys.argv[2])
    else:
        _outside(sys.argv[1:] or ["offline", *stored.KINDS])
