"""Origins, units and a few wild values change nothing; tails and small groups are kept."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ftrl
from ftrl.model.order import signs

AMOUNTS = ["squared", "huber", "quantile", "poisson"]
LOSSES = [*AMOUNTS, "logistic", "hinge", "softmax"]
PAST = 1500


@cache
def table_for(loss):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=2 * PAST), rng.integers(0, 4, 2 * PAST)
    score = 0.5 * x + 0.3 * shop
    noisy = 3 * score + rng.logistic(size=len(x))
    y = np.digitize(noisy, [0, 2] if loss == "softmax" else [1])
    y = rng.poisson(np.exp(2 + score)) if loss in AMOUNTS else y
    return pd.DataFrame({"x": x, "shop": np.array(list("abcd"))[shop], "y": y})


def later_loss(table, loss):
    return ftrl.train(table[:PAST], label="y", loss=loss).evaluate(table[PAST:]).loss


@cache
def clean_loss(loss):
    return later_loss(table_for(loss), loss)


def line(rows=3000):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return pd.DataFrame({"x": x, "y": 10 * x + noise})


def error(model, table):
    return np.sqrt(np.mean((model.predict(table) - table.y) ** 2))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_wild_value_in_the_first_row_or_the_last_spoils_no_other(loss):
    for column in "xy" if loss in AMOUNTS else "x":
        for row in 0, PAST - 1:
            spoiled = table_for(loss).copy()
            spoiled.loc[row, column] = 999_999
            assert later_loss(spoiled, loss) < 1.05 * clean_loss(loss), (column, row)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_column_s_origin_and_unit_do_not_matter(loss):
    table = table_for(loss)
    moved = later_loss(table.assign(x=40.7 + table.x / 1000), loss)
    assert moved == pytest.approx(clean_loss(loss), rel=0.02)


def test_a_bump_in_a_narrow_range_far_from_zero_is_learned():
    rng = np.random.default_rng(0)
    latitude = rng.uniform(40.5, 40.9, 4000)
    bump = np.exp(-(((latitude - 40.7) / 0.06) ** 2))
    table = pd.DataFrame({"latitude": latitude, "y": bump + 0.1 * rng.normal(size=4000)})
    assert error(ftrl.train(table, label="y", cross="none"), table) < 0.11


@pytest.mark.parametrize(("column", "share"), [("x", 0.002), ("x", 0.2), ("y", 0.005)])
def test_a_code_for_missing_is_not_taken_for_a_number(column, share):
    table = line(6000)
    coded = table.copy()
    coded.loc[np.random.default_rng(1).random(len(table)) < share, column] = -999
    assert error(ftrl.train(coded, label="y", passes=1), table) < 1.2


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_heavy_tail_keeps_its_mean(loss):
    rng = np.random.default_rng(0)
    claims = pd.DataFrame(
        {"g": rng.choice(list("abcd"), 30_000), "y": rng.lognormal(5, 1.5, 30_000)}
    )
    predicted = ftrl.train(claims, label="y", loss=loss).predict(claims)
    assert predicted.mean() == pytest.approx(claims.y.mean(), rel=0.05)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_rare_group_with_large_labels_is_no_outlier(loss):
    rng, rows = np.random.default_rng(0), 80_000
    plan = np.where(rng.random(rows) < 0.0007, "enterprise", rng.choice(["free", "team"], rows))
    y = np.where(plan == "enterprise", 5000, 20) * rng.gamma(20, 1 / 20, rows)
    model = ftrl.train(pd.DataFrame({"plan": plan, "y": y}), label="y", loss=loss, passes=1)
    assert model.predict_one({"plan": "enterprise"}) == pytest.approx(5000, rel=0.25)
    assert model.predict_one({"plan": "team"}) == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize("options", [{}, {"cross": "none"}])
@pytest.mark.parametrize("seed", range(2))
def test_small_groups_of_overdispersed_counts_get_their_totals(seed, options):
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(0, 5, 4000), rng.normal(size=4000)
    y = np.round(1000 * np.exp(1.5 * shop + 0.5 * x) * rng.gamma(20, 1 / 20, 4000))
    table = pd.DataFrame({"shop": np.array(list("abcde"))[shop], "x": x, "y": y})
    predicted = ftrl.train(table, label="y", loss="poisson", **options).predict(table)
    assert_allclose(np.bincount(shop, predicted), np.bincount(shop, y), rtol=0.05)


def test_rare_counts_get_their_total():
    rng = np.random.default_rng(1)
    region, x = rng.integers(0, 50, 20_000), rng.normal(size=20_000)
    y = rng.poisson(0.005 * np.exp(0.7 * rng.normal(size=50)[region] + 0.5 * x))
    table = pd.DataFrame({"region": [f"r{k}" for k in region], "x": x, "y": y})
    model = ftrl.train(table, label="y", loss="poisson", passes=1)
    assert model.predict(table).sum() == pytest.approx(y.sum(), rel=0.1)


def test_past_its_range_a_line_goes_on_or_levels_off():
    t = np.arange(1000.0)
    table = pd.DataFrame({"t": t, "y": 100 + t + np.random.default_rng(0).normal(size=1000)})
    found = ftrl.train(table, label="y").predict({"t": [999.0, 1023.0, 1024.0, 1100.0, 1e9]})
    assert ((found > 1080) & (found < 1220)).all()


def test_labels_that_are_never_negative_get_no_negative_predictions():
    table = line()
    hinged = table.assign(y=table.y.clip(0))
    far = {"x": [-5.0, -3.0, -1.0]}
    assert ftrl.train(hinged, label="y", cross="none").predict(far).min() >= 0
    assert ftrl.train(table, label="y", cross="none").predict(far).max() < 0


@pytest.mark.parametrize("learner", ["adaptive", "proximal", "ridge"])
def test_wild_values_are_named_by_every_learner(tmp_path, learner):
    table = line(400).assign(age=np.arange(400) % 60 + 1, w=1.0)
    table.loc[[30, 200], "age"], table.loc[0, "y"], table.loc[399, "w"] = -999, 1e6, 0.5
    table.to_csv(path := tmp_path / "t.csv", index=False)
    notes = ftrl.train(path, label="y", weight="w", learner=learner, shuffle=False).summary.notes
    (note,) = (note for note in notes if "far from" in note)
    assert f"1000000 in {path}, line 2." in note and "'x'" not in note
    if learner != "proximal":  # which has only bins
        assert "'age' has 2 values far from the others (1 to 60), first -999" in note
        assert f"{path}, line 32." in note


def test_a_wild_weight_is_named_and_ordinary_tails_are_not():
    rng = np.random.default_rng(0)
    table = line().assign(skewed=rng.lognormal(0, 1, 3000), rare=rng.random(3000) < 0.001)
    table["w"] = rng.uniform(1, 2, 3000)
    options = {"label": "y", "weight": "w", "cross": "none"}
    assert not any("far from" in note for note in ftrl.train(table, **options).summary.notes)
    table.loc[7, "w"] = 1e9
    assert "The row weight has a value" in " ".join(ftrl.train(table, **options).summary.notes)


@pytest.mark.parametrize("loss", AMOUNTS)
@pytest.mark.parametrize("count", [4, 9])
def test_a_run_of_wild_labels_at_the_start_spoils_no_other_row(loss, count):
    spoiled = table_for(loss).copy()
    spoiled.loc[: count - 1, "y"] = 1_000_000
    assert later_loss(spoiled, loss) < 1.05 * clean_loss(loss)


@pytest.mark.parametrize("seed", range(5))
def test_long_tails_and_falling_series_are_not_taken_for_a_wild_start(seed):
    random = np.random.default_rng(seed)
    noise = random.normal(size=2000)
    for labels in np.exp(3 * noise), 1e4 * np.exp(-np.arange(2000) / 15) + noise, 9.0 * (noise > 2):
        assert not signs.starts_wild(labels)


def test_one_weight_that_outweighs_all_the_other_rows_is_named():
    table = line(500).assign(w=1.0)
    assert not ftrl.train(table, label="y", weight="w").summary.notes
    table.loc[7, "w"] = 1e9
    (note,) = ftrl.train(table, label="y", weight="w").summary.notes
    assert note.startswith("The row weight has a value far from the others (1 to 1): 1000000000")
