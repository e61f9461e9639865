"""Each product in a virtual environment of its own, installed as its users would install it."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "build" / "bench"
PEER = "pr-agent[github]==0.49.*"

_INSTALLERS = ("pip", "setuptools", "pkg_resources", "_distutils_hack")


def programs(product: str) -> Path:
    return FOLDER / product / "bin"


def install_diffjury() -> None:
    """From the checkout as it is now. The dependencies are installed again only if they have changed."""
    needs = (ROOT / "pyproject.toml").read_text() + (ROOT / "constraints.txt").read_text()
    if _is_installed("diffjury", needs):
        _pip("diffjury", "--force-reinstall", "--no-deps", ROOT)
    else:
        _install("diffjury", needs, sys.executable, "--only-binary=:all:", "-c", ROOT / "constraints.txt", ROOT)


def install_peer() -> None:
    if not _is_installed("pr-agent", PEER):
        _install("pr-agent", PEER, _python_3_12(), PEER)


def installed_mb(programs: Path) -> float:
    """The packages, their bytecode and their programs, without Python itself and pip."""
    [packages] = programs.parent.glob("lib/*/site-packages")
    kept = [each for each in packages.iterdir() if each.name.partition("-")[0] not in _INSTALLERS]
    files = (file for each in (*kept, programs) for file in (each, *each.rglob("*")))
    return sum(file.stat().st_size for file in files if file.is_file() and not file.is_symlink()) / 1e6


def _is_installed(product: str, needs: str) -> bool:
    stamp = FOLDER / product / "installed"
    return stamp.exists() and stamp.read_text() == needs and (programs(product) / "python").exists()


def _install(product: str, needs: str, python: str | Path, *arguments: str | Path) -> None:
    print(f"Installing {product} into {(FOLDER / product).relative_to(ROOT)}", file=sys.stderr)
    _run(python, "-m", "venv", "--clear", FOLDER / product)
    _pip(product, *arguments)
    (FOLDER / product / "installed").write_text(needs)


def _python_3_12() -> str | Path:
    """A version manager may put a python3.12 on the PATH that does not run."""
    if (found := shutil.which("python3.12")) and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
        return found
    if not shutil.which("micromamba"):
        raise SystemExit(
            "PR-Agent needs Python 3.12. Put python3.12 or micromamba on the PATH,"
            ' or leave PR-Agent out: make bench ARGS="--no-peer"'
        )
    _run("micromamba", "create", "--yes", "--prefix", FOLDER / "python", "--channel", "conda-forge", "python=3.12")
    return programs("python") / "python"


def _pip(product: str, *arguments: str | Path) -> None:
    _run(programs(product) / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments)


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stdout[-3000:]}\nThis failed: {' '.join(map(str, command))}")
