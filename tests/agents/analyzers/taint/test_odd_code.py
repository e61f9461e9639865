"""Whatever a file holds, the check ends, and still finds the flaw in it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.analyzers.taint.changes import added
from tests.agents.analyzers.taint.test_flows import SAMPLES

START = 'def view(request):\n    x = request.GET["x"]\n'
SINK = "    os.system(x)\n"
BODIES = {
    "long sum": "    x = " + " + ".join(["'a'"] * 3000) + " + x\n",
    "long test": "    y = " + " or ".join(f"x == '{n}'" for n in range(1000)) + "\n",
    "long chain": "    y = x" + ".strip()" * 1000 + "\n",
    "deep brackets": "    y = " + "[" * 1000 + "x" + "]" * 1000 + "\n",
    "deep lambdas": "    y = " + "f(lambda: " * 300 + "os.system" + ")" * 300 + "\n",
    "nested loops": "".join(f"{' ' * (4 + n)}for a in b:\n" for n in range(40)) + " " * 44 + "x += 'a'\n",
    "many branches": "    if a: pass\n" + "".join(f"    elif a == {n}: v{n} = x\n" for n in range(400)),
    "many guards": "".join(f"    if request.GET['{n}'] != 'a': return\n" for n in range(200)),
    "doubling text": "    x = x + x\n" * 100 + "    n = 2\n" + "    n = n * n\n" * 100,
    "a list in itself": "    y = [x]\n" + "    y = [y, y, y]\n    y.append(y)\n" * 30,
    "branching calls": "".join(f"    def f{n}(a): return f{n + 1}(a) + f{n + 1}(a) + f{n + 1}(a)\n" for n in range(30))
    + "    f0(x)\n",
    "a minified line": "    " + "x = f(x + x); " * 100_000 + "\n",
    "broken syntax": "    y = (1 +)\n",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_the_flaw_after_it_is_found(body):
    assert "command-injection" in {finding.rule for finding in added("views.py", START + body + SINK)}


def test_a_flaw_below_the_deepest_nesting_is_found():
    source = "if (a) {\n" * 500 + "eval(req.query.code);\n" + "}\n" * 500
    assert [finding.line for finding in added("deep.js", source)] == [501]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.sampled_from(SAMPLES), st.randoms(use_true_random=False))
def test_damaged_code_is_checked_without_a_crash(sample, random):
    source = sample.read_text()[:3000]
    for _ in range(12):
        at = random.randrange(len(source))
        source = (
            source[:at] + random.choice(["", "(", ")", "{", "}", '"', ",", "é\0"]) + source[at + random.randrange(20) :]
        )
    lines = source.split("\n")
    assert all(finding.quote == lines[finding.line - 1] for finding in added(sample.stem, source))
