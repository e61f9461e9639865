from types import SimpleNamespace

from bot.store.pull_state import PullState, Stage


def pull(head, open=True):
    return SimpleNamespace(head=head, base_ref="main", open=open, draft=False, title="Add prices", author="author")


def stored(state):
    return PullState.model_validate_json(state.model_dump_json())


def test_a_pull_request_goes_through_each_stage_and_is_stored_in_it():
    state = PullState()
    assert stored(state).stage is Stage.NEW
    state.move_to(pull("a"), head_is_shared=False)
    assert stored(state).stage is Stage.PENDING
    state.start_review("delivery")
    assert stored(state).stage is Stage.REVIEWING
    state.finish(settled=True)
    assert stored(state).stage is Stage.SETTLED
    assert state.is_settled_for(pull("a")) and not state.is_settled_for(pull("b"))
    state.note_base_change("a")
    assert stored(state).stage is Stage.PENDING
    state.move_to(pull("a", open=False), head_is_shared=False)
    state.finish(settled=True)
    assert stored(state).stage is Stage.CLOSED


def test_the_later_of_pause_and_resume_wins_in_either_order():
    state = PullState()
    assert state.set_paused(True, at=20)
    assert not state.set_paused(False, at=10)
    assert state.paused
