"""The retry policy for jobs: when one runs again, and when diffjury stops trying.

Nothing sleeps. A retry is a new job with a delay, so it holds no thread and blocks no other job while it waits.

| Why it runs again | Counted in | Pauses | In the end |
|---|---|---|---|
| GitHub is down or lags | `Job.attempt` | `waiting_pause` | The error counts as a crash |
| The job raised, or its process died | `QueuedJob.crashes` | `crash_pause` | People are told, and the job fails |
| The model failed, so the review is held | `ReviewPull.retries` | `review_pause` | The review stays held |

The causes are counted apart, so that a long outage of GitHub does not use up the tries that a crash gets.
"""

import random

MAX_ATTEMPTS = 50
"""Enough to outlast an outage of six hours."""
MAX_LAG_ATTEMPTS = 9
"""While GitHub still shows the commit from before a push. About four minutes."""
MAX_CRASHES = 5
MAX_DEATHS = 3
"""How many times in a row a job restarts at once because its process died. Each death counts as a crash."""
MAX_RERUNS = 50
"""The limit on `QueuedJob.reruns`, for a job that cannot even report its failure. About a day."""
MAX_REVIEW_RETRIES = 6


def backoff(tries: int, *, first: float, factor: float = 2, longest: float) -> float:
    """Seconds to wait: `first` when `tries` is 0, then `factor` times more for each try, up to `longest`."""
    return min(first * factor ** min(tries, 100), longest)


def waiting_pause(attempt: int) -> float:
    """Seconds until a job that waits for GitHub, or for another job, looks again."""
    return backoff(attempt, first=0.5, longest=600)


def crash_pause(crashes: int, retry_seconds: float) -> float:
    """Seconds until a crashed job runs again. By default about 2, 6, 18 and 54, and at most about half an hour.

    The random part separates a job that kills its process from the jobs that were running beside it.
    """
    pause = backoff(crashes - 1, first=retry_seconds / 30, factor=3, longest=retry_seconds * 30)
    return pause * random.uniform(0.5, 1.5)


def review_pause(retry_after: float | None, retries: int, retry_seconds: float) -> float | None:
    """Seconds until a held review is tried again, or None if it is not.

    `retry_after` is None if the cause is permanent. A cause that names a longer wait than any pause, as a spent daily
    budget does, is waited for even after the last retry.
    """
    if retry_after is None:
        return None
    pause = backoff(retries, first=retry_seconds, longest=retry_seconds * 2**MAX_REVIEW_RETRIES)
    return max(pause, retry_after) if retries < MAX_REVIEW_RETRIES or retry_after > pause else None
