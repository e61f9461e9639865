"""Formats an evaluation run as tables for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from agents.types.review import Usage
from bot.evaluation import scores
from bot.evaluation.runs import CaseResult, EvaluationRun
from bot.evaluation.scores import Counts, count_matches, share
from bot.render.escape import printable
from bot.render.numbers import dollars, percent
from bot.render.terminal import table


def report(run: EvaluationRun, earlier: EvaluationRun | None = None) -> Iterator[RenderableType]:
    headings = ["Case", "Verdict", "Labels", "Findings", "Matched", "Tokens", "Cost", "Seconds"]
    yield table(headings, map(_case_row, run.results))
    if any(result.case.expected for result in run.results):
        yield _precision_and_recall(_without_fixes(run.results))
    yield Text(printable("\n".join(_summary(run))))
    if earlier:
        yield from _comparison(run, earlier)


def _without_fixes(results: Sequence[CaseResult]) -> list[CaseResult]:
    """The cases that precision is measured on. A fix says nothing of a change's other findings."""
    return [result for result in results if not result.case.fix]


def _precision_and_recall(results: Sequence[CaseResult]) -> Table:
    groups = {
        "All findings": count_matches(results),
        "Posted inline": count_matches(results, lambda finding: finding.inline),
        "Blocking": count_matches(results, lambda finding: finding.blocking),
        **{f"Category {name}": each for name, each in scores.by_category(results).items()},
        **{f"Tag {name}": each for name, each in scores.by_tag(results).items()},
    }
    return table(["", "Findings", "Labels", "Precision", "Recall", "F1"], map(_group_row, groups, groups.values()))


def _case_row(result: CaseResult) -> list[str]:
    verdict, wanted, counts = result.verdict, result.case.verdict, count_matches([result])
    shown = "FAILED" if result.failure else f"{verdict}" + " (wrong)" * (wanted not in (None, verdict))
    labels, matched = str(counts.labels), str(counts.right)
    if result.case.fix:
        labels, matched = "fix", _defect_result(result)
    spent = [f"{result.usage.tokens:,}", dollars(result.usage.cost), f"{result.seconds:.1f}"]
    return [result.case.id, shown, labels, str(counts.findings), "?" if result.unjudged else matched, *spent]


def _defect_result(result: CaseResult) -> str:
    if scores.blocked_for_defect(result):
        return "blocked for it"
    if scores.held_for_defect(result):
        return "held for it"
    return "found" if scores.found_defect(result) else "missed"


def _group_row(name: str, counts: Counts) -> list[str]:
    return [
        name,
        str(counts.findings),
        str(counts.labels),
        *map(percent, (counts.precision, counts.recall, counts.f1)),
    ]


def _summary(run: EvaluationRun) -> Iterator[str]:
    results, count = run.results, len(run.results)
    yield f"Reviewed by {_reviewer(run)}. Matched by {_matcher(run)}."
    ratios = {
        **scores.regression_figures(results, bool(run.judge)),
        "Verdicts right": scores.right_verdicts(results),
        "Clean cases blocked": scores.clean_blocked(results),
        **{f"Labels found that need the {name}": each for name, each in scores.recall_by_context(results).items()},
    }
    for name, (part, whole) in ratios.items():
        if whole:
            yield f"{name}: {part} of {whole} ({percent(part, whole)})"
    usage = sum((result.usage for result in results), Usage())
    input_tokens, output_tokens = usage.input_tokens / count, usage.output_tokens / count
    yield f"Tokens a case: {input_tokens + output_tokens:,.0f} ({input_tokens:,.0f} in, {output_tokens:,.0f} out)"
    yield f"Cost a case: {dollars(usage.cost and usage.cost / count)}"
    yield f"Seconds a case: {sum(result.seconds for result in results) / count:.1f}"
    failed = [result for result in results if result.problem]
    yield f"Failed: {len(failed)} of {count}"
    yield from (f"  {result.case.id}: {result.problem}" for result in failed)


def _comparison(run: EvaluationRun, earlier: EvaluationRun) -> Iterator[RenderableType]:
    before = {result.case.id: result for result in earlier.results}
    now = [result for result in run.results if result.case.id in before]
    then = [before[result.case.id] for result in now]
    yield Text(f"\nAgainst {_reviewer(earlier)}. Cases in both runs: {len(now)}.")
    if not now:
        return
    labels_then, labels_now = ([(each.case.expected, each.case.fix) for each in side] for side in (then, now))
    if run.judge != earlier.judge or labels_then != labels_now:
        yield Text("The earlier run had another judge or other labels. Use --rescore on it to compare like with like.")
    old, new = _figures(then, bool(earlier.judge)), _figures(now, bool(run.judge))
    rows = [_change_row(name, old.get(name), new[name]) for name in new if {old.get(name), new[name]} != {None}]
    costs = [dollars(sum((result.usage for result in side), Usage()).cost) for side in (then, now)]
    yield table(["", "Earlier", "Now", "Change"], [*rows, ["Cost of all cases", *costs, ""]])
    changed = [
        [b.case.id, _short_result(a), _short_result(b)]
        for a, b in zip(then, now, strict=True)
        if _short_result(a) != _short_result(b)
    ]
    if changed:
        yield table(["Case", "Earlier", "Now"], changed)


def _figures(results: Sequence[CaseResult], judged: bool) -> dict[str, float | None]:
    labelled = _without_fixes(results) if any(result.case.expected for result in results) else []
    every, inline = count_matches(labelled), count_matches(labelled, lambda finding: finding.inline)
    shares = {
        **{name: share(*ratio) for name, ratio in scores.regression_figures(results, judged).items()},
        "Precision": every.precision,
        "Recall": every.recall,
        "F1": every.f1,
        "Inline precision": inline.precision,
        "Inline recall": inline.recall,
        "Inline F1": inline.f1,
        "Verdicts right": share(*scores.right_verdicts(results)),
    }
    return {
        **{f"{name}, %": value and 100 * value for name, value in shares.items()},
        "Tokens a case": sum(result.usage.tokens for result in results) / len(results),
        "Seconds a case": sum(result.seconds for result in results) / len(results),
        "Failed cases": sum(bool(result.problem) for result in results),
    }


def _change_row(name: str, old: float | None, new: float | None) -> list[str]:
    difference = "-" if old is None or new is None else f"{new - old:+,.1f}"
    return [name, *("-" if value is None else f"{value:,.1f}" for value in (old, new)), difference]


def _short_result(result: CaseResult) -> str:
    counts = count_matches([result])
    matched = _defect_result(result) if result.case.fix else f"{counts.right} of {counts.findings} matched"
    return "FAILED" if result.problem else f"{result.verdict}, {matched}"


def _reviewer(run: EvaluationRun) -> str:
    if run.baseline:
        return f"{run.model} with one plain prompt"
    return f"{run.model} without {', '.join(run.without)}" if run.without else run.model


def _matcher(run: EvaluationRun) -> str:
    return f"location and the judge {run.judge}" if run.judge else "location"
