import numpy as np
import pytest
from convex_games import (
    DIM,
    REGULARIZERS,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

import ftrl
from ftrl import domains, regularizers
from ftrl._native import vectors

FIXED = ["euclidean", "mahalanobis", "entropy", "tsallis", "pnorm", "elastic", "diagonal"]


@pytest.mark.parametrize("name", FIXED)
@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_the_two_point_inequalities_of_strong_convexity(name, seed):
    psi, rng = REGULARIZERS[name], np.random.default_rng(seed)
    x, y = rng.dirichlet(np.ones(DIM), 2) if psi.barrier else rng.normal(size=(2, DIM))
    bregman = psi.value(x) - psi.value(y) - psi.gradient(y) @ (x - y)
    assert bregman >= psi.strong_convexity / 2 * psi.norm(x - y) ** 2 - 1e-12
    assert bregman <= psi.suboptimality(psi.gradient(x) - psi.gradient(y)) + 1e-12
    assert abs(x @ y) <= psi.norm(x) * psi.dual_norm(y) + 1e-12


@pytest.mark.parametrize("part", FIXED)
def test_derivatives_match_finite_differences(part):
    f = REGULARIZERS[part]
    x = np.array([0.2, 0.5, 0.3])
    assert_allclose(f.gradient(x), approx_fprime(x, f.value), atol=1e-6)
    assert_allclose(f.hessian(x), approx_fprime(x, f.gradient), atol=1e-5)


def test_vectorised_exp_and_log_match_numpy():
    powers = -(np.random.default_rng(7).uniform(0, 26, 5000) ** 2)
    values, logs = powers.copy(), np.empty(5000)
    vectors.exp_in_place(values)
    vectors.log_into(logs, values)
    assert_allclose(values, np.exp(powers), rtol=1e-15)
    assert_allclose(logs, np.log(values), rtol=1e-15)


@pytest.mark.slow
def test_the_tsallis_bound_is_nearly_reached_and_catches_a_wrong_map():
    g, simplex = np.repeat([[1.0, -1.0]], 40, axis=0), domains.Simplex(2)
    ledger = ftrl.play(ftrl.FTRL(regularizers.Tsallis(), simplex, 0.2), g)
    assert ledger.bound() / 5 < ledger.regret() <= ledger.bound()
    impostor = ftrl.Hedge(2, 1.0)
    impostor.audit = ftrl.FTRL(regularizers.Tsallis(), simplex, 1.0).audit
    with pytest.raises(ftrl.CheckFailed, match="round 2: optimality"):
        ftrl.play(impostor, g).check()
