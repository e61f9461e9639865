"""The two ways in: the operator's token, and the one-time link of a service that has no App yet."""

import logging
from pathlib import Path

from bot.live_settings import has_app
from bot.runtime import START_PATIENCE, Runtime
from bot.store.keyfiles import ensure_secret
from bot.store.passes import Passes
from config.settings import Settings

log = logging.getLogger(__name__)

LONG_TOKEN = 20
"""Characters. Trying tokens of this length one by one is hopeless, so no limit on tries has to protect them."""


def token_file(settings: Settings) -> Path:
    return settings.data_dir / "admin-token"


def admin_token(settings: Settings) -> str:
    return settings.admin_token.get_secret_value() if settings.admin_token else ensure_secret(token_file(settings))


def announce(environment: Settings, address: str) -> None:
    """Says how to get in. The link goes to standard output, so that it is not shipped off with the log."""
    admin_token(environment)
    if not environment.admin_token:
        log.info("The dashboard's sign-in token is in %s", token_file(environment))
    runtime = Runtime(environment, START_PATIENCE)
    try:
        if not has_app(runtime.live.now()):
            here = address.replace("//0.0.0.0:", "//localhost:").replace("//[::]:", "//localhost:")
            link = f"{environment.public_url or here}/setup?key={Passes(runtime.database, 'link').issue()}"
            print(f"\nNo GitHub App is set up yet. Open this link, which works once:\n\n    {link}\n", flush=True)
    finally:
        runtime.close()
