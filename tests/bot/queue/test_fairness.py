from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.queue.fairness import admit
from bot.queue.inbox import InboxRow


def lane(repository, number):
    return f"1/{repository}/pull-{number}/"


def waiting(*lanes):
    return [InboxRow(position, f"{key}{position}", key, "{}") for position, key in enumerate(lanes)]


def test_a_flood_leaves_room_for_a_newcomer():
    flood = admit(waiting(*(lane("busy", n) for n in range(100))), [], 32)
    assert len(flood) == 28
    late = waiting(*(lane("busy", n) for n in range(28, 100)), lane("quiet", 1))
    assert [entry.lane for entry in admit(late, [entry.lane for entry in flood], 32)] == [lane("quiet", 1)]


def test_a_free_slot_goes_to_the_repository_with_the_fewest():
    busy = [lane("a", 1), lane("a", 2), lane("b", 1)]
    assert [entry.lane for entry in admit(waiting(lane("a", 3), lane("b", 2)), busy, 4)] == [lane("b", 2)]


def test_a_single_slot_is_used():
    assert len(admit(waiting(lane("a", 1), lane("a", 2)), [], 1)) == 1


lanes = st.builds(lane, st.sampled_from("abc"), st.integers(0, 12))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(lanes, max_size=40), st.sets(lanes, max_size=8), st.integers(8, 20))
def test_no_job_overtakes_its_lane_and_no_slot_is_overfilled_or_wasted(keys, busy, slots):
    entries = waiting(*keys)
    admitted = admit(entries, busy, slots)
    taken = busy | {entry.lane for entry in admitted}
    left = [entry for entry in entries if entry not in admitted]
    held = Counter(key.split("/")[1] for key in taken)

    assert len(admitted) == len(set(admitted))
    assert len(taken) <= slots
    assert not any(entry.lane in taken for entry in left)
    assert len(taken) == slots or all(held[entry.lane.split("/")[1]] >= slots - slots // 8 for entry in left)
