"""Writes spend as CSV for a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping

from bot.store.costs import Month, SpendRow

HEADER = "month,repository,pull_request,title,model_calls,input_tokens,output_tokens,cost_usd,unpriced_tokens"
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
"""Also after a character at which a spreadsheet may start a new cell, as a German one does at a semicolon."""


def spend_csv(months: Mapping[Month, list[SpendRow]]) -> bytes:
    """One row for each month and pull request. The byte order mark makes Excel read it as UTF-8."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(HEADER.split(","))
    for month, rows in months.items():
        for row in rows:
            spend = row.spend
            cost = "" if spend.cost is None else f"{spend.cost:.6f}"
            tokens = spend.model_calls, spend.input_tokens, spend.output_tokens
            pull = _as_text(row.repository), row.number, _as_text(row.title)
            writer.writerow([month, *pull, *tokens, cost, spend.unpriced_tokens])
    return output.getvalue().encode("utf-8-sig")


def _as_text(value: str) -> str:
    """Puts an apostrophe before whatever a spreadsheet would take for a formula, a number or a numeric date."""
    escaped = _FORMULA_START.sub("'", value)
    return f"'{escaped}" if re.fullmatch(r"[\s$(.]*\d[\d\s.,:/%)eE+-]*", value) else escaped
