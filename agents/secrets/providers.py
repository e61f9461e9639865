"""Tokens whose issuer gave them a recognisable form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agents.secrets.secret import MASK, Secret, is_counted_out, is_filler, looks_random
from config.fields import Severity


@dataclass(frozen=True)
class Format:
    issuer: str
    pattern: str
    """Starts with a literal, which `re` finds quickly. A group, if there is one, marks the secret part."""
    severity: Severity = Severity.CRITICAL
    ambiguous: bool = False
    """Ordinary names start the same way, so its end has to look random."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern + r"(?![A-Za-z0-9])", re.ASCII)


# Where an unbounded run has to be followed by something, a lookbehind keeps the run from being scanned over and over.
FORMATS = (
    Format("GitHub", r"ghs_\d{1,20}_[\w-]{10,}(?:\.[\w-]{10,}){0,2}", ambiguous=True),
    Format("GitHub", r"gh[pousr]_[A-Za-z0-9]{36,}"),
    Format("GitHub", r"github_pat_\w{50,}"),
    Format("GitLab", r"gl(?:pat|dt|rt|ptt|cbt|oas|soat)-[\w-]{20,}(?:\.\w\w\.[a-z0-9]{9})?", ambiguous=True),
    Format("AWS", r"A[KS]IA[A-Z0-9]{16}"),
    Format("Alibaba Cloud", r"LTAI[A-Za-z0-9]{12,20}", Severity.HIGH, ambiguous=True),
    Format("Tencent Cloud", r"AKID[A-Za-z0-9]{32}", Severity.HIGH, ambiguous=True),
    Format("Azure", r"AccountKey=([A-Za-z0-9+/]{86}==)"),
    Format("Azure", r"SharedAccessKey=([A-Za-z0-9+/]{43}=)"),
    Format("Google", r"AIza[\w-]{35}", Severity.HIGH),
    Format("Google", r"GOCSPX-[\w-]{28}"),
    Format("Google", r"ya29\.[\w-]{40,}", ambiguous=True),
    Format("DigitalOcean", r"do[opr]_v1_[a-f0-9]{64}"),
    Format("HashiCorp Vault", r"hv[sb]\.[\w-]{24,}", ambiguous=True),
    Format("Doppler", r"dp\.(?:pt|st|ct|sa)\.(?:[a-z_-]{2,35}\.)?[A-Za-z0-9]{40,44}", ambiguous=True),
    Format("Databricks", r"dapi[a-f0-9]{32}"),
    Format("Anthropic", r"sk-ant-[\w-]{32,}", ambiguous=True),
    Format("OpenRouter", r"sk-or-v1-[a-f0-9]{64}"),
    Format("OpenAI", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,})", ambiguous=True),
    Format("Groq", r"gsk_[A-Za-z0-9]{52}"),
    Format("Hugging Face", r"hf_[A-Za-z0-9]{34}", ambiguous=True),
    Format("Slack", r"xox[abeprs]-\d[A-Za-z0-9-]{18,}"),
    Format("Slack", r"xapp-\d-[A-Za-z0-9-]{20,}"),
    Format("Slack", r"hooks\.slack\.com/services/T\w{6,12}/B\w{6,12}/([A-Za-z0-9]{20,})", Severity.HIGH),
    Format("Discord", r"discord(?:app)?\.com/api/webhooks/\d{15,22}/([\w-]{60,})", Severity.HIGH),
    Format("Telegram", r":(?<=\d{8}:)(AA[\w-]{33})"),
    Format("Stripe", r"sk_live_[A-Za-z0-9]{20,}"),
    Format("Stripe", r"rk_live_[A-Za-z0-9]{20,}"),
    Format("Stripe", r"sk_test_[A-Za-z0-9]{20,}", Severity.MEDIUM),
    Format("Stripe", r"whsec_[A-Za-z0-9]{32,}", Severity.HIGH),
    Format("Square", r"sq0(?:atp|csp)-[\w-]{22,43}"),
    Format("Shopify", r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),
    Format("SendGrid", r"SG\.[\w-]{22}\.[\w-]{43}", ambiguous=True),
    Format("npm", r"npm_[A-Za-z0-9]{36}", ambiguous=True),
    Format("PyPI", r"pypi-Ag[\w-]{50,}"),
    Format("RubyGems", r"rubygems_[a-f0-9]{48}"),
    Format("Docker Hub", r"dckr_[po]at_[\w-]{27,}"),
    Format("Atlassian", r"ATATT3[\w=-]{100,}"),
    Format("Linear", r"lin_api_[A-Za-z0-9]{40}"),
    Format("Postman", r"PMAK-[a-f0-9]{24}-[a-f0-9]{34}"),
    Format("Grafana", r"glsa_[A-Za-z0-9]{32}_[a-f0-9]{8}"),
    Format("age", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    Format("JWT", r"eyJ(?<![\w-]{2}eyJ)[\w-]{10,}+\.eyJ[\w-]{6,}+\.[\w-]{20,}", Severity.MEDIUM, ambiguous=True),
)

# Inside a longer word or a blob a prefix is chance, unless what comes before is an escape such as \n or %3D.
_MID_WORD = re.compile(rf"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{{2}})|(?<={re.escape(MASK)})")


def tokens(text: str) -> Iterator[Secret]:
    for format in FORMATS:
        for match in format.regex.finditer(text):
            part = format.regex.groups
            value = match[part]
            by_chance = not part and value.count(".") < 2 and _MID_WORD.match(text, match.start())
            if by_chance or is_filler(value):
                continue
            if not format.ambiguous or looks_random(value[-40:]):
                severity = Severity.LOW if is_counted_out(value) else format.severity
                yield Secret("token", (match.span(part),), severity, format.issuer)
