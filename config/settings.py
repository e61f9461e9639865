"""The operator's settings, and how they are read from the environment."""

import base64
import ipaddress
import json
import logging
import re
import textwrap
from collections.abc import Collection
from io import StringIO
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self
from urllib.parse import SplitResult, urlsplit

from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from config.fields import Decimal, Lower, Whole, Words, cause_of, decode
from config.repo import Mode

_PEM = re.compile(r"-----BEGIN ((?:RSA )?PRIVATE KEY)-----(.*?)-----END \1-----", re.DOTALL)
_HOST = re.compile(r"[\w:%-]+(\.[\w-]+)*\.?")


def private_key_pem(value: str) -> str:
    """Normalizes a private key. Accepts real or escaped line breaks, spaces for them, quotes, and base64."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    if "PUBLIC KEY" in value or value.startswith("SHA256:"):
        raise ValueError("this is a public key or a fingerprint; use the .pem file that GitHub made for the App")
    if value.lower().endswith(".pem"):
        raise ValueError("this is the name of a file; put it in GITHUB_PRIVATE_KEY_PATH")
    found = _PEM.search(value) or _PEM.search(_from_base64(value))
    if not found:
        raise ValueError("expected a whole .pem file, from BEGIN to END; a value of several lines needs quotes")
    body = textwrap.fill(re.sub(r"\\+[nr]|\s", "", found[2]), 64)
    pem = f"-----BEGIN {found[1]}-----\n{body}\n-----END {found[1]}-----\n"
    try:
        key = load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("the key is damaged or has a passphrase; copy the .pem file again") from None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("a GitHub App's key is an RSA key, and this is not")
    return pem


def _from_base64(value: str) -> str:
    try:
        return base64.b64decode(re.sub(r"\\+[nr]", "", value) + "==").decode()
    except ValueError:
        return ""


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("expected an address that starts with https:// or http://")
    if parts.hostname in ("http", "https"):
        raise ValueError("the address must start with https:// or http://, once, with its colon and both slashes")
    if url.rstrip("/").endswith(tuple(",;)>，。")) or not _HOST.fullmatch(parts.hostname or ""):
        raise ValueError("the address has a stray character, such as a comma at its end")
    return parts


def http_url(value: str) -> str:
    _split(value)
    return value.rstrip("/")


def is_private(url: str) -> bool:
    """Whether the address cannot be reached from the internet."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def checked_api_url(value: str) -> str:
    """Turns any address of a GitHub server, with or without `/api/v3`, into that of its REST API."""
    parts = _split(value if "://" in value else f"https://{value}")
    if parts.username or parts.password:
        raise ValueError("the address must not hold a name or a password")
    host = parts.netloc.lower()
    site = host.removeprefix("www.").removeprefix("api.")
    if site == "github.com" or site.endswith(".ghe.com"):
        return f"https://api.{site}"
    prefix = parts.path.rstrip("/").removesuffix("/api/v3").removesuffix("/api/graphql").removesuffix("/api")
    return f"{parts.scheme}://{host}{prefix}/api/v3"


def is_enterprise_server(api_url: str) -> bool:
    return api_url.endswith("/api/v3")


def web_url_of(api_url: str) -> str:
    if is_enterprise_server(api_url):
        return api_url.removesuffix("/api/v3")
    return api_url.replace("://api.", "://", 1)


def _json_object(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError('expected a JSON object, such as {"name": "value"}') from None


def _unquoted(value: Any) -> Any:
    """Strips quotes, which Docker's `--env-file` leaves on, and the line break after a secret from a file."""
    return re.sub(r"(?s)\A([\"'])(.*)\1\Z", r"\2", value.strip()) if isinstance(value, str) else value


Count = Annotated[int, Field(gt=0), Whole]
Amount = Annotated[int, Field(ge=0), Whole]
Seconds = Annotated[float, Field(gt=0), Decimal]
Pause = Annotated[float, Field(ge=0), Decimal]
Url = Annotated[str, AfterValidator(http_url)]
HomePath = Annotated[Path, AfterValidator(Path.expanduser)]
FromJson = BeforeValidator(_json_object)
LogLevel = Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]


class Price(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    output: float = Field(ge=0)


ON_SETUP_PAGES = {
    "openai_base_url": "the base URL at /setup/model",
    "openai_api_key": "the API key at /setup/model",
    "model": "the model at /setup/model",
    "fast_model": "the fast model at /setup/model",
    "context_tokens": "the context window at /setup/model",
    "github_api_url": "the GitHub address that /setup stored",
    "github_webhook_secret": "the secret that /setup stored",
}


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
    github_api_url: Annotated[str, AfterValidator(checked_api_url)] = Field(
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
    model_timeout: Seconds | None = None
    model_concurrency: Count | None = None
    model_stream: bool = False
    model_headers: Annotated[dict[str, str], NoDecode, FromJson] = Field(default={}, repr=False)
    model_body: Annotated[dict[str, Any], NoDecode, FromJson] = {}
    model_prices: Annotated[dict[str, Price], NoDecode, FromJson] = {}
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

    _stored: frozenset[str] = PrivateAttr(default=frozenset())

    def with_stored(self, stored: "Settings", fields: Collection[str]) -> Self:
        """Returns a copy that takes these fields from what the set-up pages stored."""
        merged = self.model_copy(update={name: getattr(stored, name) for name in fields})
        merged._stored = frozenset(fields)
        return merged

    def is_stored(self, field: str) -> bool:
        return field in self._stored

    def place(self, field: str) -> str:
        """Names where the operator changes a setting: on a set-up page, or in its variable."""
        return ON_SETUP_PAGES[field] if self.is_stored(field) else variable(field)

    @property
    def has_model(self) -> bool:
        return bool(self.openai_api_key or self.openai_base_url)

    @property
    def github_web_url(self) -> str:
        """Where pages are, and where repositories are cloned from."""
        return web_url_of(self.github_api_url)

    @property
    def outsider_budgets(self) -> tuple[int, int]:
        """Daily tokens for one person without write access, and for all of them: at most a quarter of the budget."""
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
    def _drop_quotes_and_empty_values(cls, values: dict[str, Any]) -> dict[str, Any]:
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
    def _valid_in_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        """Refuses a bad token now. An HTTP library would refuse it later, and quote it in the error."""
        if token and not re.fullmatch(r"[ -~]+", token.get_secret_value()):
            raise ValueError("it holds a line break or a character that is not ASCII; copy it again")
        return token


def variable(field: str) -> str:
    """Returns the environment variable for a field."""
    name = field.upper()
    return name if name.startswith(("GITHUB_", "OPENAI_", "DIFFJURY_")) else f"DIFFJURY_{name}"


class SettingsError(Exception):
    pass


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        causes = [
            f"{variable(str(problem['loc'][0]))}: {cause_of(problem)}" if problem["loc"] else cause_of(problem)
            for problem in error.errors()
        ]
        raise SettingsError("\n".join(causes)) from None


def read_env_file(path: Path) -> dict[str, str]:
    """Reads `NAME=value` lines, without expanding `$`. Raises `SettingsError` for a line of any other form."""
    try:
        lines = StringIO(decode(path.read_bytes()), newline=None).readlines()
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None

    def refuse(pattern: str, first_line: int = 1) -> NoReturn:
        matches = (n for n, line in enumerate(lines, 1) if n >= first_line and re.match(pattern, line))
        hint = "expected NAME=value, with quotes around a value of several lines"
        raise SettingsError(f"{path}, line {next(matches, first_line)}: {hint}")

    def refuse_skipped_line(warning: logging.LogRecord) -> NoReturn:
        refuse(r"\s*\S", int(re.findall(r"\d+", warning.getMessage())[-1]))

    # dotenv only logs a line that it cannot parse, and a skipped line could be a limit that the operator relies on.
    log = logging.getLogger("dotenv.main")
    log.setLevel(logging.WARNING)
    log.addFilter(refuse_skipped_line)
    try:
        values = dotenv_values(stream=StringIO("".join(lines)), interpolate=False)
    finally:
        log.removeFilter(refuse_skipped_line)
    for name, value in values.items():
        if value is None or not name.isidentifier() or "\0" in value:
            refuse(rf"\s*(export\s+)?'?{re.escape(name)}(?!\w)")
    return {name: value for name, value in values.items() if value}
