"""Webhooks that are lost, doubled or out of order. Gitea delivers to a relay that holds them."""

import pytest

from tests.faults.proxy import Reply, proxy_to
from tests.faults.scene import Scene


@pytest.fixture
def held():
    return []


@pytest.fixture
def relay(office, held):
    def hold(request, forward):
        held.append(request)
        return Reply(202)

    with proxy_to(office.env["POLICYBOT_URL"], hold) as proxy:
        office.env["POLICYBOT_URL"] = proxy.url
        yield proxy


@pytest.fixture
def scene(office, relay):
    return Scene(office).found()


def test_with_every_delivery_lost_the_timer_reviews_and_applies(scene, held):
    with scene.office.serving(POLICYBOT_SWEEP_SECONDS="1"):
        scene.play(scene.wait_until)
    assert held
    scene.check()


def test_deliveries_doubled_and_in_reverse_order_change_nothing_twice(scene, relay, held):
    def delivered(text):
        return lambda: any(text in request.body for request in held)

    def deliver_all():
        for request in [*reversed(held)] * 2:
            assert relay.forward(request).status == 202

    with scene.office.serving(POLICYBOT_SWEEP_SECONDS="3600"):
        scene.open_change()
        scene.wait_until(delivered(b'"opened"'))
        deliver_all()
        scene.wait_until(scene.reviewed)
        scene.merge()
        scene.wait_until(delivered(b'"closed"'))
        scene.wait_until(delivered(b'"refs/heads/main"'))
        # "opened", whose copy of the pull request is out of date, now arrives after "closed".
        deliver_all()
        scene.wait_until(scene.applied)
        deliver_all()
    writes = [(str(request), request.body) for request in scene.watch.writes]
    assert len(writes) == len(set(writes))
    scene.check()
