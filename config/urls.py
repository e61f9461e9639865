"""The addresses in the settings."""

from urllib.parse import SplitResult, urlsplit


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("expected an address that starts with https:// or http://")
    return parts


def http_url(typed: str) -> str:
    _split(typed)
    return typed.rstrip("/")


def github_api_url(typed: str) -> str:
    """From any address of a GitHub, with or without `/api/v3`, to that of its REST API."""
    parts = _split(typed if "://" in typed else f"https://{typed}")
    if parts.username or parts.password:
        raise ValueError("the address must not hold a name or a password")
    host = parts.netloc.lower()
    site = host.removeprefix("www.").removeprefix("api.")
    if site == "github.com" or site.endswith(".ghe.com"):
        return f"https://api.{site}"
    prefix = parts.path.rstrip("/").removesuffix("/api/v3").removesuffix("/api/graphql").removesuffix("/api")
    return f"{parts.scheme}://{host}{prefix}/api/v3"


def github_web_url(api_url: str) -> str:
    if api_url.endswith("/api/v3"):
        return api_url.removesuffix("/api/v3")
    return api_url.replace("://api.", "://", 1)
