"""Reads where a change's manifests and package manager settings say that packages come from."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agents.analyzers.lockfiles import CODE_HOSTS, PUBLIC_HOSTS, hosts_in
from agents.dependencies.formats import GO_MOD, REQUIREMENTS
from agents.dependencies.locks import LockChange
from agents.dependencies.package import Ecosystem, repository_of
from agents.types.change import FileChange

MANIFESTS: dict[Ecosystem, str] = {
    "npm": r"package\.json|pnpm-workspace\.yaml",
    "pip": r"pyproject\.toml|Pipfile|setup\.cfg|.+\.in",
    "rust": r"Cargo\.toml",
    "rubygems": r"Gemfile|gems\.rb|.+\.gemspec",
    "composer": r"composer\.json",
    "nuget": r".+\.(?:cs|fs|vb)proj|Directory\.\w+\.props",
    "maven": r"build\.gradle(?:\.kts)?|.+\.versions\.toml",
}
_SETTINGS: dict[Ecosystem, str] = {
    "npm": r"\.npmrc|\.yarnrc(?:\.yml)?|bunfig\.toml",
    "pip": r"uv\.toml",
    "nuget": r"(?i:nuget\.config)",
}
# A URL, or `owner/name`, which npm and Bundler take for a repository.
_ADDRESS = re.compile(r"""(?<![\w+.-])(?:(?:[\w+]++://|git@)[^\s"',;]++|[\w.-]++/[\w.-]++)""")


@dataclass(frozen=True)
class Declared:
    """What the change adds to the files that people write for one lock file's package manager."""

    text: str
    hosts: frozenset[str]
    places: frozenset[str]
    """Repositories and folders, as `repository_of` names them."""
    registries: frozenset[str]
    """The new hosts in its settings, apart from the public registries."""

    def has_place(self, place: str) -> bool:
        host, _, path = place.partition("/")
        return place in self.places or (host in CODE_HOSTS and path in self.places)


def declared_for(lock: LockChange, files: Sequence[FileChange]) -> Declared:
    """`files` are those that the agents read. A go.mod, or a requirements file with no hashes, is a manifest."""
    manifests, settings = (_named(files, names.get(lock.ecosystem, "")) for names in (MANIFESTS, _SETTINGS))
    if lock.format is GO_MOD or (lock.format is REQUIREMENTS and not any(each.hashes for each in lock.before)):
        manifests.append(lock.file)
    text = _lines([*manifests, *settings], "+")
    return Declared(
        text,
        hosts=hosts_in(text),
        places=frozenset(map(repository_of, _ADDRESS.findall(text))),
        registries=hosts_in(_lines(settings, "+")) - hosts_in(_lines(settings, "-")) - PUBLIC_HOSTS,
    )


def _named(files: Iterable[FileChange], pattern: str) -> list[FileChange]:
    return [file for file in files if re.fullmatch(pattern, posixpath.basename(file.path))]


def _lines(files: Iterable[FileChange], sign: str) -> str:
    return "\n".join(line.text for file in files for line in file.lines() if line.sign == sign)
