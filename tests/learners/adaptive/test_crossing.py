"""The search for crosses finds planted interactions and keeps to its budget."""

import pickle

import numpy as np
import pandas as pd
import pytest
from adaptive_tables import best_loss, clicks, learned, log_loss

import ftrl
from ftrl.learners.adaptive.crosses import review


def letters(rows, columns, levels, seed=0):
    codes = np.random.default_rng(seed).integers(0, levels, (rows, columns))
    names = np.array([f"v{i}" for i in range(levels)])
    return pd.DataFrame(names[codes], columns=[f"c{i:02}" for i in range(columns)]), codes


def crosses(model):
    columns = [c for c in model.describe()["columns"] if c["role"] == "cross"]
    return {c["name"]: sum(view["help"] for view in c["views"]) for c in columns}


@pytest.mark.parametrize("columns", [6, 55])  # the pairs of 55 columns do not all fit at once
def test_a_pure_interaction_is_found_and_named(columns):
    table, codes = letters(24_000, columns, 2)
    score = 3.0 * (codes[:, 1] ^ codes[:, -1]) - 1.5
    y, last = clicks(score), table.columns[-1]
    model = learned(table[:20_000], y[:20_000], passes=1)
    assert log_loss(y[20_000:], model.predict(table[20_000:])) < 1.05 * best_loss(
        y[20_000:], score[20_000:]
    )
    found = crosses(model)
    assert max(found, key=found.get) == f"c01 × {last}"
    assert set(model.weights(4)) == {f"c01=v{a} × {last}=v{b}" for a in (0, 1) for b in (0, 1)}


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_a_product_of_numbers_is_found(kind):
    X = np.random.default_rng(1).normal([0, 50, 0], [1, 10, 1], (6000, 3))
    y = X[:, 0] * (X[:, 1] - 50)
    model = learned(kind(X[:5000]), y[:5000], passes=1)
    assert np.mean((model.predict(kind(X[5000:])) - y[5000:]) ** 2) < 0.05 * y.var()


def test_the_budget_holds_and_dropping_keeps_the_main_effects(monkeypatch):
    monkeypatch.setattr(review, "IN_A_ROW", 16)
    monkeypatch.setattr(review, "MOST_FEATURES", 5000)
    table, codes = letters(20_000, 20, 30)
    y = clicks(np.sin(codes * np.arange(1, 21)).sum(axis=1) / 2)
    past, future = slice(16_384), slice(16_384, None)  # it stops just as crosses are dropped
    model = learned(table[past], y[past], passes=1)
    assert len(crosses(model)) == 16
    assert model.describe()["features"] - len(model.core.vocabulary) <= 5000
    plain = learned(table[past], y[past], cross="none").evaluate(table[future], y[future]).loss
    assert model.evaluate(table[future], y[future]).loss < 1.01 * plain

    resumed = pickle.loads(pickle.dumps(learned(table[:5000], y[:5000], passes=1)))
    resumed.learn(table[5000:16_384], y[5000:16_384])
    assert resumed.weights() == model.weights()


def test_columns_that_do_not_interact_end_with_no_crosses_and_no_trees():
    table, codes = letters(70_000, 8, 12)
    model = learned(table, clicks(np.sin(codes * np.arange(1, 9)).sum(axis=1) / 2))
    assert not crosses(model)
    assert not model.describe()["added"]


def test_other_learners_refuse():
    with pytest.raises(ftrl.FtrlError, match="adaptive"):
        learned(pd.DataFrame({"a": ["x", "y"]}), [0, 1], alpha=0.1, cross="auto")
