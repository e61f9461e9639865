"""The fields of GitHub's JSON that carry meaning here. `published.conforming` adds the others."""

import zlib

from tests.fakes.github.hub import APP_ID, EVENTS, PERMISSIONS


def user(login):
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}


def app(origin, number=APP_ID):
    identity = {"id": number, "slug": "diffjury" if number == APP_ID else "other", "name": "diffjury"}
    return identity | {"html_url": f"{origin}/apps/diffjury", "permissions": PERMISSIONS, "events": EVENTS}


def own_app(hub):
    made = hub.manifest and {
        "permissions": hub.manifest["default_permissions"],
        "events": hub.manifest["default_events"],
    }
    organisation = (hub.manifest or {}).get("owner", "acme")
    owner = user(organisation) | {"type": "Organization"} if organisation else user("you")
    return app(hub.origin) | {"owner": owner} | (made or {})


def installation(found):
    page = {"html_url": f"https://github.example.com/settings/installations/{found.id}"}
    return {"id": found.id, "app_id": APP_ID, "account": user(found.owner), "permissions": found.permissions} | page


def repository(found, fork_by=None):
    owner = fork_by or found.owner
    return {
        "id": found.id + (10**10 if fork_by else 0),
        "name": found.name,
        "full_name": f"{owner}/{found.name}",
        "owner": user(owner),
        "private": True,
        "fork": bool(fork_by),
        "default_branch": "main",
        "url": found.url,
        "html_url": f"{found.origin}/{owner}/{found.name}",
        "clone_url": f"{found.origin}/{owner}/{found.name}.git",
    }


def page(found):
    return f"{found.repository.page}/pull/{found.number}"


def _as_issue(found):
    return {
        "number": found.number,
        "title": found.title,
        "body": found.body,
        "state": "open" if found.open else "closed",
        "draft": found.draft,
        "locked": found.locked,
        "user": user(found.author),
        "labels": [{"name": name} for name in found.labels],
        "html_url": page(found),
    }


def issue(found):
    home = found.repository.url
    links = {"url": f"{home}/pulls/{found.number}", "html_url": page(found)}
    return _as_issue(found) | {"url": f"{home}/issues/{found.number}", "pull_request": links}


def listed_pull(found):
    home = found.repository
    source = repository(home, found.author if found.fork else None)
    return _as_issue(found) | {
        "url": f"{home.url}/pulls/{found.number}",
        "issue_url": f"{home.url}/issues/{found.number}",
        "head": {"ref": found.branch, "sha": found.head, "repo": source},
        "base": {"ref": found.base, "sha": found.base_commit, "repo": repository(home)},
    }


def pull(found):
    return listed_pull(found) | {
        "merged": bool(found.merged_onto),
        "commits": len(found.commits),
        "changed_files": len(found.changes()),
    }


def file(found):
    added, removed = found.lines("+"), found.lines("-")
    entry = {"filename": found.path, "status": found.status, "sha": found.blob}
    entry |= {"additions": added, "deletions": removed, "changes": added + removed}
    entry |= {"previous_filename": found.previous} if found.previous else {}
    return entry | ({"patch": found.patch} if found.patch and added + removed <= 3000 else {})


def said_url(on, said):
    kind = "pullrequestreview-" if hasattr(said, "state") else "discussion_r" if said.path else "issuecomment-"
    return f"{page(on)}#{kind}{said.id}"


def _said(on, said):
    """Everyone is a member, which says nothing of what they may do."""
    identity = {"id": said.id, "html_url": said_url(on, said), "user": user(said.author)}
    return identity | {"body": said.body, "author_association": "MEMBER"}


def review(on, found):
    return _said(on, found) | {"state": found.state, "commit_id": found.commit, "submitted_at": found.at}


def comment(on, found):
    said = _said(on, found) | {"created_at": found.at}
    if found.path is None:
        return said | {"url": f"{on.repository.url}/issues/comments/{found.id}"}
    place = {"path": found.path, "line": found.line, "start_line": found.start_line, "side": found.side}
    origin = {"commit_id": found.commit, "original_commit_id": found.commit, "pull_request_review_id": found.review.id}
    return said | place | origin | ({"in_reply_to_id": found.parent.id} if found.parent else {})


def check(home, found):
    """As on GitHub, `pull_requests` leaves out those from forks."""
    sharing = (each for each in home.pulls.values() if each.head == found.head and each.open and not each.fork)
    return {
        "id": found.id,
        "name": found.name,
        "head_sha": found.head,
        "status": found.status,
        "conclusion": found.conclusion,
        "external_id": found.external_id,
        "output": {"title": found.title, "summary": found.summary},
        "app": app(home.origin, found.app),
        "pull_requests": [{"number": each.number, "head": {"sha": each.head}} for each in sharing],
    }


def delivery(found):
    return {
        "id": found.id,
        "guid": found.guid,
        "event": found.event,
        "action": found.payload.get("action"),
        "delivered_at": found.at.isoformat(),
        "status_code": found.status,
        "status": "OK"
        if 200 <= found.status < 300
        else "Invalid HTTP Response"
        if found.status
        else "failed to connect",
    }
