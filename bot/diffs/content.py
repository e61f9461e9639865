"""What a file is, judged so that neither a NUL byte nor a misleading name hides source code."""

import codecs
import re
from dataclasses import dataclass
from posixpath import basename

from agents.types.change import Kind
from bot.diffs import notebook
from bot.diffs.objects import EXECUTABLE, SUBMODULE, SYMLINK, Blob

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
class Content:
    kind: Kind = "text"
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
    return without_nul(data.decode(errors="replace"))


def without_nul(text: str) -> str:
    """A NUL is shown as its picture, since databases and command lines refuse the real one."""
    return text.replace("\0", "␀")


def named_as_source(path: str) -> bool:
    return bool(_SOURCE_NAME.search(basename(path)))


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def marked_as_program(path: str, mode: str | None) -> bool:
    return mode == EXECUTABLE or bool(_PROGRAM_NAME.search(path))


def submodule(commit: str) -> Content:
    return Content("submodule", f"Subproject commit {commit}\n".encode())


def kind_of_mode(mode: str | None) -> Kind:
    return "symlink" if mode == SYMLINK else "submodule" if mode == SUBMODULE else "text"


def examine(path: str, mode: str, blob: Blob) -> Content:
    data = blob.data
    if mode == SYMLINK:
        return Content("symlink", data)
    if len(data) < 1024 and LFS_POINTER.fullmatch(to_text(data)):
        return Content("lfs", data)
    if blob.whole and (readable := _transcription(path, data)) is not None:
        outputs = to_text(notebook.outputs(data).encode(errors="replace")) if is_notebook(path) else ""
        return Content("text", readable.encode(errors="replace"), converted_for_display=True, outputs=outputs)
    if _is_binary(path, data):
        # The name must agree, because an archive or a script still runs with a picture's first bytes in front.
        if _MEDIA_START.match(data) and _MEDIA_NAME.search(path):
            return Content("media")
        return Content("binary", program=marked_as_program(path, mode) or bool(_PROGRAM_START.match(data)))
    if not blob.whole:
        return Content(whole=False)
    return Content("text", data, converted_for_display=b"\0" in data[:8000])  # Git, and so GitHub, calls that binary.


def _transcription(path: str, data: bytes) -> str | None:
    if is_notebook(path):
        return notebook.cells(data)
    # A run of plain ASCII behind the mark is a script that a shell would run, posing as UTF-16.
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not re.search(rb"[\t\n -~]{24}", data):
        try:
            return data.decode("utf-32" if data.startswith(codecs.BOM_UTF32_LE) else "utf-16")
        except UnicodeError:
            return None
    return None


def _is_binary(path: str, data: bytes) -> bool:
    if named_as_source(path) or data.startswith((b"#!", b"<?php")):
        return False
    controls = data.translate(None, _NOT_CONTROL)
    undecodable = len(data) - len(data.decode(errors="ignore").encode()) if controls else 0
    if b"\0" not in data:  # A short encrypted file often has none. Text in an old encoding has hardly a control.
        return bool(undecodable) and len(controls) > max(1, len(data) / 25)
    if _PROGRAM_START.match(data) or _CONTAINER_START.match(data) or not data.strip(b"\0"):
        return True
    only_nuls_are_odd = not (controls.strip(b"\0") or undecodable)
    return not only_nuls_are_odd and (len(controls) > len(data) / 100 or undecodable > len(data) * 0.9)
