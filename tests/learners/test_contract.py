"""What every registered learner must do, whether it is ours or comes from outside."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import outside_learner
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ftrl
from ftrl.learners.abilities import Merges, Solves, Sweeps
from ftrl.learners.registry import LEARNERS, register


def records(count, seed=0):
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(0, 6, count), rng.normal(size=count)
    y = shop + 2 * x + rng.normal(scale=0.3, size=count)
    return [{"shop": f"s{s}", "x": a, "y": b} for s, a, b in zip(shop, x, y, strict=True)]


def arrays_of(core):
    return core.state.saved(len(core.vocabulary))


ROWS, LATER = records(1500), records(200, seed=1)
CASES = {name: {"learner": name} for name in LEARNERS} | {"plain": {"cross": "none"}}


@pytest.fixture(params=CASES)
def options(request):
    return {"label": "y", "loss": "squared", "shuffle": False, **CASES[request.param]}


@pytest.fixture
def model(options):
    model = ftrl.Model(**options)
    model.learn(ROWS)
    return model


def test_it_learns(model):
    found = model.evaluate(LATER)
    assert found.loss < 0.4 * found.baseline_loss


def test_before_any_row_it_predicts_zero(options):
    model = ftrl.Model(**options)
    assert model.predict_one(LATER[0]) == model.scorer().predict_one(LATER[0]) == 0


def test_batches_and_single_rows_change_no_bit(options):
    model, other = (ftrl.Model(passes=1, **options) for _ in range(2))
    model.learn(ROWS)
    other.learn(ROWS[:1000])
    for row in ROWS[1000:1100]:
        other.learn_one(row)
    other.learn(ROWS[1100:])
    assert_array_equal(other.predict(LATER), model.predict(LATER))


def test_a_saved_model_goes_on_as_if_it_had_not_stopped(model, tmp_path):
    model.save(tmp_path / "m.ftrl")
    copies = model, ftrl.load(tmp_path / "m.ftrl"), pickle.loads(pickle.dumps(model))
    for each in copies:
        each.learn(records(100, seed=2))
    for each in copies[1:]:
        assert_array_equal(each.predict(LATER), model.predict(LATER))


def test_rows_with_no_label_or_no_weight_teach_nothing(model):
    before = model.predict(LATER)
    model.learn([row | {"y": None} for row in LATER])
    model.learn(LATER, weight=np.zeros(len(LATER)))
    assert_array_equal(model.predict(LATER), before)


def test_unseen_and_missing_values_get_a_prediction(model):
    assert np.isfinite([model.predict_one(row) for row in ({"shop": "new"}, {"x": 1e9})]).all()


def test_a_scorer_serves_many_threads_and_writes_nothing(model):
    scorer, expected = model.scorer(), model.predict(LATER)
    before = {name: array.copy() for name, array in arrays_of(scorer.core).items()}
    model.learn(records(100, seed=2))  # the scorer is a copy

    def predictions(turn):
        return scorer.predict(LATER) if turn % 2 else list(map(scorer.predict_one, LATER))

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(predictions, range(16)):
            assert_allclose(found, expected, rtol=1e-12)
    for name, array in arrays_of(scorer.core).items():
        assert_array_equal(array, before[name])


def test_the_parts_of_a_score_add_up(model):
    found = ftrl.explain(model, LATER[0], replay=False)
    assert sum(f.contribution for f in found.features) == pytest.approx(found.score)


def test_a_learner_that_cannot_merge_or_trace_says_so():
    model = ftrl.train(ROWS, label="y", rate=0.1)
    assert model.settings.learner == outside_learner.Descent(0.1)
    assert not isinstance(model.core.state, Merges)
    assert not isinstance(model.settings.learner, Solves | Sweeps)
    with pytest.raises(ftrl.FtrlError, match="descent learner cannot be merged"):
        ftrl.merge(model, model)
    with pytest.raises(ftrl.FtrlError, match="descent learner cannot trace"):
        ftrl.explain(model, LATER, training=ROWS)


def test_a_subclass_with_its_own_name_keeps_its_abilities(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Eager(ftrl.Proximal):
        alpha: float = 1.0
        name = "eager"

    monkeypatch.setitem(LEARNERS, "eager", None)  # so that it is taken out again
    del LEARNERS["eager"]
    ftrl.train(ROWS, label="y", learner=Eager(), output=tmp_path / "m.ftrl")
    model, plain = ftrl.load(tmp_path / "m.ftrl"), ftrl.train(ROWS, label="y", alpha=1.0)
    assert model.settings.learner == Eager()
    assert_array_equal(model.predict(LATER), plain.predict(LATER))
    assert ftrl.certificate(model).bound == ftrl.certificate(plain).bound


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(ftrl.FtrlError, match="another name"):
        register(type("Mine", (ftrl.Proximal,), {}))
