"""The one result type of every lock file parser."""

import re
from typing import Literal, NamedTuple

from pydantic.dataclasses import dataclass

from agents.analyzers.lockfiles import CODE_HOSTS

Ecosystem = Literal["npm", "pip", "rust", "go", "rubygems", "composer", "nuget", "maven", "actions"]
"""As GitHub's advisories name them."""

_HOST = re.compile(r"(?:[\w+]+:)*//(?:[^/\\?#]*@)?([^/\\?#:]*)|[\w.-]+@([\w.-]+):")
_PLAIN_SCHEME = re.compile(r"(?:\w+\+)?(?:http|git|ftp)://", re.IGNORECASE)
_REPOSITORY = re.compile(rf"({'|'.join(map(re.escape, sorted(CODE_HOSTS)))})[:/](?:repos/)?([\w.-]+/[\w.-]+)")


class Source(NamedTuple):
    kind: Literal["registry", "remote", "local", "bundled"] = "registry"
    """`remote` is a git repository or a URL. `bundled` comes inside another package."""
    address: str = ""
    """Empty for a registry that the file does not name."""


class Hash(NamedTuple):
    algorithm: str
    digest: str
    file: str = ""
    """Which of the version's files it is for, or `ANY_FILE`. Empty where a version has only one."""


ANY_FILE = "*"


@dataclass(frozen=True)
class Package:
    """One locked version. Its fields are validated, so a value of the wrong type in a file fails the parse."""

    name: str
    version: str
    marker: str
    """Text on the first line of its entry, by which that line is found."""
    source: Source = Source()
    hashes: frozenset[Hash] = frozenset()
    urls: tuple[str, ...] = ()
    """Where its files are downloaded from, besides `source`."""
    revision: str = ""
    """The commit, for a package that is pinned to one."""
    repository: str = ""
    """Where the code is, for a registry that only points to repositories."""
    alias: str = ""
    """The name that it is installed under, if that is not its own."""
    mismatch: str = ""
    """What the entry really fetches, if that is not the package and version that it claims to be."""
    install_script: bool | None = None
    """None if the format does not say."""
    installed: bool = True
    """False for an entry that only records a hash."""


def normalized(name: str, ecosystem: Ecosystem) -> str:
    """Returns the spelling under which a registry treats two names as one."""
    if ecosystem == "pip":
        return re.sub(r"[-_.]+", "-", name).lower()
    return name.lower() if ecosystem in ("nuget", "composer", "actions") else name


def host_of(url: str) -> str:
    found = _HOST.match(url)
    return (found[1] or found[2] or "").lower() if found else ""


def site_of(url: str) -> str:
    """Cuts the path off an address. It is quick, and leaves few distinct addresses to look at closely."""
    return "/".join(url.split("/", 3)[:3])


def is_unencrypted(url: str) -> bool:
    return bool(_PLAIN_SCHEME.match(url))


def repository_of(url: str) -> str:
    """Names the repository or folder that an address points into, without credentials, protocol or revision."""
    url = re.sub(r"^(?:git\+)?github:", "https://github.com/", url)
    host, rest = host_of(url), re.split(r"[?#]", url)[0].lower()
    rest = rest[rest.find(host, rest.partition("//")[2].partition("/")[0].rfind("@") + 1) :] if host else rest
    if "/../" not in rest and (found := _REPOSITORY.match(rest)):
        return f"{found[1].removeprefix('api.').removeprefix('codeload.')}/{found[2].removesuffix('.git')}"
    is_archive = rest.endswith((".tgz", ".gz", ".zip", ".whl", ".bz2"))
    return rest.rpartition("/")[0] if is_archive else rest.partition("@")[0].removesuffix(".git")
