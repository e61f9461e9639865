"""`diffjury config`: check, create or describe a repository's config file."""

import json
import sys
from importlib.resources import files
from pathlib import Path

import click

from bot.cli.options import CannotRun, read_config_file, repository_root
from bot.render.escape import one_line
from config import RepoConfig
from config.loader import CONFIG_PATHS, parse_config


@click.group("config")
def command() -> None:
    """Check, create or describe a repository's config file."""


@command.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--show", is_flag=True, help="Print the rules as parsed, defaults included, as JSON.")
def check(file: Path | None, show: bool) -> None:
    """Check FILE, or this repository's config file as it is on disk. Exits with 1 if it is broken."""
    found = [file] if file else _config_files()
    if not found:
        raise CannotRun(f"There is no {' or '.join(CONFIG_PATHS[::2])}. `diffjury config init` writes one.")
    parsed = parse_config(read_config_file(found[0]))
    for warning in (*parsed.warnings, *(f"{path} is not read, since {found[0]} comes first" for path in found[1:])):
        click.echo(f"Warning: {one_line(str(warning))}", err=True)
    if parsed.error:
        click.echo(f"Error: {one_line(str(parsed.error))}", err=True)
        sys.exit(1)
    shown = json.dumps(parsed.config.model_dump(mode="json"), indent=2)
    click.echo(shown if show else f"{one_line(str(found[0]))} is valid.")


@command.command()
def init() -> None:
    """Write a .diffjury.yml that shows every key with its default."""
    if found := _config_files():
        raise CannotRun(f"{found[0]} already exists.")
    path = repository_root() / CONFIG_PATHS[0]
    try:
        with path.open("xb") as file:
            file.write(files("config").joinpath("starter.yml").read_bytes())
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from None
    click.echo(f"Wrote {path}. It takes effect once it is on the default branch.")


@command.command()
def schema() -> None:
    """Print the config file's JSON Schema, for editors."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | RepoConfig.model_json_schema(), indent=2))


def _config_files() -> list[Path]:
    return [path for name in CONFIG_PATHS if (path := repository_root() / name).is_file()]
