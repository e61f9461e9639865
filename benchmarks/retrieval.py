"""How many of the definitions that a change uses are among the first ten excerpts retrieved for it.

    python benchmarks/retrieval.py CLONE [--commits N] [--skip N]

CLONE is a Python repository, such as pallets/click. jedi gives the truth by reading the code; nothing in it is run.
"""

import ast
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click
import jedi

from agents.files.kinds import is_test
from agents.retrieval import ParseCache, Retriever
from agents.secrets import MaskedWorkspace
from agents.types.change import FileChange
from agents.types.workspace import Excerpt, Workspace
from bot.diffs import from_local

TOP = 10
TOKENS = 8_000


@dataclass(frozen=True, order=True)
class Truth:
    path: str
    name: str
    lines: tuple[int, ...]
    """Several for an overloaded function. Showing any of them counts."""

    def is_in(self, excerpt: Excerpt) -> bool:
        last = excerpt.line + excerpt.text.count("\n")
        return excerpt.path == self.path and any(excerpt.line <= line <= last for line in self.lines)


def commits(clone: Path, count: int, skip: int) -> list[str]:
    log = ["git", "-C", str(clone), "rev-list", "--no-merges", "--min-parents=1", f"-{count}", f"--skip={skip}"]
    return subprocess.run([*log, "HEAD", "--", "*.py"], check=True, capture_output=True, text=True).stdout.split()


def lay_out(workspace: Workspace, root: Path) -> None:
    """Unchanged files are left alone, so that jedi does not parse them again."""
    texts = workspace.read_many(path for path in workspace.files() if path.endswith(".py"))
    for file in list(root.rglob("*.py")):
        if texts.get(file.relative_to(root).as_posix()) != file.read_bytes().decode():
            file.unlink()
    for path, text in texts.items():
        if not (root / path).exists():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.encode())


def truths(files: Sequence[FileChange], root: Path) -> list[Truth]:
    """The repository's functions, classes and module variables named on added lines, unless the diff shows them.

    Tests count only if nothing else changed, as in retrieval itself.
    """
    code = [file for file in files if not is_test(file.path)] or files
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    project = jedi.Project(root, sys_path=[str(root / "src"), str(root)], smart_sys_path=False)
    found = {truth for file in code if file.added for truth in _used_by(file, root, project)}
    return sorted(truth for truth in found if not any((truth.path, line) in shown for line in truth.lines))


def _used_by(file: FileChange, root: Path, project: jedi.Project) -> Iterator[Truth]:
    script = jedi.Script(path=root / file.path, project=project, environment=jedi.InterpreterEnvironment())
    source = (root / file.path).read_bytes()
    lines = source.split(b"\n")
    for node in ast.walk(ast.parse(source)):
        is_use = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        if is_use and node.end_lineno in file.added:
            column = len(lines[node.end_lineno - 1][: node.end_col_offset].decode(errors="ignore"))
            found = script.goto(node.end_lineno, column, follow_imports=True)
            targets = [each for each in found if _is_definition(each, root)]
            for path in {each.module_path for each in targets}:
                here = [each for each in targets if each.module_path == path]
                yield Truth(path.relative_to(root).as_posix(), here[0].name, _lines(here))


def _is_definition(name: jedi.api.classes.Name, root: Path) -> bool:
    if not (name.module_path and name.module_path.is_relative_to(root)):
        return False
    return name.type in ("function", "class", "property") or (name.type == "statement" and name.column == 0)


def _lines(targets: Sequence[jedi.api.classes.Name]) -> tuple[int, ...]:
    siblings = [each for each in targets[0].parent().defined_names() if each.name == targets[0].name]
    return tuple(sorted({each.line for each in [*targets, *siblings] if each.module_path == targets[0].module_path}))


def retrieve(
    changed: Sequence[FileChange], workspace: Workspace, parse_cache: ParseCache
) -> tuple[list[FileChange], list[Excerpt], float]:
    began = time.perf_counter()
    retriever = Retriever(MaskedWorkspace(workspace), lambda path: True, parse_cache, None, raw=workspace)
    files = [retriever.widen(file) for file in changed]
    return files, retriever.related(files, TOKENS)[:TOP], time.perf_counter() - began


@click.command(help=__doc__)
@click.argument("clone", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--commits", "count", default=100, help="How many commits that touch Python files to take.")
@click.option("--skip", default=0, help="How many of the newest to pass over.")
@click.option("--misses", is_flag=True, help="List each definition that was not found.")
def main(clone: Path, count: int, skip: int, misses: bool) -> None:
    scratch = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory())).resolve()
    root, jedi.settings.cache_directory = scratch / "code", scratch / "cache"
    rows, cold, warm = [], [], []
    for commit in commits(clone, count, skip):
        source, parse_cache = from_local(clone, f"{commit}~1..{commit}"), ParseCache()
        changed = [file for file in source.change.files if file.path.endswith(".py")]
        cold.append(retrieve(changed, source.workspace, parse_cache)[2])
        files, excerpts, seconds = retrieve(changed, source.workspace, parse_cache)
        warm.append(seconds)
        lay_out(source.workspace, root)
        if wanted := truths(files, root):
            missed = [truth for truth in wanted if not any(map(truth.is_in, excerpts))]
            rows.append((len(wanted) - len(missed), len(wanted)))
            for truth in missed if misses else ():
                click.echo(f"{commit[:8]} ({len(wanted)} used) {truth.path}:{truth.lines[-1]} {truth.name}")
    click.echo(f"{len(rows)} of {len(warm)} commits use a definition that their diff does not show")
    for name, chosen in {"All": rows, f"Those that use {TOP} or fewer": [r for r in rows if r[1] <= TOP]}.items():
        found, used = sum(row[0] for row in chosen), sum(row[1] for row in chosen)
        mean = sum(row[0] / row[1] for row in chosen) / max(1, len(chosen))
        click.echo(f"{name}: {found} of {used} found ({found / max(1, used):.1%}); mean by commit {mean:.1%}")
    for name, times in {"Cold": cold, "Warm": warm}.items():
        click.echo(f"{name}: median {median(times):.3f} s, slowest {max(times):.3f} s")


if __name__ == "__main__":
    main()
