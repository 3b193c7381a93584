"""ONNX Runtime, given an exported graph, predicts what the model does."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import cli, clicks, vw_file
from onnx_cases import disturbed, inputs_of, run

import ftrl
from ftrl.io.cells.dates import calendar_part
from ftrl.model.onnx import features, graph


def table(count, seed):
    """Every kind of column, and a label that needs crosses and trees."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=count), rng.lognormal(5, 2, count)
    city = rng.choice(["New York", "Zürich", "a|b", "007", "7", "2.50", "True", None], count)
    level = rng.integers(5, size=count)
    columns = {
        "x": np.where(rng.random(count) < 0.05, -999, x),
        "z": z,
        "city": city,
        "level": level,
    }
    columns["price"] = np.where(rng.random(count) < 0.2, np.nan, rng.normal(size=count).round(1))
    columns["when"] = pd.Timestamp("2023-12-20") + pd.to_timedelta(
        rng.integers(2000, size=count), "h"
    )
    columns["code"] = [f"V{n}" if n < 3 else str(n) for n in rng.integers(60, size=count)]
    columns["user"], columns["flag"] = 10**6 + rng.integers(50, size=count) ** 3, x + level > 2
    score = (
        2 * np.sin(2 * x + np.log(z)) + (city == "Zürich") * (level - 2) + rng.normal(0, 0.3, count)
    )
    return pd.DataFrame(columns).replace({"city": {"2.50": "2.5"}}), score


def assert_agree(model, rows, path):
    model.export(path)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    offsets = {name: rows[name] for name, role in model.roles.items() if role == "offset"}
    for each in rows, disturbed(rows).assign(**offsets), rows[:1], rows[:0]:
        expected = model.predict(each) if len(each) else model.predict(rows)[:0]
        np.testing.assert_allclose(run(session, inputs_of(session, each)), expected, 1e-8, 1e-9)


LABELS = {
    "logistic": lambda score: score > 0,
    "squared": lambda score: 1e4 * np.abs(score),
    "poisson": lambda score: np.exp(score / 2).round(),
    "hinge": lambda score: score > 0,
    "huber": lambda score: score,
    "softmax": lambda score: np.digitize(score, [-1, 1]),
}
CASES = [
    *({"loss": loss} for loss in LABELS),
    {"loss": "logistic", "cross": ["city:level", "x:when"], "linear": "price"},
    {"loss": "logistic", "max_features": 400, "negative_rate": 0.1},
    {"loss": "squared", "intercept": False},
    {"loss": "logistic", "ahead": 500, "sparsity": 0.5},
    {"loss": "poisson", "offset": "level"},
    {
        "loss": "logistic",
        "learner": "proximal",
        "cross": ["city:x", "when:user"],
        "linear": "price",
    },
    {"loss": "softmax", "learner": "proximal", "max_features": 150, "cross": "city:level"},
    {"loss": "squared", "learner": "ridge", "cross": "city:x"},
    {
        "loss": "squared",
        "learner": "ridge",
        "max_features": 30,
        "ignore": "city",
        "categorical": "user",
    },
]


@pytest.mark.parametrize("options", CASES, ids=lambda case: "-".join(map(str, case.values())))
def test_the_graph_predicts_as_the_model_does(options, tmp_path):
    (rows, score), (later, _) = table(3000, 0), table(300, 1)
    assert_agree(
        ftrl.train(rows, LABELS[options["loss"]](score), **options), later, tmp_path / "m.onnx"
    )


def test_a_default_model_takes_its_crosses_and_trees_along(tmp_path):
    rows, score = table(6000, 0)
    model = ftrl.train(rows, score)
    model.learn(*table(300, 2))  # which moves its trust in the trees
    assert model.core.state.crossed_count and model.describe()["added"]["trees"]
    assert_agree(model, table(300, 1)[0], tmp_path / "m.onnx")


def test_a_merged_model_has_two_forests(tmp_path):
    models = [ftrl.train(*table(3000, seed)) for seed in (0, 2)]
    merged = ftrl.merge(*models)
    assert merged.describe()["added"]["trees"] > models[0].describe()["added"]["trees"] > 0
    assert_agree(merged, table(300, 1)[0], tmp_path / "m.onnx")


def test_columns_that_were_added_and_dropped(tmp_path):
    (first, score), (second, later_score) = table(3000, 0), table(500, 2)
    model = ftrl.train(first.drop(columns="price").assign(y=score), label="y")
    model = ftrl.train(second.assign(y=later_score), resume=model, add="price", ignore="z,city")
    assert_agree(model, table(300, 1)[0], tmp_path / "m.onnx")
    assert not {"z", "city"} & {each.name for each in onnx.load(tmp_path / "m.onnx").graph.input}


def test_factors(tmp_path):
    rng = np.random.default_rng(0)
    users, items = rng.integers(120, size=(2, 8000))
    tastes = rng.normal(size=(2, 120, 2))
    rows = pd.DataFrame({"user": [f"u{n}" for n in users], "item": [f"i{n}" for n in items]})
    model = ftrl.train(rows, (tastes[0, users] * tastes[1, items]).sum(axis=1), factors="user:item")
    assert model.describe()["added"]["factors"]
    assert_agree(model, rows[:300], tmp_path / "m.onnx")


@pytest.mark.parametrize("learner", ["adaptive", "proximal", "ridge"])
def test_a_model_of_a_matrix_has_one_input(learner, tmp_path):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(2000, 3)), rng.integers(2, size=2000), np.zeros(2000)]
    model = ftrl.train(X, X[:, 0] * X[:, 1] + X[:, 3], learner=learner)
    model.export(tmp_path / "m.onnx")
    later = rng.normal(size=(200, 5)) * rng.choice([0, 1, 100], (200, 5))
    found = run(onnxruntime.InferenceSession(tmp_path / "m.onnx"), {"input": later})
    np.testing.assert_allclose(found, model.predict(later), 1e-8, 1e-9)


@pytest.mark.parametrize("part", range(6))
def test_the_calendar_is_that_of_the_features(part):
    seconds = np.random.default_rng(0).uniform(-5e9, 2e10, 3000).round()
    seconds = np.r_[seconds, 951782400 + 86400 * np.arange(-400.0, 400)]  # around 29 February 2000
    made = graph.Graph(["t"])
    model = made.finished(features.calendar_part(made.input("t", graph.DOUBLE), part))
    found = run(onnxruntime.InferenceSession(model.SerializeToString()), {"t": seconds})
    assert found.tolist() == [calendar_part(each, part) for each in seconds.tolist()]


def test_a_column_may_have_any_name(tmp_path):
    rows = pd.DataFrame({"prediction": ["a", "b"] * 20, "constant0": np.arange(40.0), "é x": 1.5})
    assert_agree(ftrl.train(rows, np.arange(40) % 2), rows, tmp_path / "m.onnx")


def test_a_column_that_was_always_missing(tmp_path, capfd):
    rows = pd.DataFrame({"x": np.arange(40.0), "gap": np.nan})
    assert_agree(ftrl.train(rows, np.arange(40) % 3 > 0), rows.assign(gap=7.5), tmp_path / "m.onnx")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["adaptive-crosses", "adaptive-softmax", "proximal", "ridge"])
def test_released_models(name, tmp_path):
    root = Path(__file__).parents[2]
    rows = pd.read_csv(root / "examples/tomorrow.csv", parse_dates=["time"])
    model = ftrl.load(root / f"tests/fixtures/format1-{name}.ftrl")
    assert_agree(model, rows, tmp_path / "m.onnx")


def test_what_cannot_be_exported_is_refused_by_name(tmp_path):
    rows = clicks(50)
    models = {
        "'city' holds text": ftrl.train(rows, label="y", text="city"),
        "'city' has values of 200": ftrl.train([{"city": "x" * 300, "y": 1}, *rows], label="y"),
        "sparse rows": ftrl.train(vw_file(tmp_path, "1 |a b ; -1 |a c")),
        "several quantiles": ftrl.train(rows, label="price", quantile=[0.1, 0.9]),
        "learned nothing": ftrl.Model(),
    }
    for words, model in models.items():
        with pytest.raises(ftrl.FtrlError, match=words):
            model.export(tmp_path / "m.onnx")
    assert not (tmp_path / "m.onnx").exists()


def test_a_graph_that_would_differ_is_not_written(tmp_path, monkeypatch):
    model = ftrl.train(clicks(), label="y", learner="proximal")
    model.save(tmp_path / "m.ftrl")
    assert cli("export", tmp_path / "m.ftrl", "-o", tmp_path / "good.onnx").status == 0
    monkeypatch.setattr("ftrl.model.onnx.lexicon.Lexicon.unseen", lambda *_: 1)
    result = cli("export", tmp_path / "m.ftrl", "-o", tmp_path / "bad.onnx")
    assert "would not predict" in result.err and not (tmp_path / "bad.onnx").exists()
