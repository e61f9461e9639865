"""Reads where manifests and package manager settings say that packages come from."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agents.analyzers.lockfiles import CODE_HOSTS, PUBLIC_HOSTS, hosts_in
from agents.dependencies.formats import GO_MOD, REQUIREMENTS
from agents.dependencies.locks import LockChange
from agents.dependencies.package import Ecosystem, repository_of
from agents.dependencies.registries import mirror_hosts
from agents.types.change import FileChange
from agents.types.workspace import Workspace
from config.repo import Dependencies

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
_MAX_ESTABLISHED_FILES = 200
# A URL, or `owner/name`, which npm and Bundler take for a repository.
_ADDRESS = re.compile(r"""(?<![\w+.-])(?:(?:[\w+]++://|git@)[^\s"',;]++|[\w.-]++/[\w.-]++)""")


@dataclass(frozen=True)
class Declared:
    """What the files that people write for one lock file's package manager say, or what the change adds to them."""

    text: str = ""
    hosts: frozenset[str] = frozenset()
    places: frozenset[str] = frozenset()
    """Repositories and folders, as `repository_of` names them."""
    registries: frozenset[str] = frozenset()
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


def established_for(ecosystem: Ecosystem, workspace: Workspace, rules: Dependencies) -> Declared:
    """Returns the sources that the default branch already names, which a new lock file may use without a person."""
    pattern = re.compile("|".join(names.get(ecosystem, "") for names in (MANIFESTS, _SETTINGS)))
    files = workspace.files("default") if workspace.whole else ()
    paths = sorted((path for path in files if pattern.fullmatch(posixpath.basename(path))), key=len)
    text = "\n".join(workspace.read_many(paths[:_MAX_ESTABLISHED_FILES], "default").values())
    return Declared(text, hosts_in(text) | mirror_hosts(rules), frozenset(map(repository_of, _ADDRESS.findall(text))))


def is_manifest(path: str, ecosystem: Ecosystem) -> bool:
    pattern = r"go\.(?:mod|work)" if ecosystem == "go" else MANIFESTS.get(ecosystem, "")
    return bool(re.fullmatch(pattern, posixpath.basename(path)))


def _named(files: Iterable[FileChange], pattern: str) -> list[FileChange]:
    return [file for file in files if re.fullmatch(pattern, posixpath.basename(file.path))]


def _lines(files: Iterable[FileChange], sign: str) -> str:
    return "\n".join(line.text for file in files for line in file.lines() if line.sign == sign)
