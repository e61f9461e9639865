"""The operator's settings, read from the environment."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from config import urls
from config.keys import private_key_pem
from config.repo import Mode
from config.typed import Decimal, Lower, Whole, Words, decode


def _json_object(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError('expected a JSON object, such as {"name": "value"}') from None


def _unquoted(value: Any) -> Any:
    """Docker's `--env-file` leaves quotes on, and a secret read from a file ends in a line break."""
    return re.sub(r"(?s)\A([\"'])(.*)\1\Z", r"\2", value.strip()) if isinstance(value, str) else value


Count = Annotated[int, Field(gt=0), Whole]
Amount = Annotated[int, Field(ge=0), Whole]
Seconds = Annotated[float, Field(gt=0), Decimal]
Pause = Annotated[float, Field(ge=0), Decimal]
Url = Annotated[str, AfterValidator(urls.http_url)]
HomePath = Annotated[Path, AfterValidator(Path.expanduser)]
Json = BeforeValidator(_json_object)
LogLevel = Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        frozen=True,
        env_prefix="DIFFJURY_",
        populate_by_name=True,
        env_ignore_empty=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    github_app_id: str | None = Field(default=None, validation_alias="GITHUB_APP_ID", coerce_numbers_to_str=True)
    github_private_key_path: HomePath | None = Field(default=None, validation_alias="GITHUB_PRIVATE_KEY_PATH")
    github_private_key: SecretStr | None = Field(default=None, validation_alias="GITHUB_PRIVATE_KEY")
    """A clean PEM, from either variable."""
    github_webhook_secret: SecretStr | None = Field(default=None, validation_alias="GITHUB_WEBHOOK_SECRET")
    github_api_url: Annotated[str, AfterValidator(urls.github_api_url)] = Field(
        default="https://api.github.com", validation_alias="GITHUB_API_URL"
    )
    github_token: SecretStr | None = Field(default=None, validation_alias="GITHUB_TOKEN")

    openai_api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")
    openai_base_url: Url | None = Field(default=None, validation_alias="OPENAI_BASE_URL")
    model: str = "gpt-6.2-sol"
    fast_model: str | None = None
    fallback_model: str | None = None
    embedding_model: str | None = None
    context_tokens: Annotated[int, Field(ge=1000), Whole] = 128_000
    model_timeout: Seconds = 120
    model_concurrency: Count = 64
    model_stream: bool = False
    model_headers: Annotated[dict[str, str], NoDecode, Json] = Field(default={}, repr=False)
    model_body: Annotated[dict[str, Any], NoDecode, Json] = {}
    allow_no_model: bool = False

    data_dir: HomePath = Path("~/.local/share/diffjury")
    database_url: SecretStr | None = None
    public_url: Url | None = None
    admin_token: SecretStr | None = None
    encryption_key: SecretStr | None = None
    default_mode: Annotated[Mode, Lower] = "approve"
    allowed_owners: Annotated[Words, NoDecode] = ()
    review_token_budget: Amount = 10_000_000
    daily_token_budget: Amount = 50_000_000
    outsider_token_budget: Amount = 500_000
    all_outsiders_token_budget: Amount = 5_000_000
    git_cache_mb: Count = 5_000
    trace_days: Amount = 14
    worker_concurrency: Count = 32
    worker_expiry: Seconds = 60
    drain_seconds: Pause = 25
    retry_seconds: Pause = 60
    log_level: Annotated[LogLevel, BeforeValidator(lambda level: str(level).upper())] = "INFO"

    @property
    def has_model(self) -> bool:
        return bool(self.openai_api_key or self.openai_base_url)

    @property
    def github_web_url(self) -> str:
        """Where pages are, and where repositories are cloned from."""
        return urls.github_web_url(self.github_api_url)

    @property
    def outsider_budgets(self) -> tuple[int, int]:
        """A day's tokens for one person without write access, and for all of them. The team keeps three quarters."""
        together = min(self.all_outsiders_token_budget, self.daily_token_budget // 4)
        return min(self.outsider_token_budget, together), together

    @property
    def budgets(self) -> tuple[int, ...]:
        return self.review_token_budget, self.daily_token_budget, *self.outsider_budgets

    def serves(self, owner: str) -> bool:
        return not self.allowed_owners or owner.lower() in map(str.lower, self.allowed_owners)

    def clone_url(self, full_name: str) -> str:
        return f"{self.github_web_url}/{full_name}.git"

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: bare for name, value in values.items() if (bare := _unquoted(value)) != ""}

    @field_validator("github_private_key")
    @classmethod
    def _from_either_variable(cls, key: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if key:
            return SecretStr(private_key_pem(key.get_secret_value()))
        if not (path := info.data.get("github_private_key_path")):
            return None
        try:
            return SecretStr(private_key_pem(decode(path.read_bytes())))
        except OSError as error:
            raise ValueError(f"the file in GITHUB_PRIVATE_KEY_PATH cannot be read: {error.strerror}") from None
        except ValueError as error:
            raise ValueError(f"in the file in GITHUB_PRIVATE_KEY_PATH, {error}") from None

    @field_validator("github_token", "openai_api_key")
    @classmethod
    def _fit_for_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        """An HTTP library would refuse it later, and quote it in the error."""
        if token and not re.fullmatch(r"[ -~]+", token.get_secret_value()):
            raise ValueError("it holds a line break or a character that is not ASCII; copy it again")
        return token


def variable(field: str) -> str:
    """The name in the environment."""
    name = field.upper()
    return name if name.startswith(("GITHUB_", "OPENAI_", "DIFFJURY_")) else f"DIFFJURY_{name}"
