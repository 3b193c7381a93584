import numpy as np
from numpy.testing import assert_allclose

from ftrl.maths import cholesky


def test_factoring_solving_and_updating_agree_with_lapack():
    rng = np.random.default_rng(0)
    A, v, L = rng.normal(size=(9, 5)), rng.normal(size=5), np.zeros((5, 5))
    H = A.T @ A + 0.5 * np.eye(5)
    assert not cholesky.factor(A.T @ A, -100.0, 5, L.copy())
    assert cholesky.factor(A.T @ A, 0.5, 5, L)
    assert_allclose(L, np.linalg.cholesky(H))
    cholesky.solve(L, x := v.copy())
    assert_allclose(x, np.linalg.solve(H, v))
    growth = cholesky.rotate_in(L, v.copy())
    assert_allclose(L, np.linalg.cholesky(H + np.outer(v, v)))
    assert_allclose(growth, np.log1p(v @ x))
