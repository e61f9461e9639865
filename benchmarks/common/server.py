"""A server under test, as the operating system sees it."""

import os
import platform
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.fakes.product import wait_for


@dataclass(frozen=True)
class Server:
    process: "subprocess.Popen[bytes]"
    log: Path

    def wait_until_it_answers(self, url: str) -> None:
        def answers() -> bool:
            if self.process.poll() is not None:
                raise SystemExit(f"The server exited:\n{self.log.read_text()[-4000:]}")
            with suppress(requests.RequestException):
                return requests.get(url, timeout=30).ok
            return False

        wait_for(answers, url, seconds=300, pause=0.1)

    def pss_mb(self) -> float:
        """Each shared page is split among the processes that map it."""
        rows = (row for folder in self._family() for row in _read(folder / "smaps_rollup").splitlines())
        return sum(int(row.split()[1]) for row in rows if row.startswith("Pss:")) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        """CPU time, including that of child processes such as git."""
        ticks = sum(int(tick) for folder in self._family() for tick in _status(folder)[11:15])
        return ticks / os.sysconf("SC_CLK_TCK")

    def _family(self) -> list[Path]:
        return [each for each in Path("/proc").glob("[0-9]*") if _status(each)[2:3] == [str(self.process.pid)]]


@contextmanager
def running(command: Sequence[str | Path], env: Mapping[str, str], folder: Path) -> Iterator[Server]:
    folder.mkdir(parents=True, exist_ok=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **env}
    with (folder / "log").open("ab") as log:
        process = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log, start_new_session=True)
    try:
        yield Server(process, folder / "log")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", _read(Path("/proc/cpuinfo")))
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Python {platform.python_version()}"


def _status(folder: Path) -> list[str]:
    """The fields of /proc/PID/stat after the name: the process group is the third."""
    return _read(folder / "stat").rpartition(")")[2].split()


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # the process has ended
        return ""
