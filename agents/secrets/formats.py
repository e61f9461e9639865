"""Finds secrets by their format: providers' tokens and PEM private keys.

A key may be in its own file, indented in YAML, escaped in JSON or split over several strings. Only its runs of base64
are masked, never everything between a BEGIN and an END line.

The table of providers is our own because Kingfisher, the library that knows more of them, is slow to start, and every
run of the Action would pay for that. It could replace only this table. docs/measurements.md compares the two.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agents.secrets.secret import MASK, Secret, TextRange, encodes_code, is_made_up, is_placeholder, looks_random
from agents.secrets.values import is_generated, is_substitute
from config.fields import Severity


@dataclass(frozen=True)
class TokenFormat:
    issuer: str
    pattern: str
    """Starts with a literal, which `re` finds quickly. A group, if there is one, marks the secret part."""
    severity: Severity = Severity.CRITICAL
    ambiguous: bool = False
    """Whether ordinary names have the same prefix. If so, the token's end must also look random."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern + r"(?![A-Za-z0-9])", re.ASCII)


# Where an unbounded run has to be followed by something, a lookbehind keeps the run from being scanned over and over.
FORMATS = (
    TokenFormat("GitHub", r"ghs_\d{1,20}_[\w-]{10,}(?:\.[\w-]{10,}){0,2}", ambiguous=True),
    TokenFormat("GitHub", r"gh[pousr]_[A-Za-z0-9]{36,}"),
    TokenFormat("GitHub", r"github_pat_\w{50,}"),
    TokenFormat("GitLab", r"gl(?:pat|dt|rt|ptt|cbt|oas|soat)-[\w-]{20,}(?:\.\w\w\.[a-z0-9]{9})?", ambiguous=True),
    TokenFormat("AWS", r"A[KS]IA[A-Z0-9]{16}"),
    TokenFormat("Alibaba Cloud", r"LTAI[A-Za-z0-9]{12,20}", Severity.HIGH, ambiguous=True),
    TokenFormat("Tencent Cloud", r"AKID[A-Za-z0-9]{32}", Severity.HIGH, ambiguous=True),
    TokenFormat("Azure", r"AccountKey=(?!Eby8vdM02xNO)([A-Za-z0-9+/]{86}==)"),  # Not the emulator's published key.
    TokenFormat("Azure", r"SharedAccessKey=([A-Za-z0-9+/]{43}=)"),
    TokenFormat("Google", r"AIza[\w-]{35}", Severity.HIGH),
    TokenFormat("Google", r"GOCSPX-[\w-]{28}"),
    TokenFormat("Google", r"ya29\.[\w-]{40,}", ambiguous=True),
    TokenFormat("DigitalOcean", r"do[opr]_v1_[a-f0-9]{64}"),
    TokenFormat("HashiCorp Vault", r"hv[sb]\.[\w-]{24,}", ambiguous=True),
    TokenFormat("Doppler", r"dp\.(?:pt|st|ct|sa)\.(?:[a-z_-]{2,35}\.)?[A-Za-z0-9]{40,44}", ambiguous=True),
    TokenFormat("Databricks", r"dapi[a-f0-9]{32}"),
    TokenFormat("Anthropic", r"sk-ant-[\w-]{32,}", ambiguous=True),
    TokenFormat("OpenRouter", r"sk-or-v1-[a-f0-9]{64}"),
    TokenFormat("OpenAI", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,})", ambiguous=True),
    TokenFormat("Groq", r"gsk_[A-Za-z0-9]{52}"),
    TokenFormat("Hugging Face", r"hf_[A-Za-z0-9]{34}", ambiguous=True),
    TokenFormat("Slack", r"xox[abeprs]-\d[A-Za-z0-9-]{18,}"),
    TokenFormat("Slack", r"xapp-\d-[A-Za-z0-9-]{20,}"),
    TokenFormat("Slack", r"hooks\.slack\.com/services/T\w{6,12}/B\w{6,12}/([A-Za-z0-9]{20,})", Severity.HIGH),
    TokenFormat("Discord", r"discord(?:app)?\.com/api/webhooks/\d{15,22}/([\w-]{60,})", Severity.HIGH),
    TokenFormat("Telegram", r":(?<=\d{8}:)(AA[\w-]{33})"),
    TokenFormat("Stripe", r"sk_live_[A-Za-z0-9]{20,}"),
    TokenFormat("Stripe", r"rk_live_[A-Za-z0-9]{20,}"),
    TokenFormat("Stripe", r"sk_test_[A-Za-z0-9]{20,}", Severity.MEDIUM),
    TokenFormat("Stripe", r"whsec_[A-Za-z0-9]{32,}", Severity.HIGH),
    TokenFormat("Square", r"sq0(?:atp|csp)-[\w-]{22,43}"),
    TokenFormat("Shopify", r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),
    TokenFormat("SendGrid", r"SG\.[\w-]{22}\.[\w-]{43}", ambiguous=True),
    TokenFormat("npm", r"npm_[A-Za-z0-9]{36}", ambiguous=True),
    TokenFormat("PyPI", r"pypi-Ag[\w-]{50,}"),
    TokenFormat("RubyGems", r"rubygems_[a-f0-9]{48}"),
    TokenFormat("Docker Hub", r"dckr_[po]at_[\w-]{27,}"),
    TokenFormat("Atlassian", r"ATATT3[\w=-]{100,}"),
    TokenFormat("Linear", r"lin_api_[A-Za-z0-9]{40}"),
    TokenFormat("Postman", r"PMAK-[a-f0-9]{24}-[a-f0-9]{34}"),
    TokenFormat("Grafana", r"glsa_[A-Za-z0-9]{32}_[a-f0-9]{8}"),
    TokenFormat("Supabase", r"sbp_(?:v0_|oauth_)?[a-f0-9]{40}"),
    TokenFormat("Supabase", r"sb_secret_[\w-]{31,}", ambiguous=True),
    TokenFormat("xAI", r"xai-[A-Za-z0-9]{80}"),
    TokenFormat("Perplexity", r"pplx-[A-Za-z0-9]{48}"),
    TokenFormat("Replicate", r"r8_[A-Za-z0-9]{37}", ambiguous=True),
    TokenFormat("LangSmith", r"lsv2_(?:pt|sk)_[a-f0-9]{32}_[a-f0-9]{10}"),
    TokenFormat("Pinecone", r"pcsk_\w{60,}", ambiguous=True),
    TokenFormat("Tailscale", r"tskey-[a-z]{3,8}-[A-Za-z0-9]{8,20}-[A-Za-z0-9]{20,}"),
    TokenFormat("Sentry", r"sntry[su]_[\w+/=]{60,}"),
    TokenFormat("Notion", r"ntn_\d{11}[A-Za-z0-9]{35}"),
    TokenFormat("Netlify", r"nfp_[A-Za-z0-9]{36}"),
    TokenFormat("Pulumi", r"pul-[a-f0-9]{40}"),
    TokenFormat("PlanetScale", r"pscale_(?:tkn|pw|oauth)_[\w-]{32,}", ambiguous=True),
    TokenFormat("Terraform Cloud", r"\.atlasv1\.([\w=-]{60,})"),
    TokenFormat("Brevo", r"xkeysib-[a-f0-9]{64}-[A-Za-z0-9]{16}"),
    TokenFormat("Figma", r"figd_[\w-]{40,}", ambiguous=True),
    TokenFormat("age", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    TokenFormat("JWT", r"eyJ(?<![\w-]{2}eyJ)[\w-]{10,}+\.eyJ[\w-]{6,}+\.[\w-]{20,}", Severity.MEDIUM, ambiguous=True),
)

# A prefix inside a longer word or a blob is a coincidence, unless it follows an escape such as \n or %3D.
_MID_WORD = re.compile(rf"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{{2}})|(?<={re.escape(MASK)})")


def tokens(text: str, long_words: list[TextRange]) -> Iterator[Secret]:
    """Finds providers' tokens. A format is tried on the text only if one of its `long_words` has it."""
    words = " ".join({text[start:end] for start, end in long_words})
    for format in (format for format in FORMATS if format.regex.search(words)):
        for match in format.regex.finditer(text):
            part = format.regex.groups
            value = match[part]
            by_chance = not part and value.count(".") < 2 and _MID_WORD.match(text, match.start())
            if by_chance or is_placeholder(value):
                continue
            if not format.ambiguous or looks_random(value[-40:]):
                severity = Severity.LOW if is_made_up(value) else format.severity
                yield Secret("token", (match.span(part),), severity, format.issuer)


_UNLISTED = re.compile(
    r"""(?!sha\d|md5|pk_|phc_) (?: [A-Za-z][A-Za-z\d]{1,11} (?:[_-][a-z\d]{1,10}){0,2} [_-] ([A-Za-z\d]{22}[\w-]*)
      | (?=.*[a-z]) (?=.*[A-Z]) ([\w-]{24,63}=?) )""",
    re.VERBOSE,
)
_PUBLIC_VALUE = re.compile(r"(?i)pub|hash|integrity|digest|checksum|fingerprint|sha\d|h1:")


def is_unlisted_token(text: str, start: int, end: int) -> bool:
    """Whether a word is random, after a short prefix or as a whole, as providers' tokens are, listed above or not."""
    word = text[start:end]
    if not (match := _UNLISTED.fullmatch(word)) or text.startswith(("(", "["), end) or _is_named_public(text, start):
        return False
    rest = match[1] or match[2]
    return bool(re.search(r"\d[A-Za-z].*\d", rest)) and is_generated(rest) and not is_substitute(word)


_PREFIXED_STRING = re.compile(r"(?!sha\d|md5|pk[_.]|phc_)[A-Za-z][A-Za-z\d]{0,17}[_.:-](?!//)(.{16,2000})")
_FILE_NAME = re.compile(r"\.[a-z][a-z\d]{1,4}$")


def is_unlisted_string(text: str, start: int, end: int) -> bool:
    """Whether a word fills its quotes, and is a prefix and a rest with a random part. It may have any separators."""
    word, quotes = text[start:end], text[start - 1 : start] + text[end : end + 1]
    if quotes not in ('""', "''") or not (match := _PREFIXED_STRING.fullmatch(word)):
        return False
    parts = (part for part in re.findall(r"[A-Za-z\d+/]{12,}", match[1]) if re.search(r"\d[A-Za-z]", part))
    is_harmless = _is_named_public(text, start) or _FILE_NAME.search(word) or is_placeholder(word)
    return not is_harmless and any(map(is_generated, parts)) and not encodes_code(match[1])


def _is_named_public(text: str, start: int) -> bool:
    return bool(_PUBLIC_VALUE.search(text[max(0, start - 40) : start].rpartition("\n")[2]))


# What can separate two lines of a key: real or escaped line ends, quotes, concatenation operators and PEM headers.
_GAP = (
    r"""(?:\\[nr]|[bru]?["']|[\s`,;.#*>\\()-]|(?:\+=?|//)(?=[\s"'])|\w{0,30}\.?[aA]ppend\(|&\#(?:10|13|x[AD]);"""
    r"""|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\"]{0,100}){0,400}+"""
)
_BASE64 = r"[A-Za-z0-9+/]"
_BEGIN = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----")
_NEXT = re.compile(rf"{_GAP}({_BASE64}++={{0,2}}|={_BASE64}{{4}})")
_LAST = re.compile(rf"{_GAP}(?:={_BASE64}{{4}}{_GAP})?(?:END [A-Z]|\Z)")
# A line that holds nothing but a full row: of 64 characters in PEM, 70 in OpenSSH's form and 76 in MIME's.
_ROW = re.compile(
    rf"""\n(?:[ \t"'`#*>-]|(?:\+|//)(?=[ "']))*+({_BASE64}{{64}}(?:{_BASE64}{{6}}){{0,2}}+)"""
    r"""(?=(?:\\[nr]|[ \t\r"'`+,;.\\])*+(?:\n|\Z))"""
)
_TAIL = re.compile(rf"""(?<![A-Za-z0-9+/\\\]])({_BASE64}{{2,76}}+={{0,2}}){_GAP}\Z""")
_END = re.compile(r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY")


def private_keys(text: str) -> Iterator[Secret]:
    seen: set[int] = set()
    for begin in _BEGIN.finditer(text):
        rows = _rows(text, begin.end())
        seen.update(start for start, _ in rows)
        if rows and "PRIVATE KEY" in begin[1] and not is_placeholder(text[slice(*rows[0])].replace("A", "")):
            yield Secret("private-key", rows, Severity.CRITICAL)
    yield from _fragments(text, seen)


def _fragments(text: str, seen: set[int]) -> Iterator[Secret]:
    """Finds rows of a key whose BEGIN line is not in the text, as in a hunk or a search result."""
    for row in _ROW.finditer("\n" + text):
        start = row.start(1) - 1
        if start not in seen and (rows := _rows(text, start)):
            seen.update(start for start, _ in rows)
            yield Secret("fragment", rows)
    for end in _END.finditer(text):
        tail = _TAIL.search(text, max(0, end.start() - 200), end.start())
        if tail and tail.start() not in seen and _could_end_key(tail[1]):
            yield Secret("fragment", (tail.span(1),))


def _rows(text: str, position: int) -> tuple[TextRange, ...]:
    rows: list[TextRange] = []
    while run := _NEXT.match(text, position):
        if not (_is_row(run[1]) or (rows and _could_end_key(run[1]) and _LAST.match(text, run.end()))):
            break
        rows.append(run.span(1))
        position = run.end()
    return tuple(rows)


def _is_row(run: str) -> bool:
    """Whether the text is a row of a key. Random base64 is two fifths capitals, unlike a path or a checksum.

    A run of `A` also counts, because it encodes zero bytes.
    """
    start = run[:76]
    mixed = sum(map(str.isupper, start)) * 6 > len(start) and not start.isupper()
    return (
        len(run) >= 32
        and ((mixed and looks_random(start.replace("AA", ""))) or "AAAAAAAA" in start)
        and not encodes_code(run)
    )


def _could_end_key(run: str) -> bool:
    return (len(run) % 4 == 0 or "=" in run or len(run) > 16) and not re.fullmatch(r"[a-z/]+|END", run)
