"""An office with roles, groups, owners and rules, and short ways to change it."""

from itertools import pairwise

import yaml

from policy_schema.diff.effect import narrow
from tests.core.samples import HEAD, read

OFFICE = """\
org: acme
forge_url: https://git.acme.example
office_url: https://office.acme.example
approvers: [alice, bob]
repos: [Billing, ledger, invoices, website]
repo_groups:
  payments:
    - billing
    - ledger
roles:
  engineer:
    instructions: Open small pull requests.
    run: { mode: dontAsk }
    budget: { daily_usd: 20 }
    capabilities:
      - vault.write
      - mail.read
  auditor:
    budget: { daily_usd: 5 }
    capabilities:
      - forge.read: { groups: [payments] }
owners:
  - { groups: [payments], repos: [invoices], people: [Pat], max_window_hours: 8 }
rules:
  billing-stays-in:
    why: Card data must not leave.
    never: [{ forge.read: { groups: [payments] } }, net.egress]
    except: [fraud]
  spend-is-capped: { max_daily_usd: 50 }
"""
PAYMENTS = "forge.write: { groups: [payments] }"
EGRESS = "net.egress: [api.example.org]"


def engineer(*entries, role="engineer", more=""):
    listed = "".join(f"  - {entry}\n" for entry in entries)
    return f"{HEAD}extends: {role}\ncapabilities:\n{listed}{more}"


STAFF = {"ada": engineer(PAYMENTS), "bo": engineer(EGRESS), "fraud": engineer()}


def edited(*pairs, office=OFFICE):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in office
        office = office.replace(old, new)
    return office


def replaced(**sections):
    return yaml.dump(yaml.safe_load(OFFICE) | sections)


def state(office=OFFICE, fallback=None, **agents):
    files = {f"agents/{s}/personnel.yaml": text for s, text in (STAFF | agents).items() if text}
    return read(files, office, fallback)


def pushed(*readings):
    """What is in force after these unapproved steps."""
    readings = [state(), *readings]
    in_force = readings[0].policy
    for old, new in pairwise(readings):
        in_force = narrow(in_force, old, new)
    return in_force


def line_of(text, office=OFFICE):
    return next(n for n, line in enumerate(office.splitlines(), 1) if text in line)
