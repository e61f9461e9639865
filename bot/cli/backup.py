"""`diffjury backup`: a copy of the SQLite files."""

from pathlib import Path

import click

from bot.cli.options import CannotRun, env_file_option, load_settings


@click.command("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@env_file_option
def command(folder: Path, env_file: Path | None) -> None:
    """Copy the SQLite database into FOLDER, while the service runs. To restore, use FOLDER as the data folder."""
    import sqlite3

    from sqlalchemy.exc import ArgumentError

    from bot.store.backup import back_up
    from bot.store.database import database_url
    from bot.store.vault import KEY_FILE

    settings = load_settings(env_file)
    try:
        url = database_url(settings)
        if url.get_backend_name() != "sqlite":
            raise CannotRun("The database is PostgreSQL: back it up with pg_dump.")
        copies = back_up(url, folder)
    except (OSError, sqlite3.Error, ArgumentError) as error:
        raise CannotRun(f"No back-up was made: {error}") from None
    click.echo("\n".join(map(str, copies)))
    if (key := settings.data_dir / KEY_FILE).exists():
        click.echo(f"What /setup stored opens only with {key}, which was not copied. Keep it somewhere else.", err=True)
