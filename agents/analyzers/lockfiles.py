"""The rules for lock files, and the check for a new host. It reads text, so it also covers kinds that have no parser.

`agents.dependencies` reports the other rules.
"""

import re
from collections.abc import Iterable, Iterator

from agents.analyzers.types import AnalyzedFile, Rule
from agents.types.finding import Finding
from agents.types.message import text, translations
from config.fields import Severity

NEW_HOST = Rule(
    "lockfile-host",
    829,
    "The lock file names a new host",
    "Everyone who installs will download code from there. "
    "If that is not meant, generate the file again against the project's own registry.",
)
_REGENERATE = "Restore the file, and let the package manager generate it again."
OTHER_PACKAGE = Rule(
    "lockfile-other-package", 829, "A name resolves to another package", _REGENERATE, Severity.CRITICAL
)
HASH_CHANGED = Rule(
    "lockfile-hash-changed",
    494,
    "The same version has a new hash",
    "A published version should never change. Find out why it did before anyone installs it.",
)
HASH_REMOVED = Rule("lockfile-hash-removed", 494, "A package's hash was removed", _REGENERATE)
NEW_SOURCE = Rule(
    "lockfile-source",
    829,
    "A package moves to another source",
    "It keeps its name, but someone else may now supply its code. Check that the move is meant.",
)
UNENCRYPTED = Rule(
    "lockfile-http", 319, "A package is fetched without encryption", "Anyone on the network can replace it. Use HTTPS."
)
INSTALL_SCRIPT = Rule(
    "lockfile-install-script",
    506,
    "A package gains an install script",
    "Hijacked packages do this. Read the script before anyone installs this version.",
)
DENIED = Rule(
    "dependency-denied", None, "The config denies this package", "Use another package or version.", Severity.CRITICAL
)
RULES = (NEW_HOST, OTHER_PACKAGE, HASH_CHANGED, HASH_REMOVED, NEW_SOURCE, UNENCRYPTED, INSTALL_SCRIPT)

PUBLIC_HOSTS = frozenset(
    """registry.npmjs.org registry.yarnpkg.com npm.jsr.io jsr.io pypi.org files.pythonhosted.org rubygems.org
    index.crates.io pub.dev pub.dartlang.org repo.packagist.org packagist.org cdn.cocoapods.org
    conda.anaconda.org repo.anaconda.com""".split()  # noqa: SIM905
)
CODE_HOSTS = frozenset({"github.com", "api.github.com", "codeload.github.com", "gitlab.com", "bitbucket.org"})

# The host is what follows the last @ of the authority. A backslash ends the authority, as it does for npm.
# `h1:` starts a checksum in go.sum, and base64 can go on with two slashes. The colon comes first for speed.
_HOST = re.compile(
    r"""(?::(?<=\w:)(?<! h1:)(?:\\?/){2}(?:[^\s/\\"'?#]{0,500}@)?|"git@| git@(?=[\w.-]+:))([\w%.-]+|\[[\da-f:]+\])"""
)
_METADATA_KEYS = "funding|homepage|deprecated|description|license|notification-url|support|_readme"
# These match only a line with one field, so that a harmless field cannot hide a second one.
_METADATA = re.compile(rf'\s*(?:#.*|deprecated: .*|"(?:{_METADATA_KEYS})": ?"(?:[^"\\]|\\.)*+",?\s*)')
_LINK = re.compile(r'\s*(?:"(?!resolved)[\w-]+": ?)?"[^"]*+",?\s*')
_SECTION = re.compile(r'"([^"]*+)"\s*+:\s*+[{\[]')
_ESCAPE = re.compile(r"\\u00([0-7][0-9a-fA-F])")


def check(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    known = hosts_in(analyzed.before)
    # A move from a private registry to the public one is a sign of dependency confusion.
    accepted = {*known, *analyzed.held_hosts}
    if known & PUBLIC_HOSTS or known <= CODE_HOSTS:
        accepted |= PUBLIC_HOSTS
    if analyzed.file.status == "added":
        accepted |= CODE_HOSTS
    for number, host in _hosts(analyzed.lines.items()):
        if number in analyzed.added and host not in accepted:
            accepted.add(host)
            suspicious = (known or analyzed.base is not None) and host not in CODE_HOSTS | PUBLIC_HOSTS
            yield NEW_HOST.finding(
                analyzed.path,
                number,
                analyzed.added[number],
                language,
                severity=None if suspicious else Severity.MEDIUM,
                evidence=text("It did not name {host} before.", host=host).render(translations(language)),
            )


def hosts_in(source: str) -> frozenset[str]:
    return frozenset(host for _, host in _hosts(enumerate(source.split("\n"))))


def _hosts(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Yields the hosts that code is downloaded from, with their lines. Home pages and funding links are skipped."""
    in_metadata = False
    for number, line in lines:
        if sections := _SECTION.findall(line):
            in_metadata = sections[-1] in _METADATA_KEYS.split("|")
        if any(sign in line for sign in "/@\\") and not (
            _METADATA.fullmatch(line) or (in_metadata and _LINK.fullmatch(line))
        ):
            plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), line)
            yield from ((number, host.lower()) for host in _HOST.findall(plain) if host.strip("."))
