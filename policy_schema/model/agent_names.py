"""An agent's account and folders, which depend on office.yaml."""

from policy_schema.model.layout import ACCOUNT_PREFIX
from policy_schema.model.models import Office


def account_name(office: Office, slug: str) -> str:
    return office.adopt.get(slug, ACCOUNT_PREFIX + slug)


def home_dir(office: Office, slug: str) -> str:
    return f"{office.host.homes_dir}/{slug}"


def vault_dir(office: Office, slug: str) -> str:
    return f"{home_dir(office, slug)}/vault"
