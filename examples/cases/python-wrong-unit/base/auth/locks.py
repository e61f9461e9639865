import time

_until = {}


def lock(name, duration):
    """Lock `name` for `duration` milliseconds."""
    _until[name] = time.monotonic() + duration / 1000


def is_locked(name):
    return time.monotonic() < _until.get(name, 0)
