"""Tries what diffjury assumes of GitHub on a scratch pull request, through the client that reviews use."""

import platform
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar
from urllib.parse import urlsplit

from agents.dependencies.advisories import LookupFailed
from agents.dependencies.versions import in_range
from bot.diffs import DiffError, GitCache
from bot.diffs.hunks import parse_hunks
from bot.doctor.result import Diagnosis, DiagnosisStatus, ok, skipped, warning
from bot.github import App, AppInfo, Comment, Conversation, Repo, Thread
from bot.github.advisories import GitHubAdvisories
from bot.monitoring.logs import hide
from bot.render.marks import CommentMark, marked, read_mark
from bot.types import CheckOutput, CheckRun, GitHubError, InlineComment, NotFound, NotPermitted, Pull, RateLimited
from config import RepoConfig
from config.settings import Settings, is_enterprise_server

T = TypeVar("T")

CHECK_NAME = "diffjury-doctor"
"""It differs from the real check's name, so the test has no effect on a required check."""
CHECK_OUTPUT = CheckOutput("A test by diffjury doctor", "This is no review. GitHub lets nobody delete a check run.")
TARGET = re.compile(r"(?:https?://(?:www\.)?([^/]+)/)?([\w.-]+)/([\w.-]+)(?:#|/pull/)(\d{1,9})(?:[/?#].*)?", re.ASCII)
KNOWN_FLAWS = {"lodash": "4.17.11", "minimist": "1.2.0"}
"""Versions of npm packages that have had advisories for years."""
READ_PAUSES = (0, 1, 2)
"""Seconds before each try to read a write back."""


class DoctorMark(CommentMark, frozen=True):
    kind = "DoctorMark"
    run: str


class AssumptionFailed(Exception):
    pass


class NotTried(Exception):
    pass


@dataclass
class LiveTest:
    """Call `run`, and then `clean_up` however that ended."""

    settings: Settings
    app: AppInfo
    repo: Repo
    pull: Pull
    mark: DoctorMark = field(default_factory=lambda: DoctorMark(run=secrets.token_hex(8)))
    # The ids of what the test has posted, which `clean_up` deletes or completes.
    comment: int | None = None
    inline: int | None = None
    reply: int | None = None
    check: int | None = None
    was_late: bool = False
    """Whether a write could be read back only after a pause."""

    @classmethod
    def open(cls, settings: Settings, target: str) -> Self:
        """Finds the pull request, and writes nothing. Raises `GitHubError`, or `ValueError` with a message."""
        if not (found := TARGET.fullmatch(target.strip())):
            raise ValueError("Name the pull request as OWNER/REPOSITORY#NUMBER, or by its address.")
        host, owner, name, number = found.groups()
        if host and host.lower() != urlsplit(settings.github_web_url).netloc:
            raise ValueError(f"That address is not on {settings.github_web_url}, where the App is.")
        github = App(settings)
        app = github.info
        try:
            repo = replace(github.repo(github.find_repository(owner, name)), check_name=CHECK_NAME)
            pull = repo.pull(int(number))
        except NotFound:
            raise ValueError(f"{target} is no pull request, or the App is not installed there.") from None
        if not pull.open:
            raise ValueError(f"{pull.url} is closed. Name an open one.")
        return cls(settings, app, repo, pull)

    @property
    def heading(self) -> str:
        server = "Enterprise Server" if is_enterprise_server(self.settings.github_api_url) else "GitHub's cloud"
        granted = ", ".join(f"{name}: {level}" for name, level in sorted(self.app.permissions.items()))
        return f"diffjury {version('diffjury')}, Python {platform.python_version()}, {server}\nPermissions: {granted}"

    def run(self) -> Iterator[Diagnosis]:
        """Yields a result for each assumption. Its `remedy` says what follows if the assumption is false."""
        steps: list[tuple[str, Callable[[], str], DiagnosisStatus, str]] = [
            ("fetch", self._fetch, "problem", "Reviews see only the changed lines, or fail."),
            ("permission", self._permission, "problem", "Commands and people's approvals are refused."),
            ("timeline", self._timeline, "problem", "Reviews by the Action or the command line may fail."),
            ("comment", self._comment, "problem", "Summaries are missing, or are posted again at every push."),
            ("author flag", self._author_flag, "warning", "Only the author's name keeps comments from repeating."),
            ("author name", self._author_name, "warning", "Only viewerDidAuthor keeps comments from repeating."),
            ("repeats", self._repeats, "problem", "Every push repeats every comment. Use the mode silent for now."),
            ("edit", self._edit, "problem", "Summaries go stale, or are not trusted after a database is lost."),
            ("reaction", self._react, "warning", "Commands get no reaction."),
            ("inline", self._inline, "problem", "Findings appear only in the summary, misplaced, or repeatedly."),
            ("thread edit", self._edit_thread, "warning", "Fixed findings are marked one by one, or not at all."),
            ("reply", self._reply, "problem", "Questions in a thread get no answer, or a repeated one."),
            ("resolve", self._resolve, "warning", "Threads stay open when their findings are fixed."),
            ("check", self._check, "problem", "A required check may never complete. Do not require it for now."),
            ("advisories", self._advisories, "problem", "Vulnerable packages are missed, or their changes are held."),
        ]
        for topic, step, status, consequence in steps:
            try:
                yield ok(topic, step())
            except NotTried as reason:
                yield skipped(topic, str(reason))
            except Exception as error:  # noqa: BLE001 - an answer of an unexpected shape is what this test looks for
                if _is_outage(error):
                    status, consequence = "problem", "Nothing follows, as GitHub was busy. Run this again later."
                yield Diagnosis(status, topic, self._describe(error), consequence)
        if self.was_late:
            yield warning("delay", "A write could be read only after a pause.", "A retried job may repeat a comment.")

    def clean_up(self) -> Diagnosis:
        """Deletes the test's comments and ends its check, and those of an earlier test that was killed."""
        inline, plain, checks = {self.inline, self.reply}, {self.comment}, {self.check}
        failures: list[str] = []

        @contextmanager
        def noting_failure() -> Iterator[None]:
            try:
                yield
            except NotFound:
                pass
            except Exception as error:  # noqa: BLE001 - the rest must still be removed
                failures.append(self._describe(error))

        with noting_failure():  # GitHub may have carried out a write that it answered with an error
            conversation = self._conversation()
            plain.update(each.id for each in conversation.comments if self._is_test(each))
            inline.update(each.id for thread in conversation.threads for each in thread.comments if self._is_test(each))
        with noting_failure():
            checks.update(run.id for run in self.repo.checks(self.pull.head) if not run.completed)
        for comment in sorted(filter(None, inline | plain), reverse=True):
            with noting_failure():
                self.repo.delete_comment(comment, inline=comment in inline)
        for check in filter(None, checks):
            with noting_failure():
                self.repo.update_check(check, CHECK_OUTPUT, "neutral")
        if failures:
            return warning("clean-up", failures[0], "Delete any test comments that are left, or run this again.")
        return ok("clean-up", f"The test's comments are deleted. Any check named {CHECK_NAME} stays, as neutral.")

    def _fetch(self) -> str:
        pull, token = self.pull, self.repo.git_token()
        refs = {"head": pull.head, "base_ref": pull.base_ref, "default_branch": pull.default_branch}
        with TemporaryDirectory() as folder:
            git = GitCache(Path(folder), self.settings.git_cache_mb)
            with git.open("doctor", pull.clone_url, token, number=pull.number, parse=lambda _: RepoConfig(), **refs):
                return "git fetches the head commit by its id, with a read-only token."

    def _permission(self) -> str:
        if not self.pull.by_insider or self.pull.by_bot:
            raise NotTried("It needs a pull request by a person with access to the repository.")
        found = self.repo.permission(self.pull.author)
        _require(found != "none", "GitHub reports no permission for the author, who has access.")
        return f"GitHub tells the author's permission: {found}."

    def _timeline(self) -> str:
        self._conversation().base_changes()
        return "The conversation, and when the base branch changed, can be read."

    def _comment(self) -> str:
        body = self._body("comment")
        self.comment = self.repo.comment(self.pull.number, body)
        posted = self._read_back(self._own_comment, "The comment was not found under its id.")
        _require(posted.body == body, "The comment came back with another text, or without its mark.")
        return "A comment is posted, and is read back with its id and its hidden mark."

    def _author_flag(self) -> str:
        by_flag_alone = replace(self, repo=replace(self.repo, login=None))
        _require(by_flag_alone._need_comment().mine, "viewerDidAuthor is false for our comment.")
        return "viewerDidAuthor is true for our comment."

    def _author_name(self) -> str:
        author = self._need_comment().author
        _require(author == self.app.login, f"Our comment's author is {author}, not {self.app.login}.")
        return "Our comment's author is the App's bot account."

    def _repeats(self) -> str:
        _require(self._need_comment().mine, "diffjury cannot tell that it wrote its own comment.")
        return "diffjury knows its own comment."

    def _edit(self) -> str:
        body = self._body("comment, edited")
        self.repo.edit_comment(self._need_comment().id, body)
        edited = self._read_back(self._own_comment, "The edit did not show.", lambda now: now.body == body)
        _require(not edited.tampered, "GitHub names another account as the editor of our comment.")
        return "The comment is edited, and GitHub names us as its editor."

    def _react(self) -> str:
        self.repo.react(self._need_comment().id, "eyes")
        return "A reaction is added."

    def _inline(self) -> str:
        added_lines = (
            (file.path, line.new)
            for file in self.repo.files(self.pull.number)
            if file.patch
            for hunk in parse_hunks(f"{file.patch}\n")
            for line in hunk.lines
            if line.sign == "+" and line.new
        )
        if not (place := next(added_lines, None)):
            raise NotTried("It needs a pull request that adds a line of text.")
        comment = InlineComment(*place, place[1], "right", self._body("inline comment"))
        self.inline = self.repo.comment_inline(self.pull.number, self.pull.head, comment)
        thread = self._read_back(self._own_thread, "No thread starts with the comment's id.")
        _require((thread.path, thread.line) == place and not thread.outdated, "It is not on the line asked for.")
        _require(thread.comments[0].body == comment.body, "It came back with another text, or without its mark.")
        return "An inline comment is placed, and is read back as a thread on its line."

    def _edit_thread(self) -> str:
        body = self._body("inline comment, edited")
        self.repo.edit_first_comments({self._need_thread().first_node_id: body})
        self._read_back(self._own_thread, "The edit did not show.", lambda now: now.comments[0].body == body)
        return "The inline comment is edited through GraphQL."

    def _reply(self) -> str:
        self.reply = self.repo.reply(self.pull.number, self._need_thread().comments[0].id, self._body("reply"))
        self._read_back(self._own_thread, "It did not show.", lambda now: self.reply in [c.id for c in now.comments])
        return "A reply is read back in its thread."

    def _resolve(self) -> str:
        thread, writable = self._need_thread(), self.app.permissions.get("contents") == "write"
        try:
            self.repo.set_resolved({thread.id: True})
        except NotPermitted:
            if writable:
                raise
            return "With Contents read-only, GitHub refuses to resolve a thread, as expected."
        self._read_back(self._own_thread, "The thread did not show as resolved.", lambda now: now.resolved)
        _require(thread.can_resolve, "viewerCanResolve is false for a thread that the App can resolve.")
        self.repo.set_resolved({thread.id: False})
        self._read_back(self._own_thread, "The thread did not reopen.", lambda now: not now.resolved)
        return f"The thread is resolved and reopened, with Contents {'writable' if writable else 'read-only'}."

    def _check(self) -> str:
        self.check = self.repo.create_check(self.pull.head, CHECK_OUTPUT, external_id=self.mark.run).id
        started = self._read_back(self._own_check, "The new check is not listed as ours.")
        _require(started.external_id == self.mark.run, "The check came back without its external_id.")
        self.repo.update_check(self.check, CHECK_OUTPUT, "neutral")
        self.repo.update_check_output(self.check, CHECK_OUTPUT)
        self._read_back(self._own_check, "The check did not become and stay complete.", lambda now: now.completed)
        self.check = None
        return "A check is created, listed as ours, and completed. A late change to its text leaves it complete."

    def _advisories(self) -> str:
        found = GitHubAdvisories(self.repo.api).about("npm", KNOWN_FLAWS)
        for name, flawed in KNOWN_FLAWS.items():
            is_named = any(each.package == name and in_range(flawed, each.affected, "npm") for each in found)
            _require(is_named, f"No advisory was found for {name} {flawed}, which has several.")
        return "One lookup finds the advisories of two packages, and their ranges can be read."

    def _body(self, what: str) -> str:
        return marked(f"A test by `diffjury doctor`: {what}. It is deleted when the test ends.", self.mark)

    def _is_test(self, comment: Comment) -> bool:
        mark = read_mark(comment.body, DoctorMark)
        return mark is not None and (comment.mine or mark == self.mark)

    def _conversation(self) -> Conversation:
        return self.repo.conversation(self.pull.number)

    def _own_comment(self) -> Comment | None:
        return next((each for each in self._conversation().comments if each.id == self.comment), None)

    def _own_thread(self) -> Thread | None:
        return next((each for each in self._conversation().threads if each.comments[0].id == self.inline), None)

    def _own_check(self) -> CheckRun | None:
        return next((each for each in self.repo.checks(self.pull.head) if each.id == self.check), None)

    def _need_comment(self) -> Comment:
        if not (found := self._own_comment()):
            raise NotTried("It needs the comment.")
        return found

    def _need_thread(self) -> Thread:
        if not (found := self._own_thread()):
            raise NotTried("It needs the inline comment.")
        return found

    def _read_back(self, read: Callable[[], T | None], otherwise: str, condition: Callable[[T], bool] = bool) -> T:
        for tries, pause in enumerate(READ_PAUSES):
            time.sleep(pause)
            if (found := read()) and condition(found):
                self.was_late |= tries > 0
                return found
        raise AssumptionFailed(otherwise)

    def _describe(self, error: Exception) -> str:
        """Describes an error without secrets, the repository's name or the server's."""
        expected = isinstance(error, AssumptionFailed | GitHubError | DiffError | LookupFailed)
        message = str(error) if expected else f"GitHub's answer could not be read ({type(error).__name__})."
        message = message.replace(f"{self.repo.owner}/{self.repo.name}", "OWNER/REPOSITORY")
        return hide(message.replace(urlsplit(self.settings.github_web_url).hostname or "", "GITHUB"), self.settings)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise AssumptionFailed(otherwise)


def _is_outage(error: Exception) -> bool:
    if isinstance(error, LookupFailed):
        return error.retry_after is not None
    return isinstance(error, RateLimited) or (isinstance(error, GitHubError) and (error.status or 0) >= 500)
