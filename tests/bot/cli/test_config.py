import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from config import RepoConfig


def test_init_writes_every_default_at_the_top_and_overwrites_nothing(diffjury, monkeypatch):
    top = Path.cwd()
    for name in (".git", "src"):
        (top / name).mkdir()
    monkeypatch.chdir("src")
    assert diffjury("config", "check").exit_code == 2
    assert diffjury("config", "init").exit_code == 0
    assert diffjury("config", "check").stdout == "../.diffjury.yml is valid.\n"

    uncommented = re.sub(r"(?m)^# ", "", (top / ".diffjury.yml").read_text().partition("\n\n")[2])
    assert yaml.safe_load(uncommented) == RepoConfig().model_dump(mode="json")
    (top / ".diffjury.yml").write_text("language: Chinese")
    assert diffjury("config", "init").exit_code == 2
    assert json.loads(diffjury("config", "check", "--show").stdout)["language"] == "zh"


def test_check_names_the_line_and_prints_no_control_code(diffjury):
    Path("rules.yml").write_text('"ignor\\e[2J": []\nverdict:\n  threshold: 0.8\n')
    done = diffjury("config", "check", "rules.yml")
    assert done.exit_code == 1
    assert "rules.yml, line 1: unknown key ignor\\x1b[2J; the nearest known one is ignore" in done.stderr
    assert "rules.yml, line 3: verdict.threshold" in done.stderr


def test_the_schema_describes_every_key_and_catches_mistakes(diffjury):
    schema = json.loads(diffjury("config", "schema").stdout)
    sections = [schema, *schema["$defs"].values()]
    assert all(key["description"] for section in sections for key in section.get("properties", {}).values())
    jsonschema.validate(RepoConfig().model_dump(mode="json"), schema)
    jsonschema.validate({"paths": [{"match": "db/**", "block_on": "low"}]}, schema)
    for mistake in ({"ignor": []}, {"verdict": {"threshold": 11}}, {"comments": {"max": -1}}, {"paths": [{}]}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(mistake, schema)
