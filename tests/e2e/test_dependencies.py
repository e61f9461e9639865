"""What the author of a change to dependencies sees. Packages and advisories here are made up."""

import json

import pytest

from tests.fakes.github import Advisory
from tests.fakes.locks import npm_lock

LOCK, CI, BOT = "package-lock.json", ".github/workflows/ci.yml", "dependabot[bot]"
FLAW = Advisory("GHSA-aaaa-bbbb-cccc", "pad", {">= 1.1.0, < 1.4.2": "1.4.2", ">= 2.0.0, < 2.0.3": "2.0.3"}, cve="CVE-1")
WORKFLOW = "on: push\npermissions: {}\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: %s\n"


@pytest.fixture
def people(in_process):
    people = in_process.people()
    people.repository.installation.advisories.append(FLAW)
    return people


@pytest.fixture
def change(in_process, people):
    """Opens a pull request that turns the files `before` into `after`, and returns it once it is reviewed."""

    def run(before, after, config=None, **fields):
        people.on_main(before | ({".diffjury.yml": json.dumps({"dependencies": config})} if config else {}))
        pull = people.open(after, **fields)
        in_process.drain()
        return pull

    return run


@pytest.fixture
def bump(change):
    return lambda old, new, **how: change({LOCK: npm_lock(pad=old)}, {LOCK: npm_lock(pad=new)}, **how)


def conclusion(pull):
    return pull.checks[-1].conclusion


def test_a_clean_bump_is_approved_with_no_model_call(in_process, change):
    def files(version):
        return {
            LOCK: npm_lock(pad=version),
            "package.json": json.dumps({"dependencies": {"pad": f"^{version}"}}, indent=2),
        }

    pull = change(files("1.0.0"), files("3.0.0"), author=BOT)
    assert (conclusion(pull), pull.standing, in_process.model.calls) == ("success", "APPROVED", [])
    assert "| `pad` | raised, major | `1.0.0` | `3.0.0` |" in pull.summaries[0].shown


def test_the_agents_get_the_table_and_not_the_lock_file(in_process, change):
    change({LOCK: npm_lock(pad="1.0.0")}, {LOCK: npm_lock(pad="3.0.0"), "app.js": "pad(1)\n"})
    [call] = in_process.model.of("quality")
    assert "pad: raised, major, 1.0.0 to 3.0.0" in call.prompt and "sha512" not in call.prompt


def test_a_new_advisory_blocks_on_the_packages_line_until_it_is_fixed(in_process, people, bump):
    pull = bump("1.0.0", "2.0.1")
    [thread] = pull.threads
    assert conclusion(pull) == "failure" and FLAW.id in thread.shown and "fixed in 2.0.3" in thread.shown
    assert npm_lock(pad="2.0.1").split("\n")[thread.line - 1].strip() == '"version": "2.0.1",'
    people.push(pull, {LOCK: npm_lock(pad="2.0.3")})
    in_process.drain()
    assert conclusion(pull) == "success" and "1 fixed" in pull.summaries[0].shown


def test_dismissing_one_advisory_leaves_the_others(in_process, people, change):
    people.repository.installation.advisories += [
        Advisory("GHSA-dddd-eeee-ffff", "pad", {"= 2.0.1": None}),
        Advisory(FLAW.id, "trim", {"= 2.0.1": None}),
    ]
    pull = change({LOCK: npm_lock(pad="1.0.0", trim="1.0.0")}, {LOCK: npm_lock(pad="2.0.1", trim="2.0.1")})
    conclusions = []
    for thread in pull.threads:
        people.reply(pull, thread, "writer", "/review dismiss we never call it")
        in_process.drain()
        conclusions.append(conclusion(pull))
    assert conclusions == ["failure", "failure", "success"]


@pytest.mark.parametrize(
    ("old", "new", "config", "result", "words"),
    [
        ("1.1.0", "1.2.0", None, "success", "applied before the change"),
        ("1.2.0", "1.4.2", None, "success", f"fixes {FLAW.id}"),
        ("1.0.0", "1.2.0", {"accept": ["cve-1"]}, "success", f"accepts {FLAW.id}"),
        ("1.0.0", "1.2.0", {"block_on": "critical"}, "success", "known vulnerability"),
        ("1.0.0", "1.2.0", {"advisories": False}, "success", "Advisories were not checked"),
        ("1.0.0", "1.2.0", {"private": ["pa*"]}, "success", "Advisories were not checked for pad"),
        ("1.0.0", "3.0.0", {"deny": ["pad@3.*"]}, "failure", "denies this package"),
    ],
)
def test_what_an_advisory_means_for_the_verdict(bump, old, new, config, result, words):
    pull = bump(old, new, config=config)
    assert conclusion(pull) == result and words in pull.said


def test_malware_is_critical_and_a_withdrawn_advisory_is_nothing(people, bump):
    people.repository.installation.advisories += [
        Advisory("GHSA-mmmm-mmmm-mmmm", "pad", {">= 0": None}, severity="low", type="malware"),
        Advisory("GHSA-wwww-wwww-wwww", "pad", {"= 3.0.1": None}, withdrawn=True),
    ]
    pull = bump("3.0.0", "3.0.1", config={"block_on": "critical"})
    assert conclusion(pull) == "failure" and "is malware" in pull.said and "GHSA-wwww" not in pull.said


@pytest.mark.parametrize(("config", "result"), [(None, "success"), ({"mirrors": ["npm.acme.test"]}, "failure")])
def test_a_private_package_is_not_its_public_namesake(people, change, config, result):
    before, after = ({LOCK: npm_lock(host="npm.acme.test", pad=version)} for version in ("1.0.0", "1.2.0"))
    assert conclusion(change(before, after, config)) == result
    assert any("/advisories" in call.route for call in people.calls) == bool(config)


def test_many_packages_are_asked_for_in_batches(people, change):
    names = {f"a-package-with-a-long-name-{number}": "1.0.0" for number in range(400)}
    pull = change({}, {LOCK: npm_lock(**names, pad="1.2.0")})
    assert conclusion(pull) == "failure" and sum("/advisories" in call.route for call in people.calls) == 6
    assert "Package changes (401)" in pull.said


@pytest.mark.parametrize(("status", "at_last"), [(502, "success"), (429, "success"), (404, "action_required")])
def test_a_failed_lookup_holds_and_a_passing_failure_is_retried(in_process, people, bump, status, at_last):
    fault = people.fail("/advisories", status, times=100)
    pull = bump("1.0.0", "3.0.0")
    assert conclusion(pull) == "action_required" and "Advisories could not be looked up" in pull.said
    people.repository.installation.faults.remove(fault)
    in_process.let_time_pass()
    assert conclusion(pull) == at_last


@pytest.mark.parametrize(
    ("after", "words"),
    [({LOCK: "{"}, "could not be parsed"), ({"mix.lock": "%{}\n"}, "no parser"), ({LOCK: None}, "no version or hash")],
)
def test_what_code_cannot_judge_waits_for_a_person(change, after, words):
    pull = change({LOCK: npm_lock(pad="1.0.0")}, after)
    assert conclusion(pull) == "action_required" and words in pull.said


def test_a_lock_file_that_is_marked_as_generated_is_still_checked(change):
    before = {LOCK: npm_lock(pad="1.0.0"), ".gitattributes": f"{LOCK} linguist-generated\n"}
    assert conclusion(change(before, {LOCK: npm_lock(pad="1.2.0")})) == "failure"


@pytest.mark.parametrize(
    ("author", "step", "result"),
    [
        (BOT, "actions/cache@v5", "success"),
        ("author", "actions/cache@v5", "action_required"),
        ("dependabot", "actions/cache@v5", "action_required"),
        (BOT, "actions/other@v5", "action_required"),
        (BOT, "actions/cache@v5\n      - run: make", "action_required"),
    ],
)
def test_only_a_listed_bot_moves_an_action_without_a_person(change, author, step, result):
    assert conclusion(change({CI: WORKFLOW % "actions/cache@v4"}, {CI: WORKFLOW % step}, author=author)) == result


def test_someone_elses_push_or_commit_ends_a_bots_privilege(in_process, people, change):
    pushed = change({CI: WORKFLOW % "actions/cache@v4"}, {CI: WORKFLOW % "actions/cache@v5"}, author=BOT)
    people.push(pushed, {CI: WORKFLOW % "actions/cache@v6"}, by="writer")
    adopted = people.prepare({CI: WORKFLOW % "actions/cache@v7"}, author=BOT)
    adopted.authors[adopted.head] = "writer"
    people.announce(adopted)
    in_process.drain()
    assert conclusion(pushed) == conclusion(adopted) == "action_required"
