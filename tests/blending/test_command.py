import csv
import json

import pytest
from numpy.testing import assert_array_equal

import ftrl
from ftrl.cli import run

TEXT = """\
day,store,sales,model,=planner
2024-01-01,007,10,9,12
2024-01-02,007,20,19,22
2024-01-03,007,15,,17
2024-01-04,007,30,29,32
2024-01-05,007,,24,27
"""


@pytest.fixture
def blend(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def call(*options, text=TEXT):
        (tmp_path / "in.csv").write_text(text)
        status = run(["blend", "in.csv", "--label", "sales", *options])
        return status, *capfd.readouterr()

    return call


def test_it_writes_ids_predictions_and_weights(blend):
    status, out, err = blend("--id", "store")
    rows = list(csv.DictReader(out.splitlines()))
    assert status == 0
    assert list(rows[0]) == ["store", "day", "prediction", "weight_model", "weight_=planner"]
    assert (rows[4]["store"], rows[4]["day"], rows[2]["weight_model"]) == (
        "007",
        "2024-01-05",
        "0.0",
    )
    expected = ftrl.blend("in.csv", "sales", ignore="store").predictions
    assert_array_equal([float(row["prediction"]) for row in rows], expected)
    assert "4 rows scored, 1 with no outcome yet" in err
    assert "best fixed mix" in err


@pytest.mark.parametrize("options", [[], ["-o", "out.csv"]])
def test_json_is_all_that_is_printed(blend, options):
    card = json.loads(blend("--json", "--ignore", "store", *options)[1])
    assert (card["rows"], card["best_forecaster"]) == (4, "model")
    assert card["loss"] == pytest.approx(card["rmse"] ** 2)
    assert card["forecaster_rmse"]["=planner"] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT + "2024-01-06,007,1,inf,2\n", "line 7, column 'model'"),
        (TEXT.replace("sales", "sale"), "Did you mean 'sale'"),
        ("day,sales\nMonday,1\n", "no column of forecasts"),
        ("sales,a,b\n", "no row"),
    ],
)
def test_a_failure_leaves_the_output_as_it_was(blend, tmp_path, text, message):
    (tmp_path / "out.csv").write_text("old")
    status, _, err = blend("-o", "out.csv", text=text)
    assert (status, (tmp_path / "out.csv").read_text()) == (1, "old")
    assert message in err


def test_a_skipped_row_keeps_its_place(blend):
    _, out, err = blend("--on-error", "skip", text=TEXT.replace(",29,", ",1e99,"))
    made = [bool(row["prediction"]) for row in csv.DictReader(out.splitlines())]
    assert made == [True, True, True, False, True]
    assert "1 skipped" in err


def test_it_never_overwrites_its_input(blend):
    assert "would destroy" in blend("-o", "in.csv")[2]
