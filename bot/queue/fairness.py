"""Whose turn it is. DBOS picks among waiting lanes at random, which a repository with a thousand would always win."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from bot.queue.inbox import InboxRow
from bot.queue.queued_job import is_urgent, repository_of


def admit(waiting: Iterable[InboxRow], busy: Iterable[str], slots: int) -> list[InboxRow]:
    """Which entries go to the queue now, given the lanes that are there already.

    Each free slot goes to the repository that has the fewest, and no repository gets the last eighth of them,
    so a newcomer starts at once. An entry for a busy lane needs no slot: it takes over that of the job before it.
    Nor does an urgent one.
    """
    lanes = {lane for lane in busy if not is_urgent(lane)}
    held = Counter(map(repository_of, lanes))
    admitted: list[InboxRow] = []
    lines: defaultdict[str, deque[InboxRow]] = defaultdict(deque)
    for entry in waiting:
        (admitted if is_urgent(entry.lane) else lines[repository_of(entry.lane)]).append(entry)

    while len(lanes) < slots and (hungry := [name for name in lines if held[name] < slots - slots // 8]):
        repository = min(hungry, key=lambda name: (held[name], lines[name][0].position))
        entry = lines[repository].popleft()
        admitted.append(entry)
        held[repository] += entry.lane not in lanes
        lanes.add(entry.lane)
        if not lines[repository]:
            del lines[repository]
    return admitted + [entry for line in lines.values() for entry in line if entry.lane in lanes]
