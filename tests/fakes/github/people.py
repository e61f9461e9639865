"""What people do in a repository. Each act sends its webhook, and returns once that has been answered."""

from contextlib import contextmanager

from tests.fakes.github import shapes
from tests.fakes.github.hub import Fault
from tests.fakes.github.records import Post, Pull
from tests.fakes.github.webhooks import comment_event, event, pull_event, push_event, review_event


class People:
    """Files are given as `{path: text, bytes, (mode, content), or None to delete}`."""

    def __init__(self, github, repository):
        self.github, self.repository, self.git = github, repository, repository.git
        self._held = None

    def send(self, name, payload, guid=None):
        if self._held is not None:
            return self._held.append((name, payload))
        return self.github.deliver(name, payload, guid)

    @contextmanager
    def holding_webhooks(self):
        """Yields the list that they go to instead, for `send(*held)` to deliver late, twice or never."""
        self._held = []
        try:
            yield self._held
        finally:
            self._held = None

    def fail(self, pattern, status=502, **how):
        """Makes GitHub misbehave for this account alone. See `Fault`."""
        self.repository.installation.faults.append(fault := Fault(pattern, status, **how))
        return fault

    @property
    def calls(self):
        """This account's calls to the API, which git's are not among. Its installation has them all."""
        return [call for call in self.repository.installation.calls if " /api/" in call.route]

    def configure_organisation(self, yaml):
        self.github.repository(self.repository.owner, ".github", {".diffjury.yml": yaml})

    def on_main(self, files):
        self.git.commit(["refs/heads/main"], [self.git.tip("main")], files)

    def configure(self, yaml):
        self.on_main({".diffjury.yml": yaml})

    def prepare(self, files, *, at=None, **fields):
        """A pull request that no webhook has told of. With `at`, it shares that commit and adds none."""
        with self.github.lock:
            number = max([0, *self.repository.pulls, *self.repository.issues]) + 1
            pull = self.repository.pulls[number] = Pull(self.repository, number, [], **fields)
            if at:
                pull.commits.append(at)
                self.git.point(f"refs/pull/{number}/head", at)
            else:
                self._commit(pull, [self.git.tip(pull.base)], files)
        return pull

    def announce(self, pull, action="opened", sender=None, **parts):
        return self.send(*pull_event(pull, action, sender, **parts))

    def open(self, files, **fields):
        """`fields` are those of `Pull`: title, body, author, base, draft, fork, labels."""
        pull = self.prepare(files, **fields)
        self.announce(pull)
        return pull

    def push(self, pull, files, by=None):
        self._push(pull, [pull.head], files, by=by)

    def rewind(self, branch, commit):
        """Force-pushes a branch back to an earlier commit."""
        before = self.git.tip(branch)
        self.git.point(f"refs/heads/{branch}", commit)
        for pull in self.repository.pulls.values():
            pull.base_changes += [Post("admin", "BaseRefForcePushedEvent")] if pull.base == branch else []
        self.send(*push_event(self.repository, branch, before, commit, "admin", forced=True))

    def merge(self, pull):
        """With a merge commit."""
        pull.merged_onto = self.git.tip(pull.base)
        self.git.commit([f"refs/heads/{pull.base}"], [pull.merged_onto, pull.head], pull.files)
        self.close(pull)

    def rebase(self, pull, files=None, by=None):
        """Force-pushes the same change, or `files` instead, as one commit on the base branch's tip."""
        self._push(pull, [self.git.tip(pull.base)], files or pull.files, force=True, by=by)

    def merge_base_branch(self, pull, by=None, edits=None):
        """GitHub's "Update branch" button."""
        self._push(pull, [self.git.tip(pull.base), pull.head], pull.files | (edits or {}), by=by)

    def retarget(self, pull, base):
        before = {"ref": {"from": pull.base}, "sha": {"from": self.git.tip(pull.base)}}
        pull.base = base
        pull.base_changes.append(Post(pull.author, "BaseRefChangedEvent"))
        self.announce(pull, "edited", changes={"base": before})

    def close(self, pull):
        pull.open = False
        self.announce(pull, "closed")

    def reopen(self, pull):
        pull.open = True
        self.announce(pull, "reopened")

    def ready(self, pull):
        pull.draft = False
        self.announce(pull, "ready_for_review")

    def to_draft(self, pull):
        pull.draft = True
        self.announce(pull, "converted_to_draft")

    def label(self, pull, name, login="writer"):
        pull.labels.append(name)
        self.announce(pull, "labeled", login, label={"name": name})

    def unlabel(self, pull, name, login="writer"):
        pull.labels.remove(name)
        self.announce(pull, "unlabeled", login, label={"name": name})

    def say(self, pull, login, body):
        comment = pull.add_comment(login, body)
        self.send(*comment_event(pull, comment))
        return comment

    def reply(self, pull, thread, login, body):
        comment = pull.add_reply(login, thread, body)
        self.send(*comment_event(pull, comment))
        return comment

    def approve(self, pull, login, commit=None):
        return self.review(pull, login, "APPROVE", commit=commit)

    def review(self, pull, login, verdict, body="", commit=None):
        review = pull.add_review(login, verdict, body, commit)
        self.send(*review_event(pull, review, "submitted"))
        return review

    def dismiss(self, pull, review, login="admin"):
        pull.dismiss(review)
        self.send(*review_event(pull, review, "dismissed", login))

    def resolve(self, pull, thread, login):
        thread.resolved = True
        parts = {"thread": {"node_id": f"thread-{thread.id}"}, "pull_request": shapes.listed_pull(pull)}
        self._send_event("pull_request_review_thread", "resolved", login, **parts)

    def rerun(self, check, login):
        self._send_event("check_run", "rerequested", login, check_run=shapes.check(self.repository, check))

    def press(self, check, identifier, login):
        assert identifier in [action["identifier"] for action in check.actions], "the check run has no such button"
        parts = {"check_run": shapes.check(self.repository, check), "requested_action": {"identifier": identifier}}
        self._send_event("check_run", "requested_action", login, **parts)

    def enqueue(self, pull, login="writer"):
        """Adds it to the merge queue, and returns the commit that the queue wants checked."""
        base = self.git.tip(pull.base)
        ref = f"refs/heads/gh-readonly-queue/{pull.base}/pr-{pull.number}-{base}"
        head = self.git.commit([ref], [base, pull.head], pull.files)
        group = {"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": f"refs/heads/{pull.base}"}
        self._send_event("merge_group", "checks_requested", login, merge_group=group)
        return head

    def uninstall(self):
        installation = self.github.installations.pop(self.repository.installation.id)
        self.github.expire_tokens(installation)
        self._send_event("installation", "deleted", "admin", installation=shapes.installation(installation))

    def _send_event(self, name, action, login, **parts):
        self.send(*event(self.repository, name, action, login, **parts))

    def _push(self, pull, parents, files, force=False, by=None):
        with self.github.lock:
            before = pull.head
            self._commit(pull, parents, files)
            kind, actor = "force_push" if force else "push", shapes.user(by or pull.author)
            pull.pushes.append({"before": before, "after": pull.head, "activity_type": kind, "actor": actor})
            if force:
                pull.commits, pull.files = [pull.head], dict(files)
        self.announce(pull, "synchronize", by, before=before, after=pull.head)

    def _commit(self, pull, parents, files):
        refs = [f"refs/pull/{pull.number}/head"] + ([] if pull.fork else [f"refs/heads/{pull.branch}"])
        pull.commits.append(self.git.commit(refs, parents, files))
        pull.files = pull.files | files
