"""Small changes, and the flaws that the fake model sees in them."""

import re

from tests.fakes.github import BOT
from tests.fakes.model import Flaw

PATH = "shipping/rates.py"
SOUND = "def postage(grams, rate):\n    kilos = grams / 1000\n    return round(kilos * rate, 2)\n"
BROKEN = SOUND.replace("grams / 1000", "grams * 1000")
MOVED = '"""What a parcel costs."""\n\n\n' + BROKEN
FLAW = Flaw(PATH, 2, "kilos = grams * 1000", "Grams are multiplied instead of divided")

OTHER_PATH = "shipping/zones.py"
OTHER_SOUND = "def zone(country, zones):\n    found = zones.get(country, 0)\n    return found + 1\n"
OTHER_BROKEN = OTHER_SOUND.replace("get(country, 0)", "get(country)")
OTHER_FLAW = Flaw(OTHER_PATH, 2, "found = zones.get(country)", "An unknown country crashes")


def blocked(scenario, files=None, **fields):
    scenario.model.flaws += [FLAW, OTHER_FLAW]
    pull = scenario.open(files or {PATH: BROKEN}, **fields)
    assert scenario.conclusion(pull) == "failure"
    return pull


def approved(scenario, **fields):
    scenario.model.flaws += [FLAW, OTHER_FLAW]
    pull = scenario.open({PATH: SOUND}, **fields)
    assert scenario.conclusion(pull) == "success"
    return pull


def held(scenario):
    pull = scenario.open({PATH: SOUND}, fork=True, author="stranger")
    assert scenario.conclusion(pull) == "action_required"
    return pull


def id_of(thread):
    return re.findall(r"\b[0-9a-f]{6}\b", thread.shown)[-1]


def answers(pull):
    """The bot's comments other than the summary."""
    return [c.shown for c in pull.comments if c.author == BOT and c not in pull.summaries]


def reviewers_asked(scenario):
    return scenario.model.of("quality") + scenario.model.of("security")


def unfinished(scenario):
    return [check for check in scenario.repository.checks if check.status != "completed"]
