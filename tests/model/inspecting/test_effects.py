"""Which columns matter, and which way: planted effects are found again."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import cli

import ftrl
from ftrl.learners.base import Batch
from ftrl.model.sample import RowSample

KINDS = {"a": -2.0, "b": 0.0, "c": 2.0}


def table(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({name: rng.uniform(-2, 2, rows) for name in ("bowl", "noise")})
    x["line"], x["kind"] = 500 + rng.normal(size=rows), rng.choice(list(KINDS), rows)
    x["y"] = x.bowl**2 - 4 * (x.line - 500) + x.kind.map(KINDS) + rng.normal(size=rows)
    return x


@pytest.fixture(scope="module")
def model():
    return ftrl.train(table(), label="y")


def test_the_columns_come_in_the_order_of_their_planted_sizes(model):
    effects = model.effects()
    assert [effect.column for effect in effects] == ["line", "kind", "bowl", "noise"]
    assert [e.size for e in effects] == pytest.approx([3.19, 4 / 3, 1.03, 0], abs=0.2)
    assert sum(effect.share for effect in effects) == pytest.approx(1)


def test_curves_have_the_planted_shapes(model):
    bowl, line, kind = map(model.effect, ("bowl", "LINE", "kind"))
    assert bowl.effects == pytest.approx(np.square(bowl.values) - 4 / 3, abs=0.4)
    assert line.effects == pytest.approx(-4 * (np.array(line.values) - 500), abs=0.8)
    assert dict(zip(kind.values, kind.effects, strict=True)) == pytest.approx(KINDS, abs=0.25)


def test_effects_on_given_rows_are_means_of_their_contributions(model):
    rows = table(500, 1)
    parts = pd.Series(model.contributions(rows)["kind"])
    kind = model.effect("kind", rows)
    expected = (parts - parts.mean()).groupby(rows.kind).mean()
    assert kind.effects == pytest.approx(expected[kind.values].tolist())
    assert kind.size == pytest.approx((parts - parts.mean()).abs().mean())


def test_an_effect_that_only_trees_or_crosses_can_hold_is_counted():
    rows = table()
    rows["y"] = 3 * np.sign(rows.bowl * rows.noise) + np.random.default_rng(0).normal(size=3000)
    first, second, *rest = ftrl.train(rows, label="y").effects()
    assert {first.column, second.column} == {"bowl", "noise"}
    assert sum(effect.share for effect in rest) < 0.15 and first.explained < 0.6


@pytest.mark.parametrize("learner", ["adaptive", "proximal", "ridge"])
def test_every_learner_gives_a_curve_and_the_effect_of_a_missing_number(learner):
    rng = np.random.default_rng(0)
    x, lost = rng.integers(-3, 4, 3000) * 1.5, rng.random(3000) < 0.2
    rows = pd.DataFrame({"x": np.where(lost, np.nan, x), "y": np.where(lost, 2, x / 3)})
    effect = ftrl.train(rows, label="y", learner=learner).effect("x")
    assert effect.values == pytest.approx(np.arange(-3, 4) * 1.5, rel=0.04)
    assert [*effect.effects, effect.missing] == pytest.approx(
        np.r_[np.arange(-3, 4) / 2, 2] - 0.4, abs=0.15
    )


def test_a_date_is_shown_by_the_part_that_matters():
    times = pd.Series(pd.date_range("2024-01-01", periods=4000, freq="37min"))
    rows = pd.DataFrame({"at": times, "y": 5.0 * (times.dt.hour >= 18) + np.arange(4000) % 3})
    effect = ftrl.train(rows, label="y", cross="none").effect("at")
    assert effect.values == [f"hour={hour}" for hour in range(24)]
    assert min(effect.effects[18:]) > max(effect.effects[:18]) + 3


def test_the_columns_of_a_sparse_matrix_have_curves():
    X = scipy.sparse.random(2000, 5, density=0.3, random_state=0, format="csr")
    first = ftrl.train(X, X @ [0, 0, 6.0, 0, 1.0], cross="none").effects()[0]
    assert (first.column, first.values[0]) == ("2", 0.0)
    assert np.diff(first.effects) / np.diff(first.values) == pytest.approx(6, rel=0.3)


def test_with_many_classes_each_has_an_effect():
    rows = table().assign(
        y=lambda x: np.where(x.bowl > 1, "high", np.where(x.bowl < -1, "low", "mid"))
    )
    model = ftrl.train(rows, label="y", cross="none")
    first = model.effects()[0]
    ends = [model.classes[np.argmax(first.effects[at])] for at in (0, 10, -1)]
    assert (first.column, ends) == ("bowl", ["low", "mid", "high"])


def test_a_file_keeps_the_effects_until_they_are_out_of_date(model, tmp_path):
    model.save(tmp_path / "m")
    loaded = ftrl.load(tmp_path / "m")
    assert loaded.effects() == pickle.loads(pickle.dumps(model)).effects() == model.effects()
    loaded.learn_one({"bowl": 1.0}, 2.0)
    for stale in loaded, ftrl.merge(model, model):
        with pytest.raises(ftrl.FtrlError, match="Give some rows"):
            stale.effect("bowl")
        assert stale.effects(table(300))[0].column == "line"
    stale.save(tmp_path / "m")
    table(300).to_csv(tmp_path / "rows.csv", index=False)
    assert "name a file" in cli("inspect", tmp_path / "m").err
    shown = cli("inspect", tmp_path / "m", tmp_path / "rows.csv", "--column", "kind")
    assert f" {(table(300).kind == 'a').mean():.1%} " in shown.out and "300 rows" in shown.err
    with pytest.raises(ftrl.FtrlError, match="no column 'y'"):
        model.effect("y")


def test_one_rows_columns_lead_from_the_typical_row_to_its_score(model):
    rows = table(5, 2)
    why = ftrl.explain(model, rows, 3, replay=False)
    parts = {name: values[2] for name, values in model.contributions(rows).items()}
    assert why.typical_score + sum(c.effect for c in why.columns) == pytest.approx(why.score)
    assert why.typical_prediction == pytest.approx(table().y.mean(), abs=0.3)
    for column, value, _, contribution in why.columns:
        assert (value, contribution) == (rows[column][2], pytest.approx(parts[column]))


def test_the_terminal_says_which_way(model, tmp_path):
    model.save(tmp_path / "m")
    lines = {
        line.split()[0]: line
        for line in cli("inspect", tmp_path / "m").out.splitlines()[::-1]
        if line
    }
    assert "falls" in lines["line"] and "lowest" in lines["bowl"]
    assert lines["kind"].index(" c +") < lines["kind"].index(" a -")
    assert "(a constant: 4." in cli("inspect", tmp_path / "m").out


@pytest.mark.parametrize("loss", ["logistic", "squared", "softmax"])
def test_a_column_that_gives_away_the_label_is_remarked_on(loss):
    rows = table(1000)
    rows["y"] = {"logistic": rows.y > 7, "softmax": (rows.y // 6).astype(str)}.get(loss, rows.y)
    leak = 1.1 * rows.y + 7 if loss == "squared" else "is " + rows.y.astype(str)
    for data, expected in (rows, []), (rows.assign(refund=leak), [True]):
        notes = ftrl.train(data, label="y", loss=loss).summary.notes
        assert ["'refund'" in note for note in notes if "gives away" in note] == expected


@pytest.mark.parametrize("width", [1, 700])
def test_the_sample_is_even_and_small_however_the_rows_are_cut(width):
    count, found = 3000 if width > 1 else 50_000, []
    slots, ones = np.zeros(count * width, np.uint32), np.ones(count)
    rows = Batch(np.arange(count + 1) * width, slots, slots, slots * 1.0, ones.cumsum(), ones, ones)
    for step in count, 997:
        sample = RowSample()
        for start in range(0, count, step):
            part = rows.part(start, min(start + step, count))
            sample.add(part, np.zeros((part.rows, 1)))
        found.append(sample.kept())
    assert found[0].places.tolist() == found[1].places.tolist() == list(found[1].rows.labels - 1)
    assert 300 < len(found[0].places) <= min(2048, 2048 * 256 / width)
    for bins in found[0].places * 6 // count, found[0].places % 24 // 4:
        assert np.bincount(bins) == pytest.approx(len(bins) / 6, rel=0.1)
