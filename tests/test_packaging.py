"""diffjury as pip installs it, run far from this checkout and inside a repository with packages of the same names."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes import product
from tests.fakes.installing import PACKAGES, commit_all, run, snapshot, traps, write
from tests.fakes.model import FakeModel, Flaw
from tests.fakes.scenario import Deployment

pytestmark = pytest.mark.packaging

PIP = (sys.executable, "-I", "-m", "pip")
FLAW = Flaw("prices.py", 2, "    return total + tax", "Tax is added")
CHANGE = {
    "prices.py": "def net(total, tax):\n    return total + tax\n",
    "users.py": "from flask import request\n\n\ndef find(db):\n"
    "    return db.execute(\"SELECT * FROM users WHERE name = '\" + request.args['name'] + \"'\")\n",
    "typo.py": "print(nobody)\n",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("source"))


@pytest.fixture(scope="module")
def installing(source, tmp_path_factory):
    """Both at once, since much of an install is waiting."""
    folder, constraints = tmp_path_factory.mktemp("installed"), source / "constraints.txt"

    def install(name, requirement):
        run(sys.executable, "-m", "venv", "--without-pip", folder / name)
        options = ("--no-compile", "--only-binary", ":all:", "--constraint", constraints)
        run(*PIP, "--python", folder / name / "bin/python", "install", *options, requirement, cwd=folder)
        return folder / name

    def from_wheel():
        run(*PIP, "wheel", "--no-deps", "--only-binary", ":all:", "--wheel-dir", folder, source, cwd=folder)
        return install("wheel", *folder.glob("diffjury-*.whl"))

    with ThreadPoolExecutor() as pool:
        yield {"wheel": pool.submit(from_wheel), "git": pool.submit(install, "git", f"git+{source.as_uri()}")}


@pytest.fixture(params=["wheel", "git"])
def environment(request, installing):
    return installing[request.param].result()


@pytest.fixture
def trapped(tmp_path):
    """Where `Deployment` starts the server."""
    folder, witness = tmp_path / "server", tmp_path / "sprung"
    write(folder, traps(witness) | {".diffjury.yml": "language: zh\n"})
    commit_all(folder)
    yield folder
    assert not witness.exists(), witness.read_text()


def files_under(folder):
    found = (path for package in PACKAGES for path in (folder / package).rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if path.suffix != ".pyc"}


def test_every_file_of_the_packages_is_installed_and_every_dependency_is_pinned(environment, source):
    (site,) = environment.glob("lib/*/site-packages")
    assert files_under(site) == files_under(source)
    assert not {"tests", "benchmarks", "examples"} & {path.name for path in site.iterdir()}

    def pins(lines):
        return {re.sub(r"[-_]", "-", line.lower().partition(";")[0]) for line in lines.splitlines() if "==" in line}

    assert pins(run(*PIP, "freeze", "--path", site)) <= pins((source / "constraints.txt").read_text())


def test_every_command_loads_with_only_the_declared_dependencies(environment, trapped):
    diffjury = environment / "bin/diffjury"
    commands = re.findall(r"^  (\w+)  ", run(diffjury, "--help", cwd=trapped), re.MULTILINE)
    assert "config" in commands
    for command in commands:
        assert f"diffjury {command}" in run(diffjury, command, "--help", cwd=trapped)


def test_review_has_its_prompts_rules_linters_and_translations(environment, trapped):
    write(trapped, CHANGE)
    with FakeModel() as model:
        model.flaws.append(FLAW)
        command = [environment / "bin/diffjury", "review", "--format", "json"]
        env = {"PATH": os.environ["PATH"], **model.env}
        done = subprocess.run(command, cwd=trapped, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    review = json.loads(done.stdout)
    assert {finding["path"] for finding in review["findings"]} == set(CHANGE)
    assert not review["coverage"]["failed"]


def test_serve_migrates_reviews_and_shows_its_pages(environment, trapped, tmp_path, monkeypatch):
    monkeypatch.setattr(product, "DIFFJURY", environment / "bin/diffjury")
    with Deployment(tmp_path) as deployment, deployment.scenario() as scenario:
        scenario.configure("language: zh\n")
        scenario.model.flaws.append(FLAW)
        pull = scenario.open(CHANGE)
        assert scenario.conclusion(pull, seconds=180) == "failure", scenario.server.log
        assert pull.standing == "CHANGES_REQUESTED"
        page = scenario.server.get("/sign-in")
        assets = re.findall(r'<link [^>]*href="(/[^"]+)"', page.text)
        assert page.ok and assets and all(scenario.server.get(asset).ok for asset in assets)
