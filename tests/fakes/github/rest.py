"""The REST routes. Each names the permission that it needs and the published schemas that it is held to."""

import base64
from functools import wraps
from urllib.parse import urlencode

from flask import Blueprint, g, jsonify, request

from tests.fakes.github import access, shapes
from tests.fakes.github.hub import APP_ID
from tests.fakes.github.published import check_request, conforming
from tests.fakes.github.records import BOT, IDS, Check, Refusal, found, require, timestamp
from tests.fakes.github.webhooks import comment_event, review_event

rest = Blueprint("rest", __name__, url_prefix="/api/v3")


def route(spec, needs, gives=None, takes=None, status=200):
    """A path under `~` is a repository's, and its view gets that repository, or the pull request if it has a number."""
    method, path = spec.split()

    def register(view):
        @wraps(view)
        def serve(owner=None, name=None, number=None, **parts):
            access.as_app() if needs == "app" else access.need(needs) if needs else access.grant()
            if takes:
                _accept(takes)
            with g.hub.lock:
                subject = access.repository(owner, name) if owner else g.hub
                answer = view(found(subject.pulls.get(number)) if number else subject, **parts)
            if isinstance(answer, list):
                return _page(gives, answer)
            return (conforming(gives, answer) if gives else {}), status

        rest.add_url_rule(path.replace("~", "/repos/<owner>/<name>"), spec, serve, methods=[method])
        return view

    return register


def _accept(model):
    try:
        check_request(model, request.json)
    except ValueError as error:
        g.hub.complaints.append(f"{request.method} {request.path}: {error}")
        raise Refusal(422, f"Invalid request. {error}") from None


def _page(model, items):
    size, page = min(request.args.get("per_page", 30, int), 100), request.args.get("page", 1, int)
    response = jsonify([conforming(model, item) for item in items[(page - 1) * size : page * size]])
    if len(items) > page * size:
        response.headers["Link"] = f'<{request.base_url}?{urlencode({**request.args, "page": page + 1})}>; rel="next"'
    return response


def _with_id(items, wanted):
    return found(next((item for item in items if item.id == wanted), None))


def _comment(home, kind, wanted):
    every = ((pull, said) for pull in home.pulls.values() for said in getattr(pull, kind))
    return found(next(((pull, said) for pull, said in every if said.id == wanted), None))


def _announced(pull, comment):
    """The App hears of its own comments too."""
    g.hub.deliver_soon(*comment_event(pull, comment))
    return shapes.comment(pull, comment)


# The App


@route("GET /app", "app", "Integration")
def own_app(hub):
    return shapes.own_app(hub)


@route("PATCH /app/hook/config", "app", "WebhookConfig", "AppHookConfigPatchBody")
def configure_hook(hub):
    hub.secret = request.json.get("secret", hub.secret)
    hub.hook_url = request.json.get("url", hub.hook_url)
    return {"url": hub.hook_url, "secret": "********"}


@route("GET /app/hook/config", "app", "WebhookConfig")
def hook(hub):
    return {"url": found(hub.hook_url), "insecure_ssl": "0"} | ({"secret": "********"} if hub.secret else {})


@route("GET /installation/repositories", "metadata:read", "InstallationRepositoriesGetResponse200")
def reachable(hub):
    listed = [shapes.repository(each) for each in access.reachable()]
    return {"total_count": len(listed), "repositories": listed}


@route("GET /app/installations", "app", "Installation")
def installations(hub):
    return [shapes.installation(each) for each in hub.installations.values()]


@route("GET /repos/<account>/<repository>/installation", "app", "Installation")
def installation_of(hub, account, repository):
    """It answers for a former name too, where GitHub would redirect."""
    every = (each for installation in hub.installations.values() for each in installation.repositories.values())
    named = (each for each in every if each.git.folder.parts[-2:] == (account, f"{repository}.git"))
    return shapes.installation(found(next(named, None)).installation)


@route(
    "POST /app/installations/<int:id>/access_tokens",
    "app",
    "InstallationToken",
    "AppInstallationsInstallationIdAccessTokensPostBody",
    201,
)
def token(hub, id):
    installation, asked = found(hub.installations.get(id)), request.json
    known = {key: each for each in installation.repositories.values() for key in (each.id, each.name)}
    named = [*asked.get("repositories", ()), *asked.get("repository_ids", ())]
    require(known.keys() >= set(named), "There is at least one repository that does not exist or is not accessible")
    for permission, level in asked.get("permissions", {}).items():
        require(installation.permissions.get(permission) in (level, "write"), "The permissions are not granted")
    value = hub.grant(installation, BOT, asked.get("permissions"), [known[key] for key in named] or None)
    granted = hub.grants[value]
    return {"token": value, "expires_at": timestamp(granted.expires), "permissions": granted.permissions}


@route("GET /app/hook/deliveries", "app", "HookDeliveryItem")
def deliveries(hub):
    return [shapes.delivery(each) for each in reversed(hub.deliveries)]


@route("POST /app/hook/deliveries/<int:id>/attempts", "app", status=202)
def redeliver(hub, id):
    earlier = _with_id(hub.deliveries, id)
    hub.deliver_soon(earlier.event, earlier.payload, earlier.guid)


# A repository


@route("GET ~", "metadata:read", "FullRepository")
def repository(home):
    return shapes.repository(home)


@route("GET ~/contents/<path:path>", "contents:read", "ContentFile")
def contents(home, path):
    data = found(home.git.read(request.args.get("ref", "main"), path))
    content = {"encoding": "base64", "content": base64.encodebytes(data).decode()}
    return {"path": path, "size": len(data)} | (content if len(data) <= 2**20 else {"encoding": "none", "content": ""})


@route("GET ~/activity", "contents:read", "Activity")
def activity(home):
    pulls = (pull for pull in home.pulls.values() if request.args["ref"] == f"refs/heads/{pull.branch}")
    return [push for pull in pulls for push in pull.pushes if push["actor"]["login"] == request.args["actor"]]


@route("GET ~/branches/<path:branch>", "contents:read", "BranchWithProtection")
def one_branch(home, branch):
    return {"name": branch, "protected": any(pull.protected for pull in home.pulls.values() if pull.branch == branch)}


@route("GET ~/compare/<path:span>", "contents:read", "CommitComparison")
def compare(home, span):
    base, head = span.split("...")
    return {"files": [shapes.file(file) for file in home.git.changes(home.git.tip(base), head)[:300]]}


@route("GET ~/collaborators/<login>/permission", "metadata:read", "RepositoryCollaboratorPermission")
def permission(home, login):
    role = "none" if login.endswith("[bot]") else home.roles.get(login, "read")
    return {"permission": {"maintain": "write", "triage": "read"}.get(role, role), "role_name": role}


@route("POST ~/check-runs", "checks:write", "CheckRun", status=201)
def create_check(home):
    _accept(f"ReposOwnerRepoCheckRunsPostBodyOneof{0 if request.json.get('status') == 'completed' else 1}")
    if access.grant().login != BOT:
        raise Refusal(403, "You must authenticate via a GitHub App.")
    check = Check(request.json["name"], request.json["head_sha"], APP_ID)
    return shapes.check(home, home.save_check(check, request.json))


@route("PATCH ~/check-runs/<int:id>", "checks:write", "CheckRun")
def update_check(home, id):
    _accept(f"ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof{0 if 'conclusion' in request.json else 1}")
    check = _with_id(home.checks, id)
    if check.app != APP_ID:
        raise Refusal(403, "Invalid app_id: this check run belongs to another App")
    return shapes.check(home, home.save_check(check, request.json))


@route("GET ~/commits/<sha>/check-runs", "checks:read", "ReposOwnerRepoCommitsRefCheckRunsGetResponse200")
def checks(home, sha):
    runs = [run for run in home.checks if run.head == sha and request.args.get("check_name") in (None, run.name)]
    if request.args.get("filter") != "all":
        runs = list({(run.app, run.name): run for run in runs}.values())
    return {"total_count": len(runs), "check_runs": [shapes.check(home, run) for run in reversed(runs)]}


# Pull requests


@route("GET ~/pulls", "pull_requests:read", "PullRequestSimple")
def open_pulls(home):
    return [shapes.listed_pull(pull) for pull in reversed(home.pulls.values()) if pull.open]


@route("GET ~/pulls/<int:number>", "pull_requests:read", "PullRequest")
def one_pull(pull):
    return shapes.pull(pull)


@route("GET ~/pulls/<int:number>/files", "pull_requests:read", "DiffEntry")
def files(pull):
    return [shapes.file(file) for file in pull.changes()[:3000]]


@route("GET ~/pulls/<int:number>/commits", "pull_requests:read", "Commit")
def commits(pull):
    def commit(sha):
        author = shapes.user(pull.authors.get(sha, pull.author))
        committer = shapes.user("web-flow") if pull.signed else author
        return {
            "sha": sha,
            "parents": [{"sha": dict(zip(pull.commits[1:], pull.commits, strict=False)).get(sha, pull.base_commit)}],
            "author": author,
            "committer": committer,
            "commit": {"verification": {"verified": pull.signed}},
        }

    return [commit(sha) for sha in pull.commits[:250]]


@route("GET /advisories", None, "GlobalAdvisory")
def advisories(hub):
    names, wanted = (
        request.args["affects"].split(","),
        (request.args["ecosystem"], request.args.get("type", "reviewed")),
    )
    require(len(names) <= 1000 and len(request.url) <= 8000, "The request is too long")
    return [
        {
            "ghsa_id": each.id,
            "cve_id": each.cve,
            "type": each.type,
            "severity": each.severity,
            "summary": f"A flaw in {each.package}",
            "withdrawn_at": timestamp(0) if each.withdrawn else None,
            "vulnerabilities": [
                {
                    "package": {"ecosystem": each.ecosystem, "name": each.package},
                    "vulnerable_version_range": affected,
                    "first_patched_version": fixed,
                }
                for affected, fixed in each.ranges.items()
            ],
        }
        for each in access.grant().installation.advisories
        if each.package in names and (each.ecosystem, each.type) == wanted
    ]


WRITE, PULL = "pull_requests:write", "ReposOwnerRepoPullsPullNumber"


@route("POST ~/pulls/<int:number>/reviews", WRITE, "PullRequestReview", f"{PULL}ReviewsPostBody")
def create_review(pull):
    review = pull.add_review(access.grant().login, **request.json)
    if review.state != "PENDING":
        g.hub.deliver_soon(*review_event(pull, review, "submitted"))
        for first in pull.threads:
            if first.review is review:
                _announced(pull, first)
    return shapes.review(pull, review)


@route("DELETE ~/pulls/<int:number>/reviews/<int:id>", WRITE, "PullRequestReview")
def delete_review(pull, id):
    pull.delete_review(review := _with_id(pull.reviews, id))
    return shapes.review(pull, review)


@route(
    "PUT ~/pulls/<int:number>/reviews/<int:id>/dismissals",
    WRITE,
    "PullRequestReview",
    f"{PULL}ReviewsReviewIdDismissalsPutBody",
)
def dismiss_review(pull, id):
    require(request.json["message"], "A message is required to dismiss a pull request review.")
    pull.dismiss(review := _with_id(pull.reviews, id))
    g.hub.deliver_soon(*review_event(pull, review, "dismissed", access.grant().login))
    return shapes.review(pull, review)


@route("POST ~/pulls/<int:number>/comments", WRITE, "PullRequestReviewComment", f"{PULL}CommentsPostBody", 201)
def comment_inline(pull):
    return _announced(pull, pull.add_thread(access.grant().login, request.json))


@route(
    "POST ~/pulls/<int:number>/comments/<int:id>/replies",
    WRITE,
    "PullRequestReviewComment",
    f"{PULL}CommentsCommentIdRepliesPostBody",
    201,
)
def reply(pull, id):
    return _announced(pull, pull.add_reply(access.grant().login, _with_id(pull.inline, id), request.json["body"]))


@route(
    "POST ~/issues/<int:number>/comments", WRITE, "IssueComment", "ReposOwnerRepoIssuesIssueNumberCommentsPostBody", 201
)
def comment(pull):
    return _announced(pull, pull.add_comment(access.grant().login, request.json["body"]))


def _comment_routes(family, kind, model):
    path, schemas = f"~/{family}/comments/<int:id>", f"ReposOwnerRepo{family.title()}CommentsCommentId"

    @route(f"PATCH {path}", WRITE, model, f"{schemas}PatchBody")
    def edit(home, id):
        pull, said = _comment(home, kind, id)
        said.edit(access.grant().login, request.json["body"])
        return shapes.comment(pull, said)

    @route(f"DELETE {path}", WRITE, status=204)
    def delete(home, id):
        pull, said = _comment(home, kind, id)
        (said.parent.replies if said.parent else pull.threads if said.path else pull.comments).remove(said)

    @route(f"POST {path}/reactions", WRITE, "Reaction", f"{schemas}ReactionsPostBody", 201)
    def react(home, id):
        said, content = _comment(home, kind, id)[1], request.json["content"]
        said.reactions += [] if content in said.reactions else [content]
        return {"id": next(IDS), "content": content}


_comment_routes("issues", "comments", "IssueComment")
_comment_routes("pulls", "inline", "PullRequestReviewComment")
