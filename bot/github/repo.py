"""What the bot reads from and writes to one repository. Each method is one request unless it says otherwise."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from typing import Self
from urllib.parse import quote

from bot.github.api import Api, Connections, Credentials, FixedToken, Json
from bot.github.conversation import Conversation, read_conversation
from bot.types import (
    CheckButton,
    CheckConclusion,
    CheckOutput,
    CheckRun,
    Created,
    InlineComment,
    NotFound,
    NotPermitted,
    Permission,
    Pull,
    Reaction,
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
    for_git: Credentials
    app_id: str | None = None

    @classmethod
    def with_token(cls, api_url: str, token: str, owner: str, name: str) -> Self:
        """For the command line and Actions, which have a token and no App."""
        return cls(owner, name, Api(Connections(api_url), FixedToken(token)), FixedToken(token))

    def git_token(self, *, fresh: bool = False) -> str:
        """An App's is read-only, with at least ten minutes to live. Ask for a `fresh` one if git was turned away."""
        if fresh:
            self.for_git.reject(self.for_git.token())
        return self.for_git.token()

    # Reading

    def pull(self, number: int) -> Pull:
        return Pull.parse(self.api.get(self._at("pulls", number)))

    def pulls_at(self, head: str) -> list[Pull]:
        """The open pull requests with this head commit, forks' included. One request for each hundred open."""
        listed = self.api.pages(self._at("pulls"), state="open")
        return [Pull.parse(pull) for pull in listed if pull["head"]["sha"] == head]

    def conversation(self, number: int) -> Conversation:
        """Also tells the head commit and whether it is still open, so it serves as the last look before a write."""
        read = partial(read_conversation, self.api, self.owner, self.name, number, shared=self.app_id is None)
        try:
            return read(issues=True)
        except NotPermitted:  # linked issues take a permission of their own, and a review can do without them
            return read(issues=False)

    def files(self, number: int) -> list[Json]:
        """GitHub's own list, of 3,000 at most and of whatever is the head by now. One request for each hundred."""
        return list(self.api.pages(self._at("pulls", number, "files")))

    def content(self, path: str, ref: str | None = None) -> bytes | None:
        """A file's bytes, on the default branch unless `ref` is given. None if there is no such file."""
        try:
            found = self.api.get(self._at("contents", *path.split("/")), **({"ref": ref} if ref else {}))
        except NotFound:
            return None
        if not isinstance(found, dict) or found["type"] != "file":
            return None
        if found["encoding"] != "base64":
            raise Refused(f"{path} is over the 1 MB that GitHub's API hands out")
        return base64.b64decode(found["content"])

    def config_file(self) -> ConfigFile | None:
        """The default branch's, without git. A second request fetches one that is not plain UTF-8."""
        blobs = " ".join(BLOB.format(index, path) for index, path in enumerate(CONFIG_PATHS))
        found = self.api.query(CONFIG_FILES.format(blobs), owner=self.owner, name=self.name)["repository"]
        for index, path in enumerate(CONFIG_PATHS):
            if blob := found[f"file{index}"]:
                data = (blob["text"] or "").encode()
                return ConfigFile(path, data if len(data) == blob["byteSize"] else self.content(path) or b"")
        return None

    def organisation_config(self) -> ConfigFile | None:
        """The one in the owner's `.github` repository, if these credentials can see that."""
        try:
            found = replace(self, name=".github").config_file()
        except NotFound:
            return None
        return found and ConfigFile(f"{self.owner}/.github/{found.name}", found.data)

    def permission(self, login: str) -> Permission:
        """What someone may really do here. Maintain counts as write, and triage as read."""
        try:
            permission: Permission = self.api.get(self._at("collaborators", login, "permission"))["permission"]
        except NotFound:
            return "none"
        return permission

    # Reviews and comments

    def create_review(
        self, number: int, commit: str, event: ReviewEvent, body: str, comments: Sequence[InlineComment] = ()
    ) -> Created:
        review = {"commit_id": commit, "event": event, "body": body, "comments": [c.payload() for c in comments]}
        return _posted(self.api.write("POST", self._at("pulls", number, "reviews"), review))

    def dismiss_review(self, number: int, review: int, message: str) -> None:
        self.api.write("PUT", self._at("pulls", number, "reviews", review, "dismissals"), {"message": message})

    def delete_pending_review(self, number: int, review: int) -> None:
        self.api.write("DELETE", self._at("pulls", number, "reviews", review))

    def comment(self, number: int, body: str) -> Created:
        return _posted(self.api.write("POST", self._at("issues", number, "comments"), {"body": body}))

    def comment_inline(self, number: int, commit: str, comment: InlineComment) -> Created:
        """One comment outside a review, which tells which of several GitHub will not place."""
        body = {"commit_id": commit, **comment.payload()}
        return _posted(self.api.write("POST", self._at("pulls", number, "comments"), body))

    def reply(self, number: int, first: int, body: str) -> Created:
        """`first` is the comment that opened the thread."""
        return _posted(self.api.write("POST", self._at("pulls", number, "comments", first, "replies"), {"body": body}))

    def edit_comment(self, comment: int, body: str, *, inline: bool = False) -> Created:
        path = self._at("pulls" if inline else "issues", "comments", comment)
        return _posted(self.api.repeatable("PATCH", path, {"body": body}))

    def react(self, comment: int, reaction: Reaction, *, inline: bool = False) -> None:
        path = self._at("pulls" if inline else "issues", "comments", comment, "reactions")
        self.api.repeatable("POST", path, {"content": reaction})

    def set_resolved(self, threads: Mapping[str, bool]) -> None:
        """Raises `NotPermitted` unless the App may write contents."""
        names = {True: "resolveReviewThread", False: "unresolveReviewThread"}
        self._mutate([(names[resolved], {"threadId": thread}) for thread, resolved in threads.items()])

    def edit_openers(self, bodies: Mapping[str, str]) -> set[str]:
        """Of several threads at once. Returns those that GitHub says it has edited."""
        edits = [{"pullRequestReviewCommentId": opener, "body": body} for opener, body in bodies.items()]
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
        """In progress or, given a conclusion, already complete."""
        run = {"name": CHECK_NAME, "head_sha": head, "external_id": external_id}
        run |= _check(output, conclusion, actions)
        return CheckRun.parse(self.api.write("POST", self._at("check-runs"), run))

    def update_check(
        self,
        check: int,
        output: CheckOutput,
        conclusion: CheckConclusion | None = None,
        *,
        actions: Sequence[CheckButton] = (),
    ) -> None:
        self.api.repeatable("PATCH", self._at("check-runs", check), _check(output, conclusion, actions))

    def checks(self, head: str) -> list[CheckRun]:
        """This App's runs on a commit, newest first. Anyone's App can use the same name."""
        path = self._at("commits", head, "check-runs")
        runs = self.api.pages(path, within="check_runs", check_name=CHECK_NAME, filter="all")
        ours = (
            run for run in runs if run["app"] and self.app_id in (str(run["app"]["id"]), run["app"].get("client_id"))
        )
        return sorted(map(CheckRun.parse, ours), key=lambda run: -run.id)

    def _mutate(self, mutations: Sequence[tuple[str, Json]]) -> list[bool]:
        """In one request, if there are any. When one fails, the error is raised and the others are still made."""
        if not mutations:
            return []
        names = {f"m{number}": name for number, (name, _) in enumerate(mutations)}
        declared = ", ".join(f"${key}: {name[0].upper()}{name[1:]}Input!" for key, name in names.items())
        fields = " ".join(f"{key}: {name}(input: ${key}) {{ __typename }}" for key, name in names.items())
        inputs = {key: given for key, (_, given) in zip(names, mutations, strict=True)}
        answers = self.api.query(f"mutation Several({declared}) {{ {fields} }}", **inputs)
        return [bool(answers[key]) for key in names]

    def _at(self, *parts: str | int) -> str:
        return "/repos/" + "/".join(quote(str(part), safe="") for part in (self.owner, self.name, *parts))


def _posted(answer: Json) -> Created:
    return Created(answer["id"], answer["html_url"])


def _check(output: CheckOutput, conclusion: CheckConclusion | None, actions: Sequence[CheckButton]) -> Json:
    state = {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
    return {"output": asdict(output), "actions": [asdict(action) for action in actions], **state}
