import numpy as np
import pytest
from convex_games import (
    DIM,
    DOMAINS,
    feasible_points,
)
from numpy.testing import assert_allclose

from ftrl import domains


@pytest.mark.parametrize("name", DOMAINS)
def test_a_projection_is_nearer_than_any_other_point(name):
    domain, rng = DOMAINS[name], np.random.default_rng(6)
    others = np.array(feasible_points(domain, rng, 50))
    for x in rng.normal(size=(20, DIM)) * 2:
        nearest = domain.project(x)
        assert domain.contains(nearest)
        assert ((others - nearest) @ (x - nearest) <= 1e-12).all()


def test_huge_vectors_project_without_overflow():
    assert_allclose(domains.Ball(2).project([3e200, 4e200]), [0.6, 0.8])
    assert_allclose(domains.Simplex(2).project([3e200, 4e200]), [0, 1])
