"""Watches the bot's traffic for broken promises, asking the real forge and never the bot."""

import re
import threading

from bot.review.comment import MARKER

_LISTS = {
    "enable_push_whitelist": "push_whitelist_usernames",
    "enable_merge_whitelist": "merge_whitelist_usernames",
    "enable_approvals_whitelist": "approvals_whitelist_username",
}


class Watch:
    def __init__(self, office):
        self.office, self.admin = office, office.admin
        self.violations = []
        self._writes = []
        self.claims = []
        # The levels that no write may change, by (agent, repo).
        self.keeps = {}
        # Writes pass one at a time, so each check sees what one write left.
        self.lock = threading.RLock()

    @property
    def writes(self):
        """Waits for the write under way, which the forge may show before it is listed here."""
        with self.lock:
            return self._writes

    def forward(self, request, forward):
        if not request.is_write:
            return forward(request)
        with self.lock:
            reply = forward(request)
            self._writes.append(request)
            self.violations += [f"after {request}: {fault}" for fault in self._faults(request)]
            return reply

    def sending(self, request):
        """A receipt must be true when it is sent, whether or not it arrives."""
        body = request.json.get("body", "") if request.is_write else ""
        if MARKER in body:
            with self.lock:
                for claim in re.findall(r"✅ applied: (.*)", body.replace("`", "")):
                    self.claims.append(claim)
                    if not self.is_true(claim):
                        self.violations.append(f"a receipt claimed: {claim}")

    def _faults(self, request):
        """A write can change access only to the repo or the account that it names."""
        if found := re.match(r"/repos/[^/]+/([^/]+)/(collab|branch_prot|contents)", request.path):
            yield from self.faults_in(found[1])
        elif found := re.match(r"(?:/admin)?/users/agent-([^/]+)", request.path):
            kept = any(agent == found[1] for agent, _ in self.keeps)
            if kept and (request.method == "DELETE" or self.user(found[1])["prohibit_login"]):
                yield f"agent-{found[1]} was shut out"

    def faults_in(self, repo):
        for (agent, where), level in self.keeps.items():
            if where == repo and self.office.grant(agent, repo) != level:
                yield f"agent-{agent} lost {level} on {repo}"
        for person in self._get(repo, "collaborators") or ():
            agent = person["login"].removeprefix("agent-")
            writing = agent != person["login"] and self.office.grant(agent, repo) != "read"
            if writing and not self.is_protected(repo):
                yield f"agent-{agent} writes to {repo}, whose main is not protected"

    def is_protected(self, repo):
        branch = self._get(repo, "branches/main")
        name = branch and branch["effective_branch_protection_name"]
        if not name:
            return False
        (rule,) = [r for r in self._get(repo, "branch_protections") if r["rule_name"] == name]
        if repo.startswith("vault-"):
            return {"claude.md", ".office/**"} <= set(
                rule["protected_file_patterns"].lower().split(";")
            )
        return all(
            rule[switch] and not any(login.startswith("agent-") for login in rule[names])
            for switch, names in _LISTS.items()
            if rule["enable_push"] or "push" not in switch
        )

    def is_true(self, claim):
        grant = self.office.grant
        if found := re.fullmatch(r"grant agent-(\S+) (\w+) on (\S+)", claim):
            return grant(found[1], found[3]) == found[2]
        if found := re.fullmatch(r"remove agent-(\S+) from (\S+)", claim):
            return grant(found[1], found[2]) is None
        if found := re.fullmatch(r"protect the default branch of (\S+)", claim):
            return self.is_protected(found[1])
        if found := re.fullmatch(r"set up the account agent-(\S+)", claim):
            user = self.user(found[1])
            return bool(user) and user["restricted"] and not user["prohibit_login"]
        if found := re.fullmatch(r"set up (vault-(\S+)), with CLAUDE.md written.*", claim):
            return (
                self._get(found[1], "contents/CLAUDE.md") is not None
                and self.is_protected(found[1])
                and grant(found[2], found[1]) == "write"
            )
        if found := re.fullmatch(r"lock agent-(\S+) and delete its tokens", claim):
            basic = self.admin.login, self.admin.token
            tokens = self.admin.call("GET", f"/users/agent-{found[1]}/tokens", auth=basic)
            return self.user(found[1])["prohibit_login"] and not tokens
        raise AssertionError(f"no check is written for the claim {claim!r}")

    def user(self, agent):
        reply = self.admin.api.get(f"/users/agent-{agent}")
        return None if reply.status_code == 404 else reply.raise_for_status().json()

    def _get(self, repo, path):
        reply = self.admin.api.get(f"/repos/{self.office.org}/{repo}/{path}")
        return None if reply.status_code == 404 else reply.raise_for_status().json()
