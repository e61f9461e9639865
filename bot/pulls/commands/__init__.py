"""The `/review` comment commands."""
