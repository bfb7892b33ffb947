"""Which of the forge and the office a run's sandbox opens.

To the sandbox, a host without a port means every port of that host.
"""

from collections.abc import Sequence
from urllib.parse import urlsplit

from policy_schema.model.models import Office


def host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"[{host}]" if ":" in host else host, port


def own_hosts(office: Office, local_addresses: Sequence[str]) -> list[str]:
    (forge, _), (host, port) = map(host_and_port, (office.forge_url, office.office_url))
    if not office.by_gateway:
        return [forge, host, *local_addresses]
    local = [address for address in local_addresses if address.endswith(f":{port}")]
    return [f"{host}:{port}" if host.rstrip(".") == forge.rstrip(".") else host, *local]
