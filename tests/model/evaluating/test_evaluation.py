"""The figures of `evaluate` for rare events, segments and comparisons, against other libraries."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from scipy import stats
from sklearn import metrics

import ftrl


def frame(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"shop": rng.choice(["a", "b", "c d", None], count), "x": rng.normal(size=count)}
    )
    table["size"] = rng.choice([2, 10, 1], count)
    table["when"] = pd.Timestamp("2024-03-11") + pd.to_timedelta(rng.integers(72, size=count), "h")
    table["w"] = rng.uniform(0.5, 2, count)
    score = 1.5 * table.x + (table.shop == "a") - 4
    return table.assign(y=(rng.random(count) < 1 / (1 + np.exp(-score))).astype(int))


TRAIN, TEST = frame(3000, 0), frame(4000, 1)


@pytest.fixture(scope="module")
def new():
    return ftrl.train(TRAIN, label="y", weight="w", ignore="when")


@pytest.fixture(scope="module")
def old():
    return ftrl.train(TRAIN[["shop", "y"]], label="y", learner="proximal")


def log_losses(model, table):
    return -stats.bernoulli.logpmf(table.y, model.predict(table))


def test_average_precision_and_lift(new):
    found, chances = new.evaluate(TEST), new.predict(TEST)
    expected = metrics.average_precision_score(TEST.y, chances, sample_weight=TEST.w)
    assert found.average_precision == pytest.approx(expected, abs=1e-3)
    found = new.evaluate(TEST.drop(columns="w"))
    for share, rows in ("1%", 40), ("10%", 400):
        top = TEST.y[np.argsort(-chances)[:rows]]
        assert found.lift[share] == pytest.approx(top.mean() / TEST.y.mean(), rel=0.02)


def test_tied_scores_count_as_in_scikit_learn(old):
    expected = metrics.average_precision_score(TEST.y, old.predict(TEST))
    assert old.evaluate(TEST).average_precision == pytest.approx(expected)
    assert old.evaluate(TEST[TEST.y == 0]).average_precision is None


@pytest.mark.parametrize("source", ["frame", "csv", "parquet", "dicts"])
@pytest.mark.parametrize("by", ["shop", "size", "when"])
def test_each_segment_has_the_figures_of_its_own_rows(new, tmp_path, source, by):
    data = TEST.to_dict("records") if source == "dicts" else TEST
    if source in ("csv", "parquet"):
        getattr(TEST, f"to_{source}")(data := tmp_path / f"test.{source}", index=False)
    keys = {"shop": TEST.shop.fillna("(missing)"), "size": TEST["size"], "when": TEST.when.dt.date}
    groups = {str(key): rows for key, rows in TEST.groupby(keys[by])}
    segments = new.evaluate(data, by=by).segments
    assert list(segments) == sorted(groups, key=lambda name: name == "(missing)")
    for name, rows in groups.items():
        expected = metrics.log_loss(rows.y, new.predict(rows), sample_weight=rows.w)
        assert (segments[name].rows, segments[name].loss) == (len(rows), pytest.approx(expected))


def test_the_difference_has_the_error_of_a_paired_test(new, old, monkeypatch):
    monkeypatch.setattr("ftrl.io.batches.BATCH_CELLS", 1000)  # the models' batches then differ
    table = TEST.drop(columns="w")
    found = new.evaluate(iter(table.to_dict("records")), by="shop", against=old)
    for each, rows in (found, table), (found.segments["a"], table[table.shop == "a"]):
        differences = log_losses(new, rows) - log_losses(old, rows)
        assert each.against.loss == pytest.approx(log_losses(old, rows).mean())
        assert each.against.difference == pytest.approx(differences.mean())
        assert each.against.standard_error == pytest.approx(stats.sem(differences))


def test_the_error_of_a_weighted_difference_is_that_of_a_bootstrap(new, old):
    differences, weights = log_losses(new, TEST) - log_losses(old, TEST), TEST.w.to_numpy()
    draws = np.random.default_rng(0).integers(len(TEST), size=(1000, len(TEST)))
    spread = np.average(differences[draws], axis=1, weights=weights[draws]).std()
    assert new.evaluate(TEST, against=old).against.standard_error == pytest.approx(spread, rel=0.06)


def test_classes_are_compared_by_name():
    one = ftrl.train(TRAIN, label="size", loss="softmax")
    other = ftrl.Model(label="size", loss="softmax", shuffle=False)
    other.learn(TRAIN.sort_values("size", ascending=one.classes[0] != "1"))
    assert one.classes != other.classes
    found = one.evaluate(TEST, against=other)
    assert found.against.difference == pytest.approx(found.loss - other.evaluate(TEST).loss)


def test_what_cannot_be_compared_or_divided_is_refused(new):
    with pytest.raises(ftrl.FtrlError, match="different losses"):
        new.evaluate(TEST, against=ftrl.train(TRAIN, label="x"))
    with pytest.raises(ftrl.FtrlError, match="different columns"):
        new.evaluate(TEST, against=ftrl.train(TRAIN, label="shop", positive="a"))
    with pytest.raises(ftrl.FtrlError, match="more than 2,000 segments"):
        new.evaluate(TEST, by="x")
    with pytest.raises(ftrl.FtrlError, match="no column 'shoe'"):
        new.evaluate(TEST, by="shoe")


def test_the_command(new, old, tmp_path):
    (
        new.save(tmp_path / "new"),
        old.save(tmp_path / "old"),
        TEST.to_csv(tmp_path / "t.csv", index=False),
    )
    words = (
        "evaluate",
        tmp_path / "new",
        tmp_path / "t.csv",
        "--by",
        "when",
        "--against",
        tmp_path / "old",
    )
    text, found = cli(*words).out, cli(*words, "--json").json
    print(text)
    assert ": better" in text and "in the top 1%" in text and "\n2024-03-13 " in text
    assert found["against"]["difference"] == pytest.approx(found["loss"] - found["against"]["loss"])
    assert sum(day["against"]["rows"] for day in found["segments"].values()) == len(TEST)
