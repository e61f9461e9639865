"""Reads a pull request's comments, reviews and threads: one GraphQL query, plus one for each further hundred."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Literal

from agents.types.change import Issue
from bot.github.api import Api, Json
from bot.types import NotPermitted

ReviewState = Literal["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "PENDING"]

COMMENT_FIELDS = (
    "fullDatabaseId url body createdAt viewerDidAuthor author { __typename login } editor { __typename login }"
)
PAGE = "pageInfo { hasNextPage endCursor }"
REPLIES = f"{PAGE} nodes {{ id {COMMENT_FIELDS} pullRequestReview {{ state }} }}"
LISTS = ("comments", "reviews", "reviewThreads")

QUERY = f"""
query Conversation($owner: String!, $name: String!, $number: Int!, $issues: Boolean!,
                   $comments: String, $reviews: String, $reviewThreads: String) {{
  repository(owner: $owner, name: $name) {{
    pullRequest(number: $number) {{
      headRefOid baseRefName state
      closingIssuesReferences(first: 10) @include(if: $issues) {{
        nodes {{ number title body repository {{ nameWithOwner }} }}
      }}
      comments(first: 100, after: $comments) {{ {PAGE} nodes {{ {COMMENT_FIELDS} }} }}
      reviews(first: 100, after: $reviews) {{ {PAGE} nodes {{ {COMMENT_FIELDS} state commit {{ oid }} }} }}
      reviewThreads(first: 100, after: $reviewThreads) {{
        {PAGE} nodes {{ id path line isResolved isOutdated viewerCanResolve comments(first: 100) {{ {REPLIES} }} }}
      }}
    }}
  }}
}}"""

LONG_THREAD = f"""
query LongThread($id: ID!, $after: String) {{
  node(id: $id) {{ ... on PullRequestReviewThread {{ comments(first: 100, after: $after) {{ {REPLIES} }} }} }}
}}"""

BASE_CHANGES = """
query BaseChanges($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      timelineItems(last: 100, itemTypes: [BASE_REF_CHANGED_EVENT, BASE_REF_FORCE_PUSHED_EVENT]) {
        nodes { ... on BaseRefChangedEvent { createdAt } ... on BaseRefForcePushedEvent { createdAt } }
      }
    }
  }
}"""


@dataclass(frozen=True)
class Comment:
    id: int
    url: str
    body: str
    author: str
    """The login as the REST API gives it: a bot's ends in `[bot]`."""
    mine: bool
    """Our credentials wrote it: GitHub says so, or names our bot account as its author. No text is compared."""
    tampered: bool
    """Someone other than its author edited it last, as anyone with write access can."""
    at: float
    """When it was written, to the second."""

    @property
    def by_bot(self) -> bool:
        return self.author.endswith("[bot]")


@dataclass(frozen=True)
class PostedReview(Comment):
    state: ReviewState
    commit: str | None
    """The reviewed commit, or None if a force-push removed it."""


@dataclass(frozen=True)
class Thread:
    id: str
    path: str
    line: int | None
    resolved: bool
    outdated: bool
    can_resolve: bool
    comments: tuple[Comment, ...]
    """Oldest first, and never empty."""
    first_node_id: str
    """The first comment's id in GraphQL."""


@dataclass(frozen=True)
class Conversation:
    head: str
    base_ref: str
    open: bool
    comments: tuple[Comment, ...]
    reviews: tuple[PostedReview, ...]
    threads: tuple[Thread, ...]
    """Without the drafts of a pending review, which nobody else can see."""
    issues: tuple[Issue, ...]
    """Those of the same repository that the pull request closes."""
    shared: bool = False
    """Others use our account too. That is so with a token, which is a person's or shared by all workflows."""
    base_changes: Callable[[], list[float]] = field(default=list, compare=False)
    """Asks when it was retargeted or its base was rewritten. Few reviews need that, so it is a query of its own."""

    @property
    def standing(self) -> PostedReview | None:
        """Our account's approval or request for changes, if one is in force. A later comment cancels neither."""
        verdicts = [review for review in self.reviews if review.mine and review.state not in ("COMMENTED", "PENDING")]
        return verdicts[-1] if verdicts and verdicts[-1].state != "DISMISSED" else None


def read_conversation(
    api: Api, owner: str, name: str, number: int, *, issues: bool, shared: bool, login: Callable[[], str] | None
) -> Conversation:
    """`login` gives our account's name. It is called only if bots have posted and GitHub flags no post as ours."""
    nodes: dict[str, list[Json]] = {key: [] for key in LISTS}
    cursors: dict[str, str] = {}
    while True:
        data = api.query(QUERY, owner=owner, name=name, number=number, issues=issues, **cursors)
        pull = data["repository"]["pullRequest"]
        for key in LISTS:
            nodes[key] += filter(None, pull[key]["nodes"])
            if cursor := pull[key]["pageInfo"]["endCursor"]:
                cursors[key] = cursor
        if not any(pull[key]["pageInfo"]["hasNextPage"] for key in LISTS):
            break
    threads = [(node, replies) for node in nodes["reviewThreads"] if (replies := _published_replies(api, node))]
    posts = [*nodes["comments"], *nodes["reviews"], *(reply for _, replies in threads for reply in replies)]
    ours = {_login(post["author"]) for post in posts if post["viewerDidAuthor"]}
    if login and not ours and any(_login(post["author"]).endswith("[bot]") for post in posts):
        ours = {login()}
    return Conversation(
        head=pull["headRefOid"],
        base_ref=pull["baseRefName"],
        open=pull["state"] == "OPEN",
        comments=tuple(_comment(node, ours) for node in nodes["comments"]),
        reviews=tuple(_review(node, ours) for node in nodes["reviews"]),
        threads=tuple(_thread(node, replies, ours) for node, replies in threads),
        issues=_issues(pull, f"{owner}/{name}"),
        shared=shared,
        base_changes=cache(partial(_base_changes, api, owner, name, number)),
    )


def _base_changes(api: Api, owner: str, name: str, number: int) -> list[float]:
    pull = api.query(BASE_CHANGES, owner=owner, name=name, number=number)["repository"]["pullRequest"]
    return [_created_at(event) for event in pull["timelineItems"]["nodes"] if event]


def _created_at(node: Json) -> float:
    return datetime.fromisoformat(node["createdAt"]).timestamp()


def viewer_login(api: Api) -> str:
    """Returns the name of a token's account, or nothing if the token may not ask."""
    try:
        return str(api.query("query Viewer { viewer { login } }")["viewer"]["login"])
    except NotPermitted:
        return ""


def _issues(pull: Json, repository: str) -> tuple[Issue, ...]:
    closed = filter(None, (pull.get("closingIssuesReferences") or {}).get("nodes", ()))
    here = (issue for issue in closed if issue["repository"]["nameWithOwner"].lower() == repository.lower())
    return tuple(Issue(issue["number"], issue["title"], issue["body"]) for issue in here)


def _published_replies(api: Api, node: Json) -> list[Json]:
    page = node["comments"]
    replies = page["nodes"]
    while page["pageInfo"]["hasNextPage"]:
        page = api.query(LONG_THREAD, id=node["id"], after=page["pageInfo"]["endCursor"])["node"]["comments"]
        replies += page["nodes"]
    return [reply for reply in replies if reply and reply["pullRequestReview"] != {"state": "PENDING"}]


def _thread(node: Json, published: list[Json], ours: set[str]) -> Thread:
    return Thread(
        id=node["id"],
        path=node["path"],
        line=node["line"],
        resolved=node["isResolved"],
        outdated=node["isOutdated"],
        can_resolve=node["viewerCanResolve"],
        comments=tuple(_comment(reply, ours) for reply in published),
        first_node_id=published[0]["id"],
    )


def _review(node: Json, ours: set[str]) -> PostedReview:
    return PostedReview(**vars(_comment(node, ours)), state=node["state"], commit=(node["commit"] or {}).get("oid"))


def _comment(node: Json, ours: set[str]) -> Comment:
    return Comment(
        id=int(node["fullDatabaseId"]),
        url=node["url"],
        body=node["body"],
        author=_login(node["author"]),
        mine=_login(node["author"]) in ours,
        tampered=node["editor"] not in (None, node["author"]),
        at=_created_at(node),
    )


def _login(actor: Json | None) -> str:
    """The login as the REST API gives it. GraphQL omits `[bot]`, so a bot could be confused with a person."""
    if actor is None:
        return "ghost"
    login: str = actor["login"]
    return f"{login.removesuffix('[bot]')}[bot]" if actor["__typename"] == "Bot" else login
