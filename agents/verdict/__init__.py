"""Decides the verdict, with pure functions of the facts, the config and people's decisions. Start at `decision.py`."""
