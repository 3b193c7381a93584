import numpy as np
import pytest

import ftrl
from ftrl import FtrlError


def train(rows, labels, learner="proximal", **options):
    return ftrl.train(rows, labels, learner=learner, shuffle=False, **options)


def test_features_and_classes_are_matched_by_name():
    """With no feature in common, merging FTRL-Proximal models changes no weight."""
    options = {"loss": "softmax", "intercept": False}
    first = train([{"a": "x"}, {"a": "y"}], [1, 2], **options)
    second = train([{"a": "z"}, {"a": "w"}, {"a": "z"}], [3, 1, 3], **options)
    merged = ftrl.merge(first, second)
    assert (merged.classes, merged.rows, first.rows) == (["1", "2", "3"], 5, 2)
    for model in first, second:
        for name, weights in model.weights().items():
            by_class = dict.fromkeys(merged.classes, 0.0) | dict(
                zip(model.classes, weights, strict=True)
            )
            assert merged.weights()[name] == pytest.approx(list(by_class.values()))


def test_a_column_that_one_model_lacks_counts_as_zero():
    rows, y = (
        [{"a": 1.0}, {"a": 2.0}, {"a": 3.0, "b": 1.0}, {"a": 1.0, "b": 4.0}],
        [1.5, 2.0, 7.0, 3.0],
    )
    merged = ftrl.merge(
        ftrl.Model("ridge"), train(rows[:2], y[:2], "ridge"), train(rows[2:], y[2:], "ridge")
    )
    whole = train([{"b": 0.0} | row for row in rows], y, "ridge")
    assert merged.weights() == pytest.approx(whole.weights())


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["cat", "dog"], {"alpha": 0.3}, "differ in alpha"),
        ([1.5, 2.5], {"learner": "ridge"}, "differ in learner"),
        ([1.5, 2.5], {}, "differ in loss"),
        (["cat", "dog"], {"intercept": False}, "differ in intercept"),
        (["cat", "dog"], {"negative_rate": 0.1}, "differ in negative-rate"),
        (["cat", "dog"], {"offset": "a"}, "differ in offset"),
        (["cat", "dog"], {"categorical": "a"}, "'a' is numeric in one model and categorical"),
        (["cat", "dog"], {"positive": "cat"}, "predict different labels"),
        ([0, 1], {}, "predict different labels"),
    ],
)
def test_models_that_mean_different_things_are_refused(labels, options, message):
    rows = [{"a": 1}, {"a": 2}]
    with pytest.raises(FtrlError, match=f"model 2: .*{message}"):
        ftrl.merge(train(rows, ["cat", "dog"]), train(rows, labels, **options))


def ratings(rows, seed, kind="factors"):
    tastes = np.random.default_rng(0).normal(size=(2, 120, 2))
    rng = np.random.default_rng(seed)
    (user, item), x = rng.integers(0, 120, (2, rows)), rng.uniform(0, 2, (3, rows))
    signal = {"factors": (tastes[0, user] * tastes[1, item]).sum(1), "trees": np.sin(3 * x.prod(0))}
    y = signal[kind] + rng.normal(0, 0.5, rows)
    ids = {"user": [f"u{k}" for k in user], "item": [f"i{k}" for k in item]}
    return ids | {f"x{i}": column for i, column in enumerate(x)} | {"y": y}


@pytest.mark.parametrize("kind", ["trees", "factors"])
def test_default_models_merge_into_a_better_one_than_each(tmp_path, kind):
    *tables, later, more = (ratings(4000, seed, kind) for seed in range(1, 6))
    parts = [ftrl.train(table, label="y") for table in tables]
    merged = ftrl.merge(parts)
    assert all(model.describe()["added"][kind] for model in (merged, *parts))
    assert merged.evaluate(later).loss < 0.97 * min(p.evaluate(later).loss for p in parts)
    merged.save(tmp_path / "m")
    assert np.array_equal(ftrl.load(tmp_path / "m").predict(later), merged.predict(later))
    assert sum(merged.contributions(later).values()) == pytest.approx(merged.predict(later))
    merged.learn(more)
    assert merged.evaluate(later).loss < min(p.evaluate(later).loss for p in parts)


def test_models_that_learned_the_same_table_are_merged_with_a_warning():
    first = ftrl.train(ratings(200, 1), label="y", learner="ridge")
    with pytest.warns(ftrl.FtrlWarning, match="model 2 .* counts? twice"):
        ftrl.merge(first, ftrl.train(ratings(200, 2), resume=first))
