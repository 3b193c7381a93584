import zipfile
from pathlib import Path

import orjson
import pytest

import ftrl
from ftrl.model.file import archive

FIXTURES = Path(__file__).parents[2] / "fixtures"


def description_of(path):
    with zipfile.ZipFile(path) as members:
        return orjson.loads(members.read("model.json"))


def test_an_upgraded_model_states_what_its_file_left_unsaid(tmp_path):
    old = FIXTURES / "durations" / "format1-ticks.ftrl"
    assert "in_seconds" not in description_of(old)["schema"]
    ftrl.load(old).save(tmp_path / "once.ftrl")
    assert description_of(tmp_path / "once.ftrl")["schema"]["in_seconds"] is False
    ftrl.load(tmp_path / "once.ftrl").save(tmp_path / "twice.ftrl")
    assert (tmp_path / "once.ftrl").read_bytes() == (tmp_path / "twice.ftrl").read_bytes()


def test_a_file_of_a_newer_format_is_refused(tmp_path, monkeypatch):
    ftrl.load(FIXTURES / "durations" / "format1-ticks.ftrl").save(tmp_path / "new.ftrl")
    monkeypatch.setattr(archive, "FORMAT", 1)
    with pytest.raises(ftrl.FtrlError, match="written by a newer ftrl"):
        ftrl.load(tmp_path / "new.ftrl")
