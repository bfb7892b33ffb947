"""A day in an office that uses every command with JSON, every tool and every kind of event.

The bot is reached only through its command line and HTTP, so the release and the present code play
the same day. What is kept of each answer is its fields and their types.
"""

import json
import re
import secrets
import sys
import time

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from bot.demo.mcp_client import over_mcp
from bot.demo.server import free_port, run_bot, running_bot, wait_for

ORG, POLICY = "northwind", "northwind/policy"
EVERYTHING = (
    "approval.decide,policy:read,audit:read,event:subscribe,reconcile:run,agent:suspend,token:admin"
)
AGENTS = {
    "ada": [
        *("vault.write", "mail.send", "mail.read", "office.read", "hr.propose"),
        *("artifact.publish", "approval.request", "research"),
        {"forge.write": {"repos": ["billing"]}},
        {"shell": {"profile": "rust"}},
    ],
    "ben": ["mail.read", {"forge.write": {"repos": ["billing", "empty"]}}],
    "robot": [{"forge.read": {"repos": ["shared"]}}],
}
# Stands in for Claude Code: it takes the settings, and reports one denial and a cost.
_CLIENT = """\
import json, os, sys
if "--version" in sys.argv:
    sys.exit(print("99.0.0"))
assert os.environ["OFFICE_TOKEN"] and os.environ["FORGE_TOKEN"]
def answer(*events):
    input()
    print(*map(json.dumps, events), sep="\\n", flush=True)
settings = json.load(open(sys.argv[sys.argv.index("--settings") + 1]))
answer({"type": "control_response", "response": {"response": {"effective": settings}}})
call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "sudo id"}}
answer(
    {"type": "assistant", "message": {"content": [call]}},
    {"type": "result", "total_cost_usd": 0.75, "permission_denials": [{"tool_use_id": "1"}]},
)
"""


def fields(value, path=""):
    """Each path into a JSON value, and again with its type where it is not null."""
    found = {path} - {""}
    if isinstance(value, dict):
        return found.union(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return found.union(*(fields(inner, f"{path}[]") for inner in value))
    kind = {bool: "boolean", str: "text", int: "number", float: "number"}.get(type(value))
    return found | {f"{path}: {kind}"} if kind else found


def accepted(schema):
    """What a JSON schema lets through, in the terms of `compare`."""
    kinds = {}
    for option in schema.get("anyOf", [schema]):
        if "anyOf" in option:
            kinds |= accepted(option)
            continue
        least, most = (
            next((option[key] for key in keys.split() if key in option), None)
            for keys in (
                "minimum exclusiveMinimum minLength minItems",
                "maximum maxLength maxItems maxProperties",
            )
        )
        facts = {"$least": least, "$most": most, "$choices": option.get("enum")}
        facts = facts if option.get("type") not in ("null", "boolean") else {}
        if "items" in option:
            facts["items"] = accepted(option["items"])
        if "properties" in option:
            facts["$required"] = option.get("required", [])
            facts["keys"] = {key: accepted(inner) for key, inner in option["properties"].items()}
        kinds[option.get("type", "any")] = facts
    return kinds | ({"default": schema["default"]} if schema.get("default") is not None else {})


class Api:
    def __init__(self, url):
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=120)
        self.routes = {
            route["operationId"]: (method.upper(), path)
            for path, methods in self.http.get("/openapi.json").json()["paths"].items()
            for method, route in methods.items()
        }

    def call(self, token, tool, /, **arguments):
        method, path = self.routes[tool]
        rest = {key: value for key, value in arguments.items() if f"{{{key}}}" not in path}
        return self.http.request(
            method,
            path.format(**arguments),
            headers={"Authorization": f"Bearer {token}"},
            **{"json" if method == "POST" else "params": rest},
        )


class Day:
    def __init__(self, gitea, folder, state, homes, **env):
        self.gitea, self.folder, self.port = gitea, folder, free_port()
        self.alice, self.bob = gitea.create_user("alice"), gitea.create_user("bob")
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "POLICYBOT_FORGE_URL": gitea.url,
            "POLICYBOT_FORGE_TOKEN": gitea.create_user("policybot", admin=True).token,
            "POLICYBOT_REPO": POLICY,
            "POLICYBOT_URL": self.url,
            "POLICYBOT_WEBHOOK_SECRET": secrets.token_hex(16),
            "POLICYBOT_DATA_DIR": f"{state}/policybot",
            "POLICYBOT_CLAUDE_BIN": str(folder / "claude"),
            "ANTHROPIC_API_KEY": "no-model-is-called",
            "LOGNAME": "olga",
            **env,
        }
        research = [{"forge.read": {"repos": ["handbook"]}}, {"net.egress": ["*.example.org"]}]
        self.office = {
            "org": ORG,
            "forge_url": gitea.url,
            "office_url": self.url,
            "approvers": ["alice", "bob"],
            "repos": ["billing", "handbook", "shared", "empty"],
            "reviews": {"medium": 0, "high": 1},
            "host": {"state_dir": str(state), "homes_dir": str(homes), "sandbox": False},
            "shell_profiles": {"rust": ["cargo test"]},
            "custom_capabilities": {"research": {"description": "Café", "includes": research}},
            "adopt": {"robot": "old-robot"},
        }
        self.tokens, self._seen = {}, {}

    def play(self):
        """Returns what a user of the commands and of HTTP has seen."""
        self._found()
        with running_bot(self.env, self.port):
            self.api = Api(self.url)
            self._propose()
            self._work()
            self._ask()
            self._administer()
            self._run()
            self.printed("doctor", "--no-trials", "--json", status=None)
            served = self._served()
            self.api.http.close()
        self._repair()
        for event in self.printed("ledger", "--limit", "1000", "--json")["events"]:
            self._note(f"ledger kind {event['kind']}", event["data"])
        self.printed("who-can", "billing", "--json")
        self.printed("token", "list", "--all", "--json")
        return served | {"json": {key: sorted(self._seen[key]) for key in sorted(self._seen)}}

    def cli(self, *args, status=0, **env):
        done = run_bot(self.env | env, *args)
        assert status in (done.returncode, None), (args, done.stdout, done.stderr)
        return done.stdout

    def printed(self, *args, **options):
        return self._note(f"command {args[0]}", json.loads(self.cli(*args, **options)))

    def tool(self, holder, tool, /, status=200, **arguments):
        reply = self.api.call(self.tokens[holder], tool, **arguments)
        assert reply.status_code == status, (tool, reply.text)
        name = f"tool {tool}" if status == 200 else f"refusal {status} {reply.json()['error']}"
        return self._note(name, reply.json())

    def _note(self, name, value):
        self._seen.setdefault(name, set()).update(fields(value))
        return value

    def _file(self, slug, held, **more):
        keys = {"name": f"{slug.title()} Zoë", "role": "clerk", **more, "capabilities": held}
        return {f"agents/{slug}/personnel.yaml": yaml.safe_dump(keys, sort_keys=False)}

    def _repo(self, name):
        body = {"name": name, "private": True, "auto_init": name != "empty"}
        self.alice.call("POST", f"/orgs/{ORG}/repos", json=body)

    def _found(self):
        alice, source = self.alice, self.folder / "policy"
        alice.call("POST", "/orgs", json={"username": ORG, "visibility": "private"})
        for name in self.office["repos"]:
            self._repo(name)
        self.gitea.create_user("old-robot")
        team = {"name": "robots", "permission": "admin", "units": ["repo.code"]}
        self.team = alice.call("POST", f"/orgs/{ORG}/teams", json=team)["id"]
        files = {"office.yaml": yaml.safe_dump(self.office, sort_keys=False)}
        files |= self._file("ben", AGENTS["ben"]) | self._file("robot", AGENTS["robot"])
        files |= self._file(
            "ada",
            AGENTS["ada"],
            instructions="Close the month.\nSay \u201cdone\u201d.",
            run={"mode": "dontAsk", "model": "sonnet"},
            budget={"daily_usd": 0.5},
        )
        for path, text in files.items():
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).write_text(text, "utf-8")
        self.cli("init", "--from", source)
        self.printed("plan", "--json")
        self.cli("apply")
        self.printed("compile", "ada", "--dir", source)
        self.printed("managed-settings", "--dir", source)
        (source / "agents/stray.yaml").touch()
        self.printed("validate", source, "--json", status=1)
        for holder, options in {
            "ada": ("--agent", "ada"),
            "ben": ("--agent", "ben"),
            "alice": ("--user", "alice", "--can", EVERYTHING, "--note", "for the day"),
        }.items():
            self.tokens[holder] = self.cli("token", "create", *options).strip()

    def _event(self, kind, agent=None):
        query = {"kind": kind} | ({"agent": agent} if agent else {})
        found = lambda: self.api.call(self.tokens["alice"], "ledger_search", **query)  # noqa: E731
        wait_for(lambda: found().json()["events"], f"the event {kind}")

    def _merge(self, number):
        def passed():
            state = (self.alice.status(POLICY, number) or {}).get("status")
            if state == "pending":
                # An approval counts only after the effect is on show, by a clock of whole seconds.
                time.sleep(1)
                self.alice.approve(POLICY, number)
            return state == "success"

        wait_for(passed, "the review")
        assert self.alice.merge(POLICY, number).is_success

    def _propose(self):
        hire = {"agent": "cleo", "name": "Cleo", "role": "clerk", "reason": "Too much mail"}
        self.tool("ada", "hr_agent_personnel")
        self.tool("ada", "hr_agent_personnel", agent="ben")
        self.tool("ada", "hr_propose_hire", **hire, capabilities=["mail.raed"], status=422)
        self.tool("ada", "hr_propose_hire", **hire, capabilities=["mail.read"], dry_run=True)
        self.tool("ada", "hr_propose_hire", **hire, capabilities=["office.read"])
        held = ["mail.read", "vault.write"]
        self._merge(self.tool("ada", "hr_propose_hire", **hire, capabilities=held)["number"])
        self._event("grant.given", "cleo")
        narrower = self._file("ben", ["mail.read", {"forge.read": {"repos": ["billing"]}}])
        narrower |= self._file("robot", [*AGENTS["robot"], {"forge.write": {"repos": ["empty"]}}])
        narrower["office.yaml"] = yaml.safe_dump(self.office | {"leads": ["alice"]})
        self._merge(self.bob.open_pull(POLICY, narrower))
        self._event("grant.lowered", "ben")
        self.tool("ada", "hr_propose_change", agent="ben", add=["office.read"], reason="To see")
        clone = self.alice.clone(POLICY, self.folder / "clone")
        self.printed("diff", "HEAD~1", "HEAD", "--dir", clone.folder, "--json")

    def _work(self):
        thread = self.tool("ada", "mail_send", to="ben", subject="Q3", body="Is it in?")["id"]
        self.tool("ben", "mail_inbox")
        self.tool("ben", "mail_read", id=thread)
        self.tool("ben", "mail_reply", id=thread, body="Yes.")
        self.tool("ada", "mail_close", id=thread)
        self.tool("ada", "mail_send", to="ben", subject="Q4", body="And this?")
        self.tool("ben", "mail_read", id=999, status=404)
        self.tool("ben", "colleagues_list", status=403)
        self.tool("ada", "colleagues_list")
        self.tool("ada", "office_overview")
        report = {"path": "q3.md", "content": "# Q3\n"}
        self.tool("ada", "artifact_publish", title="Q3", summary="Figures", files=[report])
        self.tool("ada", "artifact_list")
        self.alice.commit(f"{ORG}/billing", {"q3.csv": "1\n"}, new_branch="ada/q3")
        self.tool("ada", "forge_open_pr", repo="billing", head="ada/q3", title="Q3")
        self.tool("ada", "forge_list_prs")

    def _ask(self):
        def ask(kind, decision=None, **details):
            number = self.tool("ada", "approval_request", kind=kind, reason="Q3", **details)["id"]
            if decision:
                self.tool("alice", "approval_decide", id=number, decision=decision, note="Seen")
            return number

        ask("capability.window", "approve", capability={"forge.read": {"repos": ["shared"]}})
        ask("action", "deny")
        override = ask("budget.override", "approve", usd=5)
        self.tool("alice", "window_close", id=override)
        self.tool("alice", "approval_decide", id=override, decision="deny", status=409)
        ask("capability.window", capability={"net.egress": ["rates.example.net"]}, hours=0.5)
        self.tool("alice", "approvals_list")

    def _administer(self):
        self.tool("alice", "policy_catalog")
        self.tool("alice", "policy_compiled", agent="ada")
        self.tool("alice", "policy_validate", files=self._file("dan", ["vault.write"]))
        self.tool("alice", "policy_validate", files=self._file("dan", ["vault.wirte"]))
        self.tool("alice", "who_can", what="forge.read")
        self.tool("alice", "ledger_search", kind="mail")
        self.tool("alice", "events_next", after=0)
        minted = self.tool("alice", "token_create", user="bi", capabilities=["audit:read"], hours=1)
        self.tool("alice", "token_list")
        self.tool("alice", "token_revoke", id=minted["id"])
        self.tokens["revoked"] = minted["token"]
        self.tool("revoked", "ledger_search", status=401)
        self.gitea.act_as("agent-cleo")

        def drill():
            """A reply lists no action if the server's own work got there first."""
            stopped = self.tool("alice", "agent_suspend", agent="cleo", reason="A drill")
            self._event("account.tokens_deleted", "cleo")
            self.tool("alice", "reconcile_run")
            return (
                self.tool("alice", "agent_resume", agent="cleo")["actions"] and stopped["actions"]
            )

        wait_for(drill, "a suspension and a resume that list their actions")
        self._event("account.unlocked", "cleo")
        self.tool("alice", "reconcile_run")

    def _run(self):
        client = self.folder / "claude"
        (self.folder / "client.py").write_text(_CLIENT)
        client.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{self.folder}/client.py" "$@"\n')
        client.chmod(0o755)
        self.printed("run", "ada", "--dry-run")
        self.cli("run", "ada", "Close the month.")
        self.cli("run", "ada", "And the next.", status=2)

    def _served(self):
        tools = {
            tool.name: accepted(tool.input_schema)
            for holder in ("ada", "alice")
            for tool in over_mcp(self.url, self.tokens[holder], lambda c: c.list_tools()).tools
        }
        metrics = {
            family.name: {
                "type": family.type,
                # Whether a job has had to be tried again is chance.
                "labels": sorted({label for sample in family.samples for label in sample.labels})
                * (family.name != "policybot_failures"),
            }
            for family in text_string_to_metric_families(self.api.http.get("/metrics").text)
            if not family.name.endswith("_created")
        }
        self._note("healthz", self.api.http.get("/healthz").json())
        routes = {tool: " ".join(self.api.routes[tool]) for tool in tools}
        return {"tools": tools, "routes of tools": routes, "metrics": metrics}

    def _repair(self):
        """With no server up: drift, a repo made anew, and a push to main."""
        alice, rule = self.alice, f"/repos/{POLICY}/branch_protections/main"
        alice.call("DELETE", f"/repos/{ORG}/handbook")
        self._repo("handbook")
        manual = ("has_pull_requests", "allow_manual_merge", "autodetect_manual_merge")
        alice.call("PATCH", f"/repos/{POLICY}", json=dict.fromkeys(manual, True))
        loose = {"login_name": "agent-ben", "restricted": False}
        self.gitea.admin.call("PATCH", "/admin/users/agent-ben", json=loose)
        alice.call("PATCH", rule, json={"enable_push": True, "enable_push_whitelist": False})
        alice.commit(POLICY, self._file("dan", ["mail.read"], status="terminated"))
        grant = f"/repos/{ORG}/shared/collaborators/agent-ben"
        alice.call("PUT", grant, json={"permission": "read"})
        self.cli("trust", "--yes")
        self.cli("apply")

    def leave_work_undone(self):
        """Fills the tables that a day on which all goes well leaves empty."""
        alice = self.alice
        alice.call("PUT", f"/teams/{self.team}/members/old-robot")
        alice.call("PUT", f"/teams/{self.team}/repos/{ORG}/shared")
        with running_bot(self.env, self.port):
            self._sign_in(alice)
        self.cli("apply", status=None)
        nowhere = f"http://127.0.0.1:{free_port()}"
        self.cli("suspend", "cleo", "--reason", "Odd", status=None, POLICYBOT_FORGE_URL=nowhere)

    def _sign_in(self, person):
        with httpx.Client(trust_env=False, follow_redirects=True) as browser:
            login = {"user_name": person.login, "password": person.password}
            browser.post(f"{self.gitea.url}/user/login", data=login)
            page = browser.get(f"{self.url}/sign-in").text
            form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
            done = browser.post(f"{self.gitea.url}/login/oauth/grant", data=form | {"granted": 1})
            assert "Sign out" in done.text, done.text
