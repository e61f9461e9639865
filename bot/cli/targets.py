"""Reads and reviews the TARGET of `diffjury review`."""

import re
import sys
from pathlib import Path
from typing import BinaryIO

from agents import History, review_change
from agents.dependencies.advisories import AdvisoryDatabase
from agents.llm.model import Model
from agents.types.message import Message, listing, text
from agents.types.review import Review
from agents.workflow.trace import Trace
from bot.cli.answers import LocalAnswers, LocalFileReviews
from bot.cli.options import CannotRun, repository_root
from bot.diffs import ChangeSource, DiffError, from_local, from_patch, from_staged, local_config
from bot.diffs.source import MAX_BYTES, ConfigParser, parse_alone
from bot.pulls.rules import other_bots_notes, rules_from, subfolder_notes
from config import RepoConfig, Settings
from config.loader import ConfigFile


def is_url(target: str | None) -> bool:
    return bool(re.match(r"https?://", target or "", re.IGNORECASE))


def review_remote(
    url: str,
    settings: Settings,
    config_file: ConfigFile | None,
    model: Model | None,
    trace: Trace,
    *,
    post: bool,
    advisories: bool,
) -> tuple[Review, RepoConfig]:
    from bot.pulls.review import review_url
    from bot.types import GitHubError

    try:
        return review_url(
            url, settings, post=post, config_file=config_file, model=model, trace=trace, advisories=advisories
        )
    except (ValueError, GitHubError) as error:
        raise CannotRun(str(error)) from None


def review_local(
    target: str | None,
    settings: Settings,
    config_file: ConfigFile | None,
    model: Model | None,
    trace: Trace,
    cache: LocalAnswers | None,
    *,
    staged: bool,
    advisories: bool,
) -> tuple[Review, RepoConfig]:
    def parse(default_branch_file: ConfigFile | None) -> RepoConfig:
        return parse_alone(config_file or default_branch_file)

    source = _read_staged(parse) if staged else _read(target, parse)
    files = LocalFileReviews(cache, _cache_scope(source)) if cache else None
    if not config_file:
        config_file = source.config_file if source.workspace.whole else local_config(Path.cwd())
    rules = rules_from(settings.default_mode, config_file)
    notes = (*rules.notes, *subfolder_notes(source.change, source.workspace), *_untracked_notes(source.left_out))
    if not config_file:
        notes += other_bots_notes(source.workspace)
    review = review_change(
        source.change,
        source.workspace,
        rules.config,
        History(recall=files.recall) if files else None,
        model=model,
        advisories=_advisories(settings) if advisories else None,
        trace=trace,
        unreviewed=rules.unreviewed,
        notes=notes,
    )
    if files:
        files.remember(review.cache_entries)
    return review, rules.config


def _cache_scope(source: ChangeSource) -> str:
    """Returns the repository's folder. A diff file is read without the code around it, so it gets another scope."""
    return repository_root().resolve().as_uri() if source.workspace.whole else f"a diff in {Path.cwd().as_uri()}"


def _advisories(settings: Settings) -> AdvisoryDatabase | None:
    if not settings.github_token:
        return None
    from bot.github.advisories import GitHubAdvisories

    return GitHubAdvisories.with_token(settings.github_api_url, settings.github_token.get_secret_value())


def _untracked_notes(paths: tuple[str, ...]) -> list[Message]:
    note = text(
        "Not reviewed, being untracked and not source code: {paths}. To review one, `git add` it.",
        paths=listing(paths, limit=50),
    )
    return [note] if paths else []


def _read_staged(parse: ConfigParser) -> ChangeSource:
    try:
        return from_staged(Path.cwd(), parse)
    except (DiffError, OSError) as error:
        raise CannotRun(f"The staged changes cannot be read: {error}") from None


def _read(target: str | None, parse: ConfigParser) -> ChangeSource:
    if target == "-":
        return _read_diff("standard input", sys.stdin.buffer)
    try:
        if target and Path(target).exists() and not Path(target).is_dir():
            with Path(target).open("rb") as file:
                return _read_diff(target, file)
        return from_local(Path.cwd(), target, parse=parse)
    except OSError as error:
        raise CannotRun(f"{target or 'The working changes'}: {error.strerror}") from None
    except DiffError as error:
        prefix = f"{target} is neither a diff file nor a git range" if target else "The working changes cannot be read"
        raise CannotRun(f"{prefix}: {error}") from None


def _read_diff(name: str, file: BinaryIO) -> ChangeSource:
    try:
        return from_patch(file.read(MAX_BYTES + 1))
    except DiffError as error:
        raise CannotRun(f"{name}: {error}") from None
