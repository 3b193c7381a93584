"""Models that went on from one base, joined again."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ftrl
from ftrl.learners.adaptive.amounts import FALL
from ftrl.learners.base import Batch, Loss
from ftrl.model.editing.merging import merge_into
from ftrl.model.metrics import Metrics


def table(rows, seed):
    rng = np.random.default_rng(seed)
    site, x = rng.integers(0, 30, rows), rng.normal(5, 2, rows)
    y = rng.random(rows) < 1 / (1 + np.exp(4 - np.sin(site) - 0.6 * x))
    return {"site": [f"s{s}" for s in site], "x": x, "y": y.astype(int)}


def continued(base, *tables):
    model = copy.deepcopy(base)
    for rows in tables:
        model.learn(rows)
    return model


@pytest.mark.parametrize("learner", ["adaptive", "proximal"])
def test_two_branches_join_like_one_run(learner):
    base, test = ftrl.train(table(2000, 0), label="y", learner=learner), table(5000, 9)
    ours, theirs = continued(base, table(500, 1)), continued(base, table(500, 2))
    merge_into(ours.core, theirs.core, base.core)
    whole = continued(base, table(500, 1), table(500, 2))
    gap, moved = (np.abs(m.predict(test) - whole.predict(test)).mean() for m in (ours, base))
    assert ours.rows == 3000
    assert gap < 0.7 * moved
    if learner == "adaptive":
        assert ours.core.state.engine.rows == whole.core.state.engine.rows
        # The swings, from FALL on, depend on the order of the rows.
        assert_allclose(*(m.core.state.scaler.by_group[:, :FALL] for m in (ours, whole)))


def test_merged_proximal_models_do_not_overshoot():
    shards, test = [table(3000, seed) for seed in range(8)], table(5000, 9)
    models = [ftrl.train(shard, label="y", alpha=0.1) for shard in shards]
    assert ftrl.merge(models).evaluate(test).loss < 1.003 * models[0].evaluate(test).loss


def test_adaptive_classes_are_matched_by_name():
    def model(order):
        result = ftrl.Model(loss="softmax")
        for name in order * 30:
            result.learn_one({"key": name}, name)
        return result

    merged = ftrl.merge(model("abc"), model("cab"))
    assert all(merged.predict_one({"key": name})[name] > 0.7 for name in "abc")


@pytest.mark.parametrize("loss", [Loss("logistic"), Loss("squared"), Loss("quantile", 0.8)])
def test_merged_metrics_are_those_of_all_the_rows(loss):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 900) * 1.0 if loss.classifies else rng.normal(1e4, 3, 900)
    scores = (y + rng.normal(size=900))[:, None]
    batch = Batch(np.zeros(901, int), *np.zeros((3, 0)), y, rng.random(900), np.zeros(900))
    whole, ours, theirs = (Metrics(loss) for _ in range(3))
    whole.add(batch, scores)
    ours.add(batch.part(0, 300), scores[:300])
    theirs.add(batch.part(300, 900), scores[300:])
    ours.merge(theirs)
    for name in "rows", "loss", "baseline_loss", "auc", "rmse", "mean_label":
        expected = getattr(whole.summary(), name) or 0
        assert (getattr(ours.summary(), name) or 0) == pytest.approx(expected, rel=1e-4)
