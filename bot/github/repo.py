"""What the bot reads from and writes to one repository. Each method is one request unless it says otherwise."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import compress
from typing import Self
from urllib.parse import quote

from bot.github.api import Api, Connections, Credentials, FixedToken, Json
from bot.github.conversation import Conversation, read_conversation, viewer_login
from bot.github.payloads import comment_payload, parse_check_run, parse_commit, parse_file, parse_pull, parse_push
from bot.types import (
    CheckButton,
    CheckConclusion,
    CheckOutput,
    CheckRun,
    InlineComment,
    ListedFile,
    NotFound,
    NotPermitted,
    Permission,
    Pull,
    PullCommit,
    Push,
    Refused,
    ReviewEvent,
)
from config.loader import CONFIG_PATHS, ConfigFile

CHECK_NAME = "diffjury"

CONFIG_FILES = "query Config($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {} }} }}"
BLOB = 'file{}: object(expression: "HEAD:{}") {{ ... on Blob {{ text byteSize }} }}'


@dataclass(frozen=True)
class Repo:
    owner: str
    name: str
    api: Api
    git_credentials: Credentials
    app_id: str | None = None
    login: Callable[[], str] | None = None
    """Gives the name of the account that we post as."""
    check_name: str = CHECK_NAME

    @classmethod
    def with_token(cls, api_url: str, token: str, owner: str, name: str) -> Self:
        """For the command line and Actions, which have a token and no App."""
        api = Api(Connections(api_url), FixedToken(token))
        return cls(owner, name, api, FixedToken(token), login=cache(partial(viewer_login, api)))

    def git_token(self, *, fresh: bool = False) -> str:
        """A token for git. An App's is read-only and valid for ten minutes or more. `fresh` replaces a rejected one."""
        if fresh:
            self.git_credentials.reject(self.git_credentials.token())
        return self.git_credentials.token()

    # Reading

    def pull(self, number: int) -> Pull:
        return parse_pull(self.api.get(self._path("pulls", number)))

    def pulls_at(self, head: str) -> list[Pull]:
        """The open pull requests with this head commit, forks' included. One request for each hundred open."""
        listed = self.api.pages(self._path("pulls"), state="open")
        return [parse_pull(pull) for pull in listed if pull["head"]["sha"] == head]

    def conversation(self, number: int) -> Conversation:
        """The comments, reviews and threads. It also has the head commit and the state, to check before a write."""
        read = partial(
            read_conversation, self.api, self.owner, self.name, number, shared=self.app_id is None, login=self.login
        )
        try:
            return read(issues=True)
        except NotPermitted:  # linked issues need their own permission, and a review works without them
            return read(issues=False)

    def files(self, number: int) -> list[ListedFile]:
        """The changed files at the current head, 3,000 at most. One request for each hundred."""
        return list(map(parse_file, self.api.pages(self._path("pulls", number, "files"))))

    def commits(self, number: int) -> list[PullCommit]:
        """The pull request's commits, 250 at most. One request for each hundred."""
        return list(map(parse_commit, self.api.pages(self._path("pulls", number, "commits"))))

    def pushes(self, pull: Pull, login: str) -> list[Push]:
        """One person's pushes to a pull request's branch, as GitHub authenticated them. One request for a hundred."""
        path = self._with_head(pull)._path("activity")
        listed = self.api.pages(path, ref=f"refs/heads/{pull.head_ref}", actor=login)
        return [parse_push(each) for each in listed if each["activity_type"] != "branch_deletion"]

    def is_head_protected(self, pull: Pull) -> bool:
        return bool(self.api.get(self._with_head(pull)._path("branches", pull.head_ref))["protected"])

    def compare(self, base: str, head: str) -> list[ListedFile]:
        """The files that `head` changes since its merge base with `base`, 300 at most."""
        return list(map(parse_file, self.api.get(self._path("compare", f"{base}...{head}"), per_page=1)["files"]))

    def content(self, path: str) -> bytes | None:
        """A file's bytes, on the default branch. None if there is no such file."""
        try:
            found = self.api.get(self._path("contents", *path.split("/")))
        except NotFound:
            return None
        if not isinstance(found, dict) or found["type"] != "file":
            return None
        if found["encoding"] != "base64":
            raise Refused(f"{path} is over the 1 MB that GitHub's API hands out")
        return base64.b64decode(found["content"])

    def config_file(self) -> ConfigFile | None:
        """The default branch's config file, read without git. One that is not plain UTF-8 takes a second request."""
        blobs = " ".join(BLOB.format(index, path) for index, path in enumerate(CONFIG_PATHS))
        found = self.api.query(CONFIG_FILES.format(blobs), owner=self.owner, name=self.name)["repository"]
        for index, path in enumerate(CONFIG_PATHS):
            if blob := found[f"file{index}"]:
                data = (blob["text"] or "").encode()
                return ConfigFile(path, data if len(data) == blob["byteSize"] else self.content(path) or b"")
        return None

    def organisation_config(self) -> ConfigFile | None:
        """The config file in the owner's `.github` repository, if these credentials can read it."""
        try:
            found = replace(self, name=".github").config_file()
        except NotFound:
            return None
        return found and ConfigFile(f"{self.owner}/.github/{found.name}", found.data)

    def permission(self, login: str) -> Permission:
        """A user's permission on the repository. Triage counts as read, and a custom role as the one it extends."""
        try:
            found = self.api.get(self._path("collaborators", login, "permission"))
        except NotFound:
            return "none"
        permission: Permission = "maintain" if found.get("role_name") == "maintain" else found["permission"]
        return permission

    # Reviews and comments. A method that posts one returns its id.

    def create_review(
        self, number: int, commit: str, event: ReviewEvent, body: str, comments: Sequence[InlineComment] = ()
    ) -> int:
        review = {"commit_id": commit, "event": event, "body": body, "comments": [comment_payload(c) for c in comments]}
        return int(self.api.write("POST", self._path("pulls", number, "reviews"), review)["id"])

    def dismiss_review(self, number: int, review: int, message: str) -> None:
        self.api.write("PUT", self._path("pulls", number, "reviews", review, "dismissals"), {"message": message})

    def delete_pending_review(self, number: int, review: int) -> None:
        self.api.write("DELETE", self._path("pulls", number, "reviews", review))

    def comment(self, number: int, body: str) -> int:
        return int(self.api.write("POST", self._path("issues", number, "comments"), {"body": body})["id"])

    def comment_inline(self, number: int, commit: str, comment: InlineComment) -> int:
        """Posts one inline comment outside a review, to find which comment made GitHub reject that review."""
        body = {"commit_id": commit, **comment_payload(comment)}
        return int(self.api.write("POST", self._path("pulls", number, "comments"), body)["id"])

    def reply(self, number: int, first: int, body: str) -> int:
        """Replies in a thread. `first` is the id of its first comment."""
        return int(
            self.api.write("POST", self._path("pulls", number, "comments", first, "replies"), {"body": body})["id"]
        )

    def edit_comment(self, comment: int, body: str, *, inline: bool = False) -> None:
        path = self._path("pulls" if inline else "issues", "comments", comment)
        self.api.write_with_retry("PATCH", path, {"body": body})

    def delete_comment(self, comment: int, *, inline: bool = False) -> None:
        self.api.write_with_retry("DELETE", self._path("pulls" if inline else "issues", "comments", comment))

    def react(self, comment: int, reaction: str, *, inline: bool = False) -> None:
        path = self._path("pulls" if inline else "issues", "comments", comment, "reactions")
        self.api.write_with_retry("POST", path, {"content": reaction})

    def set_resolved(self, threads: Mapping[str, bool]) -> None:
        """Resolves or reopens threads. Raises `NotPermitted` unless the App may write contents."""
        names = {True: "resolveReviewThread", False: "unresolveReviewThread"}
        self._mutate([(names[resolved], {"threadId": thread}) for thread, resolved in threads.items()])

    def edit_first_comments(self, bodies: Mapping[str, str]) -> set[str]:
        """Edits the first comments of several threads in one request. Returns the ids of those that were edited."""
        edits = [{"pullRequestReviewCommentId": node_id, "body": body} for node_id, body in bodies.items()]
        done = self._mutate([("updatePullRequestReviewComment", edit) for edit in edits])
        return set(compress(bodies, done))

    # Check runs

    def create_check(
        self,
        head: str,
        output: CheckOutput,
        conclusion: CheckConclusion | None = None,
        *,
        external_id: str = "",
        actions: Sequence[CheckButton] = (),
    ) -> CheckRun:
        """Creates a check run. It is in progress, or complete if a conclusion is given."""
        run = {"name": self.check_name, "head_sha": head, "external_id": external_id}
        run |= _check_payload(output, conclusion, actions)
        return parse_check_run(self.api.write("POST", self._path("check-runs"), run))

    def update_check(
        self,
        check: int,
        output: CheckOutput,
        conclusion: CheckConclusion | None = None,
        *,
        actions: Sequence[CheckButton] = (),
    ) -> None:
        self.api.write_with_retry("PATCH", self._path("check-runs", check), _check_payload(output, conclusion, actions))

    def update_check_output(self, check: int, output: CheckOutput) -> None:
        """Leaves the run's status alone, so a late call cannot put a completed run back in progress."""
        self.api.write_with_retry("PATCH", self._path("check-runs", check), {"output": asdict(output)})

    def checks(self, head: str) -> list[CheckRun]:
        """This App's runs on a commit, newest first. Anyone's App can use the same name."""
        path = self._path("commits", head, "check-runs")
        runs = self.api.pages(path, within="check_runs", check_name=self.check_name, filter="all")
        ours = (
            run for run in runs if run["app"] and self.app_id in (str(run["app"]["id"]), run["app"].get("client_id"))
        )
        return sorted(map(parse_check_run, ours), key=lambda run: -run.id)

    def _mutate(self, mutations: Sequence[tuple[str, Json]]) -> list[bool]:
        """Sends the mutations in one request. If one fails, its error is raised, but the others still take effect."""
        if not mutations:
            return []
        names = {f"m{number}": name for number, (name, _) in enumerate(mutations)}
        declared = ", ".join(f"${key}: {name[0].upper()}{name[1:]}Input!" for key, name in names.items())
        fields = " ".join(f"{key}: {name}(input: ${key}) {{ __typename }}" for key, name in names.items())
        inputs = {key: given for key, (_, given) in zip(names, mutations, strict=True)}
        answers = self.api.query(f"mutation Several({declared}) {{ {fields} }}", **inputs)
        return [bool(answers[key]) for key in names]

    def _with_head(self, pull: Pull) -> Self:
        """The repository that has a pull request's branch."""
        if not pull.head_repository:
            raise NotFound("The pull request's fork was deleted")
        owner, name = pull.head_repository.split("/")
        return replace(self, owner=owner, name=name)

    def _path(self, *parts: str | int) -> str:
        return "/repos/" + "/".join(quote(str(part), safe="") for part in (self.owner, self.name, *parts))


def _check_payload(output: CheckOutput, conclusion: CheckConclusion | None, actions: Sequence[CheckButton]) -> Json:
    state = {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
    return {"output": asdict(output), "actions": [asdict(action) for action in actions], **state}
