import io
import json

import numpy as np
import pandas as pd
import pytest
from forecasting_cases import OPTIONS, shops

import ftrl
from ftrl.cli import run

TRAIN = "train past.csv --label y --time time --series shop --horizon 3d"


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    table = shops(80)
    table[:180].to_csv("past.csv", index=False)
    table[180:].to_csv("later.csv", index=False)
    table[180:189].drop(columns="y").to_csv("next.csv", index=False)

    def call(line):
        return run(line.split()), *capfd.readouterr()

    assert call(f"{TRAIN} -o m.ftrl")[0] == 0
    return call


def test_the_whole_job(command):
    status, out, _ = command("predict m.ftrl next.csv --interval 0.9")
    coming = pd.read_csv(io.StringIO(out))
    assert list(coming) == ["shop", "time", "prediction", "lower", "upper"]
    assert coming.prediction.between(coming.lower, coming.upper).all()

    scored = json.loads(command("evaluate m.ftrl later.csv --json")[1])
    status, out, _ = command("train later.csv --resume m.ftrl -o m.ftrl --predictions p.csv")
    assert status == 0
    assert f"{scored['mae']:.4g} (the best naive forecast, the label 7d before" in out
    assert "90% interval" in out
    assert list(pd.read_csv("p.csv").prediction[:9]) == list(coming.prediction)
    assert "2023-03-22" in command("inspect m.ftrl")[1]


def test_figures_by_series(command):
    segments = json.loads(command("evaluate m.ftrl later.csv --by shop --json")[1])["segments"]
    assert "naive MAE" in command("evaluate m.ftrl later.csv --by time")[1]
    command("train later.csv --resume m.ftrl --predictions p.csv")
    later = pd.read_csv("later.csv")
    expected = (pd.read_csv("p.csv").prediction - later.y).abs().groupby(later.shop).mean()
    assert {shop: own["mae"] for shop, own in segments.items()} == pytest.approx(dict(expected))


def test_the_report_draws_each_series(command):
    assert command("report m.ftrl later.csv -o r.html")[0] == 0
    with open("r.html") as file:
        page = file.read()
    assert page.count("<svg") == 3
    assert all(word in page for word in ("shop number 2", "90% interval", "outcome", "Mar"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m.ftrl later.csv", "line 11, column 'time': 2023-03-06 is beyond the horizon"),
        ("predict m.ftrl past.csv", "use train --predictions"),
        ("predict m.ftrl next.csv --interval 90", "between 0 and 1"),
        ("train past.csv --resume m.ftrl", "2023-01-02 is before 2023-03-02"),
        ("train later.csv --resume m.ftrl --horizon 1d", "trained with horizon '3d'"),
        ("train past.csv --label y --time time", "both --time COLUMN and --horizon"),
        ("train past.csv --label y --time time --horizon 3m", "a horizon is like"),
        ("train past.csv --label y --time time --horizon 3", "give --horizon a unit"),
        ("train past.csv --label y --time price --horizon 3d", "are numbers"),
        ("train past.csv --label shop --time time --horizon 3d", "is not a number"),
        ("train past.csv --label y --time day --horizon 3d", "no column 'day'"),
        ("train past.csv --time time --horizon 3d", "--label"),
        (f"{TRAIN} --passes 2", "--passes does not apply"),
        (f"{TRAIN} --workers 2", "--workers does not apply"),
        (f"{TRAIN} --loss poisson", "no poisson loss"),
        ("merge m.ftrl m.ftrl -o both.ftrl", "does not apply to a forecasting model"),
        ("export m.ftrl", "does not apply to a forecasting model"),
        ("explain m.ftrl later.csv", "does not apply to a forecasting model"),
    ],
)
def test_refusals(command, line, message):
    status, _, err = command(line)
    assert status != 0
    assert message in err


def test_rows_without_a_time_or_a_label_keep_their_line(command):
    table = shops(40).astype({"time": str})
    table.loc[17, "time"], table.loc[102:, "y"] = "soon", np.nan
    table.to_csv("past.csv", index=False)
    assert "line 19" in command(TRAIN)[2]
    _, _, err = command(f"{TRAIN} --on-error skip --predictions p.csv")
    assert "9 rows lie beyond the horizon" in err
    empty = np.flatnonzero(pd.read_csv("p.csv").prediction.isna())
    assert list(empty) == [*range(9), 17, *range(111, 120)]


def test_a_series_never_seen_is_forecast_with_a_warning():
    model = ftrl.train(shops(), **OPTIONS)
    with pytest.warns(ftrl.FtrlWarning, match="no label"):
        assert model.predict_one({"time": "2023-05-02", "shop": "new"}) > 0


def notes_on(table, **options):
    return " ".join(ftrl.train(table, **OPTIONS | options).summary.notes)


def test_notes_on_a_leak_and_on_a_missing_series():
    table = shops()
    assert "given away" not in notes_on(table)
    assert "for each time" not in notes_on(table)
    part = np.random.default_rng(0).random(len(table)) * table.y
    assert "given away by 'cards', 'cash'" in notes_on(
        table.assign(cash=part, cards=table.y - part)
    )
    assert "'shop' tells them apart" in notes_on(table, series=None)
    assert "a finer" in notes_on(table.drop(columns="shop"), series=None)


def test_an_overlapping_table_teaches_no_row_twice():
    table, coming = shops(50)[:-3], shops(50)[-3:]
    first = ftrl.train(table[:121], **OPTIONS)  # which ends within a day
    resumed = ftrl.train(table[90:], resume=first, on_error="skip")
    assert (resumed.rows, resumed.summary.skipped) == (len(table), 31)
    assert list(resumed.predict(coming)) == list(ftrl.train(table, **OPTIONS).predict(coming))


def test_a_forecast_is_served(command):
    from ftrl.serving.served import Served, Trainee

    served, coming = Served.load("m.ftrl"), pd.read_csv("next.csv")
    assert set(served.columns) == set(coming)
    expected = ftrl.load("m.ftrl").predict(coming)
    assert list(served.predict(coming.to_dict("records"))) == list(expected)
    with pytest.raises(ftrl.FtrlError, match="served without"):
        Trainee.load("m.ftrl")


def test_a_leap_in_time_is_refused_until_it_is_bridged():
    table = shops(200)
    model, later = ftrl.train(table[:180], **OPTIONS), table[180:189].copy()
    later.loc[188, "time"] = pd.Timestamp("2033-03-05")
    with pytest.raises(ftrl.FtrlError, match=r"leaps from 2023-03-05 to 2033-03-05.*30d apart"):
        model.learn(later)
    assert model.rows == 180
    assert not model.learn(table[180:189]).notes
    assert "between 2023-03-05" in " ".join(model.learn(table[210:219]).notes)
    with pytest.raises(ftrl.FtrlError, match="If the gap is real"):
        model.learn(table[570:])
    assert model.learn(pd.concat([table[300:570:90].assign(y=np.nan), table[570:]])).rows == 30


def test_the_first_horizon_of_a_backtest_is_empty(command):
    command(f"{TRAIN} --predictions p.csv --interval 0.9")
    written = pd.read_csv("p.csv")[["prediction", "lower", "upper"]]
    assert written[:9].isna().all(axis=None) and written[9:].notna().all(axis=None)
    errors = (written.prediction - pd.read_csv("past.csv").y).abs()
    assert errors.mean() == pytest.approx(ftrl.load("m.ftrl").summary.mae)
