from dataclasses import replace

from agents.secrets import MASK, MaskedWorkspace, Masker, mask_change
from agents.types.change import Change, FileChange, Hunk, Issue, Line
from tests.agents.analyzers.edits import Files
from tests.agents.secrets.samples import github_token, key_rows, noise, pem


def test_every_part_of_a_change_is_masked():
    old, new, kept, *prose = (github_token(seed) for seed in range(8))
    lines = (Line(" ", 1, 1, f"a({kept})"), Line("-", 2, None, f"b({old})"), Line("+", None, 2, f"b({new})\r"))
    file = FileChange("a.py", hunks=(Hunk(lines, heading=f"def f(t={prose[0]}):"),))
    masked = mask_change(Change((file,), prose[1], prose[2], issues=(Issue(1, prose[3], prose[4]),)))
    assert "ghp_" not in repr(masked)
    shown = [(line.sign, line.old, line.new, line.text) for line in masked.files[0].lines()]
    assert shown == [(" ", 1, 1, f"a({MASK})"), ("-", 2, None, f"b({MASK})"), ("+", None, 2, f"b({MASK})\r")]


def test_a_change_without_secrets_is_untouched():
    change = Files({"a.py": "def login(password):\n    return check(password)\n"}).change
    assert mask_change(change) == change


def test_a_heading_that_git_cut_inside_a_token_is_masked():
    heading = f'client = Client(base_url=settings.GITHUB_URL, login="{github_token()}")'[:80]
    file = FileChange("a.py", hunks=(Hunk((Line("+", None, 9, "x = 1"),), heading),))
    assert mask_change(Change((file,))).files[0].hunks[0].heading.endswith(f'login="{MASK}')


def test_a_hunk_in_the_middle_of_a_key_is_masked_on_both_sides():
    rows = key_rows()
    edited = [*rows[:6], key_rows(2)[0], *rows[7:]]
    change = Files({"id.pem": "\n".join(pem(edited))}, {"id.pem": "\n".join(pem(rows))}).change
    assert {line.text for line in mask_change(change).files[0].lines()} == {MASK}


def test_a_value_is_masked_where_nothing_else_would_give_it_away():
    weak, strong = "hunter" + "22", noise(30)
    files = Files({"a.py": f'password = "{weak}"\napi_key = "{strong}"\n', "b.sh": f"login '{weak}' -k {strong}\n"})
    change = replace(files.change, description=f"Log in with {weak}.")
    masked = mask_change(change)
    assert masked.description == f"Log in with {MASK}."
    assert [line.text for line in masked.files[1].lines()] == [f"login '{MASK}' -k {MASK}"]
    assert MaskedWorkspace(files, Masker.of(change)).read("b.sh") == f"login '{MASK}' -k {MASK}\n"


def test_hundreds_of_values_are_all_followed():
    values = [noise(30, seed=seed) for seed in range(300)]
    files = Files({"a.py": "".join(f'secret = "{value}"\n' for value in values)})
    masked = mask_change(replace(files.change, description=" ".join(values)))
    assert set(masked.description.split()) == {MASK}


def test_a_workspace_shows_no_secret():
    workspace = MaskedWorkspace(Files({"a.py": f"use('{github_token()}')", "e": ""}, {"a.py": github_token(2)}))
    assert workspace.read("a.py") == f"use('{MASK}')"
    assert workspace.read_many(["a.py", "absent"], "base") == {"a.py": MASK}
    assert (workspace.read("absent"), workspace.read("e")) == (None, "")
    assert [hit.text for hit in workspace.search(["use"])] == [f"use('{MASK}')"]
    assert workspace.whole
    assert set(workspace.files()) == {"a.py", "e"}


def test_searching_cannot_spell_out_a_secret():
    rows = key_rows()
    workspace = MaskedWorkspace(Files({"a.py": f"use('{github_token()}')", "id.pem": "\n".join(pem(rows))}))
    assert workspace.search([github_token()[:6], rows[4][:9], rows[-1][:9]]) == []
