"""What a review is made from: a pull request's code, and the rules of its repository's default branch."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from agents import History, Review, review_change
from agents.llm.model import Model
from agents.retrieval import ParseCache
from agents.types.message import Message, text
from agents.types.review import UnreviewedPart
from agents.workflow.trace import Trace
from bot.diffs import ChangeSource, GitCache, GitUnreachable, from_listing
from bot.github import Conversation, Repo
from bot.store.pull_state import PullChanged
from bot.types import NotPermitted, Pull, Refused
from config.loader import ConfigFile, Problem, parse_config
from config.repo import Mode, RepoConfig


@dataclass(frozen=True)
class Rules:
    config: RepoConfig
    unreviewed: tuple[UnreviewedPart, ...]
    notes: tuple[Message, ...]


def rules_from(default_mode: Mode, *files: ConfigFile | None) -> Rules:
    """The organisation's file comes first. One that cannot be understood holds the verdict."""
    parsed = parse_config(*filter(None, files), default_mode=default_mode)
    unreviewed = []
    if parsed.error:
        cause = text("The config is broken. Mend it on the default branch. {problem}", problem=_told(parsed.error))
        unreviewed.append(UnreviewedPart(cause=cause))
    return Rules(parsed.config, tuple(unreviewed), tuple(map(_told, parsed.warnings)))


def _told(problem: Problem) -> Message:
    return text("`{file}`, line {line}: {cause}", file=problem.file, line=problem.line, cause=problem.cause)


log = logging.getLogger(__name__)

TOKEN_REFUSED = re.compile(r"\b40[13]\b|authentication|could not read username", re.IGNORECASE)

ConfigReader = Callable[[], ConfigFile | None]


@dataclass(frozen=True)
class PullSource:
    pull: Pull
    source: ChangeSource
    config_file: ConfigReader
    by_git: bool

    def review(
        self,
        rules: Rules,
        conversation: Conversation,
        history: History,
        model: Model | None,
        trace: Trace,
        index: ParseCache | None = None,
        focus: str | None = None,
    ) -> Review:
        pull, unreviewed, notes = self.pull, rules.unreviewed, rules.notes
        about = replace(self.source.change, head=pull.head, from_fork=pull.from_fork, issues=conversation.issues)
        change = replace(about, title=pull.title, description=pull.body)
        if not self.by_git:
            notes += (text("Git could not be reached, so the reviewers saw the changed lines and no other code."),)
        return review_change(
            change,
            self.source.workspace,
            rules.config,
            history,
            model=model,
            trace=trace,
            unreviewed=unreviewed,
            notes=notes,
            index=index,
            focus=focus,
        )

    def retry_after(self, review: Review) -> float | None:
        """The review's own, or else any time at all if git, once it is back, can read what the file list left out."""
        change = self.source.change
        missing = {file.path for file in change.files if file.unreadable} & review.coverage.failed.keys()
        if review.retry_after is None and not self.by_git and (missing or change.incomplete):
            return 0
        return review.retry_after


@contextmanager
def fetch(repo: Repo, pull: Pull, git: GitCache, key: str) -> Iterator[PullSource]:
    """From git or, failing that, from GitHub's list of files. Raises `PullChanged` if a push spoils that list."""
    with ExitStack() as stack:
        try:
            source = _from_git(stack, repo, pull, git, key)
            pull_source = PullSource(pull, source, lambda: source.config_file, by_git=True)
        except (GitUnreachable, NotPermitted, Refused) as error:
            log.warning("Git cannot be reached, so GitHub's file list serves: %s", error)
            pull_source = PullSource(pull, _from_listing(repo, pull), repo.config_file, by_git=False)
        yield pull_source


def read_rules(default_mode: Mode, *readers: ConfigReader) -> Rules:
    """The organisation's file comes first. One that cannot be read holds the verdict."""
    files, unreviewed = [], []
    for read in readers:
        try:
            files.append(read())
        except (NotPermitted, Refused) as error:
            cause = text("The config could not be read. Check the App's permissions. {error}", error=str(error))
            unreviewed.append(UnreviewedPart(cause=cause))
    rules = rules_from(default_mode, *files)
    return replace(rules, unreviewed=(*unreviewed, *rules.unreviewed))


def _from_git(stack: ExitStack, repo: Repo, pull: Pull, git: GitCache, key: str) -> ChangeSource:
    base = pull.base_ref if pull.open else pull.base_commit  # after a merge, the branch holds the head itself

    def with_token(token: str) -> ChangeSource:
        refs = {"head": pull.head, "base_ref": base, "default_branch": pull.default_branch}
        return stack.enter_context(git.open(key, pull.clone_url, token, number=pull.number, **refs))

    try:
        return with_token(repo.git_token())
    except GitUnreachable as error:
        if not TOKEN_REFUSED.search(str(error)):
            raise
    return with_token(repo.git_token(fresh=True))


def _from_listing(repo: Repo, pull: Pull) -> ChangeSource:
    """The list is of whatever is the head by now, so the head is looked at again after it."""
    entries = repo.files(pull.number)
    after = repo.pull(pull.number)
    if (after.head, after.base_ref) != (pull.head, pull.base_ref):
        raise PullChanged
    return from_listing(entries, pull.changed_files)
