"""Runs git so that no hook, filter or other program that a repository names is ever started."""

import base64
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Self
from urllib.parse import urlsplit

from agents.types.workspace import WorkspaceError

TIMEOUT = 300
FETCH_TIMEOUT = 1200
SILENT_SECONDS = 300
"""How long a server may send next to nothing. While it packs a large repository, it sends under a byte a second."""

IDENTITY = {"user.name": "diffjury", "user.email": "diffjury@localhost"}
"""The config that git needs to make a scratch commit."""

_INHERITED = re.compile(
    r"PATH|TMPDIR|SYSTEMROOT|SUDO_UID|GIT_EXEC_PATH|GIT_(PROXY_)?SSL_\w+|SSL_CERT_\w+|\w+_PROXY", re.IGNORECASE
)
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
_CONFIG = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}


class GitError(WorkspaceError):
    """Git failed. `status` is its exit status, or None if it timed out or never started."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Git:
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Passed in the environment, where other users of the machine cannot see a token."""
    timeout: int = TIMEOUT

    @classmethod
    def isolated(cls, folder: Path) -> Self:
        """A git that ignores the machine's configuration, and any repository above the folder."""
        no_config = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        return cls(folder, no_config | {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent)})

    def using(self, config: Mapping[str, str] | None = None, **environment: str) -> Self:
        return replace(self, environment={**self.environment, **environment}, config={**self.config, **(config or {})})

    def for_remote(self, url: str, token: str | None) -> Self:
        """A git that may use the network. The token is sent only to the server of `url`."""
        config = {"protocol.version": "2", "gc.auto": "0"}
        config |= {"http.lowSpeedLimit": "1", "http.lowSpeedTime": str(SILENT_SECONDS)}
        if authorities := os.getenv("SSL_CERT_FILE"):  # git does not read it. GIT_SSL_CAINFO still comes first.
            config["http.sslCAInfo"] = config["http.proxySSLCAInfo"] = str(Path(authorities).absolute())
        if token:
            origin = urlsplit(url)
            credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            config[f"http.{origin.scheme}://{origin.netloc}/.extraHeader"] = f"Authorization: Basic {credentials}"
        return replace(self.using(config, GIT_ALLOW_PROTOCOL="https:http:file"), timeout=FETCH_TIMEOUT)

    @contextmanager
    def with_index(self, tree: str) -> Iterator[Self]:
        """A git with a temporary index, which holds this tree."""
        with TemporaryDirectory(prefix="diffjury-") as scratch:
            git = self.using({"core.splitIndex": "false"}, GIT_INDEX_FILE=str(Path(scratch, "index")))
            git.run("read-tree", tree)
            yield git

    def run(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        with self._process(arguments, subprocess.PIPE, subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(stdin, self.timeout)
            except subprocess.TimeoutExpired:
                raise GitError(f"git {arguments[0]} timed out after {self.timeout} s") from None
        _check(arguments[0], process.returncode, errors, ok)
        return output

    def line(self, *arguments: str, ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, ok=ok)).removesuffix("\n")

    @contextmanager
    def stream(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> Iterator[IO[bytes]]:
        """Runs git and yields its output as a stream. Git is stopped if the caller does not read all of it."""
        with TemporaryFile() as request, TemporaryFile() as errors:
            request.write(stdin)
            request.seek(0)
            with self._process(arguments, request, errors) as process:
                assert process.stdout
                yield process.stdout
                if not process.stdout.read(1):
                    status = process.wait()
                    errors.seek(0)
                    _check(arguments[0], status, errors.read(), ok)

    @contextmanager
    def _process(
        self, arguments: tuple[str, ...], stdin: int | IO[bytes], stderr: int | IO[bytes]
    ) -> Iterator["subprocess.Popen[bytes]"]:
        try:
            process = subprocess.Popen(
                ["git", "-C", self.folder, *arguments],
                env=self._variables(),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"git could not be started: {error.strerror}") from None
        with process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)  # A fetch starts child processes, which must end too.

    def _variables(self) -> dict[str, str]:
        config = [*{**_CONFIG, **self.config}.items(), *_safe_directories()]
        variables = {name: os.environ[name] for name in os.environ if _INHERITED.fullmatch(name)}
        for index, (key, value) in enumerate(config):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return {**variables, **_ENVIRONMENT, **self.environment, "GIT_CONFIG_COUNT": str(len(config))}


def _safe_directories() -> list[tuple[str, str]]:
    """The `safe.directory` entries in the environment, where CI systems and `git -c` put them. No other is obeyed."""
    count = os.getenv("GIT_CONFIG_COUNT", "")
    numbers = range(min(int(count), len(os.environ)) if count.isdecimal() else 0)
    entries = [(os.getenv(f"GIT_CONFIG_KEY_{n}", ""), os.getenv(f"GIT_CONFIG_VALUE_{n}", "")) for n in numbers]
    with suppress(ValueError):
        entries += [entry.partition("=")[::2] for entry in shlex.split(os.getenv("GIT_CONFIG_PARAMETERS", ""))]
    return [(key, value) for key, value in entries if key.lower() == "safe.directory"]


def _check(command: str, status: int, errors: bytes, ok: tuple[int, ...]) -> None:
    if status not in ok:
        message = " ".join(errors[-1000:].decode(errors="replace").split())
        raise GitError(f"git {command} failed: {message or f'status {status}'}", status)
