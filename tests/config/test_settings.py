import base64
import os
import re
from pathlib import Path

import pytest

from config import RepoConfig, Settings
from config.loader import known_keys
from config.settings import SettingsError, read_env_file, read_settings, variable
from tests.fakes.github import private_key

MANUAL = Path(__file__).parents[2] / "docs" / "configuration.md"


@pytest.fixture
def start(monkeypatch):
    def with_only(**variables):
        monkeypatch.setattr(os, "environ", variables)
        return read_settings()

    return with_only


KEY_FORMS = {
    "as it is": lambda pem: pem,
    "CRLF": lambda pem: pem.replace("\n", "\r\n"),
    "escaped": lambda pem: pem.replace("\n", "\\n"),
    "escaped twice, in quotes": lambda pem: '"' + pem.replace("\n", "\\\\n") + '"',
    "spaces for line breaks": lambda pem: pem.replace("\n", " "),
    "base64": lambda pem: base64.b64encode(pem.encode()).decode(),
    "wrapped base64": lambda pem: base64.encodebytes(pem.encode()).decode(),
}


@pytest.mark.parametrize("form", KEY_FORMS.values(), ids=KEY_FORMS)
def test_a_private_key_works_in_any_form(start, form):
    assert start(GITHUB_PRIVATE_KEY=form(private_key())).github_private_key.get_secret_value() == private_key()


def test_a_private_key_can_be_a_file(start, tmp_path):
    (tmp_path / "app.pem").write_text(private_key(), encoding="utf-16")
    settings = start(GITHUB_PRIVATE_KEY_PATH=str(tmp_path / "app.pem"))
    assert settings.github_private_key.get_secret_value() == private_key()


@pytest.mark.parametrize(
    ("typed", "api", "web"),
    [
        ("https://github.com/", "https://api.github.com", "https://github.com"),
        ("api.github.com", "https://api.github.com", "https://github.com"),
        ("Git.Example.test", "https://git.example.test/api/v3", "https://git.example.test"),
        ("https://git.example.test/api/v3/", "https://git.example.test/api/v3", "https://git.example.test"),
        ("http://api.example.test:8080/api", "http://api.example.test:8080/api/v3", "http://api.example.test:8080"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"),
    ],
)
def test_any_address_of_a_github_server_is_accepted(start, typed, api, web):
    settings = start(GITHUB_API_URL=typed)
    assert (settings.github_api_url, settings.clone_url("a/b")) == (api, f"{web}/a/b.git")


def test_values_are_taken_as_typed(start):
    settings = start(
        DIFFJURY_ALLOWED_OWNERS="acme, other",
        DIFFJURY_CONTEXT_TOKENS="32,000",
        DIFFJURY_MODEL_TIMEOUT="2,5",
        DIFFJURY_MODEL_HEADERS='\'{"X-Team": "a"}\'',
        DIFFJURY_LOG_LEVEL="debug",
        DIFFJURY_MODEL='"small"',
        GITHUB_WEBHOOK_SECRET="word\n",
        OPENAI_API_KEY='""',
    )
    assert (settings.allowed_owners, settings.context_tokens, settings.model_timeout) == (("acme", "other"), 32000, 2.5)
    assert (settings.model_headers, settings.log_level, settings.model) == ({"X-Team": "a"}, "DEBUG", "small")
    assert settings.github_webhook_secret.get_secret_value() == "word" and not settings.has_model


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("GITHUB_PRIVATE_KEY", "hush", "whole .pem file"),
        ("GITHUB_PRIVATE_KEY", "/keys/hush.pem", "GITHUB_PRIVATE_KEY_PATH"),
        ("GITHUB_PRIVATE_KEY", "-----{} PRIVATE KEY-----hush-----END PRIVATE KEY-----".format("BEGIN"), "damaged"),
        ("GITHUB_PRIVATE_KEY_PATH", "/nowhere/hush", "No such file"),
        ("GITHUB_API_URL", "https://me:hush@example.test", "password"),
        ("OPENAI_BASE_URL", "hush:11434/v1", "starts with https://"),
        ("OPENAI_API_KEY", "hush\nhush", "line break"),
        ("DIFFJURY_MODEL_HEADERS", "Authorization: hush", "JSON object"),
        ("DIFFJURY_WORKER_CONCURRENCY", "hush", "whole number"),
        ("DIFFJURY_DEFAULT_MODE", "hush", "'approve', 'gate', 'advise' or 'silent'"),
    ],
)
def test_a_bad_value_is_explained_and_never_shown(start, name, value, cause):
    with pytest.raises(SettingsError) as raised:
        start(**{name: value})
    assert name in str(raised.value) and cause in str(raised.value) and "hush" not in str(raised.value)


def test_an_env_file_is_read_without_expansion(tmp_path):
    source = '# note\r\nexport A=1\r\nB = "two\r\nlines"\r\nC=pa$$${HOME}#x\r\nD=\r\n'
    (tmp_path / "env").write_bytes(source.encode("utf-16"))
    assert read_env_file(tmp_path / "env") == {"A": "1", "B": "two\nlines", "C": "pa$$${HOME}#x"}


@pytest.mark.parametrize("line", ["hush", "hush now", 'B="hush', "hush-hush=1", "export hush"])
def test_a_bad_line_of_an_env_file_is_numbered_and_never_shown(tmp_path, line):
    (tmp_path / "env").write_text(f"A=first line\n\n{line}\nC=1\n")
    with pytest.raises(SettingsError, match="line 3: expected NAME=value") as raised:
        read_env_file(tmp_path / "env")
    assert "hush" not in str(raised.value)


def test_the_manual_has_every_key_and_setting_with_its_true_default(start):
    from config.loader import ConfigFile, parse_config

    rows = dict(re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)`)?[^|]*\|", MANUAL.read_text(), re.MULTILINE))
    keys = list(known_keys())
    leaves = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    assert rows.keys() == leaves | set(map(variable, Settings.model_fields))

    assert start(**{name: default for name, default in rows.items() if name.isupper()}) == start()
    for key in (key for key in leaves if not key.startswith(("paths.", "agents."))):
        source = key.replace(".", ": {") + f": {rows[key]}" + "}" * key.count(".")
        parsed = parse_config(ConfigFile(key, source.encode()))
        assert rows[key] and (parsed.error, parsed.config) == (None, RepoConfig()), key
