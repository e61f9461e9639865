"""Shares the workers fairly between repositories.

DBOS picks at random among the waiting ordering keys, so a repository with a thousand of them would nearly always win.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from bot.queue.inbox import InboxRow, is_urgent, repository_of


def admit(waiting: Iterable[InboxRow], busy: Iterable[str], slots: int) -> list[InboxRow]:
    """Chooses the rows that move to DBOS's queue now. `busy` lists the partitions that have a job there already.

    Each free slot goes to the repository that has the fewest. No repository gets the last eighth of the slots, so
    another one can start at once. A row needs no slot if it is urgent, or if its partition has one already.
    """
    partitions = {partition for partition in busy if not is_urgent(partition)}
    used = Counter(map(repository_of, partitions))
    admitted: list[InboxRow] = []
    by_repository: defaultdict[str, deque[InboxRow]] = defaultdict(deque)
    for row in waiting:
        (admitted if is_urgent(row.partition) else by_repository[repository_of(row.partition)]).append(row)

    while len(partitions) < slots and (eligible := [name for name in by_repository if used[name] < slots - slots // 8]):
        repository = min(eligible, key=lambda name: (used[name], by_repository[name][0].position))
        row = by_repository[repository].popleft()
        admitted.append(row)
        used[repository] += row.partition not in partitions
        partitions.add(row.partition)
        if not by_repository[repository]:
            del by_repository[repository]
    return admitted + [row for rows in by_repository.values() for row in rows if row.partition in partitions]
