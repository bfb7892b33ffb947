import pytest

from tests.faults.proxy import proxy_to
from tests.forgejo.fake import FakeForgejo


@pytest.fixture
def forgejo(office):
    fake = FakeForgejo()
    with proxy_to(office.gitea.url, fake) as proxy:
        office.env["POLICYBOT_FORGE_URL"] = proxy.url
        yield fake
    assert fake.objections == []
