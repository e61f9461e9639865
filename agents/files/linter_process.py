"""Runs the linters that are installed with diffjury."""

import os
import resource
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from agents.types.message import UserFacingError, text

TIME_LIMIT = 60
MEMORY_BYTES = 2 << 30
OPTIONAL = {"shellcheck"}
"""Linters that have no wheel for some machines. There, the system's own is used, if it has one."""
_ENVIRONMENT = {"LC_ALL": "C.UTF-8", "NO_COLOR": "1", "RAYON_NUM_THREADS": "4"}


class ProgramFailed(UserFacingError):
    """A linter or a parser is missing, did not start, timed out or exited with an error."""


class NotStarted(ProgramFailed):
    """It failed before it read any file."""


def locate(name: str) -> str | None:
    """Finds a program where pip installed it. `PATH` may hold another version, so it serves only `OPTIONAL` ones."""
    user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent), user]
    if name in OPTIONAL:  # a relative folder could be part of the change under review
        folders += [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    return shutil.which(name, path=os.pathsep.join(folders))


def run(
    name: str, arguments: Sequence[str], *, folder: str | None = None, succeeds: Container[int] = (0,)
) -> subprocess.CompletedProcess[str]:
    """Runs a linter with a clean environment, so that it sees no token and no variable that would configure it."""
    with _start(name, arguments, folder) as process:
        try:
            _limit(process.pid)
            output, errors = process.communicate(timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            cause = text(
                "{tool} did not finish in {seconds} seconds. Split the change up.", tool=name, seconds=TIME_LIMIT
            )
            raise ProgramFailed(cause) from None
        finally:
            process.kill()
    if process.returncode not in succeeds:
        raise ProgramFailed(text("{tool} stopped with exit code {code}.", tool=name, code=process.returncode))
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def _start(name: str, arguments: Sequence[str], folder: str | None) -> "subprocess.Popen[str]":
    program = locate(name)
    if not program:
        raise NotStarted(text("{tool} is not installed. Ask the operator to reinstall diffjury.", tool=name))
    try:
        return subprocess.Popen(
            [program, *arguments],
            cwd=folder,
            env={"HOME": folder or os.devnull, **_ENVIRONMENT},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that the service's shutdown signal does not kill it
        )
    except OSError as error:
        raise NotStarted(text("{tool} could not be started: {why}.", tool=name, why=str(error.strerror))) from error


def _limit(pid: int) -> None:
    """Limits a running process's memory, and turns its core dumps off. Only Linux can."""
    if sys.platform == "linux":
        with suppress(ProcessLookupError, PermissionError):  # it has ended, or the system's own limit is lower
            resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
