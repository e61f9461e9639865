"""A durable job queue on DBOS.

The receiver stores a job in the inbox (`inbox.py`). When it is due and `fairness.py` gives it a turn, it moves to
DBOS's queue (`queue.py`), and a worker runs it (`worker.py`). `retries.py` says when it runs again.
"""
