import pytest

from agents.files.kinds import language_of
from agents.files.syntax import is_exact, parse, syntax_error, syntax_errors


@pytest.mark.parametrize(
    ("path", "source", "line"),
    [
        ("a.py", "x = 1\ndef f(:\n", 2),
        ("a.py", "def f():\nreturn 1\n", 2),
        ("a.py", "print 'two'\n", 1),
        ("A.java", "class A {\n  void f() { int x = 1 }\n}\n", 2),
        ("a.js", "function f() {\n  g(1);\n", 2),
        ("a.go", "package a\nfunc f() {\n\tg(1\n}\n", 3),
        ("package.json", '{\n  "a": 1\n  "b": 2\n}', 3),
        ("package.json", '{"a": 1,}', 1),
        ("tsconfig.json", '{\n/* one\ntwo */ "a" 1}', 3),
        ("a.toml", "a = 1\na = 2\n", 2),
        ("a.toml", 'a = 1\nb = """open\n', 2),
        ("a.yml", "a: 1\n b: 2\n", 2),
        ("a.yml", "a: 1\nb: *nowhere\n", 2),
        ("a.yml", "a: ${{ b }}\nc: d: e\n", 2),
    ],
)
def test_the_first_error_is_placed(path, source, line):
    assert syntax_error(path, source) == line


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "type Pair[T] = tuple[T, T]\nprint(f'{d['k']}', '\\d')\n"),
        ("a.py", "\ufeffx = 1\r\n"),
        ("a.js", ""),
        ("a.toml", "a = {\n  b = 1,\n}\n"),
        ("a.sh", "cat <<END\nEND\n"),
        ("a.json", '\ufeff{"n": ' + "9" * 5000 + "}"),
        ("a.json", "[" * 100_000),
        ("tsconfig.base.json", '{\n  // why\n  "paths": ["//x", "a/*", "*/b",],\n}'),
        ("a.yaml", "a: !Ref b\n---\nc: &c [1]\nd: *c\n"),
        ("a.yaml", "{{- if .Values.on }}\na: 1\n{{- end }}\n"),
        ("a.yaml", "[\n" * 50_000 + "]" * 50_000),
        ("notes.txt", "((("),
    ],
    ids=lambda value: value[:20],
)
def test_no_error_is_claimed_without_proof(path, source):
    assert syntax_error(path, source) is None


def test_languages_go_by_suffix():
    assert (language_of("a/B.JAVA"), language_of("Makefile")) == ("java", None)
    assert parse("a.py", "x = 1").kind() == "module"
    assert (is_exact("a.toml"), is_exact("a.ts")) == (True, False)


def test_files_that_are_checked_together_each_get_their_own_first_error():
    files = [("a.py", "x = 1\ny = )\nz = )\n"), ("b.json", "{"), ("a.py", "x = 1\n"), ("c.pyi", "  x: int\n")]
    assert syntax_errors(files) == [2, 1, None, 1]
