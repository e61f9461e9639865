"""`diffjury eval`: measures how well reviews match labelled changes."""

import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import click
from rich.console import Console

from agents.llm import ModelServer
from agents.llm.model import Model
from agents.types.replace import replace
from agents.types.workspace import WorkspaceError
from agents.workflow.trace import Trace
from bot.cli.options import EXISTING_FILE, CannotRun, env_file_option, load_settings, read_config_file
from bot.diffs.source import DiffError, GitUnreachable, TooLarge
from bot.evaluation.cases import Case, CaseError, load_cases, open_case, open_fix
from bot.evaluation.fixes import judge_findings, locate
from bot.evaluation.report import report
from bot.evaluation.runner import Runner, case_result, config_from, labels_of, run_in_parallel
from bot.evaluation.runs import CaseResult, EvaluationRun
from bot.evaluation.scores import match_findings
from config import Settings

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_PARTS = click.Choice(["context", "tools", "verifier"])


@click.command("eval")
@click.argument("source", metavar="CASES", type=click.Path(exists=True, path_type=Path))
@click.option("--only", metavar="GLOB", multiple=True, help="Take only the cases whose id matches. Repeatable.")
@click.option("--clones", type=_FOLDER, help="Where the repositories of JSONL cases are, instead of on GitHub.")
@click.option("--config", type=EXISTING_FILE, help="A repository config to use for every case.")
@click.option("--baseline", is_flag=True, help="Send one plain prompt with the whole diff instead of the pipeline.")
@click.option("--without", type=_PARTS, multiple=True, help="Leave a part of the pipeline out. Repeatable.")
@click.option("--judge", metavar="MODEL", help="Have this model confirm matches, and judge blocking findings.")
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="Write the run to this JSON file.")
@click.option("--against", type=EXISTING_FILE, help="Compare with this saved run.")
@click.option("--rescore", type=EXISTING_FILE, help="Score this saved run's findings again instead of reviewing.")
@click.option("--jobs", type=click.IntRange(min=1), default=8, show_default=True, help="Cases at a time.")
@env_file_option
def command(
    source: Path,
    only: tuple[str, ...],
    clones: Path | None,
    config: Path | None,
    baseline: bool,
    without: tuple[str, ...],
    judge: str | None,
    save: Path | None,
    against: Path | None,
    rescore: Path | None,
    jobs: int,
    env_file: Path | None,
) -> None:
    """Measure reviews against labelled changes.

    CASES is a JSONL file, a case folder, or a folder of case folders. Exits 1 if any case failed.
    """
    if baseline and without:
        raise click.UsageError("The baseline has no parts to leave out.")
    if rescore and (baseline or without or config):
        raise click.UsageError("--rescore reviews nothing, so --baseline, --without and --config do not apply.")
    settings = load_settings(env_file)
    if (judge or not rescore) and not settings.has_model:
        raise CannotRun("No model is configured. Set OPENAI_API_KEY or OPENAI_BASE_URL.")
    try:
        cases = _select(load_cases(source), only)
        earlier = EvaluationRun.load(against) if against else None
        if rescore:
            run = EvaluationRun.load(rescore)
            cases, review = _replay(run, cases)
        else:
            rules = config_from(read_config_file(config)) if config else None
            run = EvaluationRun(model=settings.model, baseline=baseline, without=tuple(sorted(set(without))))
            review = _reviewer(Runner(rules, baseline, without), clones, settings)
    except CaseError as error:
        raise CannotRun(str(error)) from error
    run = _run_cases(replace(run, judge=judge), cases, _with_scoring(review, judge, clones, settings), jobs, save)
    Console(width=None if sys.stdout.isatty() else 200).print(*report(run, earlier), sep="\n")
    raise SystemExit(int(any(result.problem for result in run.results)))


def _select(cases: list[Case], only: Sequence[str]) -> list[Case]:
    chosen = [case for case in cases if not only or any(fnmatchcase(case.id, pattern) for pattern in only)]
    if not chosen:
        raise CaseError(f"No case's id matches {' or '.join(only)}")
    return chosen


def _replay(run: EvaluationRun, cases: Sequence[Case]) -> tuple[list[Case], Callable[[Case], CaseResult]]:
    """Returns the cases that a saved run has, and a function giving each one's saved findings with current labels."""
    saved = {result.case.id: result for result in run.results}
    if not (shared := [case for case in cases if case.id in saved]):
        raise CaseError("The saved run has none of these cases.")
    return shared, lambda case: replace(saved[case.id], case=labels_of(case))


def _reviewer(runner: Runner, clones: Path | None, settings: Settings) -> Callable[[Case], CaseResult]:
    server = ModelServer(settings)

    def review(case: Case) -> CaseResult:
        model = server.session(trace=Trace())
        return case_result(case, runner.review(lambda: open_case(case, clones, settings), model))

    return review


def _with_scoring(
    review: Callable[[Case], CaseResult], judge: str | None, clones: Path | None, settings: Settings
) -> Callable[[Case], CaseResult]:
    server = ModelServer(replace(settings, model=judge, fallback_model=None)) if judge else None
    return lambda case: _score(case, review(case), server.session(trace=Trace()) if server else None, clones, settings)


def _score(case: Case, result: CaseResult, judge: Model | None, clones: Path | None, settings: Settings) -> CaseResult:
    """Compares the findings with the case's labels or its fix. A control needs a judge only if it was stopped."""
    findings = tuple(replace(finding, on_fixed_lines=False, judgement=None) for finding in result.findings)
    result = match_findings(replace(result, findings=findings), judge)
    is_stopped = result.verdict == "request_changes" or any(finding.holding for finding in findings)
    if not findings or not (case.fix or (judge and case.is_control and is_stopped)):
        return result
    try:
        with open_case(case, clones, settings) as source, open_fix(case, clones, settings) as fix:
            if fix:
                result = replace(result, findings=locate(findings, source, fix))
            return judge_findings(result, source, fix, judge) if judge else result
    except (CaseError, DiffError, GitUnreachable, WorkspaceError, TooLarge) as error:
        return replace(result, unjudged=f"The case or its fix cannot be read: {error}")


def _run_cases(
    run: EvaluationRun, cases: Sequence[Case], work: Callable[[Case], CaseResult], jobs: int, save: Path | None
) -> EvaluationRun:
    """Runs the cases. Saves before the first, to catch a bad path early, and after each, to survive an interruption."""
    known = {result.case.id: result for result in run.results}
    _save(run, save)
    for done, result in enumerate(run_in_parallel(work, cases, jobs), 1):
        known[result.case.id] = result
        run = replace(run, results=tuple(known[case.id] for case in cases if case.id in known))
        _save(run, save)
        click.echo(f"{done}/{len(cases)} {result.case.id}: {'FAILED' if result.problem else result.verdict}", err=True)
    return run


def _save(run: EvaluationRun, path: Path | None) -> None:
    try:
        if path:
            run.save(path)
    except OSError as error:
        raise CannotRun(f"Cannot write {path}: {error.strerror}") from error
