"""Measure the review of dependencies.

    python benchmarks/lockfiles.py samples SCALIBR      compare the parsers with the expected parses of its samples
    python benchmarks/lockfiles.py replay REPOSITORY... review the last commits that change a lock file
    python benchmarks/lockfiles.py speed                time large lock files

SCALIBR is a clone of google/osv-scalibr. Clones may be bare. Their code is read and never run.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from agents import review_change
from agents.dependencies.formats import format_of
from agents.dependencies.manifests import MANIFESTS
from agents.dependencies.package import normalized
from agents.files.skips import is_lock_file
from bot.diffs import from_local
from config import RepoConfig

EXTRACTORS = {
    "dotnet/packageslockjson": "packages.lock.json",
    "golang/gomod": "go.mod",
    "java/gradlelockfile": "gradle.lockfile",
    "javascript/bunlock": "bun.lock",
    "javascript/packagelockjson": "package-lock.json",
    "javascript/pnpmlock": "pnpm-lock.yaml",
    "javascript/yarnlock": "yarn.lock",
    "php/composerlock": "composer.lock",
    "python/pdmlock": "pdm.lock",
    "python/pipfilelock": "Pipfile.lock",
    "python/poetrylock": "poetry.lock",
    "python/pylock": "pylock.toml",
    "python/requirements": "requirements.txt",
    "python/uvlock": "uv.lock",
    "ruby/gemfilelock": "Gemfile.lock",
    "rust/cargolock": "Cargo.lock",
}
MANIFEST = re.compile("|".join(MANIFESTS.values()))
Parse = set[tuple[str, str]] | None
"""Names and versions, or None for a file that is refused."""


def git(repository: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True, text=True).stdout


def expectations(clone: Path, folder: str) -> dict[str, Parse]:
    """Reads each sample's expected parse from the tables in the extractor's Go tests."""
    expected: dict[str, Parse] = {}
    for name in git(clone, "ls-tree", "--name-only", "HEAD", f"{folder}/").split():
        tests = git(clone, "show", f"HEAD:{name}") if name.endswith("_test.go") else ""
        for case in re.findall(r"^\t\t\{\n.*?^\t\t\},", tests, re.MULTILINE | re.DOTALL):
            path = re.search(r'[Pp]ath: +"(testdata/[^"]+)"', case)
            if not path or not re.search(r"[Ww]ant(Packages|Err)", case):
                continue
            entries = re.findall(r"^\t{4}\{\n.*?^\t{4}\},", case, re.MULTILINE | re.DOTALL)
            fields = [dict(re.findall(r'^\t{5}(\w+): +"(.*)"', entry, re.MULTILINE)) for entry in entries]
            # The Go toolchain is no package, and a requirement with a range locks no version.
            locked = (
                (each.get("Name", ""), each.get("Version", ""))
                for each, entry in zip(fields, entries, strict=True)
                if each.get("Name") != "stdlib" and not re.search(r'Requirement: +"(?![^"]*==[^"*]*")', entry)
            )
            wanted = {*locked, *re.findall(r'pkg\(t, "(.+?)", "(.+?)"', case)}
            expected.setdefault(path[1], None if re.search(r"[Ww]antErr: +(?!nil)\S", case) else wanted)
    return expected


def samples(clone: Path) -> int:
    """Compares names and versions. Packages of the project itself count on neither side."""
    totals: Counter[str] = Counter()
    for extractor, file_name in EXTRACTORS.items():
        folder, kind = f"extractor/filesystem/language/{extractor}", format_of(file_name)
        assert kind
        for path, wanted in expectations(clone, folder).items():
            try:
                packages = kind.parse(git(clone, "show", f"HEAD:{folder}/{path}"))
            except ValueError:
                packages = None
            except subprocess.CalledProcessError:
                continue  # a test of a missing file
            own = {name for p in packages or () if p.source.kind == "local" for name in (p.name, p.source.address)}
            found = None if packages is None else {(each.name, each.version) for each in packages}
            found, wanted = (
                side and {(normalized(n, kind.ecosystem), v.removeprefix("v")) for n, v in side if n not in own}
                for side in (found, wanted)
            )
            totals.update(samples=1, agree=found == wanted, expected=len(wanted or ()))
            totals.update(found=len((found or set()) & (wanted or set())))
            if found is None and wanted is not None:
                print(f"{extractor}/{path}: refused only here")
            elif found is not None and wanted is None:
                print(f"{extractor}/{path}: refused only there")
            elif found != wanted:
                print(f"{extractor}/{path}: only here {sorted(found - wanted)}, only there {sorted(wanted - found)}")
    print("{agree} of {samples} samples agree; {found} of {expected} expected packages found".format_map(totals))
    return 0


def replay(repository: Path, last: int) -> int:
    """Reviews each commit's lock files and manifests, and prints every finding and every reason to wait, to be read."""
    names = git(repository, "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    locks = [name for name in names if is_lock_file(name) and format_of(name)]
    commits = git(repository, "rev-list", "--no-merges", "--min-parents=1", f"-{last}", "HEAD", "--", *locks).split()
    counts = Counter(commits=len(commits), packages=0, findings=0, held=0, crashed=0)
    for commit in commits:
        try:
            source = from_local(repository, f"{commit}^!")
            files = tuple(
                file for file in source.change.files if file.path in locks or MANIFEST.fullmatch(Path(file.path).name)
            )
            review = review_change(replace(source.change, files=files), source.workspace, RepoConfig())
        except Exception:  # noqa: BLE001 - a crash is one of the things measured
            print(f"CRASHED {commit}\n{traceback.format_exc()}")
            counts["crashed"] += 1
            continue
        for finding in review.findings:
            print(f"FINDING {commit[:10]} {finding.severity} {finding.rule} {finding.path}: {finding.detail[:120]}")
        held = review.verdict.conclusion == "action_required"
        for reason in review.verdict.reasons if held else ():
            print(f"HELD {commit[:10]} {reason}")
        crashed = bool(review.coverage.unreviewed)
        counts.update(packages=len(review.packages), findings=len(review.findings), held=held, crashed=crashed)
    print(f"{repository}: " + ", ".join(f"{count} {name}" for name, count in counts.items()))
    return counts["crashed"]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _npm(name: str, version: str) -> str:
    url = f"https://registry.npmjs.org/{name}/-/{name}-{version}.tgz"
    entry = {"version": version, "resolved": url, "integrity": f"sha512-{_digest(name, version)}", "license": "MIT"}
    return f'"node_modules/{name}": {json.dumps(entry, indent=2)},\n'


def _pnpm(name: str, version: str) -> str:
    return f"  {name}@{version}:\n    resolution: {{integrity: sha512-{_digest(name, version)}}}\n    os: [linux]\n\n"


def _yarn(name: str, version: str) -> str:
    url = f"https://registry.yarnpkg.com/{name}/-/{name}-{version}.tgz"
    return f'{name}@^1.0.0:\n  version "{version}"\n  resolved "{url}"\n  integrity sha512-{_digest(name, version)}\n\n'


def _uv(name: str, version: str) -> str:
    def wheel(tag: int) -> str:
        digest = _digest(name, version, tag)
        url = f"https://files.pythonhosted.org/packages/{digest}/{name}-{version}-cp3{tag}-none-any.whl"
        return f'    {{ url = "{url}", hash = "sha256:{digest}", size = 1000 }},\n'

    head = f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ registry = "https://pypi.org/simple" }}\n'
    return f"{head}wheels = [\n{''.join(map(wheel, range(10)))}]\n\n"


GENERATORS: dict[str, tuple[str, Callable[[str, str], str], str]] = {
    "package-lock.json": ('{"lockfileVersion": 3, "packages": {\n', _npm, '"": {}}}\n'),
    "pnpm-lock.yaml": ("lockfileVersion: '9.0'\npackages:\n", _pnpm, ""),
    "yarn.lock": ("", _yarn, ""),
    "uv.lock": ("version = 1\n", _uv, ""),
}


def _versions(name: str, lines: int) -> Iterator[str]:
    """Yields a file of so many lines, and then the same with one package in fifty raised."""
    start, entry, end = GENERATORS[name]
    numbers = range(lines // entry("a", "1").count("\n"))
    for raised in (False, True):
        yield start + "".join(entry(f"pkg{n}", f"1.0.{int(raised and n % 50 == 0)}") for n in numbers) + end


def speed() -> int:
    """Prints the CPU seconds of a whole review with no model, the scan for secrets included."""
    for name in GENERATORS:
        for lines in (1_000, 25_000, 50_000, 100_000):
            with TemporaryDirectory() as temporary:
                folder = Path(temporary)
                git(folder, "init", "--initial-branch=main")
                for content in _versions(name, lines):
                    (folder / name).write_text(content)
                    git(folder, "add", name)
                    git(folder, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "Bump")
                source = from_local(folder, "HEAD^!")
                start = time.process_time()
                review = review_change(source.change, source.workspace, RepoConfig())
                seconds = time.process_time() - start
            print(f"{name}, {lines:,} lines: {seconds:.2f} s, {len(review.packages)} packages raised")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["samples", "replay", "speed"])
    parser.add_argument("clones", nargs="*", type=Path)
    parser.add_argument("--last", type=int, default=200, help="how many commits of each to replay")
    arguments = parser.parse_args()
    if arguments.measure == "speed":
        return speed()
    if arguments.measure == "samples":
        return samples(*arguments.clones)
    return int(sum(replay(clone, arguments.last) for clone in arguments.clones) > 0)


if __name__ == "__main__":
    sys.exit(main())
