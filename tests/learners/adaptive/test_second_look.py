"""Trees and factors: what they reach, and that the rest of the product works with them."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from adaptive_tables import clicks, learned

import ftrl
from ftrl.learners.adaptive.second_look import choosing, window


def tangle(rows, seed=0):
    """Return a table, and a score in which three of its columns act only together."""
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, rows))
    shop = rng.integers(0, 6, rows)
    table = pd.DataFrame({"a": a, "b": 50 + 10 * b, "shop": [f"s{i}" for i in shop], "z": noise})
    return table, 3.0 * ((a + b > 0) & (a - b < 0.5) & (shop % 2 == 0)) + np.tanh(a * b)


def labelled(loss, rows, seed=0):
    table, score = tangle(rows, seed)
    noise = np.random.default_rng(seed + 1)
    noisy = score + noise.normal(0, 0.3, rows)
    labels = {
        "logistic": lambda: clicks(2 * score - 1, seed + 1),
        "softmax": lambda: np.array(["low", "middle", "high"])[np.digitize(noisy, [0, 1.5])],
        "poisson": lambda: noise.poisson(np.exp(score)),
    }
    return table, labels.get(loss, lambda: noisy)()


@functools.cache
def default_model(loss):
    return learned(*labelled(loss, 3000), loss=loss)


def ratings(rows, seed=0):
    """Return integer ids of users and items, and ratings that come from two hidden factors."""
    tastes, kinds = np.random.default_rng(5).normal(size=(2, 300, 2))
    rng = np.random.default_rng(seed)
    user, item = rng.integers(0, 300, (2, rows))
    rating = (tastes[user] * kinds[item]).sum(axis=1) + rng.normal(0, 0.5, rows)
    return pd.DataFrame({"user": user, "item": item}), rating


LOSSES = ["squared", "logistic", "softmax", "poisson", "quantile", "huber"]


@pytest.mark.parametrize("loss", LOSSES)
def test_trees_reach_what_pairs_cannot(loss):
    model, future = default_model(loss), labelled(loss, 3000, seed=7)
    pairs = learned(*labelled(loss, 3000), loss=loss, passes=1)
    assert model.describe()["added"]["trees"] > 0
    assert not pairs.describe()["added"]
    assert model.evaluate(*future).loss < 0.93 * pairs.evaluate(*future).loss
    held_out = model.describe()["added"]["held_out"]
    assert held_out["after"] == pytest.approx(model.evaluate(*future).loss, rel=0.35)
    assert model.summary.loss == pairs.summary.loss  # the printed loss stays progressive


def test_it_is_near_gradient_boosting():
    ensemble = pytest.importorskip("sklearn.ensemble")
    (table, y), (later, truth) = labelled("squared", 3000), labelled("squared", 3000, seed=7)
    peer = ensemble.HistGradientBoostingRegressor(random_state=0).fit(pd.get_dummies(table), y)
    theirs = np.mean((peer.predict(pd.get_dummies(later)) - truth) ** 2)
    assert np.mean((default_model("squared").predict(later) - truth) ** 2) < theirs


def test_factors_are_found_for_integer_ids():
    model, (later, truth) = learned(*ratings(20_000)), ratings(3000, seed=1)
    assert sorted(model.describe()["added"]["factors"]) == ["item", "user"]
    assert np.mean((model.predict(later) - truth) ** 2) < 0.35  # the noise alone is 0.25
    assert sum(model.contributions(later).values()) == pytest.approx(model.predict(later))
    assert abs(model.predict_one({"user": 10**6, "item": 10**6})) < 0.5


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_factors_help_on_a_log_scale_too(loss):
    table, rating = ratings(33_000)
    y = clicks(1.5 * rating) if loss == "logistic" else 1000 * np.exp(rating / 4)
    default, linear = (learned(table[3000:], y[3000:], loss=loss, passes=n) for n in (None, 1))
    assert default.describe()["added"]["factors"]
    errors = [np.mean((m.predict(table[:3000]) - y[:3000]) ** 2) for m in (default, linear)]
    assert errors[0] < 0.8 * errors[1]


def test_factors_can_be_asked_for():
    table, rating = ratings(6000)
    table = table % 40
    model = learned(table, rating, factors="user:item", categorical=["user", "item"])
    assert sorted(model.describe()["added"]["factors"]) == ["item", "user"]
    for options in {"factors": "user:itme"}, {"factors": "user:item", "passes": 1}:
        with pytest.raises(ftrl.FtrlError, match=r"itme|factors"):
            learned(table, rating, **options)


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax"])
def test_every_way_of_predicting_agrees(loss, tmp_path):
    model, (table, _) = default_model(loss), labelled(loss, 40, seed=3)
    table.loc[::7, "a"], table.loc[::9, "shop"] = np.nan, "unseen"
    expected = model.predict(table)
    model.save(tmp_path / "m.ftrl")
    assert np.array_equal(ftrl.load(tmp_path / "m.ftrl").predict(table), expected)
    singly = [model.predict_one(row) for row in table.to_dict("records")]
    if loss == "softmax":
        singly = [[row[name] for name in model.classes] for row in singly]
    assert np.array(singly) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_single_rows_learn_as_a_table_does(loss):
    table, y = labelled(loss, 1200, seed=4)  # a review of the crosses falls among these rows
    whole, singly = (pickle.loads(pickle.dumps(default_model(loss))) for _ in range(2))
    whole.learn(table, y)
    for row, label in zip(table.to_dict("records"), y.tolist(), strict=True):
        singly.learn_one(row, label)
    assert np.array_equal(singly.predict(table), whole.predict(table))


def test_threads_change_no_bit():
    table, y = labelled("squared", 3000)
    one, two = (ftrl.train(table, y, threads=threads).predict(table) for threads in (1, 2))
    assert np.array_equal(one, two)


def test_trees_fade_when_the_data_moves_on():
    model = pickle.loads(pickle.dumps(default_model("squared")))
    table, _ = tangle(8000, seed=9)
    model.learn(table[:6000], 2 * table.z[:6000])
    assert model.describe()["added"]["trust"] < 0.2
    assert np.mean((model.predict(table[6000:]) - 2 * table.z[6000:]) ** 2) < 1.0


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax"])
def test_contributions_add_up_and_name_the_columns_that_matter(loss):
    model, (table, _) = default_model(loss), labelled(loss, 500, seed=3)
    parts = model.contributions(table)
    assert list(parts) == ["(intercept)", "a", "b", "shop", "z"]
    scores = model.scorer().scores(table)
    assert sum(parts.values()).reshape(scores.shape) == pytest.approx(scores, abs=1e-9)
    spreads = {name: part.std(axis=0).mean() for name, part in parts.items()}
    assert spreads["z"] < 0.3 * min(spreads[name] for name in ("a", "b", "shop"))


def test_influence_follows_deletion():
    table, y = labelled("squared", 1500)
    y[:1300:26] += 4 * (table.z[:1300:26] > 0)  # rows that mislead about one corner
    row = {"a": 0.1, "b": 48.0, "shop": "s1", "z": 1.0}
    model = ftrl.train(table.assign(y=y), label="y")
    assert model.describe()["added"]
    influences = ftrl.explain(model, row, training=table.assign(y=y)).influences
    kept = np.ones(len(y), bool)
    kept[np.argsort(-influences)[:25]] = False
    change = ftrl.train(table[kept], y[kept]).predict_one(row) - model.predict_one(row)
    assert change < 0
    assert -influences[~kept].sum() == pytest.approx(change, rel=0.75)


@pytest.mark.parametrize("interacts", [False, True])
def test_a_large_source_gets_trees_only_if_a_trial_finds_something(interacts, monkeypatch):
    monkeypatch.setattr(window, "MOST_VALUES", 600_000)
    searches, search = [], choosing._search
    monkeypatch.setattr(choosing, "_search", lambda *a: searches.append(a[1].rows) or search(*a))
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, (90_000, 6))
    score = np.sin(codes * np.arange(1, 7)).sum(axis=1) / 2
    score += 3 * interacts * (codes[:, :4] > 0).all(axis=1)
    model = learned(pd.DataFrame(codes, columns=list("abcdef")).map("v{}".format), clicks(score))
    assert bool(model.describe()["added"]) == interacts
    assert len(searches) == 1 + interacts


def test_where_rows_drift_the_linear_part_is_not_given_more_than_its_due():
    table, score = tangle(12_000)
    level = np.repeat(np.random.default_rng(2).normal(0, 1.5, 120), 100)
    table["spell"] = np.repeat([f"w{i}" for i in range(120)], 100)  # later ones are never seen
    y = score + level
    default, linear = (
        ftrl.train(table[:8000], y[:8000], shuffle=False, passes=passes) for passes in (None, 1)
    )
    assert default.describe()["added"]["linear_share"] <= 2 / 3 + 1e-9
    errors = [np.var(m.predict(table[8000:]) - score[8000:]) for m in (default, linear)]
    assert errors[0] < errors[1]


@pytest.mark.parametrize("copied", ["all", "positives"])
def test_oversampled_rows_are_not_learned_by_heart(copied):
    table, score = tangle(5000)
    y = clicks(score - 2.5)
    times = np.where((y == 1) | (copied == "all"), 4, 1)[:2000]
    order = np.random.default_rng(0).permutation(np.repeat(np.arange(2000), times))
    default, linear = (learned(table.iloc[order], y[order], passes=n) for n in (None, 1))
    losses = [model.evaluate(table[2000:], y[2000:]).loss for model in (default, linear)]
    assert losses[0] < 1.02 * losses[1]


def test_rows_that_agree_by_chance_still_get_trees():
    codes = np.random.default_rng(0).integers(0, 3, (3000, 4))
    table, y = (
        pd.DataFrame(codes, columns=list("abcd")),
        (codes > 0).all(axis=1) * 5.0 + codes[:, 0],
    )
    assert np.abs(learned(table, y).predict(table) - y).max() < 0.5


def test_a_small_table_gets_a_second_pass():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 1)) + 0.3 * rng.normal(size=(3000, 8)))
    y = table.to_numpy() @ np.tile([3.0, -3.0], 4) + rng.normal(0, 0.1, 3000)
    default, once = (learned(table[:1000], y[:1000], passes=n) for n in (None, 1))
    assert default.rows == once.rows
    losses = [model.evaluate(table[1000:], y[1000:]).loss for model in (default, once)]
    assert losses[0] < 0.8 * losses[1]
