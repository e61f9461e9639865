"""Parses the lock files of Cargo, Go, Bundler, Composer, NuGet and Gradle, and the actions that a workflow uses."""

import re
from collections.abc import Iterator

from agents.dependencies.formats.documents import load_json, load_toml
from agents.dependencies.package import Hash, Package, Source, repository_of

_CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"
_GO_DIRECTIVES = ("module", "go", "toolchain", "godebug", "require", "replace", "exclude", "retract", "tool", "ignore")
_GEM = re.compile(r"(\S+) \(([^-)]+)(?:-([^)]+))?\)(?: (\S+))?")
_USES = re.compile(r"""(?:^[\s-]*+|[{,]\s*+)["']?uses["']?:\s*+["']?(\w[\w.-]*/[\w.-]+)[\w./-]*@([\w./+-]+)""")
_VERSION_COMMENT = re.compile(r"#.*?(?<![\w.])(v?\d+(?:\.\d+){0,2}(?:-[\w.]+)?)(?!\w)")


def _hashes(algorithm: str, digest: str | None) -> frozenset[Hash]:
    return frozenset({Hash(algorithm, digest)} if digest else ())


def _lines(source: str, comment: str) -> Iterator[tuple[int, str]]:
    """Yields the lines that are not blank, numbered and without comments."""
    lines = (line.partition(comment)[0].rstrip() for line in source.split("\n"))
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _unexpected(number: int) -> ValueError:
    return ValueError(f"line {number} is not in the file's format")


def cargo(source: str) -> Iterator[Package]:
    lock = load_toml(source)
    for entry in lock.get("package", ()):
        name, version, origin = entry["name"], entry["version"], entry.get("source", "")
        kind, _, address = origin.partition("+")
        if kind in ("registry", "sparse"):
            where = Source("registry", "https://index.crates.io" if origin == _CRATES_IO else address)
        else:
            where = Source("remote" if origin else "local", address)
        checksum = entry.get("checksum") or lock.get("metadata", {}).get(f"checksum {name} {version} ({origin})")
        hashes = _hashes("sha256", checksum)
        yield Package(name, version, f'name = "{name}"', where, hashes, revision=address.partition("#")[2])


def go_mod(source: str) -> Iterator[Package]:
    """Reads the required modules, each as what a `replace` puts in its place."""
    required, replaced, block = [], {}, ""
    for number, line in _lines(source, "//"):
        words = [word.strip('"`') for word in re.findall(r"[()]|=>|(?:(?!=>)[^\s()])+", line)]
        match [block, *words] if block else words:
            case [_, ")"]:
                block = ""
            case [directive, "("] if directive in _GO_DIRECTIVES:
                block = directive
            case ["require", name, version]:
                required.append((name, version, line.strip()))
            case ["replace", *parts] if "=>" in parts:
                arrow = parts.index("=>")
                replaced[tuple(parts[:arrow])] = (parts[arrow + 1 :], line.strip())
            case ["require", "(", ")"]:
                pass
            case [directive, *_] if directive not in _GO_DIRECTIVES or directive in ("require", "replace"):
                raise _unexpected(number)
    for name, version, marker in required:
        target, marker = replaced.get((name, version)) or replaced.get((name,)) or ([name, version], marker)
        if len(target) == 1:
            yield Package(name, "", marker, Source("local", target[0]))
        else:
            yield Package(target[0], target[1], marker, alias=name if target[0] != name else "")


def go_sum(source: str) -> Iterator[Package]:
    for number, line in _lines(source, "\0"):
        if not (found := re.fullmatch(r"\s*(\S+)\s+(\S+)\s+(\w+):(\S+)", line)):
            raise _unexpected(number)
        name, version, algorithm, digest = found.groups()
        yield Package(name, version, line, hashes=_hashes(algorithm, digest), installed=not version.endswith("/go.mod"))


def bundler(source: str) -> Iterator[Package]:
    section, gems = "", []
    settings: dict[str, list[str]] = {}
    checksums: dict[tuple[str, str], set[Hash]] = {}
    for number, line in _lines(source, "\0"):
        indent, gem = len(line) - len(line.lstrip(" ")), _GEM.fullmatch(line.strip())
        if re.fullmatch(r"[A-Z][A-Z ]*", line):
            section, settings = line, {"remote": [], "revision": []}
        elif not (indent and section):
            raise _unexpected(number)
        elif section == "CHECKSUMS" and gem:
            digests = re.findall(r"(\w+)=([^,]+)", gem[4] or "")
            checksums.setdefault((gem[1], gem[2]), set()).update(Hash(a, b, gem[3] or "ruby") for a, b in digests)
        elif indent == 2:
            key, _, value = line.strip().partition(": ")
            settings.setdefault(key, []).append(value)
        elif indent == 4 and gem:
            gems.append((gem, section, settings))
        elif indent == 4:
            raise _unexpected(number)
    for gem, section, settings in gems:
        address, *others = settings["remote"] or [""]
        where = Source("registry" if section == "GEM" else "local" if section == "PATH" else "remote", address)
        hashes = frozenset(checksums.get((gem[1], gem[2]), ()))
        yield Package(gem[1], gem[2], f"    {gem[0]}", where, hashes, tuple(others), "".join(settings["revision"]))


def composer(source: str) -> Iterator[Package]:
    """Packagist only points to repositories, so a release's commit serves as its hash."""
    lock = load_json(source)
    for entry in (*(lock.get("packages") or ()), *(lock.get("packages-dev") or ())):
        name, version, dist, code = entry["name"], entry["version"], entry.get("dist") or {}, entry.get("source") or {}
        urls = tuple(each["url"] for each in (dist, code) if each.get("url"))
        commit = dist.get("reference") or code.get("reference") or ""
        repositories = [repository_of(url) for url in urls]
        if dist.get("type") == "path":
            where = Source("local")
        elif registry := entry.get("notification-url"):
            where = Source("registry", registry)
        else:
            where = Source("remote", urls[-1]) if code and urls else Source("registry", "".join(urls))
        is_branch, on_github = "dev" in version, all(each.startswith("github.com/") for each in repositories)
        archived = dist.get("url", "").partition("/zipball/")[2] or commit
        differs = on_github and (len(set(repositories)) > 1 or archived != commit)
        yield Package(
            name,
            version,
            f'"name": "{name}"',
            where,
            _hashes("sha1", dist.get("shasum")) | _hashes("commit", "" if is_branch else commit),
            urls,
            revision=commit if is_branch else "",
            repository=" and ".join(dict.fromkeys(each if on_github else each.split("/")[0] for each in repositories)),
            mismatch=f"{repositories[0]}@{archived}" if differs else "",
            install_script=entry.get("type") == "composer-plugin",
        )


def nuget(source: str) -> Iterator[Package]:
    for framework in load_json(source)["dependencies"].values():
        for name, entry in framework.items():
            if entry.get("type") != "Project":
                yield Package(
                    name, entry["resolved"], f'"{name}": {{', hashes=_hashes("sha512", entry.get("contentHash"))
                )


def gradle(source: str) -> Iterator[Package]:
    for number, line in _lines(source, "#"):
        if found := re.fullmatch(r"\s*([^\s:=]+:[^\s:=]+):([^\s=]+)(?:=.*)?", line):
            yield Package(found[1], found[2], line)
        elif not line.startswith("empty="):
            raise _unexpected(number)


def workflow(source: str) -> Iterator[Package]:
    """Reads each `uses:`. An action that is pinned to a commit has the version that its comment gives."""
    for line in source.split("\n"):
        for found in _USES.finditer(line.partition("#")[0]):
            name, reference = found.groups()
            if re.fullmatch(r"[0-9a-f]{40}", reference):
                comment = _VERSION_COMMENT.match(line.strip()[line.strip().find("#") :][:200])
                yield Package(name, comment[1] if comment else "", line.strip(), revision=reference)
            else:
                yield Package(name, reference, line.strip())
