"""Parses the lock files of npm, Yarn, pnpm and Bun."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from agents.analyzers.lockfiles import CODE_HOSTS
from agents.dependencies.formats.documents import Table, load_json, load_yaml
from agents.dependencies.package import Hash, Package, Source, host_of, repository_of

_NAME = r"(?:@[^/@]+/)?[^/@]+"
_TARBALL = re.compile(rf"/({_NAME})/(?:-|download)/(?:@[^/]+/)?([^/]+)\.tgz$")
_LOCAL = ("file:", "link:", "workspace:", "portal:", "root:")
_EDGES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_YARN_FIELD = re.compile(r'  "?(\w+)"?(?::|:? +(?:"([^"\\]*)"|([^"\\]+)))')
_ALIAS = re.compile(rf"npm:({_NAME})@")
_COMMIT = re.compile(r"(?:#(?:commit[=:])?|/)([0-9a-f]{7,64})$")


def _split(descriptor: str) -> tuple[str, str]:
    """Splits `name@rest`, where the name may start with a scope."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[0] + name, rest


def _integrity(value: str) -> frozenset[Hash]:
    return frozenset(Hash(*each.partition("-")[::2]) for each in value.split())


def _version_in(address: str, name: str) -> str:
    """Returns the version that a registry's address names. npm 5 and Bun may give an address in place of a version."""
    found = _TARBALL.search(unquote(re.split("[?#]", address)[0]))
    return found[2].removeprefix(f"{name.rpartition('/')[2]}-") if found and found[1] == name else ""


def _package(name: str, version: str, marker: str, address: str, **fields: Any) -> Package:
    """Builds a package, working out from its address what kind of source it has and what it really fetches."""
    if not address:
        return Package(name, version, marker, **fields)
    path, host, mismatch = unquote(address.partition("#")[0].partition("?")[0]), host_of(address), ""
    on_code_host = host in CODE_HOSTS and not path.startswith(f"https://{host}/api/v4/")
    may_be_registry = (
        address.startswith(("https://", "http://")) and not on_code_host and "/../" not in path.replace("\\", "/")
    )
    if address.startswith(_LOCAL):
        source = Source("local", address)
    elif may_be_registry and (found := _TARBALL.search(path)):
        source = Source("registry", address)
        expected = f"{name.rpartition('/')[2]}-{version.partition('+')[0]}"
        if (found[1], found[2].partition("+")[0]) != (name, expected):
            mismatch = f"{found[1]}/-/{found[2]}.tgz"
    elif may_be_registry and f"/{name}/{version}/" in path:  # GitHub Packages
        source = Source("registry", address)
    else:
        source = Source("remote", address)
        fields["revision"] = commit[1] if (commit := _COMMIT.search(address)) else ""
    return Package(name, version, marker, source, **fields, mismatch=mismatch)


def npm(source: str) -> Iterator[Package]:
    """Reads versions 1 to 3. Version 2 lists its packages twice, for old and new npm, and both lists are read."""
    lock = load_json(source)
    entries = lock.get("packages", {})
    declared = {
        (alias, _split(wanted.removeprefix("npm:"))[0])
        for entry in entries.values()
        for edge in _EDGES
        for alias, wanted in entry.get(edge, {}).items()
        if wanted.startswith("npm:")
    }
    bundles = {path for path, entry in entries.items() if "node_modules/" in path and entry.get("bundleDependencies")}
    packages = [
        _npm_entry(path, entry, declared, bundles) for path, entry in entries.items() if "node_modules/" in path
    ]
    yield from packages
    known = set(map(_download, packages))
    for each in _npm_tree(lock.get("dependencies", {})):
        if not (entries and (_download(each) in known or each.source.kind == "local")):
            yield each


def _download(package: Package) -> tuple[object, ...]:
    """Identifies what is fetched. npm's two lists spell a repository differently, and only one hashes a commit."""
    if package.revision:
        return package.name, repository_of(package.source.address), package.revision
    return package.name, package.source, package.hashes, package.version


def _npm_entry(path: str, entry: Table, declared: set[tuple[str, str]], bundles: set[str]) -> Package:
    """`bundles` are the paths of the packages that contain others. Only inside one is an `inBundle` mark true."""
    installed_as, address = path.rpartition("node_modules/")[2], entry.get("resolved") or ""
    name = entry.get("name", installed_as)
    package = _package(
        name,
        _version_in(_address_in(entry), name) or entry.get("version", ""),
        f'"{path}"',
        f"link:{address}" if entry.get("link") and not host_of(address) else address or _address_in(entry),
        hashes=_integrity(entry.get("integrity", "")),
        alias=installed_as if name != installed_as else "",
        install_script=bool(entry.get("hasInstallScript")),
    )
    if package.alias and package.source.kind == "registry" and (installed_as, name) not in declared:
        return replace(package, mismatch=name)
    parents = (path[: found.start()] for found in re.finditer("/node_modules/", path))
    is_bundled = entry.get("inBundle") and not address and not bundles.isdisjoint(parents)
    return replace(package, source=Source("bundled")) if is_bundled else package


def _address_in(entry: Table) -> str:
    """Returns the version if it is really an address, which npm then fetches."""
    version: str = entry.get("version", "")
    return version if re.search("[:/]", version) and not version.startswith("npm:") else ""


def _npm_tree(dependencies: Table, *, nested: bool = False) -> Iterator[Package]:
    for key, entry in dependencies.items():
        name, version, address = key, entry.get("version", ""), _address_in(entry)
        if version.startswith("npm:"):
            name, version = _split(version.removeprefix("npm:"))
        package = _package(
            name,
            _version_in(address, name) if address else version,
            f'"{key}": {{',
            entry.get("resolved") or address,
            hashes=_integrity(entry.get("integrity", "")),
            alias=key if key != name else "",
        )
        is_bundled = nested and entry.get("bundled") and not package.source.address
        yield replace(package, source=Source("bundled")) if is_bundled else package
        yield from _npm_tree(entry.get("dependencies", {}), nested=True)


def yarn(source: str) -> Iterator[Package]:
    return _berry(source) if re.search(r'^"?__metadata"?:', source, re.MULTILINE) else _yarn_classic(source)


def _requested(header: str) -> dict[str, str]:
    """Maps each name in an entry's header to the package that it asks for, which differs for an alias."""
    descriptors = (_split(each.strip(' "')) for each in header.split(","))
    return {name: found[1] if (found := _ALIAS.match(rest)) else name for name, rest in descriptors}


def _yarn_classic(source: str) -> Iterator[Package]:
    entries: list[tuple[str, dict[str, str]]] = []
    for number, line in enumerate(source.split("\n"), 1):
        line = line.rstrip()
        if not line or line.lstrip().startswith("#") or (entries and line.startswith("    ")):
            continue
        if not line.startswith(" ") and line.endswith(":"):
            entries.append((line[:-1], {}))
        elif entries and (field := _YARN_FIELD.fullmatch(line)):
            entries[-1][1][field[1]] = field[2] or field[3] or ""
        else:
            raise ValueError(f"line {number} is not in Yarn's format")
    for header, fields in entries:
        address, wanted = fields.get("resolved", ""), _split(header.split(",")[0].strip('"'))[1]
        hashes = _integrity(fields.get("integrity", ""))
        if checksum := re.search(r"\.tgz#(\w+)$", address):
            hashes |= {Hash("sha1-hex", checksum[1])}
        address = address or (wanted if wanted.startswith(_LOCAL) else "")
        for alias, name in _requested(header).items():
            version = fields.get("version", "")
            yield _package(name, version, header, address, hashes=hashes, alias=alias if alias != name else "")


def _berry(source: str) -> Iterator[Package]:
    [lock] = load_yaml(source)
    # A checksum is of Yarn's own archive, so every one changes with the cache key.
    algorithm = f"yarn-cache-{lock.pop('__metadata').get('cacheKey', '')}"
    for header, entry in lock.items():
        name, reference = _split(entry["resolution"])
        while reference.startswith("patch:"):
            name, reference = _split(unquote(reference.removeprefix("patch:").partition("#")[0]))
        version, address = entry["version"], reference
        if reference.startswith("npm:"):
            version, _, options = reference.removeprefix("npm:").partition("::")
            address = unquote(options.partition("__archiveUrl=")[2].partition("&")[0])
        patch = entry["resolution"] if "@patch:" in entry["resolution"] else ""
        checksum = entry.get("checksum", "").rpartition("/")[2]
        hashes = frozenset({Hash(algorithm, checksum)} if checksum else ())
        for alias, wanted in _requested(header).items():
            package = _package(name, version, header, address, hashes=hashes, alias=alias if alias != name else "")
            if package.source.kind == "registry" and wanted != name and not patch:
                package = replace(package, mismatch=name)
            elif patch or "conditions" in entry:  # Yarn leaves these checksums out, or computes them on each machine.
                package = replace(package, hashes=frozenset(), source=package.source if address else Source("bundled"))
            yield package


def pnpm(source: str) -> Iterator[Package]:
    for lock in load_yaml(source):
        major = int(float(lock["lockfileVersion"]))
        entries = lock.get("packages") or {}
        packages = {key: _pnpm_entry(key, entry or {}, major) for key, entry in entries.items()}
        yield from packages.values()
        users = (lock, *(lock.get("importers") or {}).values(), *(lock.get("snapshots") or entries).values())
        for user in filter(None, users):
            yield from _pnpm_aliases(user, packages)


def _pnpm_entry(key: str, entry: Table, major: int) -> Package:
    bare = key.partition("(")[0]
    if major >= 6:
        name, version = _split(bare.removeprefix("/"))
    elif found := re.fullmatch(rf"[^/]*/({_NAME})/(\d[^/_]*)(?:_.*)?", bare):
        name, version = found[1], found[2]
    else:
        name, version = bare, ""
    resolution = entry.get("resolution", {})
    address = resolution.get("tarball", "")
    if "repo" in resolution:
        address = f"{resolution['repo']}#{resolution.get('commit', '')}"
    elif "directory" in resolution:
        address = f"file:{resolution['directory']}"
    if address:  # Otherwise the key alone decides what is fetched.
        name, version = entry.get("name", name), entry.get("version", version)
    script = entry.get("requiresBuild") == "true" if major < 9 else None
    hashes = _integrity(resolution.get("integrity", ""))
    return _package(name, version, key, address, hashes=hashes, install_script=script)


def _pnpm_aliases(user: Table, packages: dict[str, Package]) -> Iterator[Package]:
    """Yields the packages that are used under another name. Such an edge holds a key in place of a version."""
    for edge in _EDGES[:3]:
        for alias, wanted in (user.get(edge) or {}).items():
            key, specifier = (wanted["version"], wanted["specifier"]) if isinstance(wanted, dict) else (wanted, "")
            package = packages.get(key) or packages.get(key.partition("(")[0])
            if package and package.name != alias:
                asks_for_a_version = specifier and not re.search("[:/]", specifier)
                yield replace(package, alias=alias, mismatch=package.name if asks_for_a_version else package.mismatch)


def bun(source: str) -> Iterator[Package]:
    for key, (resolution, *rest) in load_json(source, trailing_commas=True).get("packages", {}).items():
        name, version = _split(resolution)
        installed_as = re.findall(_NAME, key)[-1]
        fields = {"alias": installed_as if installed_as != name else "", "marker": f'"{key}": ['}
        if re.search("[:/]", version):
            address = version if ":" in version else f"file:{version}"
            yield _package(name, _version_in(address, name), address=address, **fields)
            continue
        address, _, *integrity = rest
        package = _package(name, version, address=address, hashes=_integrity(" ".join(integrity)), **fields)
        yield replace(package, source=Source("registry", address)) if address.endswith("/") else package
