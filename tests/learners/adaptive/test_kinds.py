"""Numbers get only the views that they need, and a misleading head does little harm."""

import numpy as np
import pandas as pd
import pytest
from adaptive_tables import clicks, learned, log_loss

import ftrl

ROWS, ALL = 1000, ("amount", "exact12", "fine", "coarse")
RANDOM = np.random.default_rng(20)
POPULAR = RANDOM.zipf(1.5, ROWS) % 300
HEADS = {
    "flags": (RANDOM.integers(0, 2, ROWS), ("amount", "exact12")),
    "counts": (POPULAR, ("amount", "exact12", "fine")),
    "ids": (117_961 + 7 * POPULAR, ("exact12", "fine")),
    "floats": (RANDOM.normal(size=ROWS), ("amount", "fine", "coarse")),
    "prices": (10_999 + 500 * RANDOM.integers(0, 300, ROWS), ALL),
    "zeros": (np.zeros(ROWS), ALL),
    "rare amounts": (RANDOM.integers(1, 9999, ROWS) * (RANDOM.random(ROWS) < 0.05), ALL),
    "sorted": (np.arange(ROWS) // 200, ALL),
}


def views_of(table, **options):
    return learned(table, clicks(np.zeros(len(table))), **options).core.schema.views


@pytest.mark.parametrize("name", HEADS)
def test_views_follow_the_values(name):
    assert views_of(pd.DataFrame({"x": HEADS[name][0]}))["x"] == HEADS[name][1]


@pytest.mark.parametrize("options", [{"numeric": "x"}, {"cross": "x:other"}])
def test_a_column_that_is_named_or_crossed_keeps_every_view(options):
    assert views_of(pd.DataFrame({"x": POPULAR, "other": "a"}), **options)["x"][:4] == ALL


@pytest.mark.parametrize(("width", "views"), [(501, ("amount", "coarse")), (2001, ("amount",))])
def test_a_wide_table_keeps_the_exact_values_of_its_whole_numbers(width, views):
    table = pd.DataFrame(RANDOM.normal(size=(150, width))).assign(shop=RANDOM.integers(0, 99, 150))
    found = views_of(table)
    assert (found["0"], found["shop"]) == (views, ALL)


@pytest.mark.parametrize("name", ["flags", "counts", "ids"])
@pytest.mark.parametrize("later", ["amounts", "ids"])
def test_a_misleading_head_costs_little(name, later):
    rng = np.random.default_rng(21)
    x = rng.lognormal(5, 1, 20_000).round() if later == "amounts" else rng.integers(0, 500, 20_000)
    x = np.r_[HEADS[name][0], x].astype(int)
    score = 2 * np.sin(np.log1p(x)) if later == "amounts" else rng.normal(0, 1.5, 500)[x % 500]
    table, y = pd.DataFrame({"x": x}), clicks(score)
    misled, told = (
        log_loss(y[-4000:], learned(table[:-4000], y[:-4000], **options).predict(table[-4000:]))
        for options in ({}, {"numeric": "x"})
    )
    assert misled < 1.07 * told


def test_models_that_saw_different_kinds_merge_with_the_views_of_both():
    tables = [pd.DataFrame({"x": HEADS[name][0]}) for name in ("flags", "floats")]
    merged = ftrl.merge(*(learned(table, clicks(table.x.to_numpy())) for table in tables))
    assert merged.core.schema.views["x"] == ALL


def test_an_amount_reaches_past_its_range_unless_it_only_went_one_way():
    x = np.linspace(0, 10, 3000)
    beyond = pd.DataFrame({"x": [16.5, 1e6]})
    swung = np.random.default_rng(22).permutation(x)
    for values, end in (swung, 15), (x, 10):
        model = learned(pd.DataFrame({"x": values}), 3 * values, cross="none")
        at_the_edge = model.predict(pd.DataFrame({"x": [10.0]}))[0]
        assert model.predict(beyond) == pytest.approx(
            at_the_edge + (end - 10) * model.weights()["x"], rel=1e-3
        )
