"""A small office, and short ways to read files in it."""

import hashlib
import re

from policy_schema import Context, File, Reader, compile, read_personnel

OFFICE_YAML = """\
version: 1
org: acme
forge_url: https://git.acme.example:3000/forge
office_url: https://office.acme.example
approvers: [alice, bob]
repos: [handbook, Billing]
shell_profiles: { rust: [cargo test] }
custom_capabilities:
  docs.research:
    description: Look things up, café included
    includes: [{ forge.read: { repos: [handbook] } }, { net.egress: [docs.example.org] }]
"""
HEAD = "name: Ada\nrole: analyst\n"
ADA = "agents/ada/personnel.yaml"


def blob(content):
    data = content.encode() if isinstance(content, str) else content
    return File(hashlib.sha1(data).hexdigest(), len(data), lambda: data)


def repo(files, office=OFFICE_YAML):
    files = {"office.yaml": office, **files}
    return {path: f if isinstance(f, File) else blob(f) for path, f in files.items()}


def read(files, office=OFFICE_YAML, fallback=None):
    return Reader().read(repo(files, office), fallback)


def office_with(extra):
    """The sample office.yaml with these top-level lines in place of its own."""
    keys = "|".join(re.findall(r"^\w+", extra, re.M))
    return re.sub(rf"^(?:{keys}):.*\n(?: .*\n)*", "", OFFICE_YAML, flags=re.M) + extra + "\n"


OFFICE = read({}).office


def listing(*entries):
    return HEAD + "capabilities:\n" + "".join(f"  - {entry}\n" for entry in entries)


def problems_in(content):
    return read_personnel("ada", blob(content).read(), OFFICE)[1]


def agent(content):
    personnel, problems = read_personnel("ada", blob(content).read(), OFFICE)
    assert problems == []
    return personnel


def compiled(*entries, office=OFFICE, **context):
    return compile(agent(listing(*entries)), office, Context(**context))


def codes(problems):
    return [problem.code for problem in problems]


def snippet(problem):
    """The YAML that a fix tells the author to write."""
    return re.search("`(.*)`", problem.fix)[1]
