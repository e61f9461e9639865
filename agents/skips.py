"""The named rules under which a changed file is not read."""

from dataclasses import replace

from agents.change import FileChange, Hunk, Line
from agents.wording import Text, text
from agents.workspace import Workspace
from config import RepoConfig
from config.patterns import Patterns

_LOCK_FILES = frozenset(
    """
    Cargo.lock Gemfile.lock Package.resolved Pipfile.lock Podfile.lock bun.lock cabal.project.freeze composer.lock
    conan.lock deno.lock flake.lock go.sum go.work.sum gradle.lockfile mix.lock npm-shrinkwrap.json package-lock.json
    packages.lock.json pdm.lock pixi.lock pnpm-lock.yaml poetry.lock pubspec.lock uv.lock yarn.lock .terraform.lock.hcl
    """.split()  # noqa: SIM905
)
_VENDORED = Patterns(["/vendor/", "node_modules/", "bower_components/", "third_party/", "_vendor/", "/Pods/"])


def is_lock_file(path: str) -> bool:
    return path.rpartition("/")[2] in _LOCK_FILES


def excluded(path: str, config: RepoConfig) -> Text | None:
    """Why nothing at all reads this path."""
    if config.ignore.matches(path):
        return text("ignored by the config")
    if _VENDORED.matches(path):
        return text("vendored")
    return None


def skip_reason(path: str, config: RepoConfig) -> Text | None:
    """Why no model reads this path, in a change or as context."""
    return excluded(path, config) or (text("lock file") if is_lock_file(path) else None)


def why_skipped(file: FileChange, config: RepoConfig) -> Text | None:
    """A rename is skipped only if both its names are, so that moving a file away hides no edit."""
    reasons = [skip_reason(name, config) for name in file.names]
    if all(reasons):
        return reasons[0]
    if file.generated:
        return text("generated, says the default branch")
    match file.kind:
        case "binary":
            return text("binary")
        case "lfs":
            return text("stored in Git LFS")
        case "submodule":
            return text("a submodule, whose code is in another repository")
    return None


def surfaced(file: FileChange, workspace: Workspace, config: RepoConfig) -> FileChange:
    """A file that comes out from under a skip rule was never reviewed, so all of it is new, not just its edits."""
    if file.kind != "text" or not skip_reason(file.base_path, config) or skip_reason(file.path, config):
        return file
    source = workspace.read(file.path)
    if source is None:
        return replace(file, unreadable=text("It comes from a skipped path, and its whole text could not be read."))
    lines = (Line("+", None, number, line) for number, line in enumerate(source.removesuffix("\n").split("\n"), 1))
    return replace(file, hunks=(Hunk(tuple(lines)),), transcribed=True)
