"""`diffjury doctor`: prints a line for each check of the set-up, and a fix under each that failed."""

import shutil
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.options import CannotRun, env_file_option, load_env_file
from bot.render.escape import one_line

if TYPE_CHECKING:
    from bot.doctor import Diagnosis

COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": None}
MARGIN = 23


@click.command("doctor")
@click.option("--no-model", is_flag=True, help="Skip the model tests, which cost about 50,000 tokens.")
@env_file_option
def command(no_model: bool, env_file: Path | None) -> None:
    """Test the set-up and say how to fix it. Run it with the service's settings, as the service's user.

    Exits with 1 if it found a problem. Warnings alone exit with 0.
    """
    load_env_file(env_file)
    from bot.doctor import examine

    counts: Counter[str] = Counter()
    try:
        for result in examine(ask_model=not no_model):
            counts[result.status] += 1
            _show(result)
    except KeyboardInterrupt:
        raise CannotRun("Interrupted.") from None
    click.echo(f"\nProblems: {counts['problem']}. Warnings: {counts['warning']}. Skipped: {counts['skipped']}.")
    sys.exit(1 if counts["problem"] else 0)


def _show(result: "Diagnosis") -> None:
    status = click.style(f"{result.status:<9}", fg=COLOURS[result.status], bold=result.status == "problem")
    lines = _wrap(result.message) + (_wrap(f"To fix: {result.remedy}") if result.remedy else [])
    if result.button in ("send_secret", "redeliver", "change_address"):
        lines += _wrap("The service has a button for this, at /setup/install.")
    elif result.button and not isinstance(result.button, str):
        lines += _wrap(result.button.url)
    click.echo(f"{status}{result.topic:<14}" + f"\n{'':{MARGIN}}".join(lines))


def _wrap(message: str) -> list[str]:
    """Wraps a message for a terminal. In a log it stays on one line, so that it can be searched."""
    if not sys.stdout.isatty():
        return [one_line(message)]
    width = max(min(shutil.get_terminal_size().columns, 120) - MARGIN, 30)
    return textwrap.wrap(one_line(message), width, break_long_words=False, break_on_hyphens=False)
