import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import domains, regularizers

GRADIENTS = np.random.default_rng(0).normal(size=(30, DIM)) + 0.3


class PlainEntropy(regularizers.Regularizer):
    """As one first writes it: NaN at a corner, and with no dual map."""

    strong_convexity, compiled = 1.0, True

    def value(self, x):
        return np.sum(x * np.log(x))

    def gradient(self, x):
        return np.log(x) + 1

    def dual_norm(self, g):
        return np.abs(g).max()


class Hypentropy(regularizers.Regularizer):
    strong_convexity = 0.99

    def value(self, x):
        return np.sum(x * np.arcsinh(x / 0.01) - np.hypot(x, 0.01))

    def gradient(self, x):
        return np.arcsinh(x / 0.01)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("rate", [0.3, 30.0, 1e4])
@pytest.mark.parametrize("cls", [ftrl.FTRL, ftrl.OMD])
def test_the_solver_finds_exponential_weights(cls, rate):
    own, ours = (
        ftrl.play(cls(psi, DOMAINS["simplex"], rate), GRADIENTS)
        for psi in (PlainEntropy(), regularizers.Entropy())
    )
    own.check()
    assert_allclose(own.decisions, ours.decisions, atol=1e-7)
    assert own.bound() == pytest.approx(ours.bound())


@pytest.mark.parametrize("size", [1e-6, 1.0, 1e6])
def test_the_solver_finds_a_dual_map_on_a_box(size):
    ledger = ftrl.play(ftrl.FTRL(Hypentropy(), domains.Box(DIM), 1 / size), size * GRADIENTS)
    ledger.check()
    assert_allclose(ledger.decisions[1:], np.clip(-0.01 * np.sinh(GRADIENTS.cumsum(axis=0)), -1, 1))


def test_a_subclass_that_changes_psi_does_not_inherit_the_dual_map():
    class Shifted(regularizers.Euclidean):
        def value(self, x):
            return (x - CENTER) @ (x - CENTER) / 2

        def gradient(self, x):
            return x - CENTER

    assert_allclose(Shifted().dual_map(np.ones(DIM), DOMAINS["reals"]), 1 + CENTER)


def test_a_regularizer_without_a_minimiser_is_refused():
    class Bounded(Hypentropy):
        def value(self, x):
            return np.sum(np.hypot(x, 1))

        def gradient(self, x):
            return x / np.hypot(x, 1)

    with pytest.raises(ftrl.FtrlError, match="no dual map for Bounded"):
        ftrl.FTRL(Bounded(), DOMAINS["reals"]).update([5.0, 0, 0])
