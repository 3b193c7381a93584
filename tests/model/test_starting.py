"""The first rows, and a row's place in a sorted file, do not mislead a new model."""

import numpy as np
import pandas as pd
import pytest

import ftrl

ROWS = 2400
rng = np.random.default_rng(0)
X = rng.normal(size=ROWS)
TABLE = pd.DataFrame({"x": X, "y": (rng.logistic(size=ROWS) < X).astype(int)})
AT = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, ROWS), "s")
WORDS = ["the", "box", "came", "late", "again", "today"]


@pytest.mark.parametrize(
    "first, later, role",
    [
        (None, AT.strftime("%d/%m/%Y %H:%M"), "date"),
        (None, [" ".join(rng.choice(WORDS, 7)) for _ in X], "text"),
        (None, [str(rng.choice(WORDS, 2).tolist()) for _ in X], "list"),
        (None, [f"a{k}" for k in rng.integers(0, 50, ROWS)], "categorical"),
        ("unknown", X.round(3).astype(str), "mixed"),
        ("01/13/2024", AT.strftime("%m/%d/%Y"), "date"),
    ],
)
def test_a_column_that_starts_late_gets_the_role_of_its_values(first, later, role, tmp_path):
    table = TABLE.assign(late=[first] * 1200 + list(later)[1200:])
    table.to_csv(tmp_path / "t.csv", index=False)
    models = [ftrl.train(data, label="y", alpha=0.5) for data in (table, tmp_path / "t.csv")]
    assert [model.roles["late"] for model in models] == [role, role]
    assert models[0].predict(table) == pytest.approx(models[1].predict(table))


@pytest.mark.parametrize("name", ["Id", "PassengerId", "request_id", "Unnamed: 0"])
@pytest.mark.parametrize("options", [{}, {"shuffle": True}])
def test_the_numbers_of_rows_that_are_sorted_by_their_label_are_left_out(name, options):
    rows = TABLE.sort_values("y")
    numbered = rows.assign(**{name: np.arange(ROWS)})
    model, expected = (ftrl.train(t, label="y", alpha=0.5, **options) for t in (numbered, rows))
    assert model.weights() == expected.weights()
    assert f"{name!r} only numbers the sorted rows" in " ".join(model.summary.notes)
    assert ftrl.train(numbered, label="y", alpha=0.5, numeric=name).roles[name] == "numeric"


def test_ids_that_tell_nothing_of_the_order_are_kept():
    table = TABLE.assign(shop_id=rng.integers(0, 9, ROWS)).sort_values("y")
    assert ftrl.train(table, label="y", alpha=0.5).roles["shop_id"] == "numeric"


def test_an_id_that_never_recurs_spoils_nothing_and_is_named():
    table = TABLE.assign(request=[f"r{k:x}" for k in rng.integers(0, 2**60, ROWS)])
    model, plain = (ftrl.train(t, label="y") for t in (table, TABLE))
    assert model.summary.loss < 1.005 * plain.summary.loss
    assert "'request' has a new value on nearly every row" in " ".join(model.summary.notes)
    assert not plain.summary.notes
