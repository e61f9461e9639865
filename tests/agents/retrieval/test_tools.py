import json

import pytest

from agents.retrieval import ParseCache, Retriever
from agents.secrets import MASK
from bot.diffs import from_patch

FILES = {
    "shop/cart.py": "class Cart:\n    def total(self):\n        return 1\n\n\ndef total():\n    return 2\n",
    "shop/pay.py": "# total is in cents\ndef pay(cart):\n    return cart.total()\n",
    "docs/refunds.md": "# Refunds\n\nA refund takes five days.\n",
    "private/plan.py": "def total():\n    return 'hidden'\n",
    "big.py": "".join(f"row_{n} = '{'x ' * 200}'\n" for n in range(500)),
}


@pytest.fixture
def ask(pull):
    made = pull({**FILES, "old.py": "gone = 1\n"}, {"old.py": None}, ignored={"private/plan.py"})
    tools = {tool.name: tool for tool in made.retriever.tools("code", "documents")}
    return lambda tool, **arguments: tools[tool].call(json.dumps(arguments))


def test_each_tool_answers(ask):
    assert ask("read_file", path="./shop/pay.py", start=2, end=2) == "## shop/pay.py (3 lines)\n2  def pay(cart):"
    assert "gone = 1" in ask("read_file", path="old.py", at="base")
    assert ask("search", text="cart.total(") == "shop/pay.py:3: return cart.total()"
    assert ask("find_definition", name="Cart.total") == "## shop/cart.py\n2      def total(self):\n3          return 1"
    assert ask("find_callers", name="total()") == "## shop/pay.py\n2  def pay(cart):\n3      return cart.total()"
    assert "five days" in ask("search_documents", query="how long do refunds take")


def test_a_miss_says_what_to_try(ask):
    assert ask("read_file", path="pay.py").endswith("Did you mean: shop/pay.py")
    assert ask("read_file", path="shop/pay.py", start=9) == "The file has 3 lines."
    assert ask("find_definition", name="") == ask("search_documents", query="zebra") == "Nothing found."


def test_nothing_ignored_or_outside_the_commit_is_shown(ask, tmp_path):
    (tmp_path / "outside.py").write_text("hidden\n")
    for path in ("private/plan.py", "shop/../private/plan.py", "plan.py", "../outside.py", f"{tmp_path}/outside.py"):
        assert ask("read_file", path=path) == "No such readable file."
    assert ask("read_file", path=".git/config") == "No such readable file."
    assert ask("search", text="hidden") == "Nothing found."
    assert "hidden" not in ask("find_definition", name="total")


def test_a_capped_answer_says_where_to_go_on(ask):
    *_, last, advice = (answer := ask("read_file", path="big.py", end=500)).split("\n")
    assert len(answer) < 10_200
    assert f"start={int(last.split()[0]) + 1}, end=500" in advice
    assert ask("search", text="row_").endswith("Narrow the search.")


def test_a_long_definition_is_shown_whole(pull):
    body = "".join(f"    total += {n}\n" for n in range(120))
    _, _, find_definition, _ = pull({"a.py": f"def add(total):\n{body}    return total\n"}, {}).retriever.tools("code")
    assert find_definition.call('{"name": "add"}').endswith("122      return total")


def test_an_agent_gets_only_its_categories_and_a_bare_diff_gets_none(pull):
    assert [tool.name for tool in pull(FILES, {}).retriever.tools("documents")] == ["search_documents"]
    source = from_patch(b"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a()\n+b()\n")
    retriever = Retriever(source.workspace, lambda path: True, ParseCache(), None)
    assert retriever.tools("code", "documents") == retriever.related(source.change.files, 1000) == []


def test_a_secret_cannot_be_seen_or_confirmed_through_the_index(pull):
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    made = pull({"keys.py": f'TOKEN = "{secret}"\n'}, {"a.py": "from keys import TOKEN\nuse(TOKEN)\n"}, raw=True)
    *_, find_definition, find_callers = made.retriever.tools("code")
    assert made.shown() == f'TOKEN = "{MASK}"'
    assert MASK in find_definition.call('{"name": "TOKEN"}')
    assert find_callers.call(json.dumps({"name": secret})) == "Nothing found."
