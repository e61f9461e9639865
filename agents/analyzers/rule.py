"""A kind of flaw that code can find without a model."""

from dataclasses import dataclass

from agents.types.finding import Category, Finding
from agents.types.message import translations
from config.fields import Severity

SOURCE = "analyzer"


@dataclass(frozen=True)
class Rule:
    """`title` and `advice` are fixed English sentences, and so the keys of their translations."""

    id: str
    """What `analyzers.disable` and `diffjury: ignore[…]` call it."""
    cwe: int | None
    title: str
    advice: str
    """Why it matters, and the fix to recommend."""
    severity: Severity = Severity.HIGH
    category: Category = "security"

    def finding(
        self,
        path: str,
        line: int,
        quote: str,
        language: str,
        *,
        severity: Severity | None = None,
        evidence: str = "",
    ) -> Finding:
        """`evidence`, about this one place, goes before the advice."""
        phrases = translations(language)
        space = "" if evidence.endswith("。") else " "
        return Finding(
            path=path,
            line=line,
            end_line=line,
            quote=quote,
            severity=severity or self.severity,
            category=self.category,
            title=phrases.get(self.title, self.title),
            detail=f"{evidence}{space}{phrases.get(self.advice, self.advice)}".strip(),
            source=SOURCE,
            rule=self.id,
            cwe=self.cwe,
        )
