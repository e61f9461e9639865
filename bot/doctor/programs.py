"""git and the linters."""

import re
from collections.abc import Generator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.files.linter_process import ProgramFailed, run
from bot.diffs.git import Git, GitError
from bot.doctor.result import Diagnosis, ok, problem, skipped
from bot.github import App, Installation
from config.settings import Settings

OLDEST_GIT = (2, 31)
"""The first to take its config from the environment, which is how it gets a token."""
LINTERS = ("ruff", "shellcheck", "zizmor")
NO_GIT = "Until then, reviews see only the changed lines."


def installed() -> Generator[Diagnosis, None, None]:
    yield _git()
    if broken := [name for name in LINTERS if not _runs(name)]:
        remedy = "Install diffjury again with pip, dependencies included. Until then, files that need them are held."
        yield problem("linters", f"These do not run: {', '.join(broken)}.", remedy)
    else:
        yield ok("linters", f"{', '.join(LINTERS)} run.")


def _git() -> Diagnosis:
    oldest = ".".join(map(str, OLDEST_GIT))
    remedy = f"Install git {oldest} or later, on the service's PATH. {NO_GIT}"
    try:
        said = Git.isolated(Path("/")).line("version")
    except GitError as error:
        return problem("git", f"{error}.", remedy)
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        return problem("git", f"{said} is too old.", remedy)
    return ok("git", f"{said}.")


def _runs(name: str) -> bool:
    try:
        run(name, ["--version"])
    except ProgramFailed:
        return False
    return True


def fetching(
    github: App, installations: Sequence[Installation], settings: Settings
) -> Generator[Diagnosis, None, None]:
    """git has a route and certificates of its own, so the API's answering proves nothing for it."""
    candidates = (github.any_repository(each.id) for each in installations if "contents" in each.permissions)
    if not (found := next(filter(None, candidates), None)):
        yield skipped("fetching", "The App may read no repository yet.")
        return
    name, token = found
    url = settings.clone_url(name)
    try:
        with TemporaryDirectory() as folder:
            Git.isolated(Path(folder)).for_remote(url, token).run("ls-remote", "--", url, "HEAD")
    except GitError as error:
        remedy = f"Let git reach {settings.github_web_url}: it heeds HTTPS_PROXY and GIT_SSL_CAINFO. {NO_GIT}"
        yield problem("fetching", f"git cannot read {name}: {error}", remedy)
    else:
        yield ok("fetching", f"git can read {name}.")
