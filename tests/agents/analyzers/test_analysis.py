from dataclasses import replace

import pytest

from agents.analyzers import analyze, rules, taint
from agents.files import linter_process
from agents.secrets import MASK
from agents.types.workspace import WorkspaceError
from config import RepoConfig
from tests.agents.analyzers.edits import Files, analyzed, found
from tests.agents.secrets.samples import github_token, key_rows, noise, pem

LEAK = f'use("{github_token()}")'
KEY = "\n".join(pem(key_rows()))
PASSWORD = f'password = "{noise(20)}"'


def test_a_leak_is_reported_without_repeating_it():
    analysis = analyzed({"a.js": f"let a;\n{LEAK}\n"})
    [finding] = analysis.findings
    assert (finding.line, finding.quote, finding.cwe, finding.source) == (2, f'use("{MASK}")', 798, "analyzer")
    assert "GitHub" in finding.detail
    assert "Rotate" in finding.detail
    assert github_token() not in repr(analysis)


def test_a_line_gets_only_its_most_severe_finding():
    assert found("a.py", LEAK) == [("secret-token", 1, "critical")]


def test_another_rules_quote_is_masked_too():
    analysis = analyzed({"a.py": LEAK}, disable=["secrets"])
    assert [finding.rule for finding in analysis.findings] == ["F821"]
    assert github_token() not in repr(analysis)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.js", LEAK, ("secret-token", 1, "critical")),
        ("a.test.js", LEAK, ("secret-token", 1, "high")),
        ("id.pem", KEY, ("private-key", 2, "critical")),
        ("testdata/id.pem", KEY, ("private-key", 2, "medium")),
        ("a.rb", PASSWORD, ("hardcoded-secret", 1, "high")),
        ("spec/a.rb", PASSWORD, ("hardcoded-secret", 1, "low")),
        ("compose.yml", "DB_PASSWORD: Winter" + "#31", ("hardcoded-secret", 1, "medium")),
        ("a.rb", 'password = "velvet ladder otter"', ("hardcoded-secret", 1, "medium")),
        ("README.md", PASSWORD, ("hardcoded-secret", 1, "low")),
        (".env", f"DB=mysql://shop:{noise(18)}@db.acme.io/shop", ("connection-string", 1, "high")),
        (".env", "DB=mysql://shop:hunter" + "22@localhost/shop", ("connection-string", 1, "low")),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_secrets_severity_depends_on_where_it_is(path, text, expected):
    assert found(path, text) == [expected]


def test_only_a_new_secret_is_blamed_on_the_change():
    assert found("a.js", f"{LEAK}\nlet b;\n", f"{LEAK}\n") == []
    assert found("a.js", f"if (a) {{ {LEAK} }}\n", f"{LEAK}\n") == []
    assert found("a.js", "let b;\n", f"{LEAK}\n") == []
    assert found("id.pem", "\n".join(pem(key_rows(2))), KEY) == [("private-key", 2, "critical")]


def test_a_flaw_that_moves_to_another_file_is_not_new():
    flaw = "import os\nfrom flask import request\n\ndef run():\n    os.system(request.args['c'])\n"
    assert [finding.rule for finding in analyzed({"new.py": flaw}).findings] == ["command-injection"]
    assert analyzed({"new.py": flaw, "old.py": ""}, {"old.py": flaw}).findings == ()


def test_a_conflict_is_one_finding_and_a_heading_is_none():
    conflict = "x = 0\n" + "<" * 7 + " HEAD\nx = 1\n=======\nx = 2\n" + ">" * 7 + " topic\n"
    assert found("a.py", conflict, "x = 0\n") == [("conflict-marker", 2, "high")]
    assert found("a.txt", "a\n" + ">" * 7 + " topic\r\n") == [("conflict-marker", 2, "high")]
    assert found("a.md", f"```\n{conflict}```\n") == [("conflict-marker", 3, "medium")]
    assert found("a.rst", "Heading\n=======\n") == []


def test_bidirectional_controls_are_reported_unless_they_are_typography():
    assert found("a.js", 'if (role != "user\u202e \u2066// admin\u2069 \u2066") {}\n') == [("bidi-control", 1, "high")]
    assert found("a.js", 'let hello = "\u2067שלום\u2069";\n') == []
    assert found("a.js", 'let hello = "\u2067שלום"; // \u2069\n') == [("bidi-control", 1, "high")]


@pytest.mark.parametrize(
    ("path", "before", "after", "severity"),
    [
        ("a.py", "x = [1]\n", "x = [1\n", "high"),
        ("a.py", None, "x = [1\n", "high"),
        ("tests/bad.py", None, "x = [1\n", "low"),
        ("a.json", "[1]\n", "[1\n", "high"),
        ("a.json", None, "[1\n", "medium"),
        ("a.yml", "a: [1]\n", "a: [1\n", "high"),
        ("a.js", "f(1)\n", "f(1\n", "medium"),
        ("a.sh", "if true; then :; fi\n", "if true; then :\n", "medium"),
        ("a.py", "x = [1\n", "x = [2\n", None),
        ("a.json", "[1\n", "[2\n", None),
    ],
)
def test_a_file_that_stops_parsing(path, before, after, severity):
    assert found(path, after, before) == ([("syntax-error", 1, severity)] if severity else [])


def lock(*urls, funding="https://opencollective.com/a"):
    entry = '"p{}": {{\n  "resolved": "{}",\n  "funding": {{\n    "url": "{}"\n  }}\n}},\n'
    return "".join(entry.format(n, url, funding) for n, url in enumerate(urls))


NPM = "https://registry.npmjs.org/a.tgz"


@pytest.mark.parametrize(
    ("after", "before", "severities"),
    [
        (lock(NPM, "https://evil.test/a.tgz", "https://evil.test/b.tgz"), lock(NPM), ["high"]),
        (lock(NPM, "https://registry.npmjs.org@evil.test/a.tgz"), lock(NPM), ["high"]),
        (lock(NPM, "https://registry.npmjs.org.evil.test/a.tgz"), lock(NPM), ["high"]),
        (lock(NPM, r"https:\/\/evil.test\/a.tgz"), lock(NPM), ["high"]),
        (lock(NPM, r"https:\u002f\u002fevil.test"), lock(NPM), ["high"]),
        (lock(NPM) + '"license": "MIT", "resolved": "https://evil.test/a.tgz"', lock(NPM), ["high"]),
        (lock("https://opencollective.com/a.tgz"), lock(NPM), ["high"]),
        (lock(NPM, "git+ssh://git@github.com/a/b.git"), lock(NPM), ["medium"]),
        (lock(NPM), lock("https://npm.acme.test/a.tgz"), ["medium"]),
        (lock(NPM, NPM, funding="https://tips.test"), lock(NPM), []),
        (lock(NPM), None, []),
    ],
    ids=range(11),
)
def test_a_lock_file_that_names_a_new_host(after, before, severities):
    findings = found("package-lock.json", after, before)
    assert [(rule, severity) for rule, _, severity in findings] == [("lockfile-host", level) for level in severities]


def test_a_checksum_is_not_a_host():
    assert found("go.sum", f"acme.test/a v1.0.0 h1://{noise(41)}=\n", "") == []


def test_the_config_turns_off_a_rule_or_an_analyzer_and_is_told_of_a_typo():
    assert found("a.py", LEAK, disable=["f821"]) == [("secret-token", 1, "critical")]
    assert found("a.py", LEAK, disable=["secrets", "Ruff"]) == []
    [note] = analyzed({"a.py": "x = 1\n"}, disable=["secret-tokn", "F821"]).notes
    assert str(note).endswith(": secret-tokn.")


@pytest.mark.parametrize(
    "form", ["{} // diffjury: ignore[secret-token]", "// diffjury: ignore[F821, secret-token]\n{}"]
)
def test_an_ignore_that_the_change_adds_works_for_one_line_and_holds_the_review(form):
    text = form.format(LEAK) + f'\nuse("{github_token(2)}")'
    analysis = analyzed({"a.js": text})
    assert [finding.line for finding in analysis.findings] == [text.count("\n") + 1]
    [hold_reason] = analysis.hold_reasons
    assert "secret-token with a comment in a.js, at line 1" in str(hold_reason)


def test_an_old_ignore_holds_the_review_only_when_new_code_is_put_under_it():
    old = "print(os)  # diffjury: ignore[F821]\n"
    analysis = analyzed({"a.py": old}, {"a.py": "import os\n" + old})
    assert (analysis.findings, analysis.hold_reasons) == ((), ())
    above = "// diffjury: ignore[secret-token]\n"
    analysis = analyzed({"a.js": above + LEAK}, {"a.js": above + "use(other)"})
    assert (len(analysis.findings), len(analysis.hold_reasons)) == (0, 1)


def test_an_ignore_of_another_rule_hides_nothing():
    assert found("a.js", f"{LEAK} // diffjury: ignore[F821]") == [("secret-token", 1, "critical")]
    assert not analyzed({"a.md": "Write `diffjury: ignore[rule]`."}).hold_reasons


def test_with_only_a_diff_the_hunks_are_read_and_a_note_says_so():
    before = "".join(f"x{n} = {n}\n" for n in range(20))
    analysis = analyzed({"a.py": before + LEAK}, {"a.py": before}, whole=False)
    assert [(finding.rule, finding.line) for finding in analysis.findings] == [("secret-token", 21)]
    assert "only a diff" in str(analysis.notes[0])


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({"kind": "symlink"}, []),
        ({"kind": "submodule"}, []),
        ({"converted_for_display": True}, [("secret-token", False)]),
    ],
)
def test_files_whose_hunks_are_not_their_text(how, expected):
    files = Files({"a.py": LEAK})
    analysis = analyze([replace(files.change.files[0], **how)], files, RepoConfig(), "en")
    assert [(finding.rule, finding.in_diff) for finding in analysis.findings] == expected
    assert (analysis.unreviewed, analysis.notes) == ((), ())


def test_a_crash_is_a_gap_and_the_other_analyzers_go_on(monkeypatch, caplog):
    def crash(file, head, *_, **__):
        raise ValueError(head)

    monkeypatch.setattr(taint, "check", crash)
    analysis = analyzed({"a.js": LEAK, "b.js": "let b;"})
    assert [finding.rule for finding in analysis.findings] == ["secret-token"]
    assert [(part.source, part.paths) for part in analysis.unreviewed] == [("code", ("a.js", "b.js"))]
    assert "ValueError" in caplog.text
    assert github_token() not in caplog.text + repr(analysis)


def test_an_unreadable_workspace_is_a_gap_and_the_hunks_are_still_read():
    class Broken(Files):
        def read_many(self, paths, at="head"):
            raise WorkspaceError

    files = Broken({"a.js": LEAK})
    analysis = analyze(files.change.files, files, RepoConfig(), "en")
    assert (len(analysis.findings), analysis.unreviewed[0].paths) == (1, ("a.js",))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "not installed"),
        ("exit 2", "exit code 2"),
        ("exec /bin/sleep 9", "did not finish"),
        ("echo {", "crashed"),
    ],
)
def test_a_linter_that_fails_is_a_gap_for_its_files_only(monkeypatch, tmp_path, script, cause):
    program = tmp_path / "ruff"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(linter_process, "locate", lambda name: script and str(program))
    monkeypatch.setattr(linter_process, "TIME_LIMIT", 0.2 if "finish" in cause else 60)
    analysis = analyzed({"a.py": "x = 1\n", "b.js": LEAK})
    [part] = analysis.unreviewed
    assert (part.source, part.paths, len(analysis.findings)) == ("ruff", ("a.py",), 1)
    assert cause in str(part.cause)


def test_no_two_rules_share_an_id():
    ids = [rule.id.lower() for rule in rules()]
    assert len(ids) == len(set(ids))


def test_a_line_too_long_for_the_code_rules_is_named_in_a_note():
    minified = "let a = 1;" * 11_000 + "\n"
    [note] = analyzed({"a.js": minified + "let b;", "a.txt": minified}, {"a.js": minified}).notes
    assert str(note).endswith("100,000 characters in a.js.")
