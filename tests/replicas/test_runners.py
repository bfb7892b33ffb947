"""Runners and replicas, in any number."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.served import served
from tests.runners.runner import Runner


@pytest.mark.parametrize("forge_kind", ["github"])
def test_one_of_many_runners_gets_the_lease_and_keeps_it_at_either_replica(office):
    ada = office.slug("ada")
    office.found(office.file(ada, "vault.write"))
    other = {"POLICYBOT_DATA_DIR": str(office.folder / "other"), "POLICYBOT_LEASE_SECONDS": "600"}
    with served(office) as one, served(office, **other) as two:
        runners = [Runner(api, ada) for api in (one, two) * 4]
        with ThreadPoolExecutor(len(runners)) as pool:
            replies = dict(zip(runners, pool.map(Runner.ask, runners), strict=True))

        assert sorted(reply.status_code for reply in replies.values()) == [200] + [409] * 7
        ((runner, run),) = ((r, reply.json()) for r, reply in replies.items() if reply.is_success)
        runner.api, length = (two if runner.api is one else one), run["lease_seconds"]
        runner.wait(run, seconds=length / 2)
        denied = {"number": 1, "tool": "Bash", "target": "sudo id", "outcome": "denied"}
        assert length / 2 < runner.report(run, calls=[denied])["seconds_left"] <= length
        assert runner.tokens_work(run) == [True, True]
        assert runner.report(run, outcome="finished", cost_usd=1)["outcome"] == "finished"
        assert runner.tokens_work(run) == [False, False]
        kinds = [event["kind"] for event in one.events(kind="run")]
        assert kinds == ["run.started", "run.denied", "run.ended"]
