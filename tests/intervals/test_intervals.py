import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ftrl
from ftrl.cli import run


def houses(rows, seed=0):
    """Skewed noise whose size depends on a category and a number, but not on the mean."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"town": rng.choice(["calm", "mild", "wild"], rows), "age": rng.random(rows) * 50}
    ).assign(area=rng.normal(100, 20, rows))
    size = table.town.map({"calm": 1, "mild": 3, "wild": 9}) * (0.5 + table.age / 25)
    return table.assign(y=200 + 2 * table.area + size * (rng.gamma(4, size=rows) - 4))


def inside(table, bounds):
    return pd.Series((bounds[0] <= table.y) & (table.y <= bounds[1]))


@pytest.mark.parametrize(
    "options", [{}, {"passes": 3}, {"loss": "poisson"}, {"loss": "huber"}, {"shuffle": True}]
)
def test_intervals_cover_rows_of_every_kind(options):
    model, later = ftrl.train(houses(8000), label="y", **options), houses(9000, 1)
    hits = inside(later, model.interval(later, 0.9))
    assert 0.88 < hits.mean() < 0.92
    for kinds in later.town, later.age // 17:
        assert hits.groupby(kinds).mean().between(0.84, 0.96).all()
    assert 0.47 < inside(later, model.interval(later, 0.5)).mean() < 0.53
    assert model.evaluate(later).coverage == pytest.approx(hits.mean())
    assert 0.88 < model.summary.coverage < 0.92


def test_ids_that_a_model_has_learned_by_heart_do_not_narrow_them():
    def table(seed):
        rng = np.random.default_rng(seed)
        return pd.DataFrame(
            {"id": rng.integers(3000, size=4000).astype(str), "y": rng.normal(size=4000)}
        )

    model = ftrl.train(table(0), label="y", categorical="id", loss="squared", alpha=1, passes=8)
    assert inside(table(1), model.interval(table(1), 0.9)).mean() > 0.85


@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_units_do_not_matter(factor):
    table = houses(3000)
    plain = ftrl.train(table, label="y").interval(table[:50])
    scaled = ftrl.train(table.assign(y=table.y * factor), label="y").interval(table[:50])
    assert_allclose(np.array(scaled) / factor, plain, rtol=0.02)


def test_single_rows_batches_and_saving_change_no_bit():
    table = houses(1500)
    whole, pieces = (ftrl.Model(label="y", passes=1) for _ in range(2))
    whole.learn(table)
    pieces.learn(table[:1100])
    pieces = pickle.loads(pickle.dumps(pieces))
    for row in table[1100:].to_dict("records"):
        pieces.learn_one(row)
    assert_array_equal(pieces.interval(table), whole.interval(table))


@pytest.mark.parametrize("options", [{}, {"ahead": 24}, {"shuffle": True}, {"learner": "ridge"}])
def test_progressive_intervals(tmp_path, options):
    def written(table):
        path = tmp_path / "p.parquet"
        model = ftrl.train(table, label="y", predictions=path, interval=0.8, **options)
        return model.summary, pd.read_parquet(path)

    table = houses(3000)
    summary, first = written(table)
    assert summary.coverage == pytest.approx(table.y.between(first.lower, first.upper).mean())
    assert 0.77 < summary.coverage < 0.83
    if "shuffle" not in options:
        changed = written(table.assign(y=table.y + 30 * (table.index == 2000)))[1]
        assert (first.upper != changed.upper).idxmax() == 2000 + options.get("ahead", 1)


def test_several_quantiles_never_cross_and_cover_what_they_say(tmp_path):
    levels, later = [0.01, 0.1, 0.5, 0.9, 0.99], houses(9000, 1)
    model = ftrl.train(houses(8000), label="y", quantile=levels, output=tmp_path / "m.ftrl")
    quantiles = ftrl.load(tmp_path / "m.ftrl").predict(later)
    assert (np.diff(quantiles) >= 0).all()
    below = (later.y.to_numpy()[:, None] <= quantiles).mean(axis=0)
    assert (np.abs(below - levels) < [0.005, 0.015, 0.025, 0.015, 0.005]).all()
    assert model.predict_one(later.iloc[0].to_dict()) == dict(
        zip(levels, quantiles[0], strict=True)
    )


def test_the_commands(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    houses(500).to_csv("h.csv", index=False)

    def said(line):
        return run(line.split()), "".join(capfd.readouterr())

    assert "90% interval" in said("train h.csv --label y --quantile 0.9,0.1 -o m.ftrl")[1]
    assert said("predict m.ftrl h.csv --interval 0.5")[1].startswith("q0.1,q0.9,lower,upper\n")
    assert "50% interval" in said("evaluate m.ftrl h.csv --interval 0.5")[1]
    assert "give that too" in said("train h.csv --label y --interval 0.9")[1]
    assert "between 0 and 1" in said("train h.csv --label y --quantile 10,90")[1]
    assert "of an amount" in said("train h.csv --label town --predictions p.csv --interval 0.9")[1]


def test_intervals_narrow_with_the_trees_and_still_cover():
    def table(rows, seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, (rows, 3))
        signal = 10 * (x > 0.2).all(axis=1)  # which no pair of columns explains
        return pd.DataFrame(x, columns=[*"abc"]).assign(y=signal + 0.3 * rng.normal(size=rows))

    later, widths = table(5000, 1), []
    for passes in 1, None:
        lower, upper = ftrl.train(table(8000, 0), label="y", passes=passes).interval(later, 0.9)
        assert 0.87 < inside(later, (lower, upper)).mean() < 0.93
        widths.append((upper - lower).mean())
    assert widths[1] < 0.7 * widths[0]


def test_a_high_quantile_of_labels_that_are_mostly_zero():
    def table(seed):
        rng = np.random.default_rng(seed)
        claims = rng.exponential(100, 20_000) * (rng.random(20_000) < 0.04)
        return pd.DataFrame({"kind": rng.choice([*"ab"], 20_000), "y": claims})

    model = ftrl.train(table(0), label="y", loss="quantile", quantile=[0.5, 0.99])
    assert model.evaluate(table(1)).below["0.99"] == pytest.approx(0.99, abs=0.004)


def test_a_merged_model_knows_which_rows_are_hard():
    small, large = houses(50), houses(6000, 2)
    large = pd.concat([large[large.town == "wild"][:1], large])  # so its slots are in another order
    merged = ftrl.merge(*(ftrl.train(part, label="y", passes=1) for part in (small, large)))
    later = houses(6000, 1)
    assert inside(later, merged.interval(later, 0.9)).groupby(later.town).mean().min() > 0.84


def test_coverage_by_segment():
    model, later = ftrl.train(houses(1000), label="y", passes=1), houses(900, 1)
    expected = inside(later, model.interval(later, 0.6)).groupby(later.town).mean()
    segments = model.evaluate(later, by="town", interval=0.6).segments
    assert {town: each.coverage for town, each in segments.items()} == pytest.approx(dict(expected))


def test_quantiles_from_the_first_row_on():
    model = ftrl.Model(label="y", loss="quantile", quantile=[0.1, 0.9])
    rows = houses(300).to_dict("records")
    assert model.predict_one(rows[0]) == {0.1: 0.0, 0.9: 0.0}
    for row in rows:
        low, high = model.predict_one(row).values()
        assert low <= high
        model.learn_one(row)
    assert_array_equal(model.scorer().predict(rows), model.predict(houses(300)))


def test_a_server_gives_each_quantile(tmp_path):
    from ftrl.serving.served import Served

    table, path = houses(300), tmp_path / "m.ftrl"
    model = ftrl.train(table, label="y", quantile=[0.1, 0.9], passes=1, output=path)
    served = Served.load(path)
    assert served.classes == ["q0.1", "q0.9"]
    assert_array_equal(served.predict(table[:5].to_dict("records")), model.predict(table[:5]))


def test_quantiles_hold_for_the_training_rows_though_they_drifted():
    rng = np.random.default_rng(0)
    level = 100 + 30 * np.sin(np.arange(6000) / 600) + rng.normal(0, 0.3, 6000).cumsum()
    table = pd.DataFrame({"kind": rng.choice([*"abc"], 6000), "y": level + rng.normal(size=6000)})
    model = ftrl.train(table, label="y", quantile=[0.5, 0.99], shuffle=False)
    found = model.evaluate(table)
    assert found.coverage > 0.88
    assert found.below["0.99"] > 0.98
