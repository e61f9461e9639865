"""`diffjury backtest`: shows what the reviews of past changes would have said, and cost."""

import json
import re
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import click
from rich.console import Console, Group
from rich.progress import MofNCompleteColumn, Progress

from agents.llm import ModelServer
from agents.types.replace import replace
from bot.backtest import report, wording
from bot.backtest.history import MergedHistory, read_history
from bot.backtest.replay import Replayed, Replayer
from bot.backtest.spending import RunBudget
from bot.backtest.summary import Backtest
from bot.cli.answers import LocalAnswers
from bot.cli.options import (
    EXISTING_FILE,
    NO_MODEL,
    CannotRun,
    env_file_option,
    format_option,
    load_settings,
    no_cache_option,
    no_model_option,
    print_text,
    read_config_file,
)
from bot.diffs import DiffError, local_config
from bot.diffs.git.command import GitError
from bot.diffs.git.log import Commit
from bot.evaluation.cases import CaseError
from bot.evaluation.runner import config_from, run_in_parallel
from bot.render.numbers import counted

DEFAULT_CHANGES = 100
_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}


def _date(words: str) -> datetime:
    """Reads a date. Git's own reader is no help, as it takes any words that it does not know for today."""
    if found := re.fullmatch(r"(\d{1,3})[ .]?(day|week|month|year)s?(?:[ .]ago)?", words.strip().lower()):
        return datetime.now() - timedelta(days=int(found[1]) * _DAYS[found[2]])
    try:
        return datetime.fromisoformat(words.strip())
    except ValueError:
        raise ValueError('write a date such as 2026-01-31, or a time such as "3 months ago"') from None


@click.command("backtest")
@click.argument("revisions", metavar="[RANGE]", required=False)
@click.option("--last", type=click.IntRange(1, 10**9), metavar="N", help="Take only the newest N changes.")
@click.option("--since", type=_date, metavar="DATE", help='Take the changes since 2026-01-31, or "3 months ago".')
@click.option(
    "--config",
    "config_path",
    type=EXISTING_FILE,
    help="Take the rules from this file instead of today's default branch.",
)
@click.option("--estimate", is_flag=True, help="Only work out the cost. No model is called.")
@no_model_option
@click.option("--max-tokens", type=click.IntRange(min=1), metavar="N", help="Stop before this many tokens are spent.")
@no_cache_option
@format_option("json", "html", help="How the report is printed.")
@click.option("--jobs", type=click.IntRange(min=1), default=4, show_default=True, help="Changes at a time.")
@env_file_option
def command(
    revisions: str | None,
    last: int | None,
    since: datetime | None,
    config_path: Path | None,
    estimate: bool,
    no_model: bool,
    max_tokens: int | None,
    no_cache: bool,
    output_format: str,
    jobs: int,
    env_file: Path | None,
) -> None:
    """Review the changes that have already landed, as they stood, and report what would have happened.

    Run it in a clone. It posts nothing. RANGE is a range such as v1.0..main, or a branch. By default it takes the last
    100 changes of the default branch. Exits with 1 if a review failed, and 2 if it could not run.
    """
    if estimate and no_model:
        raise click.UsageError("--no-model costs nothing, so there is nothing to --estimate.")
    settings = load_settings(env_file)
    if not (since or re.search(r"\.\.|\^!$", revisions or "")):
        last = last or DEFAULT_CHANGES
    try:
        history = read_history(Path.cwd(), revisions, last, since)
        config = config_from(read_config_file(config_path) if config_path else local_config(Path.cwd()))
    except (DiffError, GitError, CaseError) as error:
        raise CannotRun(str(error)) from None

    server = ModelServer(settings) if settings.has_model and not (no_model or estimate) else None
    cache = LocalAnswers(settings) if server and not no_cache else None
    replayer = Replayer(history, config, settings, server, cache, RunBudget(max_tokens))
    model = settings.model if server or estimate else None
    backtest = Backtest(history.name, [], history.changes_a_month, config, model)
    try:
        if server or estimate:
            estimates = _each("Estimating", replayer.estimate, history, jobs)
            backtest = replace(backtest, changes=estimates, is_estimate=True)
        if not estimate:
            if server:
                click.echo(wording.spent(backtest), err=True)
            backtest = replace(backtest, changes=_each("Reviewing", replayer.replay, history, jobs), is_estimate=False)
    except KeyboardInterrupt:
        replayer.budget.close()
        raise CannotRun("Interrupted." + " Run it again to go on from here." * bool(cache)) from None

    _print(backtest, output_format)
    if replayer.budget.closed:
        left = sum(change.status == "not reviewed" for change in backtest.changes)
        click.echo(f"Stopped at --max-tokens, with {counted(left, 'change')} not reviewed.", err=True)
    if not (server or estimate or no_model):
        click.echo(NO_MODEL, err=True)
    sys.exit(any(change.failure for change in backtest.changes))


def _each(doing: str, work: Callable[[Commit], Replayed], history: MergedHistory, jobs: int) -> list[Replayed]:
    """Works on every change, with progress on standard error: a bar on a terminal, or else a line for each tenth."""
    done, total, console = {}, len(history.commits), Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(doing, total=total)
        for count, change in enumerate(run_in_parallel(work, history.commits, jobs), 1):
            done[change.commit.id] = change
            progress.advance(task)
            if not console.is_terminal and count * 10 // total > (count - 1) * 10 // total:
                click.echo(f"{doing}: {count}/{total}", err=True)
    return [done[commit.id] for commit in history.commits]


def _print(backtest: Backtest, output_format: str) -> None:
    if output_format == "json":
        click.echo(json.dumps(report.as_json(backtest), indent=2))
    elif output_format == "html":
        click.echo(report.as_html(backtest).encode())
    else:
        print_text(Group(*report.as_text(backtest)))
