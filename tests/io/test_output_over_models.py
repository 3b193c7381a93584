"""No table or page takes the place of a model."""

import pytest
from helpers import cli

import ftrl


@pytest.mark.parametrize("command", [["predict", "a.ftrl", "d.csv"], ["export", "a.ftrl"]])
def test_an_output_never_replaces_another_model(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text("city,member,age,y\nRome,yes,3,1\n")
    for name in "a.ftrl", "b.ftrl", "b.ftrl":  # a model may replace a model
        ftrl.train("d.csv", label="y", loss="logistic", output=name)
    before, result = (tmp_path / "b.ftrl").read_bytes(), cli(*command, "-o", "b.ftrl")
    assert result.status != 0
    assert "holds a model" in result.err
    assert (tmp_path / "b.ftrl").read_bytes() == before
