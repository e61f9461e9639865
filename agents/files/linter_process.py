"""Runs the linters that are installed with diffjury."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Container, Sequence
from pathlib import Path

from agents.types.message import UserFacingError, text

TIME_LIMIT = 60


class ProgramFailed(UserFacingError):
    """A linter is missing, did not start, timed out or exited with an error."""


def locate(name: str) -> str | None:
    """Finds a program where pip installed it. `PATH` is not searched, because it may hold another version."""
    user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = (sysconfig.get_path("scripts"), str(Path(sys.executable).parent), user)
    return shutil.which(name, path=os.pathsep.join(folders))


def run(
    name: str, arguments: Sequence[str], *, folder: str | None = None, succeeds: Container[int] = (0,)
) -> subprocess.CompletedProcess[str]:
    """Runs a linter with a clean environment, so that it sees no token and no variable that would configure it."""
    program = locate(name)
    if not program:
        raise ProgramFailed(text("{tool} is not installed. Ask the operator to reinstall diffjury.", tool=name))
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=folder,
            env={"HOME": folder or os.devnull, "LC_ALL": "C.UTF-8", "NO_COLOR": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT,
            start_new_session=True,  # so that the service's shutdown signal does not kill it
        )
    except subprocess.TimeoutExpired:
        cause = text("{tool} did not finish in {seconds} seconds. Split the change up.", tool=name, seconds=TIME_LIMIT)
        raise ProgramFailed(cause) from None
    except OSError as error:
        raise ProgramFailed(text("{tool} could not be started: {why}.", tool=name, why=str(error.strerror))) from error
    if done.returncode not in succeeds:
        raise ProgramFailed(text("{tool} stopped with exit code {code}.", tool=name, code=done.returncode))
    return done
