from tests.databases import database, stored_settings  # noqa: F401
