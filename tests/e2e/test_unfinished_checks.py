"""No check is left in progress when the App loses a repository in mid-review and gets it back."""

import math
import time

from bot.service.maintenance import Maintenance
from bot.service.runtime import Runtime
from tests.e2e.samples import BROKEN, FLAW, PATH, reviewers_asked, unfinished
from tests.fakes.github import Fault
from tests.fakes.product import wait_for
from tests.fakes.scenario import ACCOUNTS


def under_review(scenario):
    scenario.model.flaws.append(FLAW)
    scenario.model.gate.clear()
    pull = scenario.open({PATH: BROKEN})
    wait_for(lambda: len(reviewers_asked(scenario)) == 2 and pull.checks, "the review to be under way")
    return pull


def transfer(scenario):
    """Moves the repository to another account that has the App. The old installation's tokens stop working."""
    repository, github = scenario.repository, scenario.github
    old, new = repository.installation, github.repository(next(ACCOUNTS), "blog").installation
    github.expire_tokens(old)
    repository.installation, new.repositories[repository.name] = new, old.repositories.pop(repository.name)


def tell(scenario, event, action):
    scenario.send(event, {"action": action, "installation": {"id": scenario.repository.installation.id}})


def sweep(scenario, **settings):
    """Runs the periodic task as another worker of the same service would."""
    runtime = Runtime(scenario.github.settings(data_dir=scenario.server.env["DIFFJURY_DATA_DIR"], **settings))
    try:
        Maintenance(runtime, time.time).finish_checks()
    finally:
        runtime.close()
    scenario.settle()


def assert_finished(scenario, pull):
    assert scenario.conclusion(pull) == "failure"
    scenario.settle()
    assert (len(pull.checks), len(pull.reviews), unfinished(scenario)) == (1, 1, [])
    assert len(reviewers_asked(scenario)) == 2


def test_a_review_is_finished_when_a_suspension_is_lifted(scenario):
    pull = under_review(scenario)
    scenario.fail("", 403, message="This installation has been suspended", times=math.inf)
    scenario.model.gate.set()
    wait_for(lambda: any(call.status == 403 for call in scenario.repository.installation.calls), "a refusal")
    assert not pull.conclusions
    scenario.repository.installation.faults.clear()
    tell(scenario, "installation", "unsuspend")
    assert_finished(scenario, pull)


def test_a_check_that_could_not_be_completed_is_completed_when_the_permission_is_back(scenario):
    pull = under_review(scenario)
    scenario.repository.installation.faults.append(Fault("PATCH .*/check-runs/", 403, times=math.inf))
    scenario.model.gate.set()
    scenario.settle()
    assert unfinished(scenario)
    scenario.repository.installation.faults.clear()
    tell(scenario, "installation", "new_permissions_accepted")
    assert_finished(scenario, pull)


def test_a_review_follows_its_repository_to_a_new_owner(scenario):
    pull = under_review(scenario)
    transfer(scenario)
    scenario.model.gate.set()
    scenario.settle()
    tell(scenario, "installation_repositories", "added")
    assert_finished(scenario, pull)


def test_the_periodic_sweep_needs_no_webhook_and_serves_only_allowed_owners(scenario):
    pull, first_owner = under_review(scenario), scenario.repository.owner
    transfer(scenario)
    scenario.model.gate.set()
    scenario.settle()
    sweep(scenario, allowed_owners=[first_owner])
    assert not pull.conclusions
    sweep(scenario)
    assert_finished(scenario, pull)
