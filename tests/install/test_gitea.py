"""The throw-away Gitea that the demo, the tests and the benchmarks share."""

import re

import httpx

from tests.quick_gitea import sign_in


def test_only_queues_that_get_no_item_twice_are_in_memory(gitea):
    """Any other can stall for good on a busy machine: see bot/demo/gitea.py."""
    with httpx.Client(base_url=gitea.url, timeout=60, trust_env=False) as forge:
        sign_in(forge, gitea.admin)
        page = forge.get("/-/admin/monitor/queue").raise_for_status().text
    kinds = dict(re.findall(r"<tr>\s*<td>([\w-]+)</td>\s*<td>(\w+)</td>", page))

    assert kinds["pr_patch_checker"] == kinds["pr_auto_merge"] == "level"
    in_memory = {name for name, kind in kinds.items() if kind == "channel"}
    assert in_memory == {"push_update", "webhook_sender"}
