"""`diffjury doctor`: prints a line for each check of the set-up, and a fix under each that failed."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.options import CannotRun, env_file_option, load_env_file, load_settings
from bot.render.escape import one_line, printable

if TYPE_CHECKING:
    from bot.doctor import Diagnosis

COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": None}
MARGIN = 23
LIVE_PLAN = """\
On "{title}"
{url}

{login} will:
  - post, edit and then delete two comments and a reply, of which subscribers are notified
  - resolve and reopen a thread of its own
  - create a neutral check named {check}, which GitHub lets nobody delete

It gives no verdict, changes no code and asks no model.
"""


@click.command("doctor")
@click.option("--no-model", is_flag=True, help="Skip the model tests, which cost about 50,000 tokens.")
@click.option(
    "--live",
    metavar="OWNER/REPOSITORY#N",
    help="Instead, try what diffjury assumes of GitHub on this scratch pull request. Asks before it writes.",
)
@click.option("--yes", is_flag=True, help="With --live, do not ask.")
@env_file_option
def command(no_model: bool, live: str | None, yes: bool, env_file: Path | None) -> None:
    """Test the set-up and say how to fix it. Run it with the service's settings, as the service's user.

    Exits with 1 if it found a problem. Warnings alone exit with 0.
    """
    load_env_file(env_file)
    from bot.doctor import examine

    try:
        counts = _show_all(examine(ask_model=not no_model), "To fix") if live is None else _test_live(live, yes)
    except (KeyboardInterrupt, click.Abort):
        raise CannotRun("Interrupted.") from None
    click.echo(f"\nProblems: {counts['problem']}. Warnings: {counts['warning']}. Skipped: {counts['skipped']}.")
    sys.exit(1 if counts["problem"] else 0)


def _test_live(target: str, confirmed: bool) -> Counter[str]:
    """Asks on standard error, and prints the report as a Markdown code block for a bug report."""
    from bot.doctor.host import inspect_storage
    from bot.doctor.live import CHECK_NAME, LiveTest
    from bot.types import GitHubError

    try:
        test = LiveTest.open(inspect_storage(load_settings()).settings, target)
    except ValueError as error:
        raise CannotRun(str(error)) from None
    except GitHubError as error:
        raise CannotRun(f"{error}. Run the doctor without --live first.") from None
    plan = LIVE_PLAN.format(login=test.app.login, title=one_line(test.pull.title), url=test.pull.url, check=CHECK_NAME)
    click.echo(printable(plan), err=True)
    if not (confirmed or _confirm()):
        raise CannotRun("Nothing was written. To go ahead without being asked, add --yes.")
    click.echo(f"```\n{test.heading}\n")
    try:
        counts = _show_all(test.run(), "So")
    finally:
        cleaned = _show_all([test.clean_up()], "To fix")
        click.echo("```")
    return counts + cleaned


def _confirm() -> bool:
    """Asks to go ahead. No answer, as in a container without a terminal, means no."""
    try:
        return click.confirm("Go ahead?", err=True)
    except click.Abort:
        click.echo(err=True)
        return False


def _show_all(results: Iterable["Diagnosis"], label: str) -> Counter[str]:
    """Prints each result as it comes, with `label` before its remedy, and counts them by status."""
    counts: Counter[str] = Counter()
    for result in results:
        counts[result.status] += 1
        _show(result, label)
    return counts


def _show(result: "Diagnosis", label: str) -> None:
    status = click.style(f"{result.status:<9}", fg=COLOURS[result.status], bold=result.status == "problem")
    lines = _wrap(result.message) + (_wrap(f"{label}: {result.remedy}") if result.remedy else [])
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
