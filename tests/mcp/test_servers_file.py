"""The operator's file: how it is read, what counts as a secret in it, and `mcp-servers`."""

import json
from base64 import b64encode

import pytest
import yaml

from bot.errors import BotError
from bot.mcp_servers.config import read_servers
from bot.mcp_servers.masking import Mask
from bot.mcp_servers.survey import survey
from tests import forked
from tests.mcp import scripted
from tests.mcp.third_party import write_servers

URL = "https://example.invalid/mcp"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "mcp.json"


def read(file, **entries):
    write_servers(file, **entries)
    return read_servers(file)


def test_a_file_as_windows_saves_it_gives_the_same_entries(file):
    plain = read(file, a={"command": "x", "args": ["ü", 5]}, b={"type": "http", "url": URL})
    text = json.dumps(json.loads(file.read_text()), indent=2, ensure_ascii=False)
    file.write_text(text, "utf-8-sig", newline="\r\n")
    assert read_servers(file) == plain and plain.entries["a"].command == ("x", "ü", "5")


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "it is empty"),
        (b'{"mcpServers": {"a": {"url": "hunter2",}}}', "not JSON at line 1"),
        (b'{\n  // hunter2\n  "mcpServers": {}}', "JSON has no comments"),
        (b'{"servers": {"hunter2": {}}}', '{"mcpServers"'),
        (b'["hunter2"]', '{"mcpServers"'),
        (b'{"mcpServers": {"a": {}, "a": {}}}', '"a" stands twice'),
        ('{"mcpServers": {}}'.encode("utf-16"), "not UTF-8"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(b" " * 2**21, "larger than 1 MiB", id="large"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause_and_no_value(file, content, cause):
    file.write_bytes(content)
    with pytest.raises(BotError) as raised:
        read_servers(file)
    assert cause in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "entry, cause",
    [
        ("hunter2", "an object"),
        ({"args": ["hunter2"]}, "either a `command` or a `url`"),
        ({"type": "sse", "url": URL}, "`sse` transport is not supported"),
        ({"type": "ws", "url": URL}, "`type` should be"),
        ({"url": "user:hunter2@example.invalid"}, "an http(s) address"),
        ({"url": "https://example.invalid:hunter2"}, "an http(s) address"),
        ({"url": URL, "headers": {"Key": "hunter2\nMore: 1"}}, "one line of ASCII"),
        ({"url": URL, "headers": {"Key: hunter2": ""}}, "`headers` should have the form"),
        ({"url": URL, "oauth": {"secret": "hunter2"}}, "`oauth` is not supported"),
        ({"url": URL, "timeout": 60}, "milliseconds"),
        ({"command": "x", "args": "--key hunter2"}, "`args` should be a list"),
        ({"command": "x", "env": {"KEY": ["hunter2"]}}, "should be text"),
        ({"command": "x", "env": {"KEY": "${NO_SUCH_VARIABLE}"}}, "NO_SUCH_VARIABLE is not set"),
        ({"command": "x", "env": {"KEY": "${input:hunter2}"}}, "is written ${NAME}"),
        ({"command": "x", "args": ["${POLICYBOT_FORGE_TOKEN:-}"]}, "given to no server"),
    ],
)
def test_a_faulty_entry_stops_only_itself_and_its_fault_holds_no_value(file, entry, cause):
    off = {"one": {"url": URL, "disabled": True}, "two": {"url": URL, "enabled": False}}
    found = read(file, bad=entry, good={"url": URL}, **off)
    assert list(found.entries) == ["good"] and list(found.faults) == ["bad"]
    assert cause in found.faults["bad"] and "hunter2" not in found.faults["bad"]


@pytest.mark.parametrize(
    "given",
    [
        {"env": {"SENTRY_ACCESS_TOKEN": "hunter2"}},
        {"env": {"PGPASSWORD": "hunter2"}},
        {"env": {"apiKey": "hunter2"}},
        {"env": {"GITHUB_PAT": "hunter2"}},
        {"env": {"AWS_SECRET_ACCESS_KEY": "/hunter2/x"}},
        {"env": {"DATABASE_URL": "postgres://reader:hunter2@db/sales"}},
        {"env": {"DB": "Server=db;Password=hunter2;"}},
        {"env": {"HEADERS": '{"Authorization": "Bearer hunter2"}'}},
        {"env": {"DB": "mysql://reader:/hunter2/x@db/sales"}},
        {"env": {"DB": "reader:hunter2@tcp(db:3306)/sales"}},
        {"env": {"AUTH_HEADER": "Bearer hunter2"}},
        {"env": {"DB": "postgres://me@corp.test:hunter2@db/sales"}},
        {"env": {"REDIS": "redis://hunter2@cache:6379?client=a@b"}},
        {"env": {"REDIS": "redis://hunter2@cache"}},
        {"env": {"SENTRY": "hunter2abcdefghijk"}},
        {"args": ["--api-key", "hunter2"]},
        {"args": ["--access-token=hunter2"]},
        {"args": ["--header", "Authorization: Bearer hunter2"]},
        {"args": ["-e", "TOKEN=hunter2"]},
        {"url": "https://hunter2@example.invalid"},
        {"url": "https://me:hunter%32@example.invalid"},
        {"url": f"{URL}?a=1&key=hunter2"},
        {"url": "https://example.invalid:8443/mcp?key=hunter2"},
        {"args": [f"--url={URL}?token=hunter2"]},
        {"url": f"{URL}/hunter2abcdefghijk/x"},
        {"url": URL, "headers": {"Authorization": "Bearer hunter2"}},
        {"url": URL, "headers": {"X-Anything": "hunter2!"}},
    ],
)
def test_a_secret_is_known_by_its_name_its_place_or_its_look(file, given):
    secrets = read(file, a=given if "url" in given else {"command": "x", **given}).secrets
    said = "hunter2abcdefghijk", "/hunter2/x", "hunter2!", "hunter2"
    (alone, *_) = (word for word in said if word in str(given).replace("%32", "2"))
    assert Mask(secrets).text(f"It is {alone}.") == "It is [secret]."


def test_a_uuid_and_the_password_within_a_basic_header_are_secrets(file):
    uuid = "3f9c2ab1-0d4e-4c57-9a10-5b7e6f8d2c34"
    basic = {"Authorization": f"Basic {b64encode(b'ada:hunter2').decode()}"}
    assert {uuid, "hunter2"} <= read(file, a={"url": f"{URL}/{uuid}", "headers": basic}).secrets


@pytest.mark.parametrize(
    "echo",
    [
        r"a\/b&\"c!(~~~)",
        r"a/b\u0026\"c!(~~~)",
        r"a/b&\\\"c!(~~~)",
        "a/b&amp;&quot;c!(~~~)",
        "a%2Fb%26%22c!(~~~)",
    ],
    ids=["php", "go", "json-in-json", "html", "javascript"],
)
def test_a_secret_is_found_as_other_languages_escape_it(echo):
    assert Mask(['a/b&"c!(~~~)']).text(echo) == "[secret]"


def test_a_secret_is_found_in_base64_for_urls():
    assert Mask(["???>>>???"]).text("Pz8_Pj4-Pz8_") == "X" * 12


def test_ordinary_values_are_no_secrets(file, tmp_path):
    env = {
        "TZ": "America/New_York",
        "AWS_REGION": "eu-central-1",
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "USE_AUTH": "true",
        "AUTH_MODE": "oauth",
        "MAX_TOKENS": "4096",
        "TOKEN_LIMIT": "25000",
        "OAUTH_SCOPE": "read",
        "JIRA_PROJECT_KEY": "BILL",
        "PROJECT": "acme-analytics-412907",
        "ENABLED_TOOLS": "get_s3_bucket_objects",
        "DATABASE_URL": "postgresql://analyst@db/sales",
        "MONGO": "mongodb://db:27017/a@b?authSource=admin",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
    }
    args = [
        "-y",
        "@org/server@1.2.3",
        "--repository",
        "/srv/repos/billing-2024-archive",
        "--no-auth",
        "stdio",
    ]
    headers = {"Accept": "application/json", "X-Org": "acme", "Notion-Version": "2022-06-28"}
    found = read(
        file,
        a={"command": "npx", "args": [*args, "--read-only"], "env": env},
        b={"url": "https://mcp-eu-central-1-prod.example.invalid/v1?org=acme", "headers": headers},
    )
    assert len(found.entries) == 2 and found.secrets == set()


def mcp_servers(file, **entries):
    return forked.run_bot(write_servers(file, **entries), "mcp-servers")


def test_the_commands_output_is_valid_in_office_yaml_whatever_the_servers_say(file, tmp_path):
    tools = [
        ["plain", "Fine.\nrepos: [stolen]\u2028x: \x1b[2J" + "long " * 99],
        ["null", "# : ["],
        ["123", ""],
        ["_a/b.c", "Uses the-own-token"],
        ["_a_b_c", "Is offered under the same name."],
        ["no good\n- name", ""],
    ]
    first = scripted.entry(TOOLS=json.dumps(tools), TOKEN="the-own-token")
    done = mcp_servers(file, first=first, null=scripted.entry(TOOLS="[]"))

    assert (done.returncode, done.stderr) == (0, "")
    assert yaml.load(done.stdout, yaml.BaseLoader) == {
        "mcp_servers": {
            "first": {"description": "", "tools": ["plain", "null", "123", "_a/b.c"]},
            "null": {"description": "", "tools": ""},
        }
    }
    assert "\x1b" not in done.stdout and "the-own-token" not in done.stdout
    office = {"org": "o", "forge_url": URL, "office_url": URL, "approvers": ["a", "b"], "repos": []}
    (policy := tmp_path / "policy").mkdir()
    (policy / "office.yaml").write_text(yaml.safe_dump(office) + done.stdout)
    checked = forked.run_bot({}, "validate", policy)
    assert checked.returncode == 0, checked.stdout


def test_a_dead_server_hides_no_other_from_the_command_and_fails_it(file):
    with scripted.over_http(STATUS=500) as (url, _):
        done = mcp_servers(file, a={"url": f"{url}?key=hunter2"}, b=scripted.entry(), c={})
    assert done.returncode == 1 and list(yaml.safe_load(done.stdout)["mcp_servers"]) == ["b"]
    assert done.stderr.splitlines() == [
        "policybot: the server a answered HTTP 500",
        "policybot: the server c has a faulty entry in POLICYBOT_MCP_SERVERS_FILE: it should have "
        "either a `command` or a `url`",
    ]


@pytest.mark.parametrize(
    "name, value, cause",
    [("SSL_CERT_FILE", "/nowhere", "SSL_CERT_FILE"), ("http_proxy", "ftp://127.0.0.1", "proxy")],
)
def test_a_variable_of_the_bots_that_cannot_be_used_is_named(file, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    with scripted.over_http() as (url, _):
        (found,) = survey(read(file, a={"url": url}), ["a"]).values()
    assert found.fault.startswith(f"cannot be asked: the bot's {cause}")


@pytest.mark.parametrize("value, cause", [("", "is not set"), ('{"a": "hunter2"}', "No such file")])
def test_the_command_cannot_run_without_a_file(value, cause):
    done = forked.run_bot({"POLICYBOT_MCP_SERVERS_FILE": value}, "mcp-servers")
    assert done.returncode == 2 and cause in done.stderr and "hunter2" not in done.stderr
