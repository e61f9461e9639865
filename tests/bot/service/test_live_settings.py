import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr

from bot.monitoring import logs
from bot.service import live_settings
from bot.service.live_settings import LiveSettings, overlay, parse
from bot.service.runtime import prepare
from bot.store.vault import CannotDecrypt, Vault, ensure_secret
from tests.databases import database, stored_settings  # noqa: F401
from tests.fakes.product import wait_for

STORED = {
    "app": {"github_app_id": "1", "github_webhook_secret": "stored", "github_api_url": "git.example.com"},
    "model": {"openai_base_url": "https://stored.example.com/v1", "openai_api_key": "stored", "model": "stored"},
    "choices": {"default_mode": "advise"},
}


def test_the_environment_wins_even_with_a_default_value():
    settings = overlay(parse({"default_mode": "approve", "model": "given", "github_webhook_secret": "given"}), STORED)
    assert (settings.default_mode, settings.model) == ("approve", "given")
    assert (settings.github_app_id, settings.github_webhook_secret) == ("1", SecretStr("given"))
    assert settings.openai_api_key == SecretStr("stored")


def test_a_stored_credential_is_used_only_with_its_stored_address():
    assert overlay(parse({"openai_base_url": "https://given.example.com"}), STORED).openai_api_key is None
    another = overlay(parse({"github_app_id": "2"}), STORED)
    assert (another.github_api_url, another.github_webhook_secret) == ("https://api.github.com", None)


@pytest.mark.parametrize("key", [{"openai_api_key": "stored"}, {}], ids=["with a key", "with none"])
def test_a_key_in_the_environment_neither_replaces_the_stored_server_nor_goes_to_it(
    database,  # noqa: F811
    stored_settings,  # noqa: F811
    caplog,
    key,
):
    vault = Vault(database, stored_settings)
    vault.write("model", model := {"openai_base_url": "https://stored.example.com/v1", "model": "stored"} | key)
    settings = LiveSettings(parse({"openai_api_key": "given"}), vault).now()
    assert (settings.openai_base_url, settings.model) == (model["openai_base_url"], "stored")
    assert settings.openai_api_key == parse(key).openai_api_key
    assert "OPENAI_API_KEY is not used" in caplog.text


@pytest.mark.parametrize(
    ("stored", "given"),
    [(None, None), ("https://api.openai.com/v1", None), ("https://a.example.com/v1", "https://a.example.com/v1/")],
)
def test_a_key_in_the_environment_for_the_same_server_replaces_only_the_key(stored, given):
    model = STORED["model"] | {"openai_base_url": stored}
    settings = overlay(parse({"openai_api_key": "given", "openai_base_url": given}), {"model": model})
    assert (settings.openai_api_key, settings.model) == (SecretStr("given"), "stored")
    assert (settings.place("openai_api_key"), settings.place("model")) == (
        "OPENAI_API_KEY",
        "the model at /setup/model",
    )


def test_a_change_is_noticed_and_a_hanging_database_is_not_waited_for(database, stored_settings, monkeypatch):  # noqa: F811
    monkeypatch.setattr(live_settings, "FRESH_SECONDS", 0)
    vault = Vault(database, stored_settings)
    live = LiveSettings(stored_settings, vault)
    assert live.recent().default_mode == "approve"
    Vault(database, stored_settings).write("choices", STORED["choices"])
    wait_for(lambda: live.recent().default_mode == "advise", "the change")

    thaw = threading.Event()
    monkeypatch.setattr(vault, "read", lambda: thaw.wait() and {})
    assert [live.recent().default_mode for _ in range(3)] == ["advise"] * 3
    thaw.set()


def test_a_stored_secret_stays_out_of_the_logs_even_once_replaced(database, stored_settings, caplog, monkeypatch):  # noqa: F811
    monkeypatch.setattr(caplog.handler, "formatter", logs.JsonLines(stored_settings))
    vault = Vault(database, stored_settings)
    live = LiveSettings(stored_settings, vault)
    for secret in ("open sesame", "close sesame"):
        vault.write("model", STORED["model"] | {"openai_api_key": secret})
        live.now()
    logging.getLogger("bot").error("refused open sesame and close sesame")
    assert "refused [REDACTED] and [REDACTED]" in caplog.text


def test_without_the_key_it_refuses_to_start_or_overwrite_and_the_key_can_move(database, stored_settings):  # noqa: F811
    Vault(database, stored_settings).write("model", STORED["model"])
    file = stored_settings.data_dir / "encryption-key"
    key = file.read_text().strip()
    file.unlink()

    with pytest.raises(CannotDecrypt, match="DIFFJURY_ENCRYPTION_KEY is not set and there is no"):
        prepare(stored_settings)
    wrong = Vault(database, stored_settings.model_copy(update={"encryption_key": SecretStr("another")}))
    with pytest.raises(CannotDecrypt, match="DIFFJURY_ENCRYPTION_KEY holds another key"):
        wrong.write("model", {})

    right = Vault(database, stored_settings.model_copy(update={"encryption_key": SecretStr(key)}))
    assert right.read() == {"model": STORED["model"]} and not file.exists()


def test_processes_that_start_together_agree_on_a_secret(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(ensure_secret, [tmp_path / "secret"] * 8))) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["secret"]
