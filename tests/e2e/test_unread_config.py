"""Rules that a team wrote and that do not count are named in the summary."""

import html
import re

import pytest
from cmarkgfm import github_flavored_markdown_to_html

from tests.e2e.discussion import Discussion
from tests.e2e.samples import BROKEN, FLAW, PATH, SOUND
from tests.e2e.test_memory_loss import stateless

OTHER = {".coderabbit.yaml": "reviews: {poem: true}\n"}


def words(comment):
    """The summary as a reader sees it."""
    return html.unescape(re.sub(r"<[^>]+>", "", github_flavored_markdown_to_html(comment.shown)))


def test_a_repository_cannot_turn_a_locked_gate_into_advice(in_process):
    people = in_process.people()
    in_process.model.flaws.append(FLAW)
    people.configure_organisation("verdict: {mode: gate}\nlocked: [verdict.mode]")
    people.on_main({".diffjury.yml": "verdict: {mode: advise}\n"})
    pull = people.open({PATH: BROKEN})
    in_process.drain()
    assert pull.conclusions == ["failure"] and "verdict.mode is locked by the organisation" in words(pull.summaries[-1])


def test_another_bots_file_is_named_once(in_process):
    discussion = Discussion(in_process, {PATH: SOUND}, OTHER)
    assert "diffjury config init --from .coderabbit.yaml" in words(discussion.pull.summaries[-1])
    discussion.push({"limits.py": "LIMIT = 1\n"})
    assert "coderabbit" not in discussion.pull.summaries[-1].shown


def test_it_is_not_named_beside_ours(in_process):
    discussion = Discussion(in_process, {PATH: SOUND}, OTHER | {".diffjury.yml": ""})
    assert "coderabbit" not in discussion.pull.summaries[0].shown


def test_a_subfolders_file_is_named_with_its_entry_where_the_change_touches_that_folder(in_process):
    rules = "instructions: Use cents.\nverdict: {block_on: low}\nignore: ['*.snap', /old]\n"
    main = {"api/.diffjury.yml": rules, "web/.diffjury.yml": rules}
    discussion = Discussion(in_process, {"api/limits.py": "LIMIT = 1\n"}, main)
    shown = words(discussion.pull.summaries[-1])
    assert discussion.conclusion == "success" and "api/.diffjury.yml is not read" in shown and "web/" not in shown
    assert 'paths: [{"match": ["api/**"], "instructions": "Use cents.", "block_on": "low"}]' in shown
    assert 'ignore: ["api/**/*.snap", "api/old"]' in shown


@pytest.mark.parametrize(
    "main", [{".gitattributes": f"{PATH} linguist-generated\n"}, {PATH: "# @generated\n"}], ids=["attribute", "header"]
)
@pytest.mark.parametrize(("locked", "conclusion"), [("[]", "neutral"), ("[ignore]", "failure")])
def test_a_lock_on_ignore_covers_the_repositorys_other_excuses(in_process, main, locked, conclusion):
    people = in_process.people()
    in_process.model.flaws.append(FLAW)
    people.configure_organisation(f"locked: {locked}")
    people.on_main(main)
    pull = people.open({PATH: main.get(PATH, "") + BROKEN})
    in_process.drain()
    assert pull.conclusions == [conclusion]


def test_the_summary_names_the_config_files_that_were_read(in_process):
    people = in_process.people()
    people.configure("language: en")
    pull = people.prepare({PATH: SOUND})
    url = f"{people.repository.page}/pull/{pull.number}"
    stateless(in_process, people, url)
    shown = words(pull.comments[0])
    assert "Config: .diffjury.yml · An organisation's config is read only if the token can see" in shown

    people.configure_organisation("language: en")
    served = people.open({PATH: BROKEN})
    in_process.drain()
    assert f"Config: {people.repository.owner}/.github/.diffjury.yml, .diffjury.yml\n" in words(served.summaries[-1])
