"""A scorer that is written from the exported table alone gives the model's predictions."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import cli

import ftrl


def value(name, lines, row, crossed=False):
    """Follow the manual's rules for one feature."""
    if " × " in name:
        return np.prod([value(part, lines, row, True) for part in name.split(" × ")])
    if name == "(intercept)":
        return 1.0
    column, rest = re.fullmatch(r"(\w+)(.*?)(?: \(\w+\))?", name).groups()
    x, line = row[column], {key: v for key, v in lines.get(name, {}).items() if pd.notna(v)}
    low, high = line.get("low", -np.inf), line.get("high", np.inf)
    if not rest:
        centre, codes = line.get("if_missing", 0.0), (line.get("low_code"), line.get("high_code"))
        x = centre if pd.isna(x) or x in codes else min(max(x, low), high)
        return (x - centre) * line.get("scale", 1.0) if crossed else x
    if rest in ("=(missing)", " is missing"):
        return pd.isna(x)
    if rest.startswith("="):
        return rest[1:] == (x if isinstance(x, str) else f"{x:g}")
    if not line.keys() & {"low", "high"}:  # a bin of a named cross, with round edges
        low, high = map(float, rest[5:-1].split(","))
    return low <= x < high


def scores(path, rows):
    table = getattr(pd, f"read_{path.suffix[1:]}")(path).set_index("name")
    lines = table.to_dict("index")
    sums = [table.weight @ np.array([value(name, lines, row) for name in lines]) for row in rows]
    return np.fmax(sums, lines["(intercept)"].get("low", -np.inf))


def table(count):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(5, 1, count), "shop": rng.choice(["a", "b"], count)})
    rows["total"], rows["level"] = rng.lognormal(4, 1, count), rng.integers(4, size=count)
    score = (rows.x - 5) * np.where(rows.shop == "a", 1, rows.level - 2) - rows.total / 100
    rows.loc[rng.random(count) < 0.1, "total"], rows.loc[100::20, "x"] = np.nan, -999
    return rows, score + rng.logistic(size=count)


LATER = [
    {"x": x, "total": total, "shop": shop, "level": level}
    for x, level in ((4.2, 0), (np.nan, 1), (-999, 3), (-50.0, 9), (1e6, np.nan), (6.1, 3))
    for total, shop in ((30.5, "a"), (np.nan, "b"), (1e7, "c"), (-3.5, "b"))
]


@pytest.mark.parametrize(
    ("suffix", "cross"), [("csv", "none"), ("parquet", "auto"), ("csv", "shop:x")]
)
def test_the_table_scores_missing_and_far_out_amounts(tmp_path, suffix, cross):
    rows, score = table(2000)
    model = ftrl.train(rows, score > 0, cross=cross, passes=1)
    model.export(path := tmp_path / f"weights.{suffix}")
    assert any(" × " in name for name in model.weights()) == (cross != "none")
    assert ("scale" in getattr(pd, f"read_{suffix}")(path)) == (cross != "none")
    assert 1 / (1 + np.exp(-scores(path, LATER))) == pytest.approx(model.predict(LATER), rel=1e-6)


@pytest.mark.parametrize("options", [{"passes": 1}, {"learner": "ridge"}], ids=str)
def test_the_table_of_an_amount_has_its_floor(tmp_path, options):
    rows, score = table(2000)
    model = ftrl.train(rows, np.maximum(score, 0), **options)
    model.export(path := tmp_path / "weights.csv")
    assert scores(path, LATER) == pytest.approx(model.predict(LATER), rel=1e-6, abs=1e-9)
    assert model.predict(LATER).min() <= 0


def test_a_table_that_lacks_the_trees_says_so(tmp_path):
    x = np.random.default_rng(0).normal(size=(3000, 3))
    rows, y = pd.DataFrame(x, columns=list("abc")), np.sin(x.sum(axis=1) * 2)
    (model := ftrl.train(rows, y)).save(saved := tmp_path / "m.ftrl")
    done = cli("export", saved, "-o", path := tmp_path / "weights.csv")
    assert done.status == 0 and all(word in done.err for word in ("trees", ".onnx", "--passes 1"))
    assert "trees" in cli("export", saved, "-o", path, "--json").json["notes"][0]
    with pytest.warns(ftrl.FtrlWarning, match="leave out this model's trees"):
        model.export(path)
    with pytest.warns(ftrl.FtrlWarning, match="leave out this model's trees"):
        assert list(pd.read_csv(path).name) == list(model.weights())
    one_pass = ftrl.train(rows, y, passes=1)
    assert scores(path, rows[:5].to_dict("records")) == pytest.approx(one_pass.predict(rows[:5]))
