"""Ruff, for Python that fails when it runs or does not do what it says."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from agents.analyzers.linters.linter import Diagnostic, Linter, family
from agents.analyzers.malformed import SYNTAX
from agents.analyzers.types import AnalyzedFile
from agents.files import linter_process
from agents.files.syntax import RUFF_CHECK
from config.fields import Severity

_RULES = {
    **family(
        "F821 F823",
        Severity.HIGH,
        "A name is used that is not defined",
        "Running this line raises NameError. Import or define the name, or correct its spelling.",
    ),
    **family(
        "F404 F407 F621 F622 F701 F702 F704 F706 F707 PLE0115 PLE0117 PLE0118 PLE1132 PLE1142 PLE1700",
        Severity.HIGH,
        "Python will refuse to compile this",
        "Importing the module raises SyntaxError.",
    ),
    **family(
        "F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 PLE1300 PLE1307",
        Severity.HIGH,
        "A format string does not fit its arguments",
        "Running this line raises an exception. Make the placeholders and the values agree.",
    ),
    **family(
        "F633 F822 F901 B016 B030 PLE0100 PLE0101 PLE0241 PLE0302 PLE0303 PLE0304 PLE0307 PLE0604 PLE0605 PLE0643 "
        "PLE1205 PLE1206 PLE1507 RUF016",
        Severity.MEDIUM,
        "This fails when it runs",
        "Python raises an error here that the code does not mean to raise.",
    ),
    **family(
        "F601 F602 F631 F632 F634 B002 B003 B012 B020 B025 B029 B031 B035 PLW0129 PLW0133 PLW0177 RUF034",
        Severity.MEDIUM,
        "This does not do what it appears to",
        "Python accepts it, but it has no effect or always gives the same result.",
    ),
    **family(
        "B006 B039 RUF024",
        Severity.MEDIUM,
        "One mutable value is shared by every use",
        "It is created once, so a change made through one use shows in all the others. Create a new one for each.",
    ),
    **family(
        "ASYNC210 ASYNC221 ASYNC251",
        Severity.MEDIUM,
        "A blocking call stalls the event loop",
        "No other task runs until it returns. Await an asynchronous equivalent, or use asyncio.to_thread.",
        category="performance",
    ),
    **family(
        "B015 B023 F811 RUF006",
        Severity.LOW,
        "This is often a mistake",
        "Check that it does what you mean.",
    ),
}
# Frameworks add these names to the builtins. The repository's ruff config would declare them, but it is not read.
_INJECTED = re.compile(r"Undefined name `(?:_|N_|ngettext|__\w+__|display|get_ipython|spark|dbutils|unicode|long)`")


def _suffix(analyzed: AnalyzedFile) -> str | None:
    path = PurePosixPath(analyzed.path)
    if path.name == "__init__.py":
        return "/__init__.py"
    is_script = not path.suffix and re.match(r"#!.{0,80}\bpython3", analyzed.head or "")
    return path.suffix if path.suffix in (".py", ".pyi") else ".py" if is_script else None


def _lint(folder: str, names: list[str]) -> Iterator[Diagnostic]:
    root = Path(folder).resolve()
    output = linter_process.run("ruff", [*RUFF_CHECK, f"--select={','.join(_RULES)}", *names], folder=folder).stdout
    for entry in json.loads(output):
        start, end = entry["location"], entry["end_location"]
        code = SYNTAX.id if entry["code"] == "invalid-syntax" else entry["code"]
        yield Diagnostic(
            file=Path(entry["filename"]).relative_to(root).as_posix(),
            line=start["row"],
            code=code,
            message=entry["message"],
            columns=(start["column"] - 1, end["column"] - 1 if end["row"] == start["row"] else None),
            severity=Severity.LOW if _INJECTED.match(entry["message"]) else None,
        )


RUFF = Linter(
    "ruff",
    {**_RULES, SYNTAX.id: SYNTAX},
    _suffix,
    _lint,
    re.compile(r"(?i:(noqa|ruff(?=\s*:(?!\s*noqa))))(?:\s*:[\w\s,\[\]-]{0,200}[\w\]])?"),
)
