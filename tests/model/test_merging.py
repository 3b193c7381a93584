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
        (["cat", "dog"], {"categorical": "a"}, "'a' is numeric in one model and categorical"),
        (["cat", "dog"], {"positive": "cat"}, "predict different labels"),
        ([0, 1], {}, "predict different labels"),
    ],
)
def test_models_that_mean_different_things_are_refused(labels, options, message):
    rows = [{"a": 1}, {"a": 2}]
    with pytest.raises(FtrlError, match=f"model 2: .*{message}"):
        ftrl.merge(train(rows, ["cat", "dog"]), train(rows, labels, **options))
