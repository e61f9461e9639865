"""What the fake remembers of a repository, and the rules that each write must follow."""

import re
import time
from dataclasses import dataclass, field
from itertools import count

from bot import tasks
from tests.fakes.github.git import Git

BOT = "diffjury[bot]"
ACTIONS = "github-actions[bot]"
IDS = count(5_000_000_000)  # real ids are past 32 bits
STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED", None: "PENDING"}
ROLES = {"admin": "admin", "maintainer": "maintain", "writer": "write", "author": "write", "triager": "triage"}
"""Each login's role. Anyone else, such as `stranger`, can only read."""


class Refusal(Exception):
    def __init__(self, status, message, *errors):
        super().__init__(message, *errors)
        self.status = status
        self.body = {"message": message, "status": str(status)} | ({"errors": errors} if errors else {})


def require(condition, otherwise):
    if not condition:
        raise Refusal(422, "Unprocessable Entity", otherwise)


def found(item):
    if item is None:
        raise Refusal(404, "Not Found")
    return item


def timestamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def checked(body):
    require(body and body.strip(), "Body can't be blank")
    require(len(body) <= 65_536, "Body is too long (maximum is 65536 characters)")
    return body


@dataclass(eq=False)
class Post:
    author: str
    body: str
    id: int = field(default_factory=IDS.__next__, kw_only=True)
    editor: str | None = field(default=None, kw_only=True)
    at: str = field(default_factory=lambda: timestamp(time.time()), kw_only=True, repr=False)

    @property
    def shown(self):
        """The body without what it hides."""
        return re.sub(r"\A<!--.*?-->\s*", "", self.body)

    def edit(self, login, body):
        self.body, self.editor = checked(body), login


@dataclass(eq=False)
class Review(Post):
    state: str
    commit: str


@dataclass(eq=False)
class Comment(Post):
    """An inline one has a path. The first of a thread stands for the thread."""

    path: str | None = None
    line: int | None = None
    start_line: int | None = None
    side: str = "RIGHT"
    commit: str | None = None
    review: Review | None = field(default=None, repr=False)
    parent: "Comment | None" = field(default=None, repr=False)
    replies: list["Comment"] = field(default_factory=list)
    resolved: bool = False
    reactions: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Check:
    name: str
    head: str
    app: int
    id: int = field(default_factory=IDS.__next__)
    status: str = "queued"
    conclusion: str | None = None
    external_id: str = ""
    details_url: str | None = None
    title: str | None = None
    summary: str | None = None
    actions: list[dict] = field(default_factory=list)


@dataclass(eq=False)
class Pull:
    repository: "Repository" = field(repr=False)
    number: int
    commits: list[str]
    title: str = "Add shipping rates"
    body: str | None = None
    author: str = "author"
    base: str = "main"
    draft: bool = False
    fork: bool = False
    open: bool = True
    merged_onto: str | None = None
    """The base branch's tip before the merge."""
    locked: bool = False
    labels: list[str] = field(default_factory=list)
    files: dict = field(default_factory=dict, repr=False)
    """All that its commits wrote, for a rebase to write again."""
    authors: dict[str, str] = field(default_factory=dict, repr=False)
    """By commit, for those that do not name the pull request's author."""
    signed: bool = False
    """Whether GitHub made and signed its commits."""
    reviews: list[Review] = field(default_factory=list)
    threads: list[Comment] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    base_changes: list[Post] = field(default_factory=list)
    """The body of each is the event's type."""
    pushes: list[dict] = field(default_factory=list, repr=False)
    """What the repository's activity has of its branch."""
    protected: bool = False
    """Whether its branch is."""

    @property
    def head(self):
        return self.commits[-1]

    @property
    def base_commit(self):
        return self.merged_onto or self.repository.git.tip(self.base)

    @property
    def branch(self):
        return f"change-{self.number}"

    @property
    def inline(self):
        return [comment for first in self.threads for comment in (first, *first.replies)]

    @property
    def standing(self):
        """The bot's review as branch protection counts it: a later comment lifts nothing."""
        states = [r.state for r in self.reviews if r.author == BOT and r.state not in ("COMMENTED", "PENDING")]
        return states[-1] if states and states[-1] != "DISMISSED" else None

    @property
    def said(self):
        """All that the bot has written here."""
        return "\n".join(item.shown for item in (*self.reviews, *self.inline, *self.comments) if item.author == BOT)

    @property
    def summaries(self):
        return [comment for comment in self.comments if comment.author == BOT and comment.shown.startswith("### ")]

    @property
    def checks(self):
        return [check for check in self.repository.checks if check.head == self.head]

    @property
    def conclusions(self):
        """Each conclusion that a check on the head commit has been given, in order."""
        return [conclusion for head, conclusion in self.repository.conclusions if head == self.head]

    def changes(self, commit=None):
        git = self.repository.git
        return git.changes(self.base_commit, commit or self.head)

    def add_comment(self, login, body):
        require(not self.locked, "Unable to create comment because issue is locked.")
        self.comments.append(Comment(login, checked(body)))
        return self.comments[-1]

    def add_review(self, login, event=None, body="", commit_id=None, comments=()):
        """One comment that cannot be placed fails the whole review, and GitHub does not say which."""
        require(not self.locked, "lock prevents review")
        if event in ("APPROVE", "REQUEST_CHANGES"):
            wish = "approve" if event == "APPROVE" else "request changes on"
            require(login != self.author, f"Can not {wish} your own pull request")
        require(event != "APPROVE" or login != ACTIONS, "GitHub Actions is not permitted to approve pull requests.")
        if body or event in ("REQUEST_CHANGES", "COMMENT"):
            checked(body)
        review = self._new_review(login, body, STATES[event], commit_id or self.head)
        self.threads += [self._placed(review, draft) for draft in comments]
        self.reviews.append(review)
        return review

    def add_thread(self, login, draft):
        review = self._new_review(login, "", "COMMENTED", draft["commit_id"])
        self.threads.append(self._placed(review, draft))
        self.reviews.append(review)
        return self.threads[-1]

    def add_reply(self, login, first, body):
        require(first.parent is None, "Replies to replies are not supported")
        review = self._new_review(login, "", "COMMENTED", self.head)
        place = (first.path, first.line, first.start_line, first.side, first.commit)
        first.replies.append(Comment(login, checked(body), *place, review=review, parent=first))
        self.reviews.append(review)
        return first.replies[-1]

    def dismiss(self, review):
        require(review.state in ("APPROVED", "CHANGES_REQUESTED"), f"Can not dismiss a {review.state.lower()} review")
        review.state = "DISMISSED"

    def delete_review(self, review):
        require(review.state == "PENDING", "Can not delete a non-pending pull request review")
        self.reviews.remove(review)
        self.threads = [first for first in self.threads if first.review is not review]

    def _new_review(self, login, body, state, commit):
        pending = any(review.state == "PENDING" and review.author == login for review in self.reviews)
        require(not pending, "User can only have one pending review per pull request")
        require(commit in self.commits, "The commitOID is not part of the pull request")
        return Review(login, body, state, commit)

    def _placed(self, review, draft):
        file = next((file for file in self.changes(review.commit) if file.path == draft["path"]), None)
        require(file, "Path could not be resolved")
        require(len(file.patch) < 500_000, "diff is too large")
        line, start, side = draft.get("line", 0), draft.get("start_line"), draft.get("side", "RIGHT")
        hunk = file.hunk_at(side, line)
        require(hunk is not None, "Line could not be resolved")
        if start is not None:
            require(start < line, "start line must precede the end line")
            require(file.hunk_at(draft.get("start_side", "RIGHT"), start) == hunk, "must be part of the same hunk")
        return Comment(review.author, checked(draft["body"]), file.path, line, start, side, review.commit, review)


@dataclass
class Advisory:
    id: str
    package: str
    ranges: dict[str, str | None]
    """The first patched version of each vulnerable range."""
    ecosystem: str = "npm"
    severity: str = "high"
    type: str = "reviewed"
    cve: str | None = None
    withdrawn: bool = False


@dataclass(eq=False)
class Repository:
    origin: str
    installation: object = field(repr=False)
    name: str
    git: Git
    id: int = field(default_factory=IDS.__next__)
    roles: dict[str, str] = field(default_factory=ROLES.copy)
    pulls: dict[int, Pull] = field(default_factory=dict, repr=False)
    issues: dict[int, tuple[str, str]] = field(default_factory=dict)
    """Titles and bodies, by number."""
    checks: list[Check] = field(default_factory=list, repr=False)
    conclusions: list[tuple[str, str]] = field(default_factory=list)

    @property
    def owner(self):
        return self.installation.owner

    @property
    def full_name(self):
        return f"{self.owner}/{self.name}"

    @property
    def page(self):
        return f"{self.origin}/{self.full_name}"

    @property
    def url(self):
        return f"{self.origin}/api/v3/repos/{self.full_name}"

    @property
    def address(self):
        """As a job names it."""
        return tasks.Repository(installation=self.installation.id, id=self.id, owner=self.owner, name=self.name)

    def save_check(self, check, update):
        output, conclusion = update.get("output"), update.get("conclusion")
        require(re.fullmatch("[0-9a-f]{40}", check.head), "No commit found for SHA")
        require(conclusion or update.get("status") != "completed", "A completed check run needs a conclusion")
        if output:
            require(len(output["summary"].encode()) <= 65_535, "Only 65535 bytes are allowed in a summary")
            check.title, check.summary = output["title"], output["summary"]
        for name in update.keys() & {"status", "external_id", "details_url", "actions"}:
            setattr(check, name, update[name])
        if check not in self.checks:
            self.checks.append(check)
        if conclusion:
            check.status, check.conclusion = "completed", conclusion
            self.conclusions.append((check.head, conclusion))
        return check
