"""Fetches what a review needs: a pull request's code, and the config on its repository's default branch."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import NoReturn, Self
from urllib.parse import urlsplit

from agents import Change, History, Review, reconsider, review_change
from agents.dependencies.advisories import AdvisoryDatabase
from agents.dependencies.formats import WORKFLOW, format_of
from agents.llm.model import Model
from agents.retrieval import ParseCache
from agents.types.message import Message, text
from agents.types.replace import replace
from agents.types.review import UnreviewedPart
from agents.types.workspace import Workspace, WorkspaceError
from agents.workflow.trace import Trace
from bot.diffs import ChangeSource, GitCache, GitUnreachable, from_listing
from bot.diffs.source import ConfigParser
from bot.github import Conversation, Repo
from bot.github.advisories import GitHubAdvisories
from bot.pulls.context import JobContext
from bot.pulls.rules import ConfigReader, Rules, other_bots_notes, read_rules, rules_from, subfolder_notes
from bot.store.pull_state import PullChanged
from bot.types import NotFound, NotPermitted, Pull, Refused
from config import RepoConfig, Settings
from config.loader import ConfigFile
from config.repo import Mode

log = logging.getLogger(__name__)

PULL_PATH = re.compile(r"/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)/pull/(?P<number>\d+)(?:[/.].*)?")
TOKEN_REFUSED = re.compile(r"\b40[13]\b|authentication|could not read username", re.IGNORECASE)
MAX_LISTED_COMMITS = 250


@dataclass(frozen=True)
class PullSource:
    """A pull request's code and rules. The workspace can be read only inside `fetch_source`."""

    change: Change
    workspace: Workspace
    merge_base: str | None
    rules: Rules
    by_git: bool
    """False if git could not be reached, and the change comes from GitHub's list of files."""
    find_reverted: Callable[[], str | None]
    advisories: AdvisoryDatabase | None
    has_config: bool

    def review(
        self,
        conversation: Conversation,
        history: History,
        model: Model | None,
        trace: Trace,
        parse_cache: ParseCache | None = None,
        focus: str | None = None,
    ) -> Review:
        """Runs the review pipeline on this code."""
        notes = (*self.rules.notes, *subfolder_notes(self.change, self.workspace))
        if history.files is None and not self.has_config:
            notes += other_bots_notes(self.workspace)
        if not self.by_git:
            notes += (text("Git could not be reached, so the reviewers saw the changed lines and no other code."),)
        if commit := self.change.on_default[:7]:
            notes += (
                text("What it brings in from the default branch, up to {commit}, was not read again.", commit=commit),
            )
        review = review_change(
            replace(self.change, issues=conversation.issues),
            self.workspace,
            self.rules.config,
            history,
            model=model,
            advisories=self.advisories,
            trace=trace,
            unreviewed=self.rules.unreviewed,
            notes=notes,
            parse_cache=parse_cache,
            focus=focus,
        )
        review = replace(review, config_files=self.rules.files)
        if review.verdict.outcome == "request_changes" and (reverted := self.find_reverted()):
            review = replace(review, facts=replace(review.facts, reverts=reverted))
            return reconsider(review, self.rules.config, history)
        return review

    def with_sole_author(self, repo: Repo, pull: Pull, only_author_pushed: bool | None) -> Self:
        """Notes that a listed bot made every commit, if it did and the change touches a workflow.

        A commit's author can be forged, so webhooks must show that nobody else pushed. Where there are none,
        `only_author_pushed` is None, and every commit must be signed by the bot or by GitHub for it.
        """
        is_bot = self.rules.config.dependencies.is_bot(pull.author) and not pull.from_fork
        has_workflow = any(format_of(file.path) is WORKFLOW for file in self.change.files)
        if not (is_bot and has_workflow) or only_author_pushed is False:
            return self
        commits = repo.commits(pull.number)
        if only_author_pushed:
            alone = all(commit.author in (pull.author, None) for commit in commits)
        else:
            alone = all(each.author == pull.author and each.signed_by in (pull.author, "web-flow") for each in commits)
        if alone and len(commits) < MAX_LISTED_COMMITS:
            return replace(self, change=replace(self.change, sole_author=pull.author))
        return self

    def with_unreviewed(self, cause: Message) -> Self:
        """Adds a reason why a review of this source is incomplete."""
        return replace(
            self, rules=replace(self.rules, unreviewed=(*self.rules.unreviewed, UnreviewedPart(cause=cause)))
        )

    def retry_after(self, review: Review) -> float | None:
        """Returns the seconds to wait before reviewing again, or None if that would not help.

        It helps if the review says so, or if git could read files that GitHub's list left out.
        """
        need_git = {file.path for file in self.change.files if file.unreadable or format_of(file.path)}
        missing = need_git & review.coverage.failed.keys()
        if review.retry_after is None and not self.by_git and (missing or self.change.incomplete):
            return 0
        return review.retry_after


def fetch_for_job(
    context: JobContext, pull: Pull, organisation_config: ConfigReader
) -> AbstractContextManager[PullSource]:
    """Opens the pull request's code in the service's git cache."""
    services, repository = context.services, context.job.repository
    key = f"{repository.installation}/{repository.id}"
    return fetch_source(context.repo, pull, services.git, key, services.settings.default_mode, organisation_config)


@contextmanager
def fetch_source(
    repo: Repo,
    pull: Pull,
    git: GitCache,
    git_key: str,
    default_mode: Mode,
    organisation_config: ConfigReader,
    replacement_config: ConfigFile | None = None,
) -> Iterator[PullSource]:
    """Opens the code with git or, if that fails, from GitHub's list of files. Then reads the config.

    Raises `PullChanged` if there was a push while the list was being read.
    """

    def rules_with(repository_config: ConfigReader) -> Rules:
        if replacement_config:
            return rules_from(default_mode, replacement_config)
        return read_rules(default_mode, organisation_config, repository_config)

    def parse(file: ConfigFile | None) -> RepoConfig:
        return rules_with(lambda: file).config

    with ExitStack() as stack:
        try:
            code, by_git = _from_git(stack, repo, pull, git, git_key, parse), True
        except (GitUnreachable, NotPermitted, Refused) as error:
            log.warning("Git cannot be reached, so GitHub's file list is used: %s", error)
            code, by_git = _from_listing(repo, pull), False
        rules = rules_with((lambda: code.config_file) if by_git else repo.config_file)
        change = replace(code.change, head=pull.head, from_fork=pull.from_fork, title=pull.title, description=pull.body)
        advisories, has_config = GitHubAdvisories(repo.api), bool(replacement_config or code.config_file)
        yield PullSource(change, code.workspace, code.base, rules, by_git, code.find_reverted, advisories, has_config)


def _from_git(stack: ExitStack, repo: Repo, pull: Pull, git: GitCache, key: str, parse: ConfigParser) -> ChangeSource:
    """Opens the checkout on `stack`. If git refuses the token, tries once more with a new one."""
    base = pull.base_ref if pull.open else pull.base_commit  # after a merge, the branch contains the head

    def with_token(token: str) -> ChangeSource:
        refs = {"head": pull.head, "base_ref": base, "default_branch": pull.default_branch}
        return stack.enter_context(git.open(key, pull.clone_url, token, number=pull.number, parse=parse, **refs))

    try:
        return with_token(repo.git_token())
    except GitUnreachable as error:
        if not TOKEN_REFUSED.search(str(error)):
            raise
    return with_token(repo.git_token(fresh=True))


def _from_listing(repo: Repo, pull: Pull) -> ChangeSource:
    """Reads GitHub's list of files. It always describes the newest head, so the head is checked again afterwards."""
    entries = repo.files(pull.number)
    after = repo.pull(pull.number)
    if (after.head, after.base_ref) != (pull.head, pull.base_ref):
        raise PullChanged
    listed = from_listing(entries, pull.changed_files)
    if pull.commits > 1:
        return replace(listed, change=replace(listed.change, earlier_versions=_no_earlier_versions))
    return listed


def _no_earlier_versions() -> NoReturn:
    raise WorkspaceError("Only git can read the earlier commits.")


def find_pull(url: str, settings: Settings) -> tuple[Repo, Pull]:
    """Looks a pull request up by its address, using GITHUB_TOKEN. Raises `ValueError` with a message for the user."""
    address, home = urlsplit(url), urlsplit(settings.github_web_url)
    found = PULL_PATH.fullmatch(address.path)
    if not found:
        raise ValueError(f"{url} is not a pull request's address, like {home.geturl()}/OWNER/REPOSITORY/pull/1")
    if address.netloc.lower().removeprefix("www.") != home.netloc.lower():
        raise ValueError(f"{url} is not on {home.netloc}. For GitHub Enterprise Server, set GITHUB_API_URL.")
    if not settings.github_token:
        raise ValueError("Set GITHUB_TOKEN to review a pull request by its address.")
    token = settings.github_token.get_secret_value()
    repo = Repo.with_token(settings.github_api_url, token, found["owner"], found["name"])
    try:
        return repo, repo.pull(int(found["number"]))
    except NotFound:
        raise ValueError(f"{url} does not exist, or GITHUB_TOKEN may not read it.") from None
