"""Loads labelled changes, from a JSONL file or from case folders, and opens their code."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import yaml
from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from agents.types.change import Side
from agents.types.review import Outcome
from bot.diffs import ChangeSource, GitCache, from_local, from_patch
from bot.diffs.git.command import IDENTITY, Git, GitError
from bot.diffs.git.log import head_commit, with_message
from config import Settings
from config.fields import decode

DIFF, LABELS, BASE = "change.diff", "case.yml", "base"
_COMMIT = r"^[0-9a-f]{40}$"


class CaseError(Exception):
    """The cases, or a saved run, cannot be read. The message says where and why."""


class Label(BaseModel, frozen=True):
    """A comment that a good review would make."""

    path: str
    line: int = Field(ge=1)
    end_line: int | None = None
    side: Side = "right"
    category: str = "correctness"
    text: str
    context: str | None = None
    """How much must be read to see the problem: the `diff`, the `file` or the `repo`."""

    @field_validator("category")
    @classmethod
    def _normalise_category(cls, category: str) -> str:
        return "correctness" if category == "defect" else category

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_line is not None and self.end_line < self.line:
            raise ValueError("end_line is before line")
        return self


class LabelledChange(BaseModel, frozen=True, coerce_numbers_to_str=True):
    id: str
    title: str = ""
    description: str = ""
    language: str = ""
    tags: tuple[str, ...] = ()
    verdict: Outcome | None = None
    expected: tuple[Label, ...] = ()
    fix: str | None = Field(default=None, pattern=_COMMIT)
    """The later commit that repaired what this change broke."""

    @model_validator(mode="after")
    def _one_kind_of_label(self) -> Self:
        if self.expected and self.fix:
            raise ValueError("give either expected or fix, not both")
        return self

    @property
    def is_control(self) -> bool:
        """Whether the change is presumed clean."""
        return not (self.expected or self.fix)


class FolderCase(LabelledChange, frozen=True, extra="forbid"):
    folder: Path
    expected: tuple[Label, ...]
    fix: None = None


class CommitCase(LabelledChange, frozen=True):
    repository: str = Field(pattern=r"^\w[\w-]*/\.?[\w-][\w.-]*$")
    base: str = Field(pattern=_COMMIT)
    head: str = Field(pattern=_COMMIT)
    origin: str = ""
    """The pull request's address."""


Case = FolderCase | CommitCase
M = TypeVar("M", bound=BaseModel)


def load_cases(path: Path) -> list[Case]:
    """Loads and validates every case, so that a mistake in a label is found before any tokens are spent."""
    cases: list[Case] = [*_load_folders(path)] if path.is_dir() else [*_load_jsonl(path)]
    if not cases:
        raise CaseError(f"{path} holds no cases. Give a JSONL file, or folders with {LABELS} and {DIFF}.")
    if repeated := [name for name, count in Counter(case.id for case in cases).items() if count > 1]:
        raise CaseError(f"{path}: more than one case is called {repeated[0]}")
    return cases


def _load_folders(root: Path) -> list[FolderCase]:
    def is_case(folder: Path) -> bool:
        return (folder / LABELS).exists() or (folder / DIFF).exists()

    return [_load_folder(folder) for folder in ([root] if is_case(root) else filter(is_case, sorted(root.iterdir())))]


def _load_folder(folder: Path) -> FolderCase:
    if not (folder / DIFF).is_file():
        raise CaseError(f"{folder} has no {DIFF}")
    try:
        fields = yaml.safe_load(read_file(folder / LABELS))
    except yaml.YAMLError as error:
        raise CaseError(f"{folder / LABELS}: {error}") from error
    if not isinstance(fields, dict):
        raise CaseError(f"{folder / LABELS}: write `expected:` with a list of labels, or `expected: []` if it is clean")
    return parse_model(FolderCase, {"id": folder.resolve().name, **fields, "folder": folder}, str(folder / LABELS))


def _load_jsonl(path: Path) -> list[CommitCase]:
    lines = enumerate(decode(read_file(path)).split("\n"), 1)
    return [parse_model(CommitCase, line, f"{path}, line {number}") for number, line in lines if line.strip()]


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CaseError(f"{path}: {error.strerror}") from error


def parse_model(kind: type[M], data: str | dict[str, Any], where: str) -> M:
    """Validates JSON text or a dict. An error names `where` and the first invalid field."""
    try:
        return kind.model_validate_json(data) if isinstance(data, str) else kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise CaseError(": ".join(filter(None, [where, ".".join(map(str, first["loc"])), first["msg"]]))) from error


@contextmanager
def open_case(case: Case, clones: Path | None, settings: Settings) -> Iterator[ChangeSource]:
    """Opens a case's change, with its title and description. If the case has neither, the commit's message is used."""
    with _open_code(case, clones, settings) as source:
        if not source.change.files:
            raise CaseError("The case changes no file.")
        if isinstance(case, CommitCase) and not (case.title or case.description):
            yield with_message(source, head_commit(source))
        else:
            yield replace(source, change=replace(source.change, title=case.title, description=case.description))


@contextmanager
def open_fix(case: Case, clones: Path | None, settings: Settings) -> Iterator[ChangeSource | None]:
    """Opens a case's fix, if it has one. It is fetched outside the git cache, which the reviewers read."""
    if isinstance(case, FolderCase) or not case.fix:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="diffjury-fix-") as scratch:
        if not clones:
            git, url = Git.isolated(Path(scratch)), settings.clone_url(case.repository)
            git.run("init", "--bare", "--template=")
            git.for_remote(url, _token(settings)).run("fetch", "--depth=2", url, case.fix)
        folder = _clone_of(case.repository, clones) if clones else Path(scratch)
        source = from_local(folder, f"{case.fix}^!", replay=True)
        yield with_message(source, head_commit(source))


def _open_code(case: Case, clones: Path | None, settings: Settings) -> AbstractContextManager[ChangeSource]:
    if isinstance(case, FolderCase):
        has_base = (case.folder / BASE).is_dir()
        return (
            _temporary_repository(case.folder) if has_base else nullcontext(from_patch(read_file(case.folder / DIFF)))
        )
    if clones:
        clone = _clone_of(case.repository, clones)
        return nullcontext(from_local(clone, f"{case.base}...{case.head}", replay=True))
    return _fetch(case, settings)


def _clone_of(repository: str, clones: Path) -> Path:
    names = [name + suffix for name in (repository, repository.partition("/")[2]) for suffix in ("", ".git")]
    for name in names:
        if (clones / name / ".git").exists() or (clones / name / "HEAD").is_file():
            return clones / name
    raise CaseError(f"{clones} has no clone called {' or '.join(names[::2])}")


def _fetch(case: CommitCase, settings: Settings) -> AbstractContextManager[ChangeSource]:
    """Fetches a case from the configured GitHub. The token is sent along, so a case may not choose the host."""
    number = case.origin.rstrip("/").rpartition("/pull/")[2]
    return GitCache(settings.data_dir / "git", settings.git_cache_mb).open(
        f"eval/{case.repository}",
        settings.clone_url(case.repository),
        _token(settings),
        number=int(number) if number.isdecimal() else 0,
        head=case.head,
        base_ref=case.base,
        default_branch=case.base,
    )


def _token(settings: Settings) -> str | None:
    return settings.github_token.get_secret_value() if settings.github_token else None


@contextmanager
def _temporary_repository(folder: Path) -> Iterator[ChangeSource]:
    """Builds a repository with two commits: the base files, then the diff applied to them."""
    with tempfile.TemporaryDirectory(prefix="diffjury-case-") as scratch:
        git = Git.isolated(Path(scratch)).using(IDENTITY, GIT_DIR=scratch)
        try:
            git.run("init", "--bare", "--template=")
            git.using(GIT_WORK_TREE=str((folder / BASE).resolve())).run("add", "--force", "--all")
            base = git.line("commit-tree", "-m", "base", git.line("write-tree"))
            git.run("apply", "--cached", str((folder / DIFF).resolve()))
            head = git.line("commit-tree", "-m", "head", "-p", base, git.line("write-tree"))
        except GitError as error:
            raise CaseError(f"{DIFF} cannot be applied to {BASE}/: {error}") from None
        yield from_local(Path(scratch), f"{base}...{head}", replay=True)
