"""Classifies a file as text, binary, media and so on, and gives its readable form.

Neither a NUL byte nor a misleading name can hide source code. A notebook is read as its cells, and its outputs are
only scanned for secrets.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import basename

import webencodings

from agents.types.change import ContentKind, Hunk, Line

SYMLINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"
_SOURCE_NAME = re.compile(
    r"""(\.(
        asp|aspx|bash|bat|c|cc|cfg|cjs|clj|cmake|cmd|conf|cpp|cs|css|cts|cxx|dart|env|erb|erl|ex|exs|fish|go|gradle
        |groovy|h|hcl|hpp|hs|htm|html|inc|ini|java|js|jsp|jsx|kt|kts|lua|m|mjs|mk|mm|php|phtml|pl|pm|properties|ps1
        |psm1|py|pyi|pyw|r|rake|rb|rs|scala|sh|sol|sql|svelte|swift|tf|toml|ts|tsx|vb|vbs|vue|yaml|yml|zig|zsh
    )|^(dockerfile|gemfile|jenkinsfile|makefile|rakefile|package\.json))\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_PROGRAM_NAME = re.compile(r"\.(apk|class|com|dll|dylib|exe|jar|msi|node|pyc|pyd|so(\.\d+)*|war|wasm|whl)\Z", re.I)
# ELF, Windows, WebAssembly, Java or a fat Mach-O, and Mach-O in both widths and byte orders.
_PROGRAM_START = re.compile(rb"\x7fELF|MZ|\0asm|\xca\xfe\xba\xbe|\xfe\xed\xfa[\xce\xcf]|[\xce\xcf]\xfa\xed\xfe")
# Zip, tar, ar and SQLite, which can hold so much plain text that the rest would go unnoticed.
_CONTAINER_START = re.compile(rb"PK\x03\x04|.{257}ustar(?:\x0000|  \0)|!<arch>\n|SQLite format 3\0", re.DOTALL)
_NOT_CONTROL = bytes([*b"\t\n\v\f\r\x1b", *range(32, 256)])
_MEDIA_NAME = re.compile(
    r"""\.(
        apng|avif|bmp|cur|gif|heic|heif|icns|ico|jfif|jpe?g|jxl|png|psd|tiff?|webp
        |eot|otf|ttc|ttf|woff2?
        |aac|aiff?|avi|flac|m4a|m4v|midi?|mkv|mov|mp3|mp4|mpe?g|og[agv]|opus|wav|webm
    )\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_MEDIA_START = re.compile(
    rb"""
      \x89PNG\r\n\x1a\n | \xff\xd8\xff | GIF8[79]a | BM.{4}\0{4} | II\*\0 | MM\0\* | 8BPS\0   # pictures
    | \0\0[\x01\x02]\0[^\0]\0 | icns\0 | \xff\x0a | \0\0\0\x0cJXL                             # icons, JPEG XL
    | wOF[F2] | \0\x01\0\0\0 | OTTO\0 | true\0 | ttcf\0 | .{8}[\0-\x02]\0[\x01\x02]\0.{22}LP  # fonts
    | RIFF.{4}(WEBP|WAVE|AVI) | FORM.{4}AIF[FC] | \0...(ftyp|moov|mdat|wide) | \x1aE\xdf\xa3  # containers
    | ID3[\x02-\x04] | \xff[\xe2-\xfb] | OggS\0 | fLaC | MThd\0 | \0\0\x01[\xb3\xba]          # sound, MPEG
    """,
    re.DOTALL | re.VERBOSE,
)
LFS_POINTER = re.compile(
    r"\s*version \S+/(?:spec/v1|v/2)\s+(?:ext-\S+ \S+\s+)*oid sha256:[0-9a-f]{64}\s+(?:ext-\S+ \S+\s+)*size \d+\s*"
)


@dataclass(frozen=True, slots=True)
class Blob:
    data: bytes
    whole: bool = True
    """False for a file past the limit, of which `data` is only the start."""


def path_text(name: bytes) -> str:
    r"""Decodes a path. A byte that is not UTF-8 becomes `\xe9`, and a literal `\xe9` is escaped to stay distinct."""
    if b"\\x" in name:
        name = re.sub(rb"\\(?=x(5c|[89a-f][0-9a-f]))", rb"\\x5c", name)
    return name.decode(errors="backslashreplace")


@dataclass(frozen=True, slots=True)
class Content:
    kind: ContentKind = "text"
    data: bytes = b""
    """What is compared and shown. Empty for a binary file."""
    converted_for_display: bool = False
    """`data` is not what git would show."""
    program: bool = False
    whole: bool = True
    outputs: str = ""
    """The text of a notebook that `data` leaves out."""

    @property
    def text(self) -> str | None:
        return to_text(self.data) if self.kind == "text" and self.whole else None


def to_text(data: bytes) -> str:
    """Decodes git's output, or a `Content`'s data. A byte order mark stays, since it is part of the first line."""
    return without_nul(data.decode(errors="replace"))


def without_nul(text: str) -> str:
    """Replaces each NUL with the symbol ␀, since databases and command lines refuse a real one."""
    return text.replace("\0", "␀")


def named_as_source(path: str) -> bool:
    return bool(_SOURCE_NAME.search(basename(path)))


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def marked_as_program(path: str, mode: str | None) -> bool:
    return mode == EXECUTABLE or bool(_PROGRAM_NAME.search(path))


def submodule(commit: str) -> Content:
    return Content("submodule", f"Subproject commit {commit}\n".encode())


def kind_of_mode(mode: str | None) -> ContentKind:
    return "symlink" if mode == SYMLINK else "submodule" if mode == SUBMODULE else "text"


def examine(path: str, mode: str, blob: Blob) -> Content:
    data = blob.data
    if mode == SYMLINK:
        return Content("symlink", data)
    if len(data) < 1024 and LFS_POINTER.fullmatch(to_text(data)):
        return Content("lfs", data)
    if blob.whole and is_notebook(path) and (cells := notebook_cells(data)) is not None:
        outputs = to_text(notebook_outputs(data).encode(errors="replace"))
        return Content("text", cells.encode(errors="replace"), converted_for_display=True, outputs=outputs)
    decoded, encoding = webencodings.decode(data, "utf-8")
    if blob.whole and encoding.name != "utf-8":
        if _hides_content(data, decoded):
            return Content("binary", program=marked_as_program(path, mode))
        return Content("text", decoded.encode(), converted_for_display=True)
    if _is_binary(path, data):
        # The name must agree, because an archive or a script still runs with a picture's first bytes in front.
        if _MEDIA_START.match(data) and _MEDIA_NAME.search(path):
            return Content("media")
        return Content("binary", program=marked_as_program(path, mode) or bool(_PROGRAM_START.match(data)))
    if not blob.whole:
        return Content(whole=False)
    return Content("text", data, converted_for_display=b"\0" in data[:8000])  # Git, and so GitHub, calls that binary.


def _hides_content(data: bytes, decoded: str) -> bool:
    """Whether a file that is marked as UTF-16 holds something that its decoded text would not show.

    A shell runs plain ASCII that follows the mark, while the agents would see only unrelated Chinese characters.
    """
    return bool(re.search(rb"[\t\n -~]{24}", data) or re.search("[\0\ufffd]", decoded))


def _is_binary(path: str, data: bytes) -> bool:
    if named_as_source(path) or data.startswith((b"#!", b"<?php")):
        return False
    controls = data.translate(None, _NOT_CONTROL)
    undecodable = len(data) - len(data.decode(errors="ignore").encode()) if controls else 0
    if b"\0" not in data:  # Short encrypted files often have no NUL, but more control bytes than text has.
        return bool(undecodable) and len(controls) > max(1, len(data) / 25)
    if _PROGRAM_START.match(data) or _CONTAINER_START.match(data) or not data.strip(b"\0"):
        return True
    text_except_for_nuls = not (controls.strip(b"\0") or undecodable)
    return not text_except_for_nuls and (len(controls) > len(data) / 100 or undecodable > len(data) * 0.9)


def notebook_cells(data: bytes) -> str | None:
    """A notebook's cells in the `# %%` form that editors use, or None if the data is not a notebook."""
    try:
        return "".join(_cell(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(data)["cells"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def notebook_outputs(data: bytes) -> str:
    """A valid notebook's outputs and metadata as text, without pictures."""
    document = json.loads(data)
    document["cells"] = [cell | {"source": ""} for cell in document["cells"]]
    return "\n".join(_texts(document))


def output_hunks(old: str, new: str, cell_lines: int) -> tuple[Hunk, ...]:
    """A hunk that replaces the old outputs with the new. Its line numbers continue after the cells' last line."""
    if not new or new == old:
        return ()
    removed = (Line("-", number, None, line) for number, line in enumerate(old.split("\n"), 1))
    added = (Line("+", None, number, line) for number, line in enumerate(new.split("\n"), cell_lines + 1))
    return (Hunk((*removed, *added)),)


def _texts(document: object) -> Iterator[str]:
    pending: list[tuple[str, object]] = [("", document)]
    while pending:
        key, value = pending.pop()
        if key.startswith(("image/", "audio/", "video/")) and key != "image/svg+xml":
            continue
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list) and all(isinstance(line, str) for line in value):
            yield from (line.removesuffix("\n") for line in value)
        elif isinstance(value, list):
            pending += (("", item) for item in reversed(value))
        elif isinstance(value, str) and value:
            yield f'"{key}": "{value}"' if value.isprintable() and " " not in value else value


def _cell(kind: str, source: str) -> str:
    lines = source.removesuffix("\n").split("\n")
    if kind in ("markdown", "raw"):
        return f"# %% [{kind}]\n" + "".join(f"# {line}\n" for line in lines)
    return "# %%\n" + "".join(f"{line}\n" for line in lines)
