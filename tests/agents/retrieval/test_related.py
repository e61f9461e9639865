import pytest

from agents.retrieval import ParseCache
from agents.retrieval.excerpts import cost
from agents.types.workspace import WorkspaceError

TAX = "def add_tax(cents):\n    return cents * 6 // 5\n"
CART = "from shop.tax import add_tax\n\n\ndef total(cents):\n    return cents\n"
TAXED = {"shop/cart.py": CART.replace("return cents", "return add_tax(cents)")}
SHOP = {"shop/tax.py": TAX, "shop/cart.py": CART}


@pytest.mark.parametrize(
    ("defined", "definition", "user", "use"),
    [
        ("m/tax.py", "def levy(x):\n    return MARK\n", "app.py", "from m import tax\ntax.levy(1)\n"),
        ("m/tax.py", "def levy(x):\n    return MARK\n", "app.py", "from m.tax import levy\nprint(f'{levy(1)}')\n"),
        ("m/tax.py", "def levy(x):\n    return MARK\n", "app.py", "from m.tax import levy as due\n\ndue(1)\n"),
        ("m/tax.ts", "export const levy = (x) => MARK;\n", "app.tsx", 'import { levy } from "./m/tax";\nlevy(1);\n'),
        ("m/tax.go", "package m\nfunc Levy() int { return MARK }\n", "a.go", 'import "x/m"\nvar a = m.Levy()\n'),
        ("m/tax.go", "package m\nfunc (t *Tax) levy() { MARK() }\n", "m/a.go", "func f(t *Tax) { t.levy() }\n"),
        ("Tax.java", "class Tax {\n  int levy() { MARK(); }\n}\n", "A.java", "class A { int f(Tax t) { t.levy(); } }"),
        ("Tax.php", "<?php\nclass Tax {\n  function levy() { MARK(); }\n}\n", "a.php", "<?php\nTax::levy();\n"),
        ("tax.rs", "impl Tax {\n  pub fn levy() { MARK }\n}\n", "a.rs", "fn f() { Tax::levy() }\n"),
        ("tax.rb", "class Tax\n  def self.levy\n    MARK\n  end\nend\n", "a.rb", "Tax.levy\n"),
        ("tax.c", "int levy(int x)\n{\n  return MARK;\n}\n", "a.c", "int f(void) { return levy(1); }\n"),
        ("Tax.cs", "class Tax {\n  public int Levy() { MARK(); }\n}\n", "A.cs", "class A { int x = Tax.Levy(); }"),
        ("Tax.kt", "fun levy(x: Int): Int {\n  return MARK\n}\n", "A.kt", "val a = levy(1)\n"),
    ],
)
def test_a_definition_that_the_change_uses_is_shown(pull, defined, definition, user, use):
    assert "MARK" in pull({defined: definition}, {user: use}).shown()


def test_of_two_definitions_with_one_name_the_imported_one_is_chosen(pull):
    (excerpt,) = pull({**SHOP, "legacy/vat.py": TAX}, TAXED).related()
    assert (excerpt.path, excerpt.line, excerpt.text) == ("shop/tax.py", 1, TAX.rstrip())


def test_a_name_from_a_package_is_the_one_that_the_package_exports(pull):
    base = {"shop/__init__.py": "from .vat import add_tax\n", "shop/tax.py": TAX, "shop/vat.py": TAX}
    assert pull(base, {"app.py": "import shop\n\nshop.add_tax(1)\n"}).paths() == ["shop/vat.py"]


def test_a_removed_local_variable_has_no_callers(pull):
    source = "export function load() {\n  const settings = read();\n  return 1;\n}\n"
    base = {"a.js": source, "b.js": "import { other } from './a';\nprint(settings);\n"}
    assert pull(base, {"a.js": source.replace("  const settings = read();\n", "")}).related() == []


def test_a_caller_of_a_changed_function_is_shown(pull):
    other = "def report(frame):\n    return frame.total()\n"
    caller = "from shop.cart import total\n\n\ndef pay(card):\n    card.charge(total(5))\n"
    made = pull(
        {**SHOP, "shop/pay.py": caller, "stats.py": other}, {"shop/cart.py": CART.replace("(cents", "(cents, n")}
    )
    assert made.paths() == ["shop/pay.py"]
    assert "card.charge(total(5))" in made.shown()


def test_what_still_uses_a_deleted_file_is_shown(pull):
    assert "return add_tax(cents)" in pull({**SHOP, **TAXED}, {"shop/tax.py": None}).shown()


def test_a_name_in_a_comment_or_a_local_variable_brings_nothing(pull):
    base = {**SHOP, "shop/util.py": "def amount():\n    return 1\n", "README.md": "# Shop\n\nIt returns the amount.\n"}
    edit = CART.replace("    return cents", "    amount = cents  # see levy\n    return amount")
    assert pull(base, {"shop/cart.py": edit}).related() == []


def test_lines_that_the_diff_shows_are_not_repeated(pull):
    assert pull(SHOP, {**TAXED, "shop/tax.py": TAX.replace("6", "7")}).related() == []


def test_definitions_in_the_diff_do_not_push_the_others_down(pull):
    base = {**SHOP, "shop/pay.py": "from shop.cart import total\n\ntotal(5)\n"}
    steps = "".join(f"\n\ndef step_{n}():\n    return step_{n}() + step_{n}()\n" for n in range(20))
    assert pull(base, {"shop/cart.py": TAXED["shop/cart.py"] + steps}).paths() == ["shop/tax.py", "shop/pay.py"]


def test_an_ignored_file_is_never_read(pull):
    made = pull({**SHOP, "tax.md": "Call add_tax last.\n"}, TAXED, ignored={"shop/tax.py", "tax.md"})
    assert made.related() == []
    assert made.workspace.opened == {"shop/cart.py"}


def test_an_ignored_file_stays_out_though_another_review_indexed_it(pull):
    parse_cache = ParseCache()
    assert pull(SHOP, TAXED, parse_cache=parse_cache).paths() == ["shop/tax.py"]
    assert pull(SHOP, TAXED, parse_cache=parse_cache, ignored={"shop/tax.py"}).paths() == []


def test_the_budget_is_kept(pull):
    helpers = "".join(f"def step_{n}():\n    return {n}\n\n\n" for n in range(40))
    made = pull({"steps.py": helpers}, {"a.py": "import steps\n" + "".join(f"steps.step_{n}()\n" for n in range(40))})
    assert 80 < sum(map(cost, made.related(tokens=100))) <= 100
    assert len(made.related()) == 40


def test_a_document_is_found_by_the_words_of_an_identifier(pull):
    base = {
        "net.py": "MAX_RETRY_DELAY = 30\n",
        "docs/net.md": "# Install\n\nUse pip.\n\n# Backoff\n\nThe max retry delay stays under the proxy's minute.\n",
        "CHANGELOG.md": "Added MAX_RETRY_DELAY.\n",
    }
    (excerpt,) = pull(base, {"net.py": "MAX_RETRY_DELAY = 90\n"}).related()
    assert (excerpt.path, excerpt.line) == ("docs/net.md", 5)


def test_a_chinese_document_is_found_by_a_chinese_comment(pull):
    base = {
        "文档/退款.md": "# 退款\n\n退款金额不得超过订单实付金额。\n",
        "文档/部署.md": "# 部署\n\n先安装依赖再启动服务。\n",
    }
    assert pull(base, {"a.py": "# 按订单实付金额计算退款金额\nx = 1\n"}).paths() == ["文档/退款.md"]


def test_a_schema_is_found_by_a_column_in_a_query(pull):
    base = {"db/001.sql": "CREATE TABLE orders (paid_cents INT);\n", "db/002.sql": "CREATE TABLE users (id INT);\n"}
    assert pull(base, {"a.py": 'rows = run("SELECT paid_cents FROM orders")\n'}).paths() == ["db/001.sql"]


def test_a_push_reads_only_what_is_new_or_shown(pull):
    parse_cache, base = ParseCache(), {**SHOP, **{f"lib/m{n}.py": f"def f{n}(): pass\n" for n in range(20)}}
    first = pull(base, TAXED, parse_cache=parse_cache).related()
    pushed = pull({**base, "lib/new.py": "x = 1\n"}, TAXED, parse_cache=parse_cache)
    assert pushed.related() == first
    assert pushed.workspace.opened == {"lib/new.py", "shop/cart.py", "shop/tax.py"}


def test_a_full_parse_cache_evicts_and_gives_the_same_answer(pull):
    parse_cache = ParseCache(max_bytes=2_000)
    assert pull({**SHOP, **{f"m{n}.py": f"x = {n}\n" for n in range(20)}}, TAXED, parse_cache=parse_cache).paths() == [
        "shop/tax.py"
    ]
    assert 0 < parse_cache.size <= 2_000


def test_a_repository_that_cannot_be_read_gives_no_context(pull):
    def broken(paths, at="head"):
        raise WorkspaceError("the pack is corrupt")

    made = pull(SHOP, TAXED)
    made.workspace.read_many = broken
    assert made.related() == []
