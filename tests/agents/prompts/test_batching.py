from hypothesis import given, settings
from hypothesis import strategies as st

from agents.prompts.batching import pack, size
from tests.fakes.branch import file_change

lines = st.lists(st.sampled_from(["", "def f():", "    x = 1", "价格" * 40, "a," * 900]), min_size=1, max_size=40)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(lines, max_size=5), st.integers(200, 2_000))
def test_every_character_is_in_exactly_one_batch_that_fits(sources, tokens):
    files = [file_change(f"f{index}.py", None, "\n".join(source) + "\n") for index, source in enumerate(sources)]
    batches = pack(files, tokens)
    assert all(sum(map(size, batch)) <= tokens for batch in batches)
    for file in files:
        parts = [part for batch in batches for part in batch if part.path == file.path]
        assert "".join(line.text for part in parts for line in part.lines()) == "".join(
            line.text for line in file.lines()
        )


def test_risky_folders_come_first_and_a_test_follows_its_subject():
    paths = ["docs/a.md", "tests/test_cart.py", "shop/tax.py", "shop/cart.py", "users/login.py"]
    [batch] = pack([file_change(path, None, "x = 1\n") for path in paths], 10_000)
    expected = ["users/login.py", "shop/cart.py", "tests/test_cart.py", "shop/tax.py", "docs/a.md"]
    assert [file.path for file in batch] == expected
