"""What the subcommands share: `--env-file`, loading settings and config files, and the error that ends a command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.render.escape import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from config import Settings
    from config.loader import ConfigFile


class CannotRun(click.ClickException):
    """Ends the command with status 2, because 1 and 3 mean verdicts."""

    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message)


env_file_option = click.option(
    "--env-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read settings from this file of NAME=value lines. The environment overrides it.",
)


def load_settings(env_file: Path | None = None) -> "Settings":
    from config.settings import SettingsError, read_settings

    load_env_file(env_file)
    try:
        return read_settings()
    except SettingsError as error:
        raise CannotRun(str(error)) from None


def load_env_file(env_file: Path | None) -> None:
    """Adds the file's values to the environment, so that child processes and HTTP clients see them too."""
    from config.settings import SettingsError, read_env_file

    try:
        if env_file:
            os.environ.update({name: value for name, value in read_env_file(env_file).items() if not os.getenv(name)})
    except SettingsError as error:
        raise CannotRun(str(error)) from None


def repository_root() -> Path:
    """Returns the repository's root as a relative path, or the current folder if it is in no repository."""
    depths = range(len(Path.cwd().parts))
    return next((up for depth in depths if ((up := Path(*[".."] * depth)) / ".git").exists()), Path())


def read_config_file(path: Path) -> "ConfigFile":
    from config.loader import MAX_BYTES, ConfigFile

    try:
        with path.open("rb") as file:
            return ConfigFile(str(path), file.read(MAX_BYTES + 1))
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from None


def print_text(report: "RenderableType") -> None:
    """Prints at most 120 columns wide, in any encoding that the terminal has."""
    from rich.console import Console

    console = Console()
    console.width = min(console.width, 120) if console.is_terminal else 120
    with console.capture() as captured:
        console.print(report)
    lines = "\n".join(line.rstrip(" ") for line in captured.get().splitlines())
    click.echo(lines.encode(console.encoding, "replace"))
