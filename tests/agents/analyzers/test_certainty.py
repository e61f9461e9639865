"""A finding blocks only when the code has no ordinary innocent reading. Otherwise it is a comment, or nothing."""

import pytest

from tests.agents.analyzers.edits import analyzed, found

WORKFLOW = ".github/workflows/ci.yml"


def severities(path, after, before=None):
    return [severity for _, _, severity in found(path, after, before)]


@pytest.mark.parametrize(
    "definition",
    [
        "import rate\n",
        "from tax import (\n    rate,\n)\n",
        "from tax import vat as rate\n",
        "rate: int = 2\n",
        "low, rate = 1, 2\n",
        "def rate(): ...\n",
        "with open('f') as rate: ...\n",
    ],
)
def test_a_name_whose_definition_was_removed_blocks(definition):
    assert severities("a.py", "print(rate)\n", definition + "print(rate)\n") == ["high"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("def f(rate):\n    return rate\n", "def f(tax):\n    return rate\n", ["high"]),
        ("import os\nprint(f'{os}')\n", "print(f'{os}')\n", ["high"]),
        (None, "c.port = 80\n", ["medium"]),
        ("print(rate=1)\n", "print(rate)\n", ["medium"]),
        ("from a import B\nx: 'B'\n", "x: 'B'\n", ["medium"]),
        (None, "print(snakemake.input)\n", ["low"]),
        (None, "from jaxtyping import Float\ndef f(x: Float[int, 'rows']) -> Float[int, ' n']: ...\n", []),
        (None, "from jaxtyping import Float\nRow = Float[int, 'n']\nx: list[Float[int, 'a+b']]\n", []),
        (None, "import asyncio\nawait asyncio.sleep(1)\n", ["medium"]),
        (None, "# %%\nimport asyncio\nawait asyncio.sleep(1)\n", []),
        (None, "# %%\n%pip install rich\n", []),
        (None, "import asyncio\ndef f():\n    await asyncio.sleep(1)\n", ["high"]),
        (None, "#!/usr/bin/env jython\nprint 'a'\n", ["medium"]),
        ("x = 1\n", "x = 1\n{% if cache %}\ny = 2\n{% endif %}\n", ["low"]),
        ("x = 1\n", "{# Shown in every project. #}\nx = 1\n", ["low"]),
        ("x = f'{{a}}'\n", "x = f'{{a}}'\ny = (\n", ["high"]),
    ],
)
def test_python(before, after, expected):
    assert severities("a.py", after, before) == expected


@pytest.mark.parametrize(
    ("path", "config"),
    [
        ("pyproject.toml", '[tool.ruff]\nbuiltins = [\n  "ctx",\n  "site",\n]\n'),
        ("app/.flake8", "[flake8]\nbuiltins =\n    ctx,\n    site\n"),
        (".pylintrc", "[VARIABLES]\nadditional-builtins=ctx,site\n"),
    ],
)
def test_a_builtin_counts_if_the_default_branch_declares_it(path, config):
    change = {"app/a.py": "print(site)\n", path: config}
    assert analyzed(change, {path: config}).findings == ()
    assert [finding.rule for finding in analyzed(change).findings] == ["F821"]


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("package.json", '{"a": 1}', '{"a": 1 // why\n}', ["high"]),
        ("app/data.json", '{"a": 1}', '{"a": 1, // why\n}', ["medium"]),
        ("config/base.json", '{"compilerOptions": 1}', '{"compilerOptions": 1 // why\n}', []),
        ("renovate.json", '{"a": 1}', "{a: 1}", ["medium"]),
        ("rows.json", '{"a": 1}\n', '{"a": 1}\n{"a": 2}\n', []),
        ("en.json", '{"a": "{{n}} rows"}', '{"a": "{{n}} rows" "b": 1}', ["high"]),
        ("task.json", '{"a": 1}', '{"a": ${PORT}}', ["low"]),
        ("application.yml", "v: 1\n", "v: @project.version@\n", ["low"]),
        ("a.yml", "a: 1\n", "a: &web.base 1\n", []),
        ("a.toml", "a = 1\n", 'a = 02:30\nb = { c = "\\e",\n  d = 1,\n}\n', []),
        ("a.toml", "a = 1\n", "a = { b = 1,\n", ["high"]),
        ("a.ts", "let a = 1;\n", "let a = 1;\nexport type * from './b';\n", []),
        ("a.sh", "echo\n", 'name = shop\necho "$name"\n', ["high"]),
        ("a.sh", "echo\n", "echo a=b |\ntr = -\n", ["medium"]),
        ("prompt.txt", "", "<" * 7 + " SEARCH\na\n=======\nb\n" + ">" * 7 + " REPLACE\n", []),
        ("ar.json", "{}", '{"a": "\u202bمرحبا"}', ["medium"]),
        ("a.js", "", 'const phone = "\u202a555 0100";\n', ["medium"]),
        ("a.js", "", "text.replace(/[\u202a-\u202e]/g, '');\n", ["medium"]),
        ("tests/test_a.py", "", 'HOST = "a\u202eb"\n', ["medium"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files(path, before, after, expected):
    assert severities(path, after, before) == expected


@pytest.mark.parametrize(
    "extra", ["", "    strategy: ${{ fromJSON(vars.SHARDS) }}\n", "    newer-key:\n      é: [1]\n"], ids=range(3)
)
@pytest.mark.parametrize(
    ("value", "expected"),
    [("github.event.issue.title", ["high"]), ("github.event.release.name", ["medium"]), ("github.sha", [])],
)
def test_a_workflow_is_audited_even_if_zizmor_does_not_know_one_of_its_keys(extra, value, expected):
    steps = "    steps:\n      - name: Greet\n        run: echo ${{ " + value + " }}\n"
    workflow = f"on: [issues, release]\njobs:\n  greet:\n    runs-on: ubuntu-latest\n{extra}{steps}"
    assert found(WORKFLOW, workflow) == [("template-injection", workflow.count("\n"), level) for level in expected]


@pytest.mark.parametrize(
    ("script", "rule"),
    [
        ("#!/usr/bin/env -S uv run --script\nprint(totl)\n", "F821"),
        ("#!/usr/bin/python\nimport os\ndef f(request): os.system(request.args['a'])\n", "command-injection"),
        ("#!/usr/bin/env node\napp.get('/', (req) => eval(req.query.a));\n", "code-injection"),
        ("#!/usr/bin/env ruby\neval(params[:a])\n", "code-injection"),
    ],
)
def test_a_script_with_no_suffix_is_read_in_the_language_of_its_first_line(script, rule):
    assert [name for name, _, _ in found("bin/run", script)] == [rule]


def test_an_emoji_escaped_as_in_json_is_valid_yaml():
    assert severities("en.yml", 'a: 1\nb: "\\ud83d\\ude00"\n', "a: 1\n") == []
