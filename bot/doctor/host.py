"""Checks this machine: the variables, git, the linters, the data folder and the database. Changes nothing."""

import difflib
import os
import re
import shutil
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from pydantic import ValidationError

from agents.files.linter_process import OPTIONAL, ProgramFailed, locate, run
from bot.diffs.git.command import Git, GitError
from bot.diffs.source import MB
from bot.doctor.result import Diagnosis, ok, problem, skipped, warning
from bot.github import App, Installation
from bot.queue.heartbeat import live_workers
from bot.service.live_settings import conflicts, overlay
from bot.store import migrations
from bot.store.access_tokens import LONG_TOKEN
from bot.store.database import Database, database_url
from bot.store.tables import vault, workers
from bot.store.vault import CannotDecrypt, Vault
from config.settings import Settings, SettingsError, variable


def unknown_variables(names: Iterable[str]) -> Iterator[Diagnosis]:
    """Warns of misspelt settings. Other programs use GITHUB_ and OPENAI_ too, so there only near matches count."""
    known, given = {variable(field) for field in Settings.model_fields}, {name.upper() for name in names}
    for name in sorted(given - known):
        ours = name.startswith("DIFFJURY_")
        nearest = difflib.get_close_matches(name, known if ours else known - given, 1, 0.75 if ours else 0.9)
        if nearest or ours:
            remedy = f"Did you mean {nearest[0]}?" if nearest else "Remove it. docs/configuration.md lists them all."
            yield warning("settings", f"{name} is set, but is not a setting.", remedy)


def invalid_settings(error: SettingsError) -> Iterator[Diagnosis]:
    for cause in str(error).splitlines():
        yield problem("settings", cause, "Correct the variable: diffjury cannot start with this value.")
    yield skipped("the rest", "Everything else needs the settings.")


def admin_token(settings: Settings) -> Iterator[Diagnosis]:
    if settings.admin_token and len(settings.admin_token.get_secret_value()) < LONG_TOKEN:
        found = "DIFFJURY_ADMIN_TOKEN is short, so ten wrong guesses by anyone lock the sign-in for a minute."
        yield warning("settings", found, f"Use {LONG_TOKEN} random characters or more: openssl rand -hex 32")


MIN_GIT_VERSION = (2, 31)
"""The first version that reads config from the environment, which is how it is given a token."""
LINTERS = ("ruff", "shellcheck", "zizmor")
NO_GIT = "Until then, reviews see only the changed lines."


def programs() -> Generator[Diagnosis, None, None]:
    yield _git()
    absent = [name for name in OPTIONAL if not locate(name)]
    if broken := [name for name in LINTERS if name not in absent and not _runs(name)]:
        remedy = "Install diffjury again with pip, dependencies included. Until then, files that need them are held."
        yield problem("linters", f"These do not run: {', '.join(broken)}.", remedy)
    elif absent:
        remedy = (
            "Install it with the system's package manager. Until then, reviews name the files that it did not check."
        )
        yield warning("linters", f"{', '.join(absent)} is not installed. pip has none for some machines.", remedy)
    else:
        yield ok("linters", f"{', '.join(LINTERS)} run.")


def _git() -> Diagnosis:
    oldest = ".".join(map(str, MIN_GIT_VERSION))
    remedy = f"Install git {oldest} or later, on the service's PATH. {NO_GIT}"
    try:
        output = Git.isolated(Path("/")).line("version")
    except GitError as error:
        return problem("git", f"{error}.", remedy)
    if tuple(map(int, re.findall(r"\d+", output)[:2])) < MIN_GIT_VERSION:
        return problem("git", f"{output} is too old.", remedy)
    return ok("git", f"{output}.")


def _runs(name: str) -> bool:
    try:
        run(name, ["--version"])
    except ProgramFailed:
        return False
    return True


def fetching(
    github: App, installations: Sequence[Installation], settings: Settings
) -> Generator[Diagnosis, None, None]:
    """Checks that git can reach GitHub. git has its own proxy and certificate settings, apart from the API's."""
    candidates = (github.any_repository(each.id) for each in installations if "contents" in each.permissions)
    if not (found := next(filter(None, candidates), None)):
        yield skipped("fetching", "The App has access to no repository yet.")
        return
    name, token = found
    url = settings.clone_url(name)
    try:
        with TemporaryDirectory() as folder:
            Git.isolated(Path(folder)).for_remote(url, token).run("ls-remote", "--", url, "HEAD")
    except GitError as error:
        remedy = f"Let git reach {settings.github_web_url}: it uses HTTPS_PROXY and GIT_SSL_CAINFO. {NO_GIT}"
        yield problem("fetching", f"git cannot read {name}: {error}", remedy)
    else:
        yield ok("fetching", f"git can read {name}.")


MIN_FREE_MB = 100
URL_FORM = "Write postgresql://user:password@host/database, with any @ or / in the password as %40 or %2F."


@dataclass
class Storage:
    settings: Settings
    """The effective settings: those stored by /setup, overridden by the environment."""
    results: list[Diagnosis] = field(default_factory=list)

    @property
    def is_readable(self) -> bool:
        """Whether everything that /setup may have stored is known."""
        return not any(each.status == "problem" and each.topic in ("database", "settings") for each in self.results)


def inspect_storage(environment: Settings) -> Storage:
    found = Storage(environment, [_folder(environment)])
    try:
        url = database_url(environment)
        if "@" in (url.host or "") + (url.database or "") and url.get_backend_name() != "sqlite":
            raise sa.exc.ArgumentError  # the driver would quote the rest of the password, as a host
        found.results += _database(url, found)
    except sa.exc.ArgumentError:
        found.results.append(problem("database", "DIFFJURY_DATABASE_URL cannot be read.", URL_FORM))
    return found


def _folder(settings: Settings) -> Diagnosis:
    folder = settings.data_dir.absolute()
    try:
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        TemporaryFile(dir=nearest).close()
        free, status = shutil.disk_usage(nearest).free // MB, nearest.stat()
    except OSError as error:
        remedy = "Set DIFFJURY_DATA_DIR to a folder on a local disk that belongs to the service's user."
        return problem("data folder", f"{folder} cannot be written to: {error.strerror}.", remedy)
    if free < MIN_FREE_MB:
        return problem("data folder", f"The disk of {folder} has {free} MB free.", "Make room; git/ can be deleted.")
    if nearest != folder:
        return ok("data folder", f"{folder} does not exist yet, and can be created.")
    if status.st_mode & 0o007:
        return warning("data folder", f"{folder} holds source code, and is open to all users.", "Give it mode 700.")
    if status.st_uid != os.geteuid():
        return warning("data folder", f"{folder} belongs to another user.", "Run the doctor as the service's user.")
    return ok("data folder", f"{folder} can be written to, and has {free:,} MB free.")


def _database(url: sa.URL, found: Storage) -> Iterator[Diagnosis]:
    database = Database(url, connect_timeout=0)
    try:
        if database.is_sqlite and not Path(url.database or "").exists():
            yield _missing_file(Path(url.database or ""), found.settings)
            return
        yield from _contents(database, found)
    except (sa.exc.DBAPIError, OSError) as error:
        output = str(error.orig if isinstance(error, sa.exc.DBAPIError) else error).partition("\n")[0]
        remedy = (
            "The service's user must be able to write the file and its folder. If it is damaged, restore a back-up."
            if database.is_sqlite
            else "Check that the server is up, and that DIFFJURY_DATABASE_URL names a user who owns the database."
        )
        yield problem("database", f"It cannot be used: {output}", remedy)
    finally:
        database.close()


def _missing_file(file: Path, settings: Settings) -> Diagnosis:
    if file.parent != settings.data_dir.resolve() and not os.access(file.parent, os.W_OK):
        return problem("database", f"{file} cannot be created.", "Create its folder, or unset DIFFJURY_DATABASE_URL.")
    return _never_started(str(file))


def _never_started(where: str) -> Diagnosis:
    remedy = "Start diffjury serve. If it is running, give the doctor the same settings and user."
    return warning("database", f"The service has never run with {where}.", remedy)


def _contents(database: Database, found: Storage) -> Iterator[Diagnosis]:
    with database.read() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
        tables = sa.inspect(connection).get_table_names()
        may_create = database.is_sqlite or connection.scalar(_MAY_CREATE)
    scripts = ScriptDirectory(Path(migrations.__file__).parent)
    if not may_create:
        remedy = "Name the primary server, and run ALTER DATABASE ... OWNER TO ... for diffjury's user."
        yield problem("database", "It is read-only, or its user may not create schemas and tables.", remedy)
    elif revision is None:
        yield _never_started("this database")
    elif revision not in {script.revision for script in scripts.walk_revisions()}:
        yield problem("database", "It was written by a newer diffjury.", "Upgrade diffjury, or restore a back-up.")
    else:
        database.execute(workers.delete().where(sa.false()))  # needs write access, but deletes nothing
        behind = "" if revision == scripts.get_current_head() else " The next start will upgrade its schema."
        yield ok("database", f"{'SQLite' if database.is_sqlite else 'PostgreSQL'} is writable.{behind}")
        yield running_workers(database, found.settings)
        if vault.name in tables:
            yield from _stored_settings(database, found)


_MAY_CREATE = sa.text(
    "SELECT has_database_privilege(current_database(), 'CREATE') AND has_schema_privilege(current_schema(), 'CREATE')"
    " AND current_setting('transaction_read_only') = 'off'"
)


def running_workers(database: Database, settings: Settings) -> Diagnosis:
    if live := live_workers(database, settings.worker_expiry):
        return ok("workers", f"{live} running.")
    return warning("workers", "None is running, so nothing is being reviewed.", "Start diffjury serve.")


def _stored_settings(database: Database, found: Storage) -> Iterator[Diagnosis]:
    environment = found.settings
    try:
        stored = Vault(database, environment).read()
        found.settings = overlay(environment, stored)
    except CannotDecrypt as error:
        what, _, remedy = str(error).partition(". ")
        yield problem("settings", f"{what}.", remedy)
    except ValidationError:
        yield problem("settings", "What /setup stored is not valid for this version.", "Save it again at /setup.")
    else:
        if from_setup := [name for name, value in found.settings if value != getattr(environment, name)]:
            yield ok("settings", f"{len(from_setup)} come from /setup.")
        yield from (warning("settings", *conflict) for conflict in conflicts(environment, stored))
