import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.fakes.github.git import Git
from tests.fakes.model import FakeModel, Flaw, failure
from tests.fakes.product import DIFFJURY

EXAMPLE = Path(__file__).parents[3] / "examples" / "create-user.diff"
DIFF = "--- /dev/null\n+++ b/prices.py\n@@ -0,0 +1,2 @@\n+def net(total, tax):\n+    return total + tax\n"
FLAW = Flaw("prices.py", 2, "    return total + tax", "Tax is added", suggestion="    return total - tax")


@pytest.fixture
def model():
    with FakeModel() as fake:
        yield fake


def test_with_no_key_the_example_is_blocked_and_a_hint_says_how_to_add_a_model(diffjury):
    done = diffjury("review", EXAMPLE)
    assert done.exit_code == 1
    assert "SQL injection" in done.stdout and "accounts/users.py:19" in done.stdout and "Request changes" in done.stdout
    assert "Only the analyzers ran" in done.stderr and "export OPENAI_API_KEY=" in done.stderr
    assert diffjury("review", EXAMPLE, "--exit-zero").exit_code == 0


def test_json_is_all_that_is_printed(diffjury, model):
    model.flaws.append(FLAW)
    done = diffjury(
        "review", "-", "--format", "json", stdin=DIFF + "Binary files a/a.png and b/a.png differ\n", env=model.env
    )
    review = json.loads(done.stdout)
    assert (done.exit_code, review["version"], review["verdict"]) == (1, 1, "request_changes")
    [finding] = review["findings"]
    assert finding.items() >= (FLAW.finding() | {"source": "quality", "cwe": None}).items()
    assert review["coverage"] == {
        "reviewed": ["prices.py"],
        "skipped": [],
        "failed": [
            {"path": "a.png", "reason": "It is binary, and a diff does not show what it holds. Review the commits."}
        ],
    }
    assert review["score"].keys() == {"overall", "quality", "security"}
    assert review["usage"]["model_calls"] == len(model.calls)


def test_one_root_cause_is_printed_once_with_its_other_places_and_its_evidence(diffjury, model):
    cited = FLAW.finding() | {"cites": ["prices.py:1"]}
    model.answers["quality"] = {"score": 5, "findings": [cited | {"path": path} for path in ("fees.py", "prices.py")]}
    diff = DIFF + DIFF.replace("prices.py", "fees.py")
    shown = diffjury("review", "-", stdin=diff, env=model.env).stdout
    assert shown.count(FLAW.detail) == 1 and "See prices.py:1\n  Same cause at prices.py:2\n" in shown
    first, second = json.loads(diffjury("review", "-", "--format", "json", stdin=diff, env=model.env).stdout)[
        "findings"
    ]
    assert second["same_as"] == first["id"] and first["citations"] == [{"path": "prices.py", "line": 1, "at": "head"}]


@pytest.mark.parametrize("form", ["text", "markdown", "json", "sarif"])
def test_every_format_uses_the_configured_language(diffjury, form):
    Path("zh.yml").write_text("language: zh")
    shown = diffjury("review", EXAMPLE, "--config", "zh.yml", "--format", form).stdout
    assert "SQL 注入" in (str(json.loads(shown)) if form in ("json", "sarif") else shown)
    assert "this change" not in shown and "SQL injection" not in shown


def test_code_that_went_unread_has_no_score(diffjury, model):
    def scores(diff, env=None):
        return set(
            json.loads(diffjury("review", "-", "--format", "json", stdin=diff, env=env).stdout)["score"].values()
        )

    model.intercept = lambda call: failure(401, "Bad key")
    assert scores(DIFF, model.env) == scores("") == scores("Binary files a/a.png and b/a.png differ\n") == {None}
    assert scores(DIFF) == {10}


def test_markdown_and_sarif_carry_the_findings(diffjury):
    assert "SQL injection" in diffjury("review", EXAMPLE, "--format", "markdown").stdout
    [run] = json.loads(diffjury("review", EXAMPLE, "--format", "sarif").stdout)["runs"]
    assert "sql-injection" in [result["ruleId"] for result in run["results"]]


def test_the_status_of_a_clean_change_says_how_well_it_was_read(diffjury, model):
    assert diffjury("review", "-", stdin=DIFF).exit_code == 3
    assert diffjury("review", "-", stdin="").exit_code == 0
    assert diffjury("review", "-", "--no-model", stdin=DIFF, env=model.env).exit_code == 0
    assert diffjury("review", "-", "--no-model", stdin="Binary files a/a.py and b/a.py differ\n").exit_code == 3
    assert not model.calls
    assert diffjury("review", "-", stdin=DIFF, env=model.env).exit_code == 0
    model.intercept = lambda call: failure(401, "Bad key")
    done = diffjury("review", "-", "--no-cache", stdin=DIFF, env=model.env)
    assert done.exit_code == 3 and "Could not read 1 file" in done.stdout and "/10" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["notes.txt"], "notes.txt: this is not a unified diff"),
        (["absent.diff"], "absent.diff is neither a diff file nor a git range"),
        ([], "not in a git repository"),
        ([EXAMPLE, "--post"], "--post needs the URL"),
        ([EXAMPLE, "--config", "notes.txt"], "notes.txt, line 1"),
        ([EXAMPLE, "--env-file", "notes.txt"], "notes.txt, line 1"),
    ],
)
def test_what_cannot_run_exits_with_2_and_says_why(diffjury, arguments, cause):
    Path("notes.txt").write_text("Buy milk\n")
    done = diffjury("review", *arguments, "--exit-zero")
    assert (done.exit_code, done.stdout) == (2, "") and cause in done.stderr


def test_an_env_file_is_read_only_when_named_and_the_environment_wins(diffjury, model):
    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in model.env.items()))
    assert diffjury("review", "-", stdin=DIFF).exit_code == 3
    assert diffjury("review", "-", "--env-file", ".env", stdin=DIFF).exit_code == 0
    done = diffjury("review", "-", "--env-file", ".env", stdin=DIFF, env={"OPENAI_BASE_URL": "nonsense"})
    assert done.exit_code == 2 and "OPENAI_BASE_URL" in done.stderr


def test_rules_come_from_the_default_branch_or_the_option(diffjury):
    git = Git(Path.cwd())
    base = git.commit(["refs/heads/main"], [], {".diffjury.yml": "ignore: prices.py\nlanguag: en"})
    git.commit(["refs/heads/topic"], [base], {"prices.py": "TAX = 7\n"})
    for target in ("main..topic", "-"):
        done = diffjury("review", target, "--no-model", stdin=DIFF)
        assert "ignored by the config" in done.stdout and "the nearest known one is language" in done.stdout
    Path("none.yml").touch()
    assert "Read 1 file" in diffjury("review", "main..topic", "--config", "none.yml").stdout

    git.commit(["refs/heads/main"], [base], {".diffjury.yml": "ignore: ["})
    done = diffjury("review", "main..topic", "--no-model")
    assert done.exit_code == 3 and "`.diffjury.yml`, line 1" in done.stdout


def test_a_pull_request_is_read_by_its_url_and_posted_only_when_asked(diffjury, github, people, model):
    model.flaws.append(FLAW)
    pull = people.prepare({"prices.py": "def net(total, tax):\n    return total + tax\n"})
    token = github.grant(people.repository.installation, "writer")
    env = model.env | {"GITHUB_API_URL": github.api_url, "GITHUB_TOKEN": token}
    url = f"{github.origin}/{people.repository.full_name}/pull/"
    assert diffjury("review", f"{url}{pull.number}", env=env).exit_code == 1 and not pull.reviews
    assert diffjury("review", f"{url}{pull.number}", "--post", env=env).exit_code == 1 and len(pull.reviews) == 1
    done = diffjury("review", f"{url}999", env=env)
    assert done.exit_code == 2 and "Traceback" not in done.stderr


def test_a_terminal_gets_progress_and_colour_but_no_control_codes_from_the_input(model, tmp_path):
    hostile = "\x1b]0;title\x07\x9b2J\u202e[link=x]a[/link]"
    model.flaws.append(Flaw("prices.py", 2, FLAW.quote, f"Wrong {hostile}", detail=hostile))
    model.answers["reporter"] = {"overview": hostile}
    (tmp_path / "a.diff").write_text(f"{DIFF}Binary files a/{hostile} and b/{hostile} differ\n")
    ours, theirs = pty.openpty()
    env = model.env | {"PATH": os.environ["PATH"], "TERM": "xterm"}
    with subprocess.Popen([DIFFJURY, "review", tmp_path / "a.diff"], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    screen = shown.decode()
    assert "Review" in screen and "\x1b[1;31mHIGH" in screen and "[link=x]a[/link]" in screen
    assert not re.search("\x1b]|[\x07\x9b\u202e]", screen)


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        (["--help"], {"pydantic", "rich", "agents", "config"}),
        (["review", "--help"], {"pydantic", "rich", "agents", "config"}),
        (["review", EXAMPLE, "--no-model"], {"openai", "sqlalchemy", "flask", "github", "dbos"}),
    ],
)
def test_only_what_is_needed_is_imported(arguments, unneeded):
    done = subprocess.run([sys.executable, "-X", "importtime", DIFFJURY, *arguments], capture_output=True, text=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.stdout and "click" in imported and not imported & unneeded


def test_version(diffjury):
    assert re.fullmatch(r"diffjury \d+\.\d+\.\d+\n", diffjury("--version").stdout)


def test_the_trace_has_the_servers_error_and_no_secret(diffjury, model):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    model.intercept = lambda call: failure(400, f"Region not served for {model.env['OPENAI_API_KEY']}")
    diff = DIFF.replace("total + tax\n", f'charge("{token}")\n')
    done = diffjury("review", "-", "--trace", "trace.json", stdin=diff, env=model.env)
    written = Path("trace.json").read_text()
    asked = [span for span in json.loads(written)["spans"] if span["kind"] == "model"]
    assert "Region not served" in asked[0]["error"] and "Region not served" not in done.output
    assert "def net(total, tax)" in written and token not in written and model.env["OPENAI_API_KEY"] not in written
    assert Path("trace.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("path", ["nowhere/trace.json", "./change.diff", "."])
def test_a_bad_trace_path_is_refused_before_any_model_call(diffjury, model, path):
    Path("change.diff").write_text(DIFF)
    done = diffjury("review", "change.diff", "--trace", path, env=model.env)
    assert done.exit_code == 2 and "--trace" in done.stderr
    assert not model.calls and Path("change.diff").read_text() == DIFF
