"""What the subcommands share: options, loading settings and config files, and the error that ends a command."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from bot.render.escape import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from config import Settings
    from config.loader import ConfigFile


F = TypeVar("F", bound=Callable[..., object])

NO_MODEL = """
Only the analyzers ran, because no model is set. To turn the agents on:
  export OPENAI_API_KEY=...    # or OPENAI_BASE_URL=... for any OpenAI-compatible server"""
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class CannotRun(click.ClickException):
    """Ends the command with status 2, because 1 and 3 mean verdicts."""

    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message)


env_file_option = click.option(
    "--env-file",
    type=EXISTING_FILE,
    help="Read settings from this file of NAME=value lines. The environment overrides it.",
)
no_model_option = click.option("--no-model", is_flag=True, help="Run only the analyzers. No code is sent to a model.")
no_cache_option = click.option(
    "--no-cache", is_flag=True, help="Neither read nor keep the model's answers in the local cache."
)


def format_option(*others: str, help: str) -> Callable[[F], F]:
    """`--format`, which is `text` unless one of the others is chosen."""
    choices = click.Choice(["text", *others], case_sensitive=False)
    return click.option("--format", "output_format", type=choices, default="text", show_default=True, help=help)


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
