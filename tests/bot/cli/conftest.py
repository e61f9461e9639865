import os

import pytest
from click.testing import CliRunner

from bot.cli import main


@pytest.fixture
def diffjury(tmp_path, monkeypatch):
    """Runs the command in an empty folder, with only the given environment."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")

    def run(*arguments, stdin=None, env=None):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **(env or {})})
            return CliRunner().invoke(main, [*map(str, arguments)], input=stdin, catch_exceptions=False)

    return run
