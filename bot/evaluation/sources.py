"""The code of a case, read the way a real review would read it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from bot.diffs import ChangeSource, GitCache, from_local, from_patch
from bot.evaluation.cases import BASE, DIFF, Case, CaseError, CommitCase, FolderCase, read
from config import Settings

_GIT_ALONE = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "diffjury" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def open_case(case: Case, clones: Path | None, settings: Settings) -> AbstractContextManager[ChangeSource]:
    if isinstance(case, FolderCase):
        has_base = (case.folder / BASE).is_dir()
        return _built(case.folder) if has_base else nullcontext(from_patch(read(case.folder / DIFF)))
    if clones:
        clone = _clone_of(case.repository, clones)
        return nullcontext(from_local(clone, f"{case.base}...{case.head}", replay=True))
    return _fetched(case, settings)


def _clone_of(repository: str, clones: Path) -> Path:
    names = [name + suffix for name in (repository, repository.partition("/")[2]) for suffix in ("", ".git")]
    for name in names:
        if (clones / name / ".git").exists() or (clones / name / "HEAD").is_file():
            return clones / name
    raise CaseError(f"{clones} has no clone called {' or '.join(names[::2])}")


def _fetched(case: CommitCase, settings: Settings) -> AbstractContextManager[ChangeSource]:
    """From the configured GitHub, never from a host that the case names: the token goes with the request."""
    token = settings.github_token.get_secret_value() if settings.github_token else None
    number = case.origin.rstrip("/").rpartition("/pull/")[2]
    return GitCache(settings.data_dir / "git", settings.git_cache_mb).open(
        f"eval/{case.repository}",
        settings.clone_url(case.repository),
        token,
        number=int(number) if number.isdecimal() else 0,
        head=case.head,
        base_ref=case.base,
        default_branch=case.base,
    )


@contextmanager
def _built(folder: Path) -> Iterator[ChangeSource]:
    """A throwaway repository of two commits: the base files, then the diff applied to them."""
    with tempfile.TemporaryDirectory(prefix="diffjury-case-") as scratch:

        def git(*arguments: str) -> str:
            environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": scratch, **_GIT_ALONE}
            done = subprocess.run(["git", *arguments], cwd=scratch, env=environment, capture_output=True, check=False)
            if done.returncode:
                raise CaseError(f"{DIFF} cannot be applied to {BASE}/: {done.stderr.decode(errors='replace').strip()}")
            return done.stdout.decode().strip()

        git("init", "--bare", "--template=")
        git(f"--work-tree={(folder / BASE).resolve()}", "add", "--force", "--all")
        base = git("commit-tree", "-m", "base", git("write-tree"))
        git("apply", "--cached", str((folder / DIFF).resolve()))
        head = git("commit-tree", "-m", "head", "-p", base, git("write-tree"))
        yield from_local(Path(scratch), f"{base}...{head}", replay=True)
