"""The routes of GitHub that PR-Agent calls and diffjury does not."""

from typing import Any

from flask import Blueprint, g, request

from tests.fakes.github import Pull, Refusal, Repository, access, shapes
from tests.fakes.github.records import found

Json = dict[str, Any]

routes = Blueprint("peer", __name__, url_prefix="/api/v3/repos/<owner>/<name>")


@routes.url_value_preprocessor
def find_subject(_: str | None, values: Json) -> None:
    g.where = values.pop("owner"), values.pop("name"), values.pop("number", None)


def home() -> Repository:
    return access.repository(*g.where[:2])


def pull() -> Pull:
    return found(home().pulls.get(g.where[2]))


def commit(sha: str) -> Json:
    url = f"{home().url}/commits/{sha}"
    details = {"message": "Change", "tree": {"sha": sha}, "author": {"date": "2024-01-01T00:00:00Z"}}
    return {"sha": sha, "url": url, "html_url": f"{home().page}/commit/{sha}", "commit": details}


@routes.get("/languages")
def languages() -> Json:
    return {"Python": 100_000}


@routes.get("/branches/<branch>")
def branch(branch: str) -> Json:
    return {"name": branch, "commit": commit(home().git.tip(branch))}


@routes.get("/commits/<ref>")
def one_commit(ref: str) -> Json:
    return commit(home().git.tips.get(f"refs/heads/{ref}", ref))


@routes.get("/compare/<base>...<head>")
def compare(base: str, head: str) -> Json:
    """Every branch here starts at the tip of its base."""
    return {"merge_base_commit": commit(base), "commits": [commit(head)], "total_commits": 1}


@routes.patch("/pulls/<int:number>")
def edit_pull() -> Json:
    edited = pull()
    edited.title, edited.body = request.json.get("title", edited.title), request.json.get("body", edited.body)
    return shapes.pull(edited)


@routes.get("/pulls/<int:number>/commits")
def commits() -> list[Json]:
    return [commit(sha) for sha in pull().commits]


@routes.get("/pulls/<int:number>/comments")
def inline_comments() -> list[Json]:
    return [shapes.comment(pull(), comment) for comment in pull().inline]


@routes.get("/issues/<int:number>/comments")
def comments() -> list[Json]:
    return [shapes.comment(pull(), comment) for comment in pull().comments]


@routes.delete("/issues/comments/<int:id>")
def delete_comment(id: int) -> tuple[str, int]:
    for each in home().pulls.values():
        if comment := next((comment for comment in each.comments if comment.id == id), None):
            each.comments.remove(comment)
            return "", 204
    raise Refusal(404, "Not Found")


@routes.route("/issues/<int:number>/labels", methods=["GET", "PUT"])
def labels() -> list[Json]:
    if request.method == "PUT":
        pull().labels = request.json
    return [{"name": name} for name in pull().labels]
