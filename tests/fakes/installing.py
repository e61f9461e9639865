"""What the packaging tests share: the project as it would be published, and a repository that means harm."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.fakes.github.git import ENV

ROOT = Path(__file__).parents[2]
PACKAGES = ("agents", "bot", "config")
FOR_PIP = {
    name: value
    for name, value in os.environ.items()
    if name in ("PATH", "HOME") or name.startswith(("PIP_", "SSL_")) or name.upper().endswith("_PROXY")
}
"""Where packages come from, and nothing that could point diffjury at a real server."""


def run(*command, cwd=None, env=FOR_PIP):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit_all(folder):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (("init", "--initial-branch=main"), ("add", "."), (*identity, "commit", "--message=All")):
        run("git", *command, cwd=folder, env=ENV)


def snapshot(folder):
    """A repository of the working files, so that uncommitted changes are tested and ignored files are not."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    commit_all(folder)
    return folder


def traps(witness):
    """Files that Python, pip or a library would run from the current folder. Each writes `witness` if it is."""
    code = f"open({str(witness)!r}, 'a').write(__file__)\nraise SystemExit(99)\n"
    modules = [f"{package}/__init__" for package in PACKAGES]
    modules += ["bot/cli", "config/settings", "gunicorn.conf", "pip", "setup", "sitecustomize", "venv", "wsgi"]
    return {f"{module}.py": code for module in modules} | {".env": "DIFFJURY_CONTEXT_TOKENS=not a number\n"}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
