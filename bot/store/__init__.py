"""Storage, on SQLite or PostgreSQL. `tables.py` defines every table; the other modules query them."""
