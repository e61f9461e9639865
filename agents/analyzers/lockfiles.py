"""A lock file that starts to fetch from somewhere new. Nobody reads these files, so they are a good place to hide."""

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

_PUBLIC = frozenset(
    """registry.npmjs.org registry.yarnpkg.com npm.jsr.io jsr.io pypi.org files.pythonhosted.org rubygems.org
    index.crates.io pub.dev pub.dartlang.org repo.packagist.org packagist.org cdn.cocoapods.org
    conda.anaconda.org repo.anaconda.com""".split()  # noqa: SIM905
)
_FORGES = frozenset({"github.com", "api.github.com", "codeload.github.com", "gitlab.com", "bitbucket.org"})

# The host is what follows the last @ of the authority. A backslash ends the authority, as it does for npm.
# `h1:` starts a checksum in go.sum, and base64 can go on with two slashes.
_HOST = re.compile(
    r"""(?:(?<=\w)(?<! h1):(?:\\?/){2}(?:[^\s/\\"'?#]{0,500}@)?|"git@| git@(?=[\w.-]+:))([\w%.-]+|\[[\da-f:]+\])"""
)
_ABOUT = "funding|homepage|deprecated|description|license|notification-url|support|_readme"
# These match a whole line with one field, so that a second field cannot shelter behind the first.
_REMARK = re.compile(rf'\s*(?:#.*|deprecated: .*|"(?:{_ABOUT})": ?"(?:[^"\\]|\\.)*+",?\s*)')
_LINK = re.compile(r'\s*(?:"(?!resolved)[\w-]+": ?)?"[^"]*+",?\s*')
_SECTION = re.compile(r'"([^"]*+)"\s*+:\s*+[{\[]')
_ESCAPE = re.compile(r"\\u00([0-7][0-9a-fA-F])")


def check(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    known = {host for _, host in _hosts(enumerate(analyzed.before.split("\n")))}
    # A move from a private registry to the public one is how dependency confusion looks.
    accepted = known | _PUBLIC if known & _PUBLIC or known <= _FORGES else set(known)
    if analyzed.file.status == "added":
        accepted |= _FORGES
    for number, host in _hosts(analyzed.lines.items()):
        if number in analyzed.added and host not in accepted:
            accepted.add(host)
            suspicious = (known or analyzed.base is not None) and host not in _FORGES | _PUBLIC
            yield NEW_HOST.finding(
                analyzed.path,
                number,
                analyzed.added[number],
                language,
                severity=None if suspicious else Severity.MEDIUM,
                evidence=text("It did not name {host} before.", host=host).render(translations(language)),
            )


def _hosts(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Those that code is fetched from, and not a package's home page or its appeal for funds."""
    in_remark = False
    for number, line in lines:
        if sections := _SECTION.findall(line):
            in_remark = sections[-1] in _ABOUT.split("|")
        if any(sign in line for sign in "/@\\") and not (
            _REMARK.fullmatch(line) or (in_remark and _LINK.fullmatch(line))
        ):
            plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), line)
            yield from ((number, host.lower()) for host in _HOST.findall(plain) if host.strip("."))
