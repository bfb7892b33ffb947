"""Runs without a client: the test is the runner, and acts with the run's own tokens."""

from bot.demo.mcp_client import Tools
from bot.demo.person import Person
from bot.office import run_reports, run_starts
from bot.run_messages import RunReport, RunRequest, ToolCall


class PlayedRun:
    def __init__(self, bot, agent, prompt="Reconcile Q3.", **request):
        self.bot, self.agent, self.made = bot, agent, 0
        asked = RunRequest(prompt=prompt, **{"machine": "build-1", **request})
        self.started = run_starts.start(bot, agent, asked, "nightly")
        self.id = self.started.id

    def report(self, *calls, **fields):
        """Each call is a tool, a target and an outcome."""
        numbered = [
            ToolCall(number=number, tool=tool, target=target, outcome=outcome)
            for number, (tool, target, outcome) in enumerate(calls, self.made + 1)
        ]
        self.made += len(calls)
        report = RunReport(lease=self.started.lease, calls=numbered, **fields)
        return run_reports.take(self.bot, self.id, report)

    def finish(self, *calls, **fields):
        self.report(*calls, outcome="finished", **fields)
        return self

    def tools(self, url):
        return Tools(url, self.started.office_token)

    def clone(self, url, repo, folder):
        person = Person(self.agent, "", self.started.git_token, f"{url}/git")
        clone = person.folder(folder)
        clone.git("clone", f"{url}/git/{repo}.git", ".")
        return clone
