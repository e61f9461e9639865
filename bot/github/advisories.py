"""Looks packages up in GitHub's advisory database. Only their names are sent."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from agents.dependencies.advisories import Advisory, LookupFailed
from agents.dependencies.package import Ecosystem
from agents.types.message import text
from bot.github.api import Api, Connections, FixedToken, Json
from bot.types import GitHubError, RateLimited, Unavailable
from config.fields import Severity

MAX_QUERY_LENGTH = 6_000
"""Servers commonly refuse an address of over 8,000 characters. This also keeps a batch under GitHub's 1,000 names."""
MIN_NAME_LENGTH = 7
RETRY_SECONDS = 30


@dataclass(frozen=True)
class GitHubAdvisories:
    api: Api

    @classmethod
    def with_token(cls, api_url: str, token: str) -> Self:
        return cls(Api(Connections(api_url), FixedToken(token)))

    def about(self, ecosystem: Ecosystem, names: Collection[str]) -> list[Advisory]:
        """Two requests for each batch of names, since malware is listed apart from reviewed advisories."""
        try:
            return [
                advisory
                for batch in _batches(sorted(names))
                for kind in ("reviewed", "malware")
                for entry in self.api.pages("/advisories", type=kind, ecosystem=ecosystem, affects=",".join(batch))
                for advisory in _parse(entry, ecosystem)
            ]
        except (RateLimited, Unavailable) as error:
            cause = text("Advisories could not be looked up. {error}", error=str(error))
            raise LookupFailed(cause, error.retry_after if isinstance(error, RateLimited) else RETRY_SECONDS) from None
        except GitHubError as error:
            cause = text(
                "Advisories could not be looked up. If this server has no access to them, "
                "set `dependencies.advisories: false`. {error}",
                error=str(error),
            )
            raise LookupFailed(cause) from None


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    length = 0
    for name in names:
        cost = max(len(quote(f"{name},", safe="", errors="replace")), MIN_NAME_LENGTH)
        if batch and length + cost > MAX_QUERY_LENGTH:
            yield batch
            batch, length = [], 0
        batch.append(name)
        length += cost
    if batch:
        yield batch


def _parse(entry: Json, ecosystem: Ecosystem) -> Iterator[Advisory]:
    """Yields one advisory for each range that the entry names. GitHub may rate one as `unknown`."""
    severity = Severity(entry["severity"]) if entry["severity"] in list(Severity) else Severity.MEDIUM
    for each in () if entry["withdrawn_at"] else entry["vulnerabilities"] or ():
        package = each["package"] or {}
        if package.get("ecosystem") == ecosystem and package.get("name"):
            yield Advisory(
                id=entry["ghsa_id"],
                cve=entry["cve_id"],
                summary=entry["summary"],
                severity=severity,
                malware=entry["type"] == "malware",
                package=package["name"],
                affected=each["vulnerable_version_range"] or "",
                fixed_in=each["first_patched_version"],
            )
