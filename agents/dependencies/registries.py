"""Tells packages of the public registries, which advisories are about, from private ones with the same name."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from agents.dependencies.package import Ecosystem, Package, host_of, normalized
from config.repo import Dependencies

_PUBLIC: dict[Ecosystem, tuple[str, ...]] = {
    "npm": ("registry.npmjs.org", "registry.npmjs.com", "registry.yarnpkg.com", "registry.npmmirror.com"),
    "pip": ("pypi.org", "pypi.python.org", "files.pythonhosted.org"),
    "rust": ("index.crates.io",),
    "rubygems": ("rubygems.org",),
    "composer": ("packagist.org", "repo.packagist.org"),
}


def is_public_registry(address: str, ecosystem: Ecosystem) -> bool:
    """Whether the address is the ecosystem's public registry, which is assumed where a file names none."""
    return not address or host_of(address) in _PUBLIC.get(ecosystem, ())


def is_public(package: Package, ecosystem: Ecosystem, rules: Dependencies) -> bool:
    kind, address = package.source
    if kind not in ("registry", "bundled") or is_listed(package, ecosystem, rules.private):
        return False
    return is_public_registry(address, ecosystem) or host_of(address) in mirror_hosts(rules)


def mirror_hosts(rules: Dependencies) -> set[str]:
    return {host_of(mirror) or host_of(f"//{mirror}") for mirror in rules.mirrors}


def is_listed(package: Package, ecosystem: Ecosystem, patterns: Iterable[str]) -> bool:
    """Whether a pattern such as `left-pad`, `@acme/*` or `colors@1.4.*` names the package."""
    for pattern in patterns:
        name, _, version = pattern[1:].replace("==", "@").partition("@")
        named = fnmatchcase(normalized(package.name, ecosystem), normalized(pattern[:1] + name, ecosystem))
        if named and fnmatchcase(package.version.removeprefix("v"), version.removeprefix("v") or "*"):
            return True
    return False
