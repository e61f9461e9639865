"""Parses the lock files of uv, Poetry, PDM and Pipenv, pylock.toml, and pip's requirements files."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from agents.dependencies.formats.documents import Table, load_json, load_toml
from agents.dependencies.package import ANY_FILE, Hash, Package, Source, host_of, normalized

PYPI = Source("registry", "https://pypi.org/simple")

_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*+)\s*+(?:\[[^\]]*\])?\s*+(?:\(?===?\s*(\w[\w.!+-]*+)(?!\*)|@\s*(\S+))?")
_INDEX = re.compile(r"(-i|--index-url|--extra-index-url|-f|--find-links)[\s=]*(\S+)")
_BARE_URL = re.compile(r"(?:(?:-e|--editable)[\s=]*)?([\w+]+://\S+)")
_FILE_NAME = re.compile(r"(.+?)-(\d[^-]*?)(?:-|\.tar|\.tgz|\.zip|\.win|\.linux|\.macos)")


def _package(name: str, version: str, source: Source, files: Iterable[Table], revision: str = "") -> Package:
    """Builds a package from a TOML entry, checking that each of its files is named after it."""
    hashes, urls, names = set(), [], set()
    for file in files:
        url = file.get("url", "")
        file_name = (
            url.partition("#")[0].partition("?")[0].rpartition("/")[2] or file.get("file") or file.get("name", "")
        )
        digests = file.get("hashes") or dict([file.get("hash", "").partition(":")[::2]])
        hashes |= {Hash(algorithm, digest, file_name) for algorithm, digest in digests.items()}
        urls += [url] if url else []
        names.add(found.groups() if (found := _FILE_NAME.match(unquote(file_name))) else (name, version))
    mismatch = ""
    if source.kind == "registry":
        others = (
            "-".join(each)
            for each in sorted(names)
            if each != (name, version) and _release(*each) != _release(name, version)
        )
        mismatch = next(others, "")
    if host_of(source.address) == "pypi.org":
        elsewhere = (Source("remote", url) for url in urls if not url.startswith("https://files.pythonhosted.org/"))
        source = next(elsewhere, source)
    marker = f'name = "{name}"'
    return Package(name, version, marker, source, frozenset(hashes), tuple(urls), revision, mismatch=mismatch)


def _release(name: str, version: str) -> tuple[str, list[int]]:
    """Reduces a name and version to what every spelling of them in a file's name has in common."""
    numbers = (int(each) for each in re.findall(r"\d{1,20}", version.partition("+")[0]))
    return normalized(name, "pip"), [number for number in numbers if number]


def _files(entry: Table) -> list[Table]:
    return [*(entry[key] for key in ("sdist", "archive") if key in entry), *entry.get("wheels", ())]


def uv(source: str) -> Iterator[Package]:
    lock = load_toml(source)
    for entry in (*lock.get("package", ()), *lock.get("distribution", ())):
        origin = entry.get("source", {"registry": ""})
        if "registry" in origin:
            where = Source("registry", origin["registry"])
        elif address := origin.get("git") or origin.get("url"):
            where = Source("remote", address)
        else:
            where = Source("local")
        revision = origin.get("git", "").partition("#")[2]
        yield _package(entry["name"], entry.get("version", ""), where, _files(entry), revision)


def pylock(source: str) -> Iterator[Package]:
    for entry in load_toml(source).get("packages", ()):
        direct = entry.get("vcs") or entry.get("archive") or entry.get("directory") or {}
        files = _files(entry)
        if direct:
            where = Source("remote", direct["url"]) if "url" in direct else Source("local")
        else:
            where = Source("registry", entry.get("index") or next((f["url"] for f in files if "url" in f), ""))
        yield _package(entry["name"], entry.get("version", ""), where, files, direct.get("commit-id", ""))


def poetry(source: str) -> Iterator[Package]:
    lock = load_toml(source)
    files = {normalized(name, "pip"): each for name, each in lock.get("metadata", {}).get("files", {}).items()}
    for entry in lock.get("package", ()):
        origin, name = entry.get("source", {}), entry["name"]
        match origin.get("type"):
            case None:
                where = PYPI
            case "legacy":
                where = Source("registry", origin["url"])
            case "directory" | "file":
                where = Source("local")
            case _:
                where = Source("remote", origin["url"])
        own = entry.get("files") or files.get(normalized(name, "pip"), ())
        yield _package(name, entry["version"], where, own, origin.get("resolved_reference", ""))


def pdm(source: str) -> Iterator[Package]:
    for entry in load_toml(source).get("package", ()):
        address = entry.get("git") or entry.get("url")
        where = Source("remote", address) if address else Source("local" if "path" in entry else "registry")
        yield _package(
            entry["name"], entry.get("version", ""), where, entry.get("files", ()), entry.get("revision", "")
        )


def _any_file(hashes: Iterable[str]) -> frozenset[Hash]:
    return frozenset(Hash(*each.partition(":")[::2], ANY_FILE) for each in hashes)


def pipenv(source: str) -> Iterator[Package]:
    lock = load_json(source)
    indexes = {each.get("name"): each["url"] for each in lock.pop("_meta", {}).get("sources", ())}
    default = next(iter(indexes.values()), "")
    for group in lock.values():
        for name, entry in group.items():
            address = next((entry[key] for key in ("git", "hg", "svn", "bzr", "file", "path") if key in entry), None)
            if address is None:
                where = Source("registry", indexes.get(entry.get("index"), default))
            else:
                where = Source("remote" if host_of(address) else "local", address)
            version, hashes = entry.get("version", "").lstrip("="), _any_file(entry.get("hashes", ()))
            yield Package(name, version, f'"{name}":', where, hashes, revision=entry.get("ref", ""))


def requirements(source: str) -> Iterator[Package]:
    """Reads the requirements that are pinned to a version or an address. Ranges lock nothing, and are left out."""
    uncommented = (re.sub(r"(?:^|\s)#.*", "", line).strip() for line in source.splitlines())
    lines = "\n".join(uncommented).replace("\\\n", "\0").split("\n")
    options = [found.groups() for line in lines if (found := _INDEX.match(line))]
    index = next((url for flag, url in reversed(options) if flag in ("-i", "--index-url")), PYPI.address)
    extra = tuple(url for _, url in options if url != index)
    for joined in lines:
        marker, line = joined.partition("\0")[0].strip(), joined.replace("\0", "")
        hashes = _any_file(re.findall(r"--hash[=\s]+(\w+:\w+)", line))
        if found := _BARE_URL.match(line):
            name = egg[1] if (egg := re.search(r"[#&]egg=([\w.-]+)", line)) else found[1].rpartition("/")[2]
            yield _direct(name, marker, found[1], hashes)
        elif (found := _REQUIREMENT.match(line)) and found[3]:
            yield _direct(found[1], marker, found[3], hashes)
        elif found and found[2]:
            yield Package(found[1], found[2], marker, Source("registry", index), hashes, extra)


def _direct(name: str, marker: str, url: str, hashes: frozenset[Hash]) -> Package:
    revision = found[1] if (found := re.search(r"[^/]/[^/@]+@([^@#]+)(?:#|$)", url)) else ""
    return Package(name, "", marker, Source("remote" if host_of(url) else "local", url), hashes, revision=revision)
