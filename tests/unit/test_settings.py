import os

import pytest

from bot.errors import BotError
from bot.settings import load_settings, misspelt


@pytest.fixture
def load(monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith("POLICYBOT_")]:
        monkeypatch.delenv(name)

    def load(**values):
        for name, value in {"FORGE_URL": "http://127.0.0.1", "REPO": "a/b", **values}.items():
            monkeypatch.setenv(f"POLICYBOT_{name}", str(value))
        return load_settings()

    return load


def test_all_faults_are_named_at_once(load):
    with pytest.raises(BotError, match=r"FORGE_URL is not set; .*REPO is not set; .*SWEEP_SECONDS"):
        load(FORGE_URL="", REPO="", SWEEP_SECONDS="5m")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FORGE_URL", "git.example.org"),
        ("FORGE_URL", "https://bot:hunter2@git.example.org"),
        ("FORGE_URL", "https://:hunter2@git.example.org"),
        ("FORGE_URL", "https://bot:hunter2"),
        ("FORGE_URL", "https://git.example.org?token=hunter2"),
        ("FORGE_URL", "https://git.example.org # the forge"),
        ("URL", "http://[::1"),
        ("URL", "https://bot.example.org/webhook/"),
        ("REPO", "policy"),
        ("REPO", "org/policy.git"),
        ("REPO", "org/.."),
        ("FORGE_TIMEOUT", "inf"),
        ("SWEEP_SECONDS", "0"),
        ("FORGE_TOKEN_FILE", "hunter2"),
    ],
)
def test_a_bad_value_is_named_and_not_quoted(load, name, value):
    with pytest.raises(BotError, match=f"POLICYBOT_{name}") as caught:
        load(**{name: value})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("url", ["https://example.org/git", "http://[::1]:3000", "http://my_git"])
def test_an_address_loses_only_its_padding(load, url):
    assert load(FORGE_URL=f" {url}/\r").forge_url == url


@pytest.mark.parametrize("saved", [b"abc", b"abc\n", b"\xef\xbb\xbfabc\r\n"])
def test_a_secret_file_reads_the_same_however_it_is_saved(load, tmp_path, saved):
    (tmp_path / "secret").write_bytes(saved)
    settings = load(FORGE_TOKEN_FILE=tmp_path / "secret", WEBHOOK_SECRET_FILE=tmp_path / "secret")
    assert (settings.token, settings.secret) == ("abc", "abc")


@pytest.mark.parametrize(("saved", "cause"), [(b"\n", "empty"), ("a".encode("utf-16"), "UTF-8")])
def test_an_unusable_secret_file_never_means_the_default(load, tmp_path, saved, cause):
    (tmp_path / "secret").write_bytes(saved)
    with pytest.raises(BotError, match=f"DATABASE_URL_FILE.*{cause}"):
        load(DATABASE_URL_FILE=tmp_path / "secret")


def test_a_secret_given_twice_is_refused(load, tmp_path):
    with pytest.raises(BotError, match="both set"):
        load(FORGE_TOKEN="new", FORGE_TOKEN_FILE=tmp_path / "old")


def test_a_misspelt_setting_is_told_from_another_programs_variable(load):
    load(SWEEP_SECOND=5, DATADIR="/data", SERVICE_HOST="bot", PORT="tcp://bot", GITEA_BIN="gitea")
    assert misspelt() == {
        "POLICYBOT_DATADIR": "POLICYBOT_DATA_DIR",
        "POLICYBOT_SWEEP_SECOND": "POLICYBOT_SWEEP_SECONDS",
    }


@pytest.mark.parametrize(
    ("name", "use"), [("AGENTS_TOKEN_FILE", "machine_token"), ("WEBHOOK_SECRET_FILE", "secret")]
)
def test_a_file_that_a_suspension_does_not_need_fails_only_its_use(load, tmp_path, name, use):
    path = tmp_path / "secret"
    for cause in ("No such file", "empty"):
        settings = load(**{name: path})
        assert settings.shares_account == (use == "machine_token")
        with pytest.raises(BotError, match=f"{name}.*{cause}"):
            getattr(settings, use)
        path.touch()
    path.write_text("abc")
    assert getattr(settings, use) == "abc"
