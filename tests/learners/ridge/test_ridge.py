import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ridge_oracle import progressive, refit

import ftrl
from ftrl import FtrlError
from ftrl.cli import run
from ftrl.learners.ridge import state as ridge

SETTINGS = [
    {},
    {"strength": 2.0},
    {"half_life": 40},
    {"window": 33},
    {"strength": 0.5, "half_life": 25, "window": 60},
]


def sales(rows=300, seed=0):
    """A table with gaps, late categories, wild units, and rows that have no label or no weight."""
    rng = np.random.default_rng(seed)
    shop = [f"s{rng.integers(1 + row // 25)}" for row in range(rows)]
    table = pd.DataFrame(
        {"price": rng.normal(5, 1, rows), "size": 1e5 * rng.random(rows), "shop": shop}
    )
    table["y"] = 3 * table["price"] + 1e-5 * table["size"] + rng.normal(size=rows)
    table["w"] = rng.choice([0, 0.5, 1, 3], rows)
    table.loc[rng.random(rows) < 0.1, "price"] = table.loc[rng.random(rows) < 0.1, "y"] = np.nan
    return table


def design(table):
    columns = {"(intercept)": 1.0, "price is missing": table["price"].isna()}
    shops = pd.get_dummies(table["shop"], prefix="shop", prefix_sep="=")
    return pd.DataFrame(columns).join([table[["price", "size"]].fillna(0), shops]).astype(float)


def oracle(table, strength=None, half_life=np.inf, window=None):
    """Return the learned rows, and the settings as the oracle takes them."""
    learned = (table["y"].notna() & (table["w"] > 0)).to_numpy()
    rows = [part.to_numpy()[learned] for part in (design(table), table["y"], table["w"])]
    of_price = design(table).columns.str.startswith("price")

    def factors(X):
        return np.where(of_price & X[:, 1].any(), 1e-9, 1)  # once a price has been missing

    default = {"strength": 0.1, "metric": "variance", "factors": factors}
    penalty = {"strength": strength} if strength else default
    return learned, rows, {"discount": 0.5 ** (1 / half_life), "window": window, **penalty}


def train(table, **options):
    return ftrl.train(table, label="y", weight="w", learner="ridge", **options)


@pytest.mark.parametrize("gaps", [0.0, 0.1])
@pytest.mark.parametrize("settings", [{}, {"half_life": 200}, {"window": 300}], ids=str)
def test_a_column_s_origin_and_unit_change_no_prediction(settings, gaps):
    rng = np.random.default_rng(1)
    x = rng.integers(0, 10, 500)
    table = pd.DataFrame({"x": np.where(rng.random(500) < gaps, np.nan, x), "same": 0.1, "w": 1})
    table["y"] = 5 * x + rng.normal(size=500)
    expected = train(table, **settings).predict(table)
    for origin, unit in (2015, 1), (1.7e9, 86_400), (-40.5, 1e-3):
        moved = table.assign(x=origin + unit * table.x)
        model = train(moved, **settings)
        assert_allclose(model.predict(moved), expected, atol=2e-3)
        assert model.weights()["x"] * unit == pytest.approx(5, rel=0.01)
        assert abs(model.weights().get("same", 0.0)) < 1e-6


def test_a_category_that_is_left_alone_by_a_removal_gets_no_weight():
    table = sales().assign(shop=lambda t: np.where(t.index % 3, "north", "south"))
    model, north = train(table), table[table.shop == "north"]
    model.remove(table[table.shop == "south"])
    assert_allclose(model.predict(table), train(north).predict(table), atol=1e-6)


def same_weights(model, other):
    assert model.weights() == pytest.approx(other.weights(), rel=1e-8)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_table_is_learned_as_by_refitting(settings, tmp_path):
    table, out, path = sales(), tmp_path / "p.csv", tmp_path / "path.csv"
    model = train(table, predictions=out, coefficients=path, every=100, **settings)
    learned, rows, same = oracle(table, **settings)
    assert_allclose(model.predict(table), design(table) @ refit(*rows, **same), atol=1e-9)
    made = pd.read_csv(out)["prediction"].to_numpy()
    assert_allclose(made[learned], progressive(*rows, **same), atol=1e-3 * table["y"].std())
    steps = pd.read_csv(path).pivot(index="row", columns="name", values="weight")
    assert steps.index.tolist() == [100, 200, 300]
    for row, weights in steps.reindex(columns=design(table).columns).fillna(0).iterrows():
        assert_allclose(
            weights, refit(*(r[: learned[:row].sum()] for r in rows), **same), atol=1e-9
        )
    for row in np.flatnonzero(~learned)[::9]:
        x = refit(*(r[: learned[:row].sum()] for r in rows), **same)
        assert made[row] == pytest.approx(design(table).iloc[row] @ x, abs=1e-3 * table["y"].std())


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_batches_single_rows_and_resuming_change_no_bit(settings, tmp_path):
    table = sales()
    whole = train(table, predictions=tmp_path / "all.csv", **settings)
    model, single = train(table[:50], **settings), train(table[:50], **settings)
    made = []
    for start in range(50, 300, 25):
        model = pickle.loads(pickle.dumps(model))
        model.learn(table[start : start + 25], predictions=tmp_path / "part.csv")
        made += (tmp_path / "part.csv").read_text().split()[1:]
    assert made == (tmp_path / "all.csv").read_text().split()[51:]
    for row in table[50:].to_dict("records"):
        y, weight = row.pop("y"), row.pop("w")
        single.predict_one(row)
        single.learn_one(row, y, weight)
    assert single.weights() == model.weights() == whole.weights()
    assert single.predict_one(row) == whole.predict(table)[-1]


def test_units_do_not_change_a_regression():
    X, y = np.array([[1, 0], [0, 1], [1, 1], [1, 2]]), [1.1, 2, 2.9, 5]
    plain, tiny = (ftrl.train(X * unit, y, learner="ridge").predict(X * unit) for unit in (1, 1e-6))
    assert_allclose(tiny, plain, rtol=1e-12)
    assert_allclose(plain, y, atol=0.25)


@pytest.mark.parametrize("settings", SETTINGS[:2], ids=str)
def test_merging_and_removing_equal_retraining(settings):
    table = sales()
    shards = [table[200:], table[:20], table[20:200][["w", "y", "shop", "size", "price"]]]
    merged = ftrl.merge(train(shard, **settings) for shard in shards)
    same_weights(merged, train(table, **settings))
    removed = merged.remove(table[120:])
    assert removed == oracle(table[120:])[0].sum()
    rest = train(table[:120], **settings)
    same_weights(merged, rest)  # shops that only those rows had are gone
    assert_allclose(merged.interval(table), rest.interval(table), rtol=1e-8)
    merged.learn(table[120:])
    same_weights(pickle.loads(pickle.dumps(merged)), train(table, **settings))


def test_a_refused_removal_changes_nothing():
    table = sales()
    model = train(table)
    before = pickle.dumps(model)
    for rows in table.assign(shop="new"), table.assign(y=100.0), pd.concat([table, table]):
        with pytest.raises(FtrlError, match="not all learned"):
            model.remove(rows)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("settings", [{"half_life": 9}, {"window": 9}])
def test_a_model_that_forgets_neither_removes_nor_merges(settings):
    model = train(sales(), **settings)
    for edit in lambda: model.remove(sales()), lambda: ftrl.merge(model, copy.deepcopy(model)):
        with pytest.raises(FtrlError, match="half-life or a window"):
            edit()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strength": 0}, "strength must be positive"),
        ({"half_life": -1}, "half_life must be positive"),
        ({"window": 2.5}, "whole number"),
        ({"loss": "logistic"}, "only the squared loss"),
    ],
)
def test_bad_settings_are_refused_before_data_is_read(options, message):
    with pytest.raises(FtrlError, match=message):
        ftrl.train("absent.csv", learner="ridge", **options)


def test_past_its_width_it_points_to_the_sparse_learners():
    rows = ridge.MOST_FEATURES + 1
    table = sales(rows).assign(customer=[f"c{i}" for i in range(rows)], y=1.5, w=1)
    with pytest.raises(FtrlError, match=r"1,000 features.*learner='proximal'.*'customer'"):
        train(table)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = sales(4000).assign(w=1, shop="a").dropna()
    for name, part in {"a": table[:500], "b": table[500:1000], "new": table[1000:]}.items():
        part.to_csv(f"{name}.csv", index=False)
        assert run(f"train {name}.csv --label y --learner ridge -o {name}.ftrl".split()) == 0
    assert run(["merge", "a.ftrl", "b.ftrl", "-o", "m.ftrl"]) == 0
    assert run(["predict", "m.ftrl", "new.csv", "--interval", "0.95", "-o", "p.csv"]) == 0
    bounds = pd.read_csv("p.csv")
    assert list(bounds) == ["prediction", "lower", "upper"]
    assert (
        0.93 < pd.read_csv("new.csv")["y"].between(bounds["lower"], bounds["upper"]).mean() < 0.97
    )
    capsys.readouterr()
    assert run(["remove", "m.ftrl", "a.csv", "-o", "m.ftrl", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"removed": 500, "rows": 500}
    assert_allclose(*(ftrl.load(name).predict("new.csv") for name in ("m.ftrl", "b.ftrl")))
    before = ftrl.load("m.ftrl").predict("new.csv")
    assert run(["remove", "m.ftrl", "new.csv", "-o", "m.ftrl"]) == 1
    assert_array_equal(ftrl.load("m.ftrl").predict("new.csv"), before)
