"""The same data twice does no harm."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import cli, clicks, csv_text, same_bits, write

import ftrl
from ftrl.model import row_sketch


@pytest.fixture
def days(tmp_path):
    return [write(tmp_path / f"{day}.csv", csv_text(clicks(seed=day))) for day in range(3)]


def test_a_daily_job_that_is_run_again_changes_nothing(days, tmp_path):
    model, job = tmp_path / "m.ftrl", ("--resume", tmp_path / "m.ftrl", "-o", tmp_path / "m.ftrl")
    cli("train", days[0], "--label", "y", "-o", model)
    cli("train", days[1], *job)
    before = model.read_bytes()
    again = cli("train", shutil.copy(days[1], tmp_path / "renamed.csv"), *job)
    assert again.status == 0
    assert "Skipped" in again.err
    assert model.read_bytes() == before
    assert "no progressive" in cli("train", days[1], *job, "--predictions", tmp_path / "p.csv").err


def test_only_the_new_files_of_a_list_are_learned(days):
    first = ftrl.train(days[:2], label="y")
    model = ftrl.train([*days, days[2]], resume=first)
    assert same_bits(model, ftrl.train(days[2], resume=first))
    assert ftrl.explain(model, clicks(1)[0]).influences.any()


def test_learn_warns_of_a_known_file_also_after_an_error_or_a_merge(days, tmp_path):
    model, bad = ftrl.train(days[0], label="y"), write(tmp_path / "bad.csv", "other\n1\n")
    with pytest.raises(ftrl.FtrlError):
        model.learn([days[1], bad])
    model = ftrl.merge(ftrl.train(days[2], label="y"), model)
    with pytest.warns(ftrl.FtrlWarning, match="Skipped"):
        assert model.learn(days).rows == 0
    assert model.rows == 900


def rare_ids(seed):
    rng = np.random.default_rng(seed)
    table = {name: [f"v{k}" for k in rng.integers(0, 1500, 3000)] for name in "abc"}
    return table | {"x": (x := rng.normal(size=3000)), "y": rng.logistic(size=3000) < x}


@pytest.mark.parametrize("pieces", [1, 6])
def test_a_loop_over_the_same_tables_does_not_overfit(pieces):
    table, later = rare_ids(0), rare_ids(1)
    model, losses = ftrl.Model(label="y"), []
    for _ in range(4):
        for rows in np.split(np.arange(3000), pieces):
            summary = model.learn({name: np.array(cells)[rows] for name, cells in table.items()})
        losses.append(model.evaluate(later).loss)
    assert losses[-1] < 1.02 * losses[0]
    assert "one more pass" in summary.notes[0]


def test_equal_rows_and_the_same_rows_with_other_labels_are_new_data():
    model, rows = ftrl.Model(label="y"), clicks()
    flipped = [row | {"y": 1 - row["y"]} for row in rows]
    for table in rows[:50], rows[:50], rows + rows, flipped + flipped:
        assert not model.learn(table).notes


@pytest.mark.parametrize("pieces", [1, 6])
def test_nor_does_a_loop_that_shuffles_the_rows_each_time(pieces):
    table, later = pd.DataFrame(rare_ids(0)), rare_ids(1)
    model, losses = ftrl.Model(label="y"), []
    for epoch in range(4):
        for rows in np.split(np.random.default_rng(epoch).permutation(3000), pieces):
            summary = model.learn(table.iloc[rows])
            assert bool(summary.notes) == (epoch > 0)
        losses.append(model.evaluate(later).loss)
    assert losses[-1] < 1.02 * losses[0]


@pytest.mark.parametrize("size", [row_sketch.SIZE, 300])
@pytest.mark.parametrize("spans", [[1000, 2000, 3000], [3000, 3000]], ids=["grown", "repacked"])
def test_a_file_that_comes_again_in_other_bytes_does_not_overfit(
    tmp_path, monkeypatch, spans, size
):
    monkeypatch.setattr(row_sketch, "SIZE", size)
    table, later, model = pd.DataFrame(rare_ids(0)), rare_ids(1), None
    for day, rows in enumerate(spans):
        table[:rows].to_csv(path := tmp_path / f"{day}.csv{'.gz' * (day % 2)}", index=False)
        ftrl.train(path, label="y", resume=model, output=(model := tmp_path / "m"))
    model = ftrl.load(model)
    assert model.evaluate(later).loss < 1.02 * ftrl.train(table, label="y").evaluate(later).loss
    assert ftrl.explain(model, {"x": 1.0}).influences.any()


def test_the_new_rows_of_a_window_are_learned_as_new():
    table = pd.DataFrame(rare_ids(0))
    model = ftrl.train(table[:2000], label="y")
    assert "the first 500 rows before" in model.learn(table[1500:]).notes[0]


@pytest.mark.parametrize("values", [3, 30, 200, 1000])
def test_rows_that_recur_by_chance_are_never_a_repeat(values):
    rng, model = np.random.default_rng(values), ftrl.Model(label="y", passes=1)
    for _ in range(25):
        assert not model.learn(
            {"a": rng.integers(0, values, 200), "y": rng.random(200) < 0.3}
        ).notes


@pytest.mark.parametrize("learner", ["adaptive", "proximal"])
def test_evaluate_says_when_the_model_has_learned_the_rows(days, learner):
    model = ftrl.train(days[0], label="y", learner=learner)
    assert "flatter" in model.evaluate(days[0]).notes[-1]
    assert not model.evaluate(days[1]).notes
    assert bool(model.evaluate(clicks(seed=0)[::-1]).notes) == (learner == "adaptive")
