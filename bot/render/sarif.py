"""A review as SARIF 2.1.0, in the form that GitHub code scanning reads."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from agents.analyzers import rules
from agents.types.change import digest
from agents.types.finding import Finding
from agents.types.message import Translations
from agents.types.review import Review, UnreviewedPart
from bot.render.markdown import all_translations
from config.fields import Severity

Json = dict[str, Any]

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {Severity.CRITICAL: "error", Severity.HIGH: "error", Severity.MEDIUM: "warning", Severity.LOW: "note"}
# GitHub shows over 9 as critical, from 7 as high and from 4 as medium.
_SECURITY_SEVERITY = {Severity.CRITICAL: "9.5", Severity.HIGH: "8.0", Severity.MEDIUM: "5.5", Severity.LOW: "2.0"}
_MAX_PLACES = 100


def sarif(review: Review) -> Json:
    phrases = all_translations(review.language)
    descriptors = _descriptors(review, phrases)
    index = {rule["id"]: n for n, rule in enumerate(descriptors)}
    results = [
        _result(finding, index[_rule_id(finding)], fingerprint) for finding, fingerprint in _fingerprinted(review)
    ]
    notifications = [_notification(part, phrases) for part in review.coverage.unreviewed]
    notifications += [{"level": "note", "message": _message(note.render(phrases))} for note in review.notes]
    run = {
        "tool": {"driver": {"name": "diffjury", "version": version("diffjury"), "rules": descriptors}},
        # Code scanning can refuse the whole upload of a run that calls itself unsuccessful.
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
        "properties": {
            "verdict": review.verdict.outcome,
            "reasons": [reason.render(phrases) for reason in review.verdict.reasons],
        },
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule_id(finding: Finding) -> str:
    """Name a finding's rule. GitHub takes an alert's severity from its rule, so agents get one rule per severity."""
    weakness = f"cwe-{finding.cwe}" if finding.cwe else finding.category
    return finding.rule or f"{finding.source}/{weakness}/{finding.severity}"


def _descriptors(review: Review, phrases: Translations) -> list[Json]:
    known = {rule.id: rule for rule in rules()}
    most_severe = {_rule_id(finding): finding for finding in sorted(review.findings, key=lambda f: f.severity.rank)}
    descriptors = []
    for id_, finding in sorted(most_severe.items()):
        if rule := known.get(id_):
            title, advice = phrases.get(rule.title, rule.title), phrases.get(rule.advice, rule.advice)
        elif finding.package:  # an advisory
            title, advice = id_, finding.detail
        else:
            title = advice = f"{finding.source}: {finding.category}"
        descriptors.append(
            {
                "id": id_,
                "shortDescription": {"text": title},
                "fullDescription": {"text": advice},
                "help": {"text": advice},
                "defaultConfiguration": {"level": _LEVELS[finding.severity]},
                "properties": _properties(finding),
            }
        )
    return descriptors


def _properties(finding: Finding) -> Json:
    tags = [finding.category, *([f"external/cwe/cwe-{finding.cwe:03}"] if finding.cwe else [])]
    if finding.category == "security":
        return {"tags": tags, "security-severity": _SECURITY_SEVERITY[finding.severity]}
    return {"tags": tags}


def _fingerprinted(review: Review) -> Iterator[tuple[Finding, str]]:
    """Pair each finding with a hash of its content, so that an alert keeps its identity when its line moves."""
    seen: Counter[str] = Counter()
    for finding in review.findings:
        content = digest(finding.path, _rule_id(finding), finding.side, finding.quote.split())[:16]
        seen[content] += 1
        yield finding, f"{content}:{seen[content]}"


def _result(finding: Finding, rule_index: int, fingerprint: str) -> Json:
    message = f"{finding.title}\n\n{finding.explanation}".strip()
    region: Json = {"startLine": finding.line, "endLine": finding.end_line, "snippet": {"text": finding.quote[:2000]}}
    properties: Json = {"id": finding.id, "severity": str(finding.severity), "source": finding.source}
    if finding.side == "left":
        # SARIF describes the new tree, where these lines are gone, and GitHub refuses a result that has no line.
        message += "\n\n" + "\n".join(f"- {line}" for line in finding.quote[:2000].split("\n"))
        properties["removedLines"] = [finding.line, finding.end_line]
        region = {"startLine": 1}
    related = dict.fromkeys(place for place in (*finding.also, *finding.citations) if place.at != "base")
    return {
        "ruleId": _rule_id(finding),
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity],
        "message": _message(message),
        "locations": [_location(finding.path, region)],
        "relatedLocations": [
            {"id": n, **_location(place.path, {"startLine": place.line})}
            for n, place in enumerate(list(related)[:_MAX_PLACES], 1)
        ],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": properties,
    }


def _notification(part: UnreviewedPart, phrases: Translations) -> Json:
    locations = [_location(path) for path in dict.fromkeys(part.paths)]
    return {"level": "warning", "message": _message(part.cause.render(phrases)), "locations": locations}


def _location(path: str, region: Json | None = None) -> Json:
    artifact = {"uri": quote(path, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, **({"region": region} if region else {})}}


def _message(words: str) -> Json:
    """Make a SARIF message, escaping link syntax (`[text](target)`) and placeholders (`{0}`)."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", words).replace("{", "{{").replace("}", "}}")}
