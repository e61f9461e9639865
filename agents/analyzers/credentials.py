"""Reports the secrets that a change adds."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

from agents import secrets
from agents.analyzers.types import AnalyzedFile, Rule
from agents.files.kinds import is_sample, is_test
from agents.files.skips import is_lock_file
from agents.secrets.secret import looks_random
from agents.types.finding import Finding
from agents.types.message import text, translations
from agents.types.replace import replace
from config.fields import Severity

RULES = {
    "token": Rule(
        "secret-token",
        798,
        "An access token is committed",
        "Rotate it now: deleting the line leaves it in the git history. "
        "Read the new one from the environment or a secret store.",
        Severity.CRITICAL,
    ),
    "private-key": Rule(
        "private-key",
        321,
        "A private key is committed",
        "Rotate the key now and revoke what it signed: deleting the lines leaves it in the git history. "
        "Load the new one from a secret store.",
        Severity.CRITICAL,
    ),
    "connection-string": Rule(
        "connection-string",
        798,
        "A connection string holds a password",
        "Rotate the password: deleting the line leaves it in the git history. "
        "Read the address from the environment or a secret store.",
    ),
    "password": Rule(
        "hardcoded-secret",
        798,
        "A password or key is hard-coded",
        "If it is real, rotate it: deleting the line leaves it in the git history. "
        "Read it from the environment or a secret store.",
    ),
}
RULE_IDS = frozenset(rule.id for rule in RULES.values())

# CI and development set-up, where a temporary database often has a made-up password.
_DEVELOPMENT_SETUP = re.compile(r"^\.(?:github|circleci|devcontainer|gitlab-ci)\b|compose[^/]*\.ya?ml$")

# A key with which an application signs its own data. Any random value will do, so CI makes one up.
_OWN_KEY = re.compile(r"(?i)\b(?:(?:django_|flask_)?secret_key(?:_base)?|app_key|(?:app|jwt|session)_secret)\b")

# What surrounds a key that is made to be shipped to browsers and apps.
_PUBLIC_VARIABLE = re.compile(
    r"(?i)public|\b(?:vite|react_app|vue_app|gatsby)_|search_?(?:only_?)?(?:api_?)?key|client_?(?:access_?)?token"
    r"|pusher_?(?:app_?)?key"
)
_PUBLIC_SERVICE = re.compile(
    r"(?i)firebase|authDomain|google-?services?|mobilesdk|algolia|docsearch|typesense|maps\.google|android\.geo"
    r"|posthog|mixpanel|amplitude|bugsnag|beacon|recaptcha|rollbar|paddle\.(?:initialize|setup)"
)
_NAMES_ITS_SERVICE = re.compile(r"\b(?!(?:API|ACCESS)_)[A-Z\d]+_[A-Z\d_]*(?:KEY|TOKEN)\b")
_PRIVATE_KEY_NAME = re.compile(r"(?i)secret|pass|pwd?\b|admin|private|write|master|personal|server|auth_?token|_token")
_SHIPPED_FILE = re.compile(r"\.(?:html?|vue|svelte|[jt]sx|dart|swift|plist)$|AndroidManifest\.xml$|/res/values/")

# The text before a value that a form or a schema shows as an example.
_EXAMPLE = re.compile(
    r"""(?i)\b(?:placeholder|examples?|hint(?:_?text)?|help_?text)["']?[ ]?[:=][ \[{(]*["'`]?[^"'`,;]*\Z"""
)
_EXAMPLE_BLOCK = re.compile(r"""(?m)^([ ]*)["']?examples?["']?:[ {\[\r]*(?:\n\1[ ].*)+\Z""")

# On a blockchain, a token is a currency, and is named by its public address: in base58, hexadecimal or bech32.
_CHAIN_ADDRESS = re.compile(
    r"(?!.*[0OIl])(?:[A-Za-z\d]{43,44}|[13T][A-Za-z\d]{33})|0x[\da-fA-F]{41,64}|[a-z]{2,10}1[02-9ac-hj-np-z]{38,58}"
)
_CURRENCY_NAME = re.compile(r"(?i)(?!.*(?:api|access|auth|bearer|refresh|session|secret|private|key)).*token")


def check(analyzed: AnalyzedFile, language: str, known: Sequence[str] = ()) -> Iterator[Finding]:
    """Reports the secrets on added lines, except those that the old file or one of the `known` texts has."""
    source = analyzed.after
    hunks = (line.text for line in analyzed.file.lines() if line.sign != "-")
    if is_lock_file(analyzed.path) and not secrets.find("\n".join(hunks), analyzed.path):
        return  # All of a lock file's hashes are slow to scan, and a bump changes few of them.
    found = [secret for secret in secrets.find(source, analyzed.path) if secret.kind in RULES]
    found = [secret for secret in found if not _is_made_public(secret, source, analyzed.path)]
    if not found:
        return
    numbers, breaks = list(analyzed.lines), [match.start() for match in re.finditer("\n", source)]
    new = _values(source, found) - _values(analyzed.before, secrets.find(analyzed.before, analyzed.path))
    reported: set[int] = set()
    for secret in found:
        lines = {numbers[bisect_left(breaks, start)] for start, _ in secret.spans} & analyzed.file.added
        if secret.kind == "password" and is_lock_file(analyzed.path):
            # A lock file's keys name packages, as in `"@inquirer/password": "npm:^4.0.1"`. Its secrets are in URLs.
            lines = {number for number in lines if "://" in analyzed.lines[number]}
        unknown = (value for value in secret.values(source) if new[value] and not any(value in each for each in known))
        if lines and reported.isdisjoint(lines) and any(unknown):
            reported |= lines
            issuer = text("Its form is that of {issuer}.", issuer=secret.issuer).render(translations(language))
            yield RULES[secret.kind].finding(
                analyzed.path,
                min(lines),
                analyzed.lines[min(lines)],
                language,
                severity=_severity(secret, source, analyzed.path),
                evidence=issuer if secret.issuer else "",
            )


def is_leak(finding: Finding) -> bool:
    """Whether the finding is a certain secret, which removing its line does not fix."""
    return finding.rule in RULE_IDS and finding.severity.reaches(Severity.HIGH)


def in_history(finding: Finding, evidence: str, language: str) -> Finding:
    """Turns a leak whose line is gone into a request to rotate the secret."""
    advice = text(
        "{evidence} Rotate it, then confirm that with `/review dismiss` and this finding's id.", evidence=evidence
    )
    detail = advice.render(translations(language))
    return replace(finding, detail=detail, only_in_history=True, in_diff=False, suggestion=None)


def _values(source: str, found: list[secrets.Secret]) -> Counter[str]:
    return Counter(value for secret in found for value in secret.values(source))


def _may_be_client_key(secret: secrets.Secret, source: str) -> bool:
    """Whether it is an API key of a form, and under a name, that services also issue for use in public."""
    if secret.issuer:
        return secret.values(source)[0].startswith("AIza")
    return secret.kind == "password" and not _PRIVATE_KEY_NAME.search(_lead(secret, source))


def _is_made_public(secret: secrets.Secret, source: str, path: str) -> bool:
    start = secret.spans[0][0]
    lead, around = _lead(secret, source), path + source[max(0, start - 300) : start + 300]
    if _NAMES_ITS_SERVICE.search(lead) and not secret.issuer:
        around = lead  # Its neighbours in a list of settings are other services'.
    is_marked = _PUBLIC_VARIABLE.search(lead) or _PUBLIC_SERVICE.search(around)
    return bool(is_marked) and _may_be_client_key(secret, source)


def _lead(secret: secrets.Secret, source: str) -> str:
    """The text before a secret on its line, which holds its name."""
    start = secret.spans[0][0]
    return source[max(0, start - 60) : start].rpartition("\n")[2]


def _may_be_harmless(secret: secrets.Secret, source: str, path: str) -> bool:
    """Whether its place suggests an example, a public address or a key that is shipped to users."""
    start, lead = secret.spans[0][0], _lead(secret, source)
    if _EXAMPLE.search(lead) or (_SHIPPED_FILE.search(path) and _may_be_client_key(secret, source)):
        return True
    if secret.kind not in ("password", "connection-string"):
        return False
    is_address = _CURRENCY_NAME.match(lead) and _CHAIN_ADDRESS.fullmatch(secret.values(source)[0])
    return bool(is_address or _EXAMPLE_BLOCK.search(source, max(0, start - 1000), start))


def _severity(secret: secrets.Secret, source: str, path: str) -> Severity:
    """Lowers the severity in tests and docs, where most secrets are made up. A provider's token stays high."""
    if _DEVELOPMENT_SETUP.search(path) and not secret.issuer and not any(map(looks_random, secret.values(source))):
        return Severity.MEDIUM if secret.severity is Severity.HIGH else Severity.LOW
    if _DEVELOPMENT_SETUP.match(path) and path.startswith(".") and _OWN_KEY.search(_lead(secret, source)):
        return secret.severity if secret.issuer else Severity.MEDIUM
    start = secret.spans[0][0]
    in_listing = source.rfind("<pre", 0, start) > source.rfind("</pre>", 0, start) and "</pre>" in source
    if not (is_test(path) or is_sample(path) or in_listing):
        is_doubtful = secret.severity.reaches(Severity.HIGH) and _may_be_harmless(secret, source, path)
        return Severity.MEDIUM if is_doubtful else secret.severity
    if secret.severity is not Severity.CRITICAL:
        return Severity.LOW
    return Severity.HIGH if secret.kind == "token" else Severity.MEDIUM
