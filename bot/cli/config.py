"""`diffjury config`: check, create or describe a repository's config file."""

import json
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import click

from agents.types.message import Message
from bot.cli.convert import convert, why_not_ours
from bot.cli.options import EXISTING_FILE, CannotRun, read_config_file, repository_root
from bot.diffs.git.local import default_branch_name, tracked_files
from bot.pulls.rules import in_subfolders, subfolder_note
from bot.render.escape import one_line
from config import RepoConfig
from config.loader import CONFIG_PATHS, OTHER_BOTS_PATHS, ConfigError, ConfigFile, Problem, parse_config


@click.group("config")
def command() -> None:
    """Check, create or describe a repository's config file."""


@command.command()
@click.argument("file", required=False, type=EXISTING_FILE)
@click.option("--show", is_flag=True, help="Print the rules as parsed, defaults included, as JSON.")
def check(file: Path | None, show: bool) -> None:
    """Check FILE, or this repository's config file as it is on disk. Exits with 1 if it is broken."""
    found = [file] if file else _config_files()
    for note in () if file else _misplaced():
        click.echo(f"Warning: {one_line(str(note))}", err=True)
    if not found:
        option = next(
            (f" --from {path}" for name in OTHER_BOTS_PATHS if (path := repository_root() / name).is_file()), ""
        )
        raise CannotRun(f"There is no {' or '.join(CONFIG_PATHS[::2])}. `diffjury config init{option}` writes one.")
    rules = read_config_file(found[0])
    if refusal := why_not_ours(rules):
        click.echo(f"Error: {one_line(refusal)}", err=True)
        sys.exit(1)
    parsed = parse_config(rules)
    for warning in (*parsed.warnings, *(f"{path} is not read, since {found[0]} comes first" for path in found[1:])):
        click.echo(f"Warning: {one_line(str(warning))}", err=True)
    if parsed.error:
        click.echo(f"Error: {one_line(str(parsed.error))}", err=True)
        sys.exit(1)
    shown = json.dumps(parsed.config.model_dump(mode="json"), indent=2)
    click.echo(shown if show else f"{one_line(str(found[0]))} is valid.")


@command.command()
@click.option(
    "--from",
    "source",
    metavar="FILE",
    type=EXISTING_FILE,
    help="Convert a .coderabbit.yaml or .pr_agent.toml, and name each setting that is not carried over.",
)
def init(source: Path | None) -> None:
    """Write a .diffjury.yml that shows every key with its default, or that has another bot's rules."""
    if found := _config_files():
        raise CannotRun(f"{found[0]} already exists.")
    content, report = _converted(source) if source else (files("config").joinpath("starter.yml").read_bytes(), "")
    path = repository_root() / CONFIG_PATHS[0]
    try:
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from None
    click.echo(f"{report}Wrote {path}. It takes effect once it is on the default branch.")


def _converted(source: Path) -> tuple[bytes, str]:
    """Returns our config file, and a report of what was and was not carried over."""
    try:
        conversion = convert(read_config_file(source), default_branch_name(Path.cwd()))
    except ConfigError as error:
        raise CannotRun(str(Problem(str(source), error.line, error.cause))) from None
    if not conversion:
        raise CannotRun(f"{source} is neither a .coderabbit.yaml nor a .pr_agent.toml.")
    content = f"# The rules that diffjury reviews this repository by.\n{conversion.as_yaml()}".encode(errors="replace")
    if problem := parse_config(ConfigFile(CONFIG_PATHS[0], content)).error:
        raise CannotRun(f"{source} cannot be converted: {problem.cause}")
    return content, conversion.report()


@command.command()
def schema() -> None:
    """Print the config file's JSON Schema, for editors."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | RepoConfig.model_json_schema(), indent=2))


def _config_files() -> list[Path]:
    return [path for name in CONFIG_PATHS if (path := repository_root() / name).is_file()]


def _misplaced() -> Iterator[Message]:
    """Yields a note for each config file in a subfolder."""
    for path, folder in in_subfolders(tracked_files(Path.cwd())).items():
        if (on_disk := repository_root() / path).is_file():
            yield subfolder_note(ConfigFile(path, read_config_file(on_disk).data), folder)
