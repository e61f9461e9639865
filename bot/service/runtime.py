"""Builds the objects that one process shares: database, settings, queue, metrics and caches."""

import threading

from agents.llm import ModelServer
from agents.retrieval import ParseCache
from bot.diffs import GitCache
from bot.github import App
from bot.monitoring.metrics import Metrics
from bot.pulls.context import Services
from bot.queue.inbox import Inbox, WakeupPipe
from bot.queue.queue import Queue
from bot.service.live_settings import LiveSettings, has_app
from bot.store.database import Database, database_url
from bot.store.model_seen import remember_model
from bot.store.summaries import summarise_missing
from bot.store.vault import Vault
from config.settings import Settings

WEB_CONNECT_TIMEOUT, START_CONNECT_TIMEOUT, JOB_CONNECT_TIMEOUT = 0, 10, 30
"""Seconds to wait for a database that refuses connections. A request fails at once; a job waits out a restart."""


def prepare(settings: Settings) -> None:
    """Creates or upgrades all storage, and leaves no connection open for a fork to inherit."""
    Database.open(settings, START_CONNECT_TIMEOUT).close()
    runtime = Runtime(settings)
    try:
        if runtime.live.now().has_model:  # raises if the encryption key is wrong
            remember_model(runtime.database)
        summarise_missing(runtime.database)
        runtime.inbox.create()
        runtime.queue.create(settings.worker_concurrency)
    finally:
        runtime.close()


class Runtime:
    """One process's shared objects. Creating it opens no connection. Call `prepare` first, once for all processes."""

    def __init__(
        self, environment: Settings, connect_timeout: float = JOB_CONNECT_TIMEOUT, wakeup: WakeupPipe | None = None
    ) -> None:
        self.database = Database(database_url(environment), connect_timeout)
        self.vault = Vault(self.database, environment)
        self.live = LiveSettings(environment, self.vault)
        self.inbox = Inbox(self.database, wakeup or WakeupPipe())
        self.queue = Queue(self.database, self.inbox)
        self.metrics = Metrics(self.database)
        self.git = GitCache(environment.data_dir / "git", environment.git_cache_mb)
        self._parse_cache = ParseCache()
        self._services: Services | None = None
        self._building = threading.Lock()

    def settings(self) -> Settings:
        """The settings as they are now. Ask again for each request and job, rather than keeping them."""
        return self.live.recent()

    def has_app(self) -> bool:
        return has_app(self.settings())

    def services(self) -> Services:
        """What jobs use. Needs an App. It is rebuilt when the settings change; running jobs keep the old one."""
        settings = self.live.now()
        with self._building:
            if self._services is None or self._services.settings != settings:
                models = ModelServer(settings) if settings.has_model else None
                if models:
                    remember_model(self.database)
                self._services = Services(
                    settings, self.database, self.metrics, App(settings), models, self.git, self._parse_cache
                )
            return self._services

    def close(self) -> None:
        self.inbox.close()
        self.database.close()
