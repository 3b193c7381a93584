"""A message names options as its reader types them: flags in a shell, keywords in Python."""

import pickle

import pytest
from helpers import cli, clicks, csv_text, write

import ftrl
from ftrl.errors import Notes, worded


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("raise --max-features.", "raise `max_features`."),
        ("(--learner adaptive or --learner ridge)", "(`learner='adaptive'` or `learner='ridge'`)"),
        ("--decimal , or --decimal .", "`decimal=','` or `decimal='.'`"),
        ("both --time COLUMN and --horizon 7d. To", "both `time` and `horizon='7d'`. To"),
        ("give --cross A:B, or -o MODEL", "give `cross='A:B'`, or `output`"),
        ("--class is for a model's --shuffle", "`of_class` is for a model's `shuffle=True`"),
        ("--encoding utf-16-le", "`encoding='utf-16-le'`"),
        ("Give --series none's", "Give `series` none's"),
    ],
)
def test_flags_become_keywords(written, shown):
    assert str(ftrl.FtrlError(written)) == str(ftrl.FtrlWarning(written)) == shown
    assert str(pickle.loads(pickle.dumps(ftrl.FtrlError(written)))) == shown
    notes = Notes([written])
    notes += [written]
    notes.append(written)
    assert notes == [shown] * 3


@pytest.mark.parametrize(
    "text", ["the label 'a --b c' is odd", 'in "it\'s --x"', "a--b.csv", "read --old.csv", "-ok"]
)
def test_users_text_is_left_alone(text):
    assert worded(text) == text


def test_one_fault_reads_right_in_both_places(tmp_path):
    path = write(tmp_path / "rows.csv", csv_text(clicks(50)))
    assert "Give --label" in cli("train", path).err
    with pytest.raises(ftrl.FtrlError, match="Give `label`"):
        ftrl.train(path)
    assert "--half-life must" in cli("train", path, "--label", "y", "--half-life", -1).err
    with pytest.raises(ftrl.FtrlError, match=r"^half_life must"):
        ftrl.train(path, label="y", half_life=-1)
    full = {"label": "y", "max_features": 5, "learner": "proximal"}
    assert any("raise `max_features`" in note for note in ftrl.train(path, **full).summary.notes)


@pytest.mark.parametrize(("typed", "meant"), [("target", "label"), ("max_feature", "max_features")])
def test_a_wrong_keyword_gets_a_hint(typed, meant):
    with pytest.raises(ftrl.FtrlError, match=f"Did you mean `{meant}`"):
        ftrl.Model(**{typed: 1})
