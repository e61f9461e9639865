"""What one process holds, and the one place where it learns its settings."""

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
from bot.store.vault import Vault
from config.settings import Settings

WEB_CONNECT_TIMEOUT, START_CONNECT_TIMEOUT, JOB_CONNECT_TIMEOUT = 0, 10, 30
"""Seconds to wait for a database that refuses connections: a request is answered at once, a job sits out a restart."""


def prepare(settings: Settings) -> None:
    """Creates or upgrades all storage, and leaves no connection open for a fork to inherit."""
    Database.open(settings, START_CONNECT_TIMEOUT).close()
    runtime = Runtime(settings)
    try:
        if runtime.live.now().has_model:  # a key that does not open the stored settings stops the start here
            remember_model(runtime.database)
        runtime.inbox.create()
        runtime.queue.create(settings.worker_concurrency)
    finally:
        runtime.close()


class Runtime:
    """Building it connects to nothing. Call `prepare` first, once for any number of processes."""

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
        self._index = ParseCache()
        self._services: Services | None = None
        self._building = threading.Lock()

    def settings(self) -> Settings:
        """The settings as they are now. Ask again for each request and job, rather than keeping them."""
        return self.live.recent()

    def has_app(self) -> bool:
        return has_app(self.settings())

    def services(self) -> Services:
        """Needs an App. When the settings change, running jobs finish with the services they have."""
        settings = self.live.now()
        with self._building:
            if self._services is None or self._services.settings != settings:
                models = ModelServer(settings) if settings.has_model else None
                if models:
                    remember_model(self.database)
                self._services = Services(
                    settings, self.database, self.metrics, App(settings), models, self.git, self._index
                )
            return self._services

    def close(self) -> None:
        self.inbox.close()
        self.database.close()
