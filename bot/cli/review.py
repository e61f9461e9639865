"""`diffjury review`: reviews a diff, a git range, the working changes or a pull request."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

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

if TYPE_CHECKING:
    from agents.llm.model import Model
    from agents.types.review import Review
    from agents.workflow.trace import Trace
    from bot.cli.answers import LocalAnswers
    from config import RepoConfig, Settings
    from config.loader import ConfigFile


@click.command("review")
@click.argument("target", required=False)
@click.option("--staged", is_flag=True, help="Review what `git commit` would commit.")
@format_option("markdown", "json", "sarif", help="How the review is printed.")
@click.option(
    "--config", "config_path", type=EXISTING_FILE, help="Take the rules from this file instead of the default branch."
)
@no_model_option
@no_cache_option
@click.option("--post", is_flag=True, help="Publish the review on the pull request, with GITHUB_TOKEN.")
@click.option("--allow-hold", is_flag=True, help="Exit with 0 on a hold, as a commit hook should.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 whatever the verdict.")
@click.option(
    "--trace",
    "trace_path",
    type=click.Path(dir_okay=False, readable=False, writable=True, path_type=Path),
    help="Write every step, model request and answer to this file, as JSON with secrets masked.",
)
@env_file_option
def command(
    target: str | None,
    staged: bool,
    output_format: str,
    config_path: Path | None,
    no_model: bool,
    no_cache: bool,
    post: bool,
    allow_hold: bool,
    exit_zero: bool,
    trace_path: Path | None,
    env_file: Path | None,
) -> None:
    """Review TARGET: a diff file, - for standard input, a git range such as main..topic, or a pull request's URL.

    Without TARGET, reviews the current branch with its working changes.

    Exits with 0 to approve, 1 to request changes, 3 to hold for a person, and 2 if it could not run.
    """
    with _exit_2_on_error():
        from agents.files import parser_process
        from bot.cli.targets import is_url, review_local, review_remote
        from bot.cli.tracing import saving, watched_trace

        if post and not is_url(target):
            raise click.UsageError("--post needs the URL of a pull request.")
        if staged and target:
            raise click.UsageError("--staged takes no TARGET.")
        inputs = [Path(each).resolve() for each in (target, config_path, env_file) if each]
        if trace_path and trace_path.resolve() in inputs:
            raise click.UsageError(f"--trace would overwrite {trace_path}, which this review reads.")
        parser_process.start()
        settings = load_settings(env_file)
        rules = _checked_config(config_path) if config_path else None
        cache = None if no_cache or no_model or is_url(target) else _cache(settings)
        with watched_trace() as trace, saving(trace, trace_path):
            model = None if no_model else _model(settings, trace, cache)
            if target and is_url(target):
                review, config = review_remote(
                    target, settings, rules, model, trace, post=post, advisories=not no_model
                )
            else:
                review, config = review_local(
                    target, settings, rules, model, trace, cache, staged=staged, advisories=not no_model
                )
        _print(review, config, output_format)
    if not (no_model or settings.has_model) and review.coverage.reviewed:
        click.echo(NO_MODEL, err=True)
    sys.exit(0 if exit_zero else _exit_status(review, no_model, allow_hold))


@contextmanager
def _exit_2_on_error() -> Iterator[None]:
    """Turns any error into status 2. Python and click would exit with 1, which means a verdict here."""
    try:
        yield
    except click.ClickException:
        raise
    except KeyboardInterrupt:
        raise CannotRun("Interrupted.") from None
    except Exception as error:  # noqa: BLE001
        from traceback import format_exception

        from agents.secrets import mask

        raise CannotRun(f"The review could not be finished.\n{mask(''.join(format_exception(error)))}") from None


def _checked_config(path: Path) -> "ConfigFile":
    from bot.cli.convert import why_not_ours
    from config.loader import parse_config

    file = read_config_file(path)
    if error := why_not_ours(file) or parse_config(file).error:
        raise CannotRun(str(error))
    return file


def _cache(settings: "Settings") -> "LocalAnswers | None":
    """Opens the cache. A review goes on without it, as it must where the home folder cannot be written."""
    from bot.cli.answers import LocalAnswers

    try:
        return LocalAnswers(settings) if settings.has_model else None
    except CannotRun as error:
        click.echo(f"Warning: {error.format_message()}", err=True)
        return None


def _model(settings: "Settings", trace: "Trace", cache: "LocalAnswers | None") -> "Model | None":
    if not settings.has_model:
        return None
    from agents.llm import ModelServer

    return ModelServer(settings).session(trace=trace, cache=cache)


def _print(review: "Review", config: "RepoConfig", output_format: str) -> None:
    if output_format == "text":
        from bot.render.terminal import report

        print_text(report(review))
    elif output_format == "markdown":
        from bot.render.summary import summary

        click.echo(summary(review, config).encode())
    elif output_format == "json":
        from bot.render.json import as_json

        click.echo(json.dumps(as_json(review), indent=2))
    else:
        from bot.render.sarif import sarif

        click.echo(json.dumps(sarif(review), indent=2))


def _exit_status(review: "Review", no_model: bool, allow_hold: bool) -> int:
    """Returns the exit status. A neutral hold passes only with --no-model, so a CI job that lost its key fails."""
    verdict = review.verdict
    if review.nothing_to_review or (verdict.conclusion == "neutral" and no_model):
        return 0
    return {"approve": 0, "request_changes": 1, "hold": 0 if allow_hold else 3}[verdict.outcome]
