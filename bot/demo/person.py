"""Someone at the forge, human or agent, using its API and real git.

This shares nothing with the bot's own forge client, so it can check what that client did.
A repo is named "org/name" throughout.
"""

import base64
import os
import secrets
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from bot.demo.process import last_words, run, wait_for
from bot.errors import BotError

Files = Mapping[str, str | bytes | None]
"""Paths and their new content. None deletes."""


@dataclass(frozen=True)
class Person:
    login: str
    password: str = field(repr=False)
    token: str = field(repr=False)
    forge_url: str

    @cached_property
    def api(self) -> httpx.Client:
        """The forge's API as this person. It raises for no status."""
        return httpx.Client(
            base_url=f"{self.forge_url}/api/v1",
            headers={"Authorization": f"token {self.token}"},
            timeout=60,
            trust_env=False,
        )

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The JSON answer to a call that must succeed; None if it has no body."""
        response = self.api.request(method, path, **options)
        if not response.is_success:
            raise BotError(
                f"The forge answered {self.login}'s {method} {path} with "
                f"{response.status_code}: {response.text.strip()}"
            )
        return response.json() if response.content else None

    def commit(
        self,
        repo: str,
        files: Files,
        branch: str = "main",
        new_branch: str | None = None,
        message: str | None = None,
    ) -> str:
        """Commit on `branch`, or on a new branch off it, and return the commit's id."""
        change = {
            "branch": branch,
            "new_branch": new_branch,
            "message": message or _subject(files),
            "files": [_operation(path, content) for path, content in files.items()],
        }
        return str(self.call("POST", f"/repos/{repo}/contents", json=change)["commit"]["sha"])

    def open_pull(
        self,
        repo: str,
        files: Files,
        title: str | None = None,
        base: str = "main",
        branch: str | None = None,
    ) -> int:
        """Commit on a new branch, open a pull request from it and return its number."""
        title = title or _subject(files)
        branch = branch or f"{self.login}/{secrets.token_hex(4)}"
        self.commit(repo, files, base, branch, title)
        pull = {"title": title, "head": branch, "base": base}
        return int(self.call("POST", f"/repos/{repo}/pulls", json=pull)["number"])

    def head(self, repo: str, number: int) -> str:
        return str(self.call("GET", f"/repos/{repo}/pulls/{number}")["head"]["sha"])

    def approve(self, repo: str, number: int) -> None:
        review = {"event": "APPROVED", "commit_id": self.head(repo, number)}
        self.call("POST", f"/repos/{repo}/pulls/{number}/reviews", json=review)

    def merge(self, repo: str, number: int, style: str = "merge", **extra: Any) -> httpx.Response:
        """Try to merge, and return the forge's answer once it has one."""

        def attempt() -> httpx.Response | None:
            path = f"/repos/{repo}/pulls/{number}/merge"
            response = self.api.post(path, json={"Do": style, **extra})
            if "try again later" not in response.text.lower():
                return response
            # The forge can leave its check for conflicts undone until someone looks.
            self.head(repo, number)
            return None

        return wait_for(attempt, f"the forge to find {repo}#{number} mergeable", 30)

    def comments(self, repo: str, number: int) -> list[dict[str, Any]]:
        return list(self.call("GET", f"/repos/{repo}/issues/{number}/comments"))

    def status(self, repo: str, number: int) -> dict[str, Any] | None:
        """The latest `policybot/review` status on the head. Its key "status" holds the state."""
        combined = self.call("GET", f"/repos/{repo}/commits/{self.head(repo, number)}/status")
        statuses = combined["statuses"] or []
        return next((each for each in statuses if each["context"] == "policybot/review"), None)

    def clone(self, repo: str, folder: Path) -> "Clone":
        """Clone into `folder`, which is new or empty."""
        clone = self.folder(folder)
        clone.git("clone", f"{self.forge_url}/{repo}.git", ".")
        return clone

    def folder(self, folder: Path) -> "Clone":
        """A place to run git in, with nothing cloned yet."""
        folder.mkdir(parents=True, exist_ok=True)
        return Clone(self, folder)


@dataclass(frozen=True)
class Clone:
    """A work tree in which git knows this person and nothing of the machine's own set-up."""

    person: Person
    folder: Path

    def git(self, *args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = run(["git", *args], cwd=self.folder, env=self._environment())
        if check and done.returncode:
            raise BotError(
                f"{self.person.login}'s git {args[0]} failed: "
                f"{last_words(done.stderr or done.stdout)}"
            )
        return done

    def commit(self, files: Files, message: str | None = None) -> str:
        """Commit these changes, with any others in the work tree, and return the commit's id."""
        for name, content in files.items():
            path = self.folder / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_bytes(content))
        self.git("add", "--all")
        self.git("commit", "--message", message or _subject(files))
        return self.git("rev-parse", "HEAD").stdout.strip()

    def push(self, refspec: str) -> subprocess.CompletedProcess[str]:
        """Try to push. A refusal is a return code, with the forge's reason in stderr."""
        return self.git("push", "origin", refspec, check=False)

    def _environment(self) -> dict[str, str]:
        login = self.person.login
        basic = base64.b64encode(f"{login}:{self.person.token}".encode()).decode()
        config = {
            f"http.{self.person.forge_url}/.extraHeader": f"Authorization: Basic {basic}",
            "user.name": login,
            "user.email": f"{login}@example.invalid",
        }
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": str(len(config)),
        }
        for index, (key, value) in enumerate(config.items()):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return env


def _bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _subject(files: Files) -> str:
    return f"Change {next(iter(files))}" if len(files) == 1 else "Change some files"


def _operation(path: str, content: str | bytes | None) -> dict[str, str]:
    if content is None:
        return {"operation": "delete", "path": path}
    encoded = base64.b64encode(_bytes(content)).decode()
    return {"operation": "upload", "path": path, "content": encoded}
