"""What the fake model says to PR-Agent: the one flaw that diffjury is told of, in the YAML that each tool wants."""

import re
from typing import Any

import yaml

from benchmarks.common.changes import FLAW
from tests.fakes.model import Call

DESCRIPTION = "Adds a surcharge for heavy parcels"

_FILE = re.compile(r"^## File: '(.*)'", re.MULTILINE)
_TELLS = {"key_issues_to_review": "review", "suggestion_score": "reflect", "code_suggestions": "improve"}


def tool(call: Call) -> str:
    """Which PR-Agent tool made the call, judged by a field that its prompt asks for."""
    prompt = call.prompt
    return next((name for field, name in _TELLS.items() if field in prompt), "describe")


def answer(call: Call) -> str:
    if fields := {"review": _review, "improve": _improve, "reflect": _reflect}.get(tool(call)):
        return yaml.safe_dump(fields(1 if FLAW.shown_in(call.prompt) else 0), sort_keys=False)
    return yaml.safe_dump(_describe(_FILE.findall(call.prompt)), sort_keys=False)


def _describe(paths: list[str]) -> dict[str, Any]:
    about = {"changes_title": DESCRIPTION, "changes_summary": DESCRIPTION, "label": "billing"}
    files = [{"filename": path} | about for path in paths]
    return {"type": ["Enhancement"], "description": DESCRIPTION, "title": DESCRIPTION, "pr_files": files}


def _review(flaws: int) -> dict[str, Any]:
    issue = {"relevant_file": FLAW.path, "issue_header": FLAW.title, "issue_content": FLAW.detail}
    review = {
        "estimated_effort_to_review_[1-5]": 2,
        "relevant_tests": "No",
        "key_issues_to_review": [issue | {"start_line": FLAW.line, "end_line": FLAW.line}] * flaws,
        "security_concerns": "No",
    }
    return {"review": review}


def _improve(flaws: int) -> dict[str, Any]:
    suggestion = {
        "relevant_file": FLAW.path,
        "language": "python",
        "existing_code": FLAW.quote,
        "suggestion_content": FLAW.detail,
        "improved_code": FLAW.quote.replace("+", "-"),
        "one_sentence_summary": FLAW.title,
        "label": "possible issue",
    }
    return {"code_suggestions": [suggestion] * flaws}


def _reflect(flaws: int) -> dict[str, Any]:
    lines = {"relevant_file": FLAW.path, "relevant_lines_start": FLAW.line, "relevant_lines_end": FLAW.line}
    verdict = {"suggestion_summary": FLAW.title, "suggestion_score": 9, "why": FLAW.detail}
    return {"code_suggestions": [lines | verdict] * flaws}
