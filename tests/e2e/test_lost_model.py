"""A service whose model settings have gone holds its reviews, unless the operator says that this is meant."""

from contextlib import closing

import pytest

from bot.service.runtime import Runtime
from tests.databases import prepare_quickly
from tests.e2e.samples import PATH, SOUND

NO_MODEL = {"openai_base_url": None, "openai_api_key": None}


@pytest.fixture
def review_after_restart(in_process, monkeypatch, tmp_path):
    """Starts the service on one data folder with changed settings, and has it review a sound change."""

    def review(**changes):
        settings = in_process.settings.model_copy(update={"data_dir": tmp_path / "data", **changes})
        prepare_quickly(settings)
        with closing(Runtime(settings)) as runtime:
            monkeypatch.setattr(in_process, "services", runtime.services())
            pull = in_process.people().open({PATH: SOUND})
            in_process.drain()
        return pull

    return review


def test_lost_settings_hold_until_they_are_back_or_given_up(review_after_restart):
    assert review_after_restart(**NO_MODEL).conclusions == ["neutral"]
    assert review_after_restart().conclusions == ["success"]
    held = review_after_restart(**NO_MODEL)
    assert held.conclusions == ["action_required"] and "DIFFJURY_ALLOW_NO_MODEL" in held.said
    assert review_after_restart(**NO_MODEL, allow_no_model=True).conclusions == ["neutral"]
    assert review_after_restart().conclusions == ["success"]
