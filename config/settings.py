"""The operator's settings, read from the environment."""

from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from config.repo import Mode


class Settings(BaseSettings):
    model_config = SettingsConfigDict(frozen=True, env_prefix="DIFFJURY_", populate_by_name=True, env_ignore_empty=True)

    github_app_id: str | None = Field(None, validation_alias="GITHUB_APP_ID")
    github_private_key: SecretStr | None = Field(None, validation_alias="GITHUB_PRIVATE_KEY")
    github_webhook_secret: SecretStr | None = Field(None, validation_alias="GITHUB_WEBHOOK_SECRET")
    github_api_url: str = Field("https://api.github.com", validation_alias="GITHUB_API_URL")
    github_token: SecretStr | None = Field(None, validation_alias="GITHUB_TOKEN")

    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    openai_base_url: str | None = Field(None, validation_alias="OPENAI_BASE_URL")
    model: str = "gpt-6.2-sol"
    fast_model: str | None = None
    fallback_model: str | None = None
    embedding_model: str | None = None
    context_tokens: int = 128_000
    model_timeout: float = 120
    model_concurrency: int = 64
    model_stream: bool = False
    model_headers: dict[str, str] = {}
    model_body: dict[str, Any] = {}

    data_dir: Path = Path("~/.local/share/diffjury").expanduser()
    database_url: SecretStr | None = None
    public_url: str | None = None
    admin_token: SecretStr | None = None
    encryption_key: SecretStr | None = None
    default_mode: Mode = "approve"
    allowed_owners: tuple[str, ...] = ()
    review_token_budget: int = 10_000_000
    daily_token_budget: int | None = None
    git_cache_mb: int = 5_000
    trace_days: int = 14
    worker_concurrency: int = 32
    worker_expiry: float = 60
    drain_seconds: float = 25
    retry_seconds: float = 60
    log_level: str = "INFO"

    @property
    def has_model(self) -> bool:
        return bool(self.openai_api_key or self.openai_base_url)
