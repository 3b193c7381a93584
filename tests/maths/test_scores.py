import numpy as np
import pytest

from ftrl.maths import scores


@pytest.mark.parametrize("kind", range(7))
def test_derivatives_match_finite_differences(kind):
    rng, loss, step = np.random.default_rng(kind), (kind, 0.7), 1e-6
    for s, y in zip(rng.normal(0, 2, 50), rng.random(50), strict=True):
        for f, derivative in [(scores.value, scores.slope), (scores.slope, scores.curvature)]:
            secant = (f(loss, s + step, y) - f(loss, s - step, y)) / (2 * step)
            assert derivative(loss, s, y) == pytest.approx(secant, abs=1e-6)
