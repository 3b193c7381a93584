import numpy as np
import pytest
from gradient_cases import BATCHES, SETTINGS, core_weights, paper_weights, problem, solved
from numpy.testing import assert_allclose, assert_array_equal

from ftrl import FtrlError

jax, optax = pytest.importorskip("jax"), pytest.importorskip("optax")
from jax.test_util import check_grads  # noqa: E402

from ftrl.adapters.jax import decision, ftrl  # noqa: E402

jax.config.update("jax_enable_x64", True)


@pytest.mark.parametrize("batches", [BATCHES[0], BATCHES[3], BATCHES[5]], ids=str)
def test_the_decision_is_the_core_learners_and_passes_check_grads(batches):
    arrays = problem(batches)
    assert_allclose(jax.jit(decision)(*arrays), solved(arrays), atol=1e-12)
    check_grads(jax.jit(decision), arrays, order=1 if any(batches) else 2, eps=1e-6)


def test_mapping_equals_batching_and_one_input_can_move_alone():
    arrays = Q, b, *_ = problem(BATCHES[1])
    assert_allclose(jax.jit(jax.vmap(decision))(*arrays), solved(arrays), atol=1e-12)
    H = Q[0] + 2 * np.eye(3)
    slope = jax.jit(jax.jacrev(lambda strength: decision(Q[0], b[0], strength)))(2.0)
    assert_allclose(slope, np.linalg.solve(H @ H, b[0]))


def run(transformation, params, gradients):
    @jax.jit
    def step(params, state, gradient):
        updates, state = transformation.update(gradient, state, params)
        return optax.apply_updates(params, updates), state

    state = transformation.init(params)
    for gradient in gradients:
        params, state = step(params, state, gradient)
        yield params


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_transformation_follows_the_paper_step_for_step(settings):
    gradients, expected = paper_weights(**settings)
    trees = ({"w": (g[:5], g[5:])} for g in gradients)
    path = run(ftrl(**settings), {"w": (np.zeros(5), np.zeros(7))}, trees)
    assert_allclose([np.concatenate(params["w"]) for params in path], expected, rtol=1e-10, atol=0)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_transformation_matches_the_core_learner_step_for_step(settings):
    w, transformation = np.zeros(5), ftrl(**settings)
    state, update = transformation.init(w), jax.jit(transformation.update)
    for a, y, weights in core_weights(settings):
        updates, state = update((w @ a - y) * a, state, w)
        w = np.asarray(optax.apply_updates(w, updates))
        assert_allclose(w, weights, rtol=1e-10, atol=0)


def test_initial_weights_are_kept_through_a_warm_up():
    start, slope = np.float32([1, 1, -0.3]), 1 / (1 + np.exp(2))
    schedule = optax.linear_schedule(0.0, 0.5, 1)
    first, second = run(ftrl(schedule, l2=0), start, [np.float32([-slope, -slope, 0])] * 2)
    assert_array_equal(first, start)
    assert (second.dtype, second[2]) == (np.float32, start[2])
    assert jax.nn.sigmoid(second[:2].sum()) == pytest.approx(0.891534, abs=1e-6)


def test_bad_use_is_refused():
    with pytest.raises(FtrlError, match="l1"):
        ftrl(l1=-1)
    with pytest.raises(FtrlError, match="needs the parameters"):
        ftrl().update(1.0, ftrl().init(1.0))
    with pytest.raises(FtrlError, match="Q must have shape"):
        decision(np.eye(3), np.ones(2))


def test_update_takes_keywords_and_extra_arguments_as_optax_does():
    w, g, transformation = np.ones(2), np.array([1.0, -2.0]), ftrl(0.3)
    state = transformation.init(w)
    expected, _ = transformation.update(g, state, w)
    found, _ = transformation.update(updates=g, state=state, params=w, value=1.0)
    assert_array_equal(found, expected)
    injected = optax.inject_hyperparams(ftrl)(learning_rate=9.0)
    state = injected.init(w)
    state.hyperparams["learning_rate"] = 0.3
    assert_allclose(injected.update(g, state, w, value=1.0)[0], expected)
