"""What `serve` and `worker` do first."""

import gc
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from bot.cli.options import CannotRun, load_settings

if TYPE_CHECKING:
    from config.settings import Settings


@contextmanager
def starting(env_file: Path | None) -> Iterator["Settings"]:
    """Reads the settings, starts the log, and brings storage up to date while the block imports what it needs.

    What is imported lives as long as the process. It is kept from the garbage collector, which would leave holes in
    its pages and then write to them, so that forks could not share them.
    """
    gc.disable()
    settings = load_settings(env_file)

    from bot.monitoring import logs
    from bot.service import runtime  # noqa: F401 (both sides of the fork need it, so it is imported before)

    logs.configure(settings)
    if (child := os.fork()) == 0:  # so that migrations leave nothing in this process's memory
        _prepare_and_exit(settings)
    yield settings
    if os.waitpid(child, 0)[1]:
        raise SystemExit(CannotRun.exit_code)
    gc.freeze()
    gc.enable()


def _prepare_and_exit(settings: "Settings") -> NoReturn:
    try:
        _prepare(settings)
        os._exit(0)
    except CannotRun as error:
        error.show()
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(1)


def _prepare(settings: "Settings") -> None:
    import sqlalchemy as sa
    from alembic.util import CommandError

    from bot.service.runtime import prepare
    from bot.store.vault import Locked

    try:
        prepare(settings)
    except Locked as error:
        raise CannotRun(str(error)) from None
    except OSError as error:
        raise CannotRun(f"Cannot use the data folder (DIFFJURY_DATA_DIR): {error}") from None
    except sa.exc.ArgumentError:
        raise CannotRun("DIFFJURY_DATABASE_URL must look like postgresql://user:password@host/database") from None
    except sa.exc.DBAPIError as error:
        raise CannotRun(f"Cannot open the database: {str(error.orig).splitlines()[0]}") from None
    except CommandError as error:
        raise CannotRun(f"The database was written by a newer diffjury than this one. {error}") from None
