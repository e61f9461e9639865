import pytest

from bot.cli import answers
from bot.cli.answers import LocalAnswers
from bot.cli.options import CannotRun
from config import Settings


def test_the_cache_is_private_and_bounded_and_keeps_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "MAX_BYTES", 100_000)
    cache = LocalAnswers(Settings(data_dir=tmp_path))
    for number in range(30):
        cache.put(str(number), "x" * 10_000)
        assert cache.get("0")
    assert cache.get("29") and not cache.get("1")
    [file] = tmp_path.iterdir()
    assert file.stat().st_size < 130_000 and file.stat().st_mode & 0o077 == 0


def test_another_server_does_not_get_the_answers(tmp_path):
    LocalAnswers(Settings(data_dir=tmp_path)).put("key", "answer")
    assert LocalAnswers(Settings(data_dir=tmp_path)).get("key") == "answer"
    assert LocalAnswers(Settings(data_dir=tmp_path, openai_base_url="https://other.example/v1")).get("key") is None


def test_a_damaged_cache_is_named(tmp_path):
    (tmp_path / "local-answers.sqlite").write_text("not a database" * 100)
    with pytest.raises(CannotRun, match=r"local-answers\.sqlite.*--no-cache"):
        LocalAnswers(Settings(data_dir=tmp_path))
