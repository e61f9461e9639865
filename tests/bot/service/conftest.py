from tests.bot.queue.queues import runtime, script  # noqa: F401
from tests.databases import database, stored_settings  # noqa: F401
