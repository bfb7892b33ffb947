"""The installed product, away from the checkout and without the development tools."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.server

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_under(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repo that holds the work tree as it is now, so that uncommitted work is tested too."""
    copy = tmp_path_factory.mktemp("source")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["env", "GIT_CONFIG_GLOBAL=/dev/null", "git", "-C", copy]
    run(*git, "init")
    run(*git, "add", ".")
    run(
        *git, "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "All"
    )
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built by way of the sdist, which therefore has to be complete as well."""
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", dist, source)
    (built,) = dist.glob("*.whl")
    return built


def install(requirement, venv):
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", requirement)
    return venv / "bin" / "policybot"


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_wheel_holds_two_packages_with_the_templates_inside(wheel, source):
    names = {name for name in contents(wheel) if ".dist-info/" not in name}

    assert names == {
        f"{place}/{name}"
        for folder, place in [
            ("bot", "bot"),
            ("policy_schema", "policy_schema"),
            ("templates", "bot/templates"),
        ]
        for name in files_under(source / folder)
    }


def test_installed_from_the_wheel_it_does_the_main_job(wheel, tmp_path, start_demo):
    demo = start_demo(program=install(wheel, tmp_path), PYTHONPATH="")

    demo.assert_ends_cleanly(0)
    assert "Every step went as the policy says" in demo.output


def test_pip_builds_the_same_wheel_from_git(wheel, source, tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path]
    run(*pip, f"git+{source.as_uri()}")

    assert contents(tmp_path / wheel.name) == contents(wheel)
