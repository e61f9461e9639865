"""Looks for signs that a lock file installs something other than what it seems to. It needs no network."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agents.analyzers import lockfiles
from agents.analyzers.types import Rule
from agents.dependencies.locks import LockChange
from agents.dependencies.manifests import Declared
from agents.dependencies.package import ANY_FILE, Hash, Package, host_of, is_unencrypted, repository_of, site_of
from agents.dependencies.registries import is_public_registry
from agents.files.skips import is_lock_file
from agents.types.message import Message, text

_REPLACEABLE = ("md5", "sha1", "yarn-cache")
"""Kinds of hash that a package manager replaces with a newer kind."""


@dataclass(frozen=True)
class Sign:
    rule: Rule
    package: Package
    what: Message
    evidence: str = ""
    """Text on the line that shows it."""
    certain: bool = True
    """False if ordinary work causes it too. Then it waits for a person instead of being a finding."""
    host: str = ""
    """The host that this person is asked about, which then needs no `lockfile-host` finding."""


def signs_of_tampering(lock: LockChange, declared: Declared, established: Declared) -> Iterator[Sign]:
    """Compares each new or edited entry with the old file. `established` are the other sources that need no look."""
    by_name, by_installed_name = lock.by_name(lock.touched[0]), defaultdict(set)
    by_version = defaultdict(list)
    hashed = {(new.name, new.version) for new in lock.touched[1] if new.hashes}
    for old in lock.before:
        by_installed_name[old.alias or old.name].add(old.name)
    for old in lock.touched[0]:
        by_version[lock.key(old.name), old.version].append(old)
    addresses = {site_of(url) for old in lock.before for url in _addresses(old)}
    hosts, unencrypted = set(map(host_of, addresses)), {host_of(url) for url in addresses if is_unencrypted(url)}
    # A host that is new to a file which named none may be the one that was always used.
    is_host_certain = bool(lock.before) and (bool(hosts - {""}) or not lock.against_another_file)
    hosts |= established.hosts - lockfiles.CODE_HOSTS
    for new in lock.new_entries:
        olds, same = by_name[lock.key(new.name)], by_version[lock.key(new.name), new.version]
        yield from _other_package(new, same, by_installed_name[new.alias or new.name], declared)
        yield from _hashes_across_formats(new, same) if lock.against_another_file else _hashes(new, same, olds)
        if new.source.kind == "bundled" and (new.name, new.version) not in hashed and any(old.hashes for old in same):
            yield _hash_removed(new, certain=False)
        if url := next((u for u in _addresses(new) if is_unencrypted(u) and host_of(u) not in unencrypted), None):
            unencrypted.add(host_of(url))
            what = text("{name} is fetched from {host} without encryption.", name=new.name, host=host_of(url))
            yield Sign(lockfiles.UNENCRYPTED, new, what, url)
        elif new.source.kind == "registry" and not _other_repository(new, olds):
            yield from _registry(new, olds, hosts, lock, declared, is_host_certain)
        elif not established.has_place(repository_of(new.source.address)):
            yield from _source(new, olds, declared)
        elif olds:
            yield from _source(new, olds, established)
        if lock.before:  # Most new projects have packages with install scripts.
            yield from _install_script(new, olds, certain=not lock.against_another_file)


def _addresses(package: Package) -> tuple[str, ...]:
    return package.source.address, *package.urls


def _other_package(new: Package, same: Sequence[Package], meant: set[str], declared: Declared) -> Iterator[Sign]:
    """`meant` are the packages that were installed under the new entry's name."""
    redirected = meant and new.name not in meant and new.alias and new.source.kind != "local"
    if (
        new.alias
        and (f"npm:{new.name}@" in declared.text or f"=> {new.name} " in declared.text)
        and new.mismatch in ("", new.name)
    ):
        if redirected:
            what = text("{name} is replaced by {other}.", name=new.alias, other=new.name)
            yield Sign(lockfiles.OTHER_PACKAGE, new, what, certain=False)
    elif redirected or (new.mismatch and all(old.mismatch != new.mismatch for old in same)):
        what = text("{name} resolves to {other}.", name=new.alias or new.name, other=new.mismatch or new.name)
        yield Sign(lockfiles.OTHER_PACKAGE, new, what, new.mismatch)


def _hashes(new: Package, same: Sequence[Package], olds: Sequence[Package]) -> Iterator[Sign]:
    """Compares hashes with the same version's old ones. A new version only has to have one, if the old ones did."""
    if new.source.kind in ("local", "bundled"):
        return
    peers = [old for old in same if _same_download(old, new)]
    before = {each for old in peers for each in old.hashes if each.digest}
    after = {each for each in new.hashes if each.digest}
    earlier = [old for old in peers or olds if old.source.kind == new.source.kind]
    had_one = earlier and all(any(each.digest for each in old.hashes) for old in earlier)
    emptied = {each.file for each in before} & {each.file for each in new.hashes if not each.digest}
    weakened = had_one and _has_strong(before) and not _has_strong(after)
    if emptied or weakened or (had_one and not after and (peers or new.source.kind == "registry")):
        yield _hash_removed(new, certain=True)
    elif changed := _changed(before, after):
        yield _hash_changed(new, changed)


def _hashes_across_formats(new: Package, same: Sequence[Package]) -> Iterator[Sign]:
    """Reports only a plain contradiction, since each format has its own algorithms and its own choice of files."""
    before = {each for old in same if _same_download(old, new) for each in old.hashes if each.digest}
    after = {each for each in new.hashes if each.digest}
    if before and not after and new.source.kind == "registry":
        yield _hash_removed(new, certain=False)
    digests, named = {each.digest for each in before}, {(each.file, each.algorithm) for each in before}
    gained = {each for each in after if each.digest not in digests}
    unnamed = any(each.file == ANY_FILE for each in before | after)
    if unnamed and gained == after:
        gained = {each for each in gained if each.algorithm in {old.algorithm for old in before}}
    else:
        gained = {each for each in gained if each.file != ANY_FILE and (each.file, each.algorithm) in named}
    if gained:
        yield _hash_changed(new, gained)


def _hash_changed(package: Package, changed: set[Hash]) -> Sign:
    what = text("{name} is still at {version}, but its hash is new.", name=package.name, version=package.version)
    return Sign(lockfiles.HASH_CHANGED, package, what, min(changed).digest)


def _hash_removed(package: Package, *, certain: bool) -> Sign:
    what = text("{name} {version} has lost its hash.", name=package.name, version=package.version)
    return Sign(lockfiles.HASH_REMOVED, package, what, certain=certain)


def _same_download(old: Package, new: Package) -> bool:
    return old.source == new.source or old.source.kind == new.source.kind == "registry"


def _has_strong(hashes: Iterable[Hash]) -> bool:
    return any(each.algorithm not in ("md5", "sha1", "sha1-hex") for each in hashes)


def _changed(before: set[Hash], after: set[Hash]) -> set[Hash]:
    """Returns the hashes that contradict the old ones. A version may gain files, and a hash a newer algorithm."""
    gained, known = after - before, {(each.file, each.algorithm) for each in before}
    if contradicting := {each for each in gained if (each.file, each.algorithm) in known}:
        return {each for each in contradicting if each.file != ANY_FILE or before - after}
    upgraded = all(each.algorithm.startswith(_REPLACEABLE) for each in before)
    return set() if before & after or upgraded else gained


def _other_repository(new: Package, olds: Sequence[Package]) -> bool:
    return bool(new.repository and olds) and all(old.repository != new.repository for old in olds)


def _source(new: Package, olds: Sequence[Package], declared: Declared) -> Iterator[Sign]:
    """Reports a package that comes from another repository, URL or folder than before."""
    kind, address = new.source
    places = {repository_of(old.source.address) for old in olds if old.source.kind == "remote"}
    if kind == "remote" and (place := repository_of(address)) not in places:
        what = text("{name} comes from {place}, and not from a registry.", name=new.name, place=place)
        host = host_of(address)
        if declared.has_place(place):
            yield Sign(lockfiles.NEW_SOURCE, new, what, certain=False, host=host)
        elif any(old.source.kind == "registry" for old in olds):
            yield Sign(lockfiles.NEW_SOURCE, new, what, address)
        else:  # It may simply have moved, or be a new dependency of another package.
            yield Sign(
                lockfiles.NEW_SOURCE, new, what, certain=False, host=host if host in lockfiles.CODE_HOSTS else ""
            )
    elif kind == "local" and olds and all(old.source.kind != "local" for old in olds):
        yield Sign(lockfiles.NEW_SOURCE, new, text("{name} now comes from a local path.", name=new.name), certain=False)
    elif _other_repository(new, olds):
        what = text("{name} now comes from {place}.", name=new.name, place=new.repository)
        yield Sign(lockfiles.NEW_SOURCE, new, what, certain=False)


def _registry(
    new: Package, olds: Sequence[Package], hosts: set[str], lock: LockChange, declared: Declared, is_host_certain: bool
) -> Iterator[Sign]:
    """Reports a move to another registry, and a registry that is not among the `hosts` of the old file."""

    def registry(url: str) -> str:
        return "" if is_public_registry(url, lock.ecosystem) else host_of(url)

    host, named = host_of(new.source.address), {registry(url): url for url in _addresses(new)}
    unknown = named.keys() - hosts - {""}
    # A file that names no registry uses those of the settings.
    expected = unknown & declared.hosts if host else declared.registries
    if host in lockfiles.CODE_HOSTS and not new.repository:
        expected |= unknown
    if not is_host_certain:
        expected |= unknown - lockfiles.CODE_HOSTS
    for each in sorted(expected - lockfiles.PUBLIC_HOSTS):
        what = text("Packages can now come from {host}.", host=each)
        yield Sign(lockfiles.NEW_HOST, new, what, certain=False, host=each)
    # The `lockfiles` analyzer reports the others, if it sees the old version of a lock file.
    if lock.before and (lock.file.status == "added" or not is_lock_file(lock.file.path)):
        for each in sorted(unknown - expected) if is_host_certain else ():
            hosts.add(each)
            yield Sign(lockfiles.NEW_HOST, new, text("It did not name {host} before.", host=each), named[each])
        if registry(new.source.address):
            return
    before = {registry(old.source.address) for old in olds if old.source.kind == "registry" and old.source.address}
    is_moved = host and before and registry(new.source.address) not in before
    if is_moved and (host in hosts or host in lockfiles.PUBLIC_HOSTS | lockfiles.CODE_HOSTS):
        what = text("{name} now comes from {place}.", name=new.name, place=host)
        if host in declared.hosts:
            yield Sign(lockfiles.NEW_SOURCE, new, what, certain=False, host=host)
        else:
            yield Sign(lockfiles.NEW_SOURCE, new, what, new.source.address)


def _install_script(new: Package, olds: Sequence[Package], *, certain: bool) -> Iterator[Sign]:
    if not new.install_script or new.source.kind == "local" or any(old.install_script is not False for old in olds):
        return
    if olds:
        what = text(
            "{name} {version} runs code when it is installed, and did not before.", name=new.name, version=new.version
        )
        yield Sign(lockfiles.INSTALL_SCRIPT, new, what, certain=certain)
    else:
        what = text("{name} is new, and runs code when it is installed.", name=new.name)
        yield Sign(lockfiles.INSTALL_SCRIPT, new, what, certain=False)
