"""What diffjury remembers, on SQLite or PostgreSQL."""
