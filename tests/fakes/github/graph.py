"""GraphQL, executed for real against `schema.graphql`."""

import re
from functools import cache, partial
from pathlib import Path

import graphql
from flask import Blueprint, g, request

from tests.fakes.github import access, shapes
from tests.fakes.github.records import Refusal, found

graph = Blueprint("graph", __name__)
ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND"}
CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) #(\d+)", re.IGNORECASE)


@cache
def schema():
    return graphql.build_schema(Path(__file__).with_name("schema.graphql").read_text())


@cache
def parsed(query):
    document = graphql.parse(query)
    if errors := graphql.validate(schema(), document):
        raise ValueError(errors)
    return document


@graph.post("/api/graphql")
def execute():
    access.grant()
    root = {"repository": repository, "node": node, "resolveReviewThread": resolve}
    root["viewer"] = {"login": access.grant().login}
    root["unresolveReviewThread"] = partial(resolve, resolved=False)
    root["updatePullRequestReviewComment"] = edit_opener
    document, variables = parsed(request.json["query"]), request.json.get("variables")
    with g.hub.lock:
        result = graphql.execute_sync(schema(), document, root, variable_values=variables)
    return {"data": result.data} | ({"errors": list(map(reported, result.errors))} if result.errors else {})


def reported(error):
    if not isinstance(refusal := error.original_error, Refusal):
        raise error
    return {"type": ERROR_TYPES[refusal.status], "path": error.path, "message": refusal.body["message"]}


def connection(items, shape):
    def page(_, first, after="0"):
        assert 0 < first <= 100, "GitHub hands out at most 100 records at a time"
        start = int(after or 0)
        shown = items[start : start + first]
        end = start + len(shown)
        info = {"hasNextPage": end < len(items), "endCursor": str(end) if shown else None}
        return {"nodes": [shape(item) for item in shown], "pageInfo": info}

    return page


def repository(_, owner, name):
    home = access.repository(owner, name)

    def blob(_, expression):
        access.need("contents:read")
        if (data := home.git.read(*expression.split(":", 1))) is None:
            return None
        text = None if b"\0" in data else data.decode(errors="replace")
        return {"__typename": "Blob", "text": text, "byteSize": len(data)}

    return {"object": blob, "pullRequest": lambda _, number: pull_request(found(home.pulls.get(number)))}


def pull_request(pull):
    access.need("pull_requests:read")
    home = pull.repository

    def issue(number):
        access.need("issues:read")
        title, body = home.issues[number]
        return {"number": number, "title": title, "body": body, "repository": {"nameWithOwner": home.full_name}}

    closed = [number for number in map(int, CLOSES.findall(pull.body or "")) if number in home.issues]
    return {
        "headRefOid": pull.head,
        "baseRefName": pull.base,
        "state": "OPEN" if pull.open else "CLOSED",
        "closingIssuesReferences": connection(closed, issue),
        "comments": connection(pull.comments, lambda comment: said(pull, comment)),
        "reviews": connection(list(filter(can_see, pull.reviews)), lambda each: review(pull, each)),
        "reviewThreads": connection([t for t in pull.threads if can_see(t.review)], lambda first: thread(pull, first)),
        "timelineItems": lambda _, last, **types: {
            "nodes": [{"__typename": event.body, "createdAt": event.at} for event in pull.base_changes[-last:]]
        },
    }


def can_see(review):
    return review.state != "PENDING" or review.author == access.grant().login


def actor(login):
    return login and {"__typename": shapes.user(login)["type"], "login": login.removesuffix("[bot]")}


def said(pull, item):
    return {
        "fullDatabaseId": str(item.id),
        "url": shapes.said_url(pull, item),
        "body": item.body,
        "createdAt": item.at,
        "author": actor(item.author),
        "editor": actor(item.editor),
        "viewerDidAuthor": item.author == access.grant().login,
    }


def review(pull, item):
    return said(pull, item) | {"state": item.state, "commit": {"oid": item.commit}}


def thread(pull, first):
    """Coarser than GitHub, which follows lines: here any change to the file's patch outdates a thread."""
    then, now = ([file.patch for file in pull.changes(at) if file.path == first.path] for at in (first.commit, None))
    return {
        "__typename": "PullRequestReviewThread",
        "id": f"thread-{first.id}",
        "path": first.path,
        "line": first.line if then == now else None,
        "isOutdated": then != now,
        "isResolved": first.resolved,
        "viewerCanResolve": not first.resolved and access.grant().permissions.get("contents") == "write",
        "comments": connection([first, *first.replies], partial(inline, pull)),
    }


def inline(pull, comment):
    return said(pull, comment) | {"id": f"comment-{comment.id}", "pullRequestReview": review(pull, comment.review)}


def find_thread(id):
    pulls = (pull for home in access.reachable() for pull in home.pulls.values())
    return found(next(((pull, first) for pull in pulls for first in pull.threads if f"thread-{first.id}" == id), None))


def node(_, id):
    return thread(*find_thread(id))


def edit_opener(_, input):
    access.need("pull_requests:write")
    pull, first = find_thread(input["pullRequestReviewCommentId"].replace("comment-", "thread-"))
    first.edit(access.grant().login, input["body"])
    return {"pullRequestReviewComment": inline(pull, first)}


def resolve(_, input, resolved=True):
    access.need("pull_requests:write")
    access.need("contents:write")
    pull, first = find_thread(input["threadId"])
    first.resolved = resolved
    return {"thread": thread(pull, first)}
