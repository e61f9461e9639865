"""What is measured of one reviewer. The same code measures both."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from statistics import median

from benchmarks.common.reviewers import Reviewer
from benchmarks.common.testbed import Timing, open_pulls, testbed
from benchmarks.peer.environments import installed_mb
from tests.fakes.model import Call

Figures = dict[tuple[str, int | None], float]
"""By the name of the measure and the number of files, where that matters."""
Tokenizer = Callable[[Sequence[Call]], int]

SIZES = (3, 30, 300)
BURST, BURST_SIZE = 200, 3
WARM_UP = 4
"""Reviews that are opened together and not timed, so that each process of a server has done one."""
SETTLING_SECONDS = 10


def reviews(reviewer: Reviewer, sizes: Sequence[int], runs: int, tokens: Tokenizer | None) -> Figures:
    """One pull request at a time. Times are medians, and counts are the worst of the runs."""
    figures: Figures = {}
    with testbed(reviewer) as on:
        people = on.repository("shop")
        figures["first calls", None] = on.review(open_pulls(people, 1, sizes[0])).api_calls
        on.review(open_pulls(people, WARM_UP, sizes[0]))
        for size in sizes:
            timings = [_logged(on.review(open_pulls(people, 1, size)), f"{size} files") for _ in range(runs)]
            figures |= {
                ("seconds", size): median(each.seconds for each in timings),
                ("overhead", size): median(each.seconds / each.model_seconds for each in timings),
                ("calls", size): max(each.api_calls for each in timings),
                ("read", size): min(each.files_read for each in timings),
            }
            if tokens:
                figures["tokens", size] = tokens(timings[0].calls) / timings[0].files_read
    return figures


def tokens_for_each_file(reviewer: Reviewer, sizes: Sequence[int], tokens: Tokenizer) -> dict[int, float]:
    with testbed(reviewer) as on:
        people = on.repository("shop")
        timings = {size: _logged(on.review(open_pulls(people, 1, size)), f"{size} files") for size in sizes}
    return {size: tokens(timing.calls) / timing.files_read for size, timing in timings.items()}


def burst(reviewer: Reviewer) -> Figures:
    with testbed(reviewer) as on:
        people = on.repository("shop")
        on.review(open_pulls(people, WARM_UP, BURST_SIZE))
        timing = _logged(on.review(open_pulls(people, BURST, BURST_SIZE)), f"{BURST} pull requests")
    waits = sorted(timing.acknowledgements)
    return {
        ("p99", None): waits[math.ceil(0.99 * len(waits)) - 1],
        ("slowest", None): waits[-1],
        ("burst", None): timing.seconds,
    }


def footprint(reviewer: Reviewer, runs: int) -> Figures:
    """Memory is read before any review, and again after some, since a program may import much only when it must."""
    with testbed(reviewer) as on:
        time.sleep(SETTLING_SECONDS)
        fresh = on.server.pss_mb()
        on.review(open_pulls(on.repository("shop"), WARM_UP, BURST_SIZE))
        time.sleep(SETTLING_SECONDS)
        used = on.server.pss_mb()

        def start() -> float:
            began = time.monotonic()
            subprocess.run([reviewer.program, "--help"], env=on.env, cwd=on.folder, capture_output=True, check=True)
            return time.monotonic() - began

        return {
            ("memory", None): fresh,
            ("used memory", None): used,
            ("installed", None): installed_mb(reviewer.program.parent),
            ("start", None): median(start() for _ in range(runs)),
        }


def _logged(timing: Timing, what: str) -> Timing:
    print(f"  {what}: {timing}", file=sys.stderr)
    return timing
