"""Only what a change introduces is reported."""

from dataclasses import replace

import pytest

from agents.analyzers.taint import check
from tests.agents.analyzers.taint.changes import added, difference, edited

FLAWED = """\
def find(db, name):
    query = "SELECT * FROM users WHERE name = '" + name + "'"
    return db.execute(query)
"""
GUARDED = """\
def export(request):
    name = request.GET["name"]
    if not name.isalnum():
        raise Http404
    log.info("export")
    count("exports")
    start = now()
    user = request.user
    os.system("zip out.zip " + name)
"""
OTHER = "def total(items):\n    return sum(items)\n"


def lines(findings):
    return [finding.line for finding in findings]


@pytest.mark.parametrize(
    "head",
    [
        OTHER + FLAWED,
        FLAWED.replace("def find", "def search"),
        FLAWED.replace("name)", "login)").replace("+ name", "+ login"),
        FLAWED.replace("SELECT *", "SELECT id, email"),
        "class Users:\n    def find(self, db, name):\n        return db.execute(\n"
        "            f\"SELECT * FROM users WHERE name = '{name}'\"\n        )\n",
    ],
    ids=["code added above", "function renamed", "variable renamed", "query edited", "moved and reformatted"],
)
def test_an_old_flaw_is_not_new(head):
    assert added("users.py", head)
    assert edited("users.py", FLAWED, head) == []


@pytest.mark.parametrize("above", [True, False])
def test_a_copy_of_an_old_flaw_is_new(above):
    copy = FLAWED.replace("def find", "def search")
    head = copy + OTHER + FLAWED if above else FLAWED + OTHER + copy
    assert lines(edited("users.py", FLAWED + OTHER if not above else OTHER + FLAWED, head)) == [2 if above else 7]


def test_a_second_value_in_an_old_flawed_query_is_new():
    base = FLAWED.replace("name):", "name, city):")
    head = base.replace("    return", """    query += " AND city = '" + city + "'"\n    return""")
    assert lines(edited("users.py", base, head)) == [3]


def test_removing_a_guard_makes_an_old_line_dangerous():
    head = GUARDED.replace("    if not name.isalnum():\n        raise Http404\n", "")
    (finding,) = edited("views.py", GUARDED, head)
    assert (finding.rule, finding.line) == ("command-injection", 7)
    assert "Request data from line 2 reaches line 7." in finding.detail


def test_a_flaw_out_of_the_diff_is_shown_at_the_changed_line_that_causes_it():
    head = GUARDED.replace("    if not name.isalnum():\n        raise Http404\n", "")
    assert lines(edited("views.py", head.replace('request.GET["name"]', '"report"'), head)) == [2]


def test_request_data_turns_an_old_suspicion_into_a_new_flaw():
    base = 'def ping(host):\n    os.system("ping " + host)\n'
    head = base + '\ndef view(request):\n    ping(request.GET["host"])\n'
    assert [(finding.line, finding.severity) for finding in edited("net.py", base, head)] == [(2, "critical")]


def test_another_caller_does_not_make_an_old_flaw_new():
    assert edited("users.py", FLAWED, FLAWED + "\ndef greet(db, login):\n    return find(db, login)\n") == []


def test_the_base_is_worked_out_from_the_hunks_if_it_cannot_be_read():
    head = OTHER + FLAWED.replace("SELECT *", "SELECT id")
    assert check(difference("users.py", FLAWED, head), head, None, "en") == []


def test_a_flaw_moved_in_from_another_file_is_not_new():
    file = difference("users.py", OTHER, OTHER + FLAWED)
    gone = {line.strip() for line in FLAWED.split("\n")}
    assert check(file, OTHER + FLAWED, OTHER, "en", moved=gone) == []
    assert lines(check(file, OTHER + FLAWED, OTHER, "en", moved={"return db.execute(query)"})) == [4]


def test_in_test_code_only_a_confident_match_is_mentioned_and_it_is_low():
    findings = added("tests/test_users.py", FLAWED + "digest = hashlib.md5(data)\n")
    assert [(finding.rule, finding.severity) for finding in findings] == [("sql-injection", "low")]


PADDING = "\n" * 20
HUNKS = [
    (
        "a.py",
        "def find(db, name):",
        "        a()\n    b()\n    c()\n{}\n    d(\n        1,",
        "    db.execute(f\"SELECT * FROM t WHERE n = '{name}'\")",
        "high",
    ),
    (
        "a.py",
        "class Views:",
        "            a()\n        else:\n            b()\n{}\n        c()",
        '        os.system(request.args["command"])',
        "critical",
    ),
    (
        "a.js",
        "",
        "    }});\n  }}\n  a();\n{}\n  if (b) {{\n    c(",
        "  db.query(`SELECT * FROM t WHERE n = ${req.query.n}`);",
        "critical",
    ),
    (
        "A.java",
        "class A {",
        "    }}\n\n    void f(String name) {{\n{}\n        a();",
        '        db.executeQuery("SELECT * FROM t WHERE n = \'" + name + "\'");',
        "high",
    ),
    (
        "A.java",
        "class A {",
        "        }}\n        a();\n        b();\n{}\n        c();",
        '        new FileReader(request.getParameter("file"));',
        "high",
    ),
    (
        "a.go",
        "func f(w http.ResponseWriter, r *http.Request) {",
        "\t\treturn\n\t}}\n\ta()\n{}\n\tif err != nil {{",
        '\tos.Open(r.FormValue("file"))',
        "high",
    ),
    ("a.rb", "class A", "    end\n    a\n    b\n{}\n    if c", '    system("ls #{params[:folder]}")', "critical"),
    ("a.php", "", "    }}\n    a();\n    b();\n{}\n    if ($c) {{", "    system($_GET['command']);", "critical"),
    (
        "A.cs",
        "",
        "    }}\n    a();\n    b();\n{}\n    if (c) {{",
        '    Process.Start(Request.Query["program"]);',
        "critical",
    ),
]


@pytest.mark.parametrize(("path", "heading", "around", "line", "severity"), HUNKS, ids=[case[0] for case in HUNKS])
def test_with_only_a_hunk_a_new_flaw_is_found_and_an_old_one_is_not(path, heading, around, line, severity):
    base, head = PADDING + around.format(""), PADDING + around.format(line)
    findings = check(difference(path, base, head, heading), None, None, "en")
    assert [(finding.line, finding.quote, finding.severity) for finding in findings] == [(24, line, severity)]
    assert check(difference(path, head, head.replace(line, f"{line}\n"), heading), None, None, "en") == []


def test_a_deleted_file_and_an_unknown_language_have_no_flaws():
    assert check(replace(difference("users.py", FLAWED, ""), status="deleted"), None, FLAWED, "en") == []
    assert added("users.txt", FLAWED) == []
