from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.queue.fairness import admit
from bot.queue.inbox import InboxRow


def partition(repository, number):
    return f"1/{repository}/pull-{number}/"


def waiting(*partitions):
    return [InboxRow(position, f"{key}{position}", key, "{}") for position, key in enumerate(partitions)]


def test_a_busy_repository_leaves_slots_for_another():
    flood = admit(waiting(*(partition("busy", n) for n in range(100))), [], 32)
    assert len(flood) == 28
    late = waiting(*(partition("busy", n) for n in range(28, 100)), partition("quiet", 1))
    assert [row.partition for row in admit(late, [row.partition for row in flood], 32)] == [partition("quiet", 1)]


def test_a_free_slot_goes_to_the_repository_with_the_fewest():
    busy = [partition("a", 1), partition("a", 2), partition("b", 1)]
    assert [row.partition for row in admit(waiting(partition("a", 3), partition("b", 2)), busy, 4)] == [
        partition("b", 2)
    ]


def test_a_single_slot_is_used():
    assert len(admit(waiting(partition("a", 1), partition("a", 2)), [], 1)) == 1


partitions = st.builds(partition, st.sampled_from("abc"), st.integers(0, 12))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(partitions, max_size=40), st.sets(partitions, max_size=8), st.integers(8, 20))
def test_no_job_overtakes_its_partition_and_no_slot_is_overfilled_or_wasted(keys, busy, slots):
    entries = waiting(*keys)
    admitted = admit(entries, busy, slots)
    taken = busy | {row.partition for row in admitted}
    left = [row for row in entries if row not in admitted]
    held = Counter(key.split("/")[1] for key in taken)

    assert len(admitted) == len(set(admitted))
    assert len(taken) <= slots
    assert not any(row.partition in taken for row in left)
    assert len(taken) == slots or all(held[row.partition.split("/")[1]] >= slots - slots // 8 for row in left)
