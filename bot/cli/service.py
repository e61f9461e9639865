"""What `serve` and `worker` do first."""

from pathlib import Path
from typing import TYPE_CHECKING

from bot.cli.options import CannotRun, load_settings

if TYPE_CHECKING:
    from config.settings import Settings


def start_up(env_file: Path | None) -> "Settings":
    """Reads the settings, starts the log and brings storage up to date, or says in one line why it cannot."""
    settings = load_settings(env_file)

    import sqlalchemy as sa
    from alembic.util import CommandError

    from bot import logs, runtime

    logs.configure(settings)
    try:
        runtime.prepare(settings)
    except OSError as error:
        raise CannotRun(f"Cannot use the data folder (DIFFJURY_DATA_DIR): {error}") from None
    except sa.exc.ArgumentError:
        raise CannotRun("DIFFJURY_DATABASE_URL must look like postgresql://user:password@host/database") from None
    except sa.exc.DBAPIError as error:
        raise CannotRun(f"Cannot open the database: {str(error.orig).splitlines()[0]}") from None
    except CommandError as error:
        raise CannotRun(f"The database was written by a newer diffjury than this one. {error}") from None
    return settings
