"""An option takes effect or is refused: for every learner and loss, in every interface."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from scipy.sparse import csr_array

import ftrl
from ftrl import FtrlError
from ftrl.adapters import river, sklearn
from ftrl.learners.registry import LEARNERS
from ftrl.model.settings import Settings
from ftrl.options import LOSSES, option_names

ROWS = 300
_rng = np.random.default_rng(0)
TABLE = pd.DataFrame({
    "shop": _rng.choice(list("abcd"), ROWS),
    "code": _rng.integers(1, 200, ROWS),
    "x": _rng.normal(size=ROWS),
    "words": _rng.choice(["red hat", "red sock", "blue hat"], ROWS),
    "stamp": _rng.choice(["2024-01-05", "2024-01-12", "2024-03-11"], ROWS),
    "tags": _rng.choice(["a|b", "a|c", "b"], ROWS),
    "w": _rng.integers(1, 4, ROWS),
})  # fmt: skip
_score = TABLE.x + (TABLE.shop == "a") + _rng.normal(size=ROWS) / 2
LABELS = dict.fromkeys(LOSSES, np.exp(_score / 2) * 3) | {
    "logistic": (_score > 0) * 1,
    "hinge": (_score > 0) * 1,
    "softmax": np.digitize(_score, [-0.5, 0.5]),
}
TWO_CLASSES = {"logistic", "hinge"}

# Each option: a value, and where it must work. Everywhere else it must be refused.
ANY = set(LOSSES) | {"adaptive", "proximal", "ridge"}
OPTIONS = {
    "quantile": (0.9, {"quantile"}),
    "delta": (0.05, {"huber"}),
    "positive": ("0", TWO_CLASSES),
    "weight": ("w", ANY),
    "negative_rate": (0.1, {"logistic"}),
    "offset": ("x", ANY - {"adaptive", "proximal", "ridge", "softmax"}),
    "id": ("shop", ANY),
    "ignore": ("shop", ANY),
    "categorical": ("x", ANY),
    "numeric": ("x", ANY),
    "linear": ("x", ANY),
    "text": ("words", ANY),
    "list": ("tags", ANY),
    "date": ("stamp", ANY),
    "cross": ("shop:words", ANY),
    "intercept": (False, ANY),
    "max_features": (3, ANY),
    "passes": (3, ANY),  # a small default model may make two anyway
    "shuffle": (True, ANY),
    "ahead": (1, {"adaptive"}),
    "sparsity": (1.0, {"adaptive"}),
    "alpha": (0.3, {"proximal"}),
    "beta": (0.1, {"proximal"}),
    "l1": (2.0, {"proximal"}),
    "l2": (20.0, {"proximal"}),
    "strength": (50.0, {"ridge"}),
    "half_life": (30.0, {"ridge"}),
    "window": (50, {"ridge"}),
}
TESTED_APART = {"factors", "learner", "loss", "label", "seed", "on_error", "reading", "edition"}
MODELS = [(learner, loss) for learner in ("adaptive", "proximal") for loss in LOSSES]
MODELS += [("ridge", "squared")]


def by_train(learner, loss, **options):
    table = TABLE.assign(y=LABELS[loss])
    return ftrl.train(table, label="y", learner=learner, loss=loss, **options).predict(TABLE)


def by_model(learner, loss, **options):
    model = ftrl.Model(learner, loss, **options)
    model.learn(TABLE, LABELS[loss].tolist())
    return model.predict(TABLE)


def estimator(adapter, loss, **options):
    classifies = loss in {*TWO_CLASSES, "softmax"}
    return (adapter.FTRLClassifier if classifies else adapter.FTRLRegressor)(loss=loss, **options)


def by_sklearn(learner, loss, **options):
    fitted = estimator(sklearn, loss, learner=learner, **options).fit(TABLE, LABELS[loss])
    return getattr(fitted, "decision_function", fitted.predict)(TABLE)


def by_river(learner, loss, **options):
    live = estimator(river, loss, learner=learner, **options)
    live.learn_many(TABLE, LABELS[loss])
    return live.model.predict(TABLE)


@cache
def plain(interface, learner, loss, categorical):
    return interface(learner, loss, categorical=categorical)


def test_every_option_is_listed_here():
    kinds = [Settings, *(LEARNERS[name] for name in ("adaptive", "proximal", "ridge"))]
    declared = {name for kind in kinds for name in option_names(kind)}
    assert declared - TESTED_APART == set(OPTIONS)


@pytest.mark.parametrize(("learner", "loss"), MODELS)
@pytest.mark.parametrize("interface", [by_train, by_model, by_sklearn, by_river])
def test_an_option_changes_the_model_or_is_refused(interface, learner, loss):
    if (interface, loss) == (by_river, "hinge"):
        with pytest.raises(FtrlError, match="probabilities"):
            interface(learner, loss)
        return
    adapter = {by_sklearn: sklearn, by_river: river}.get(interface)
    offered = option_names(estimator(adapter, loss)) if adapter else OPTIONS
    found, expected = {}, {}
    for name in OPTIONS.keys() & offered:
        value, where = OPTIONS[name]
        value = 1000 if (adapter, name) == (river, "ahead") else value  # where 1 is the default
        expected[name] = "works" if where & {learner, loss} else "refused"
        try:
            changed = interface(learner, loss, **{name: value})
            # A role may be the one that the column had anyway, so it is set against another.
            other = value if name in ("numeric", "linear", "text", "list", "date") else ()
            same = np.array_equal(changed, plain(interface, learner, loss, other))
            found[name] = "ignored" if same else "works"
        except FtrlError:
            found[name] = "refused"
    if (interface, learner) == (by_sklearn, "ridge"):
        expected["alpha"] = "works"  # scikit-learn's name for the strength
    assert found == expected


@pytest.mark.parametrize(("name", "loss"), [("quantile", "quantile"), ("delta", "huber")])
def test_the_option_of_a_loss_chooses_that_loss(name, loss):
    option, y = {name: 0.9}, LABELS[loss]
    fitted = sklearn.FTRLRegressor(**option).fit(TABLE, y).model_
    for model in ftrl.train(TABLE, y, **option), fitted, river.FTRLRegressor(**option).model:
        assert (model.settings.loss, getattr(model.settings, name)) == (loss, 0.9)


def test_factors_are_refused_where_there_are_none_and_outlive_a_run_of_one_pass(tmp_path):
    table, options = TABLE.assign(y=_score), {"label": "y", "factors": "shop:stamp"}
    for other in {"passes": 1}, {"learner": "ridge"}, {"cross": "none"}, {"ahead": 1}:
        with pytest.raises(FtrlError, match="factors"):
            ftrl.train(table, **options, **other)
    first = ftrl.train(table, categorical="stamp", **options)
    ftrl.train(table[:50], resume=first, passes=1, output=tmp_path / "m")
    assert set(ftrl.load(tmp_path / "m").describe()["added"]["factors"]) == {"shop", "stamp"}


def test_the_seed_changes_a_shuffle():
    one, other = (by_train("adaptive", "squared", shuffle=True, seed=seed) for seed in (1, 2))
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--seed 3 --no-shuffle", "--seed does nothing"),
        ("--seed 3 --learner ridge", "--seed does nothing"),
        ("--checkpoint 5", "--checkpoint does nothing without -o"),
        ("--checkpoint -1 -o m.ftrl", "checkpoint must be"),
        ("--checkpoint 5 -o m.ftrl --workers 2", "--checkpoint does nothing on Dask"),
        ("--every 5", "step of --coefficients"),
        ("--ahead 5 --shuffle", "order of time"),
        ("--quantile 0.9 --delta 2", "--delta does nothing under the quantile loss"),
        ("--resume first.ftrl --quantile 0.9", "trained with loss 'squared'"),
    ],
)
def test_the_command_refuses_what_would_do_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(y=_score).to_csv("t.csv", index=False)
    ftrl.train(TABLE.assign(y=_score), label="y", output="first.ftrl")
    result = cli("train", "t.csv", "--label", "y", *arguments.split())
    assert result.status == 1 and message in result.err


@pytest.mark.parametrize(
    ("job", "option"),
    [
        (lambda m, X, _: ftrl.explain(m, X, row=1, y=_score), "y"),
        (lambda m, *_: ftrl.explain(m, separator=";"), "separator"),
        (lambda m, X, _: ftrl.diff(m, m, X, y=_score, id="a"), "id"),
        (lambda m, X, out: m.write_predictions(X, out, id="a"), "id"),
        (lambda m, X, _: m.remove(X, _score, separator=";"), "separator"),
    ],
)
def test_other_jobs_refuse_what_would_do_nothing(tmp_path, job, option):
    X = csr_array(TABLE[["x", "w"]].to_numpy())
    with pytest.raises(FtrlError, match=f"`{option}` does nothing"):
        job(ftrl.train(X, _score, learner="ridge"), X, tmp_path / "p.csv")


def test_a_sparse_matrix_has_no_columns_to_cross():
    with pytest.raises(FtrlError, match="no named columns to cross"):
        ftrl.train(csr_array(TABLE[["x", "w"]].to_numpy()), _score, cross="0:1")
