"""Every rule's own examples. A flagged one marks the line to be reported with the word `flaw`."""

import re
from pathlib import Path

import pytest

from agents.analyzers.taint.catalog import rule_files
from tests.agents.analyzers.taint.changes import SUFFIXES, added, marked

NAMES = {"go": "Go", "ruby": "Ruby", "php": "PHP", "csharp": "C#"}
EXAMPLES = [
    pytest.param(rule, suffix, data[language], id=f"{rule.id}{suffix}")
    for rule, data in rule_files().items()
    for language, suffixes in SUFFIXES.items()
    if language in data
    for suffix in suffixes
]


@pytest.mark.parametrize(("rule", "suffix", "examples"), EXAMPLES)
def test_the_flagged_example_is_reported_once_at_its_line(rule, suffix, examples):
    (line,) = marked(examples["flagged"])
    findings = added(f"app{suffix}", examples["flagged"])
    assert [(finding.rule, finding.cwe, finding.line) for finding in findings] == [(rule.id, rule.cwe, line)]
    assert findings[0].quote == examples["flagged"].split("\n")[line - 1]
    assert findings[0].detail.endswith(rule.advice)


@pytest.mark.parametrize(("rule", "suffix", "examples"), EXAMPLES)
def test_the_safe_example_passes_every_rule(rule, suffix, examples):
    assert added(f"app{suffix}", examples["safe"]) == []


def test_the_manual_lists_every_rule_with_its_languages():
    manual = (Path(__file__).parents[4] / "docs/code-rules.md").read_text()
    for rule, data in rule_files().items():
        missing = ", ".join(name for language, name in NAMES.items() if language not in data)
        assert re.search(rf"^\| `{rule.id}` \| {rule.cwe} \|.*\| {missing} ?\|$", manual, re.MULTILINE), rule.id
