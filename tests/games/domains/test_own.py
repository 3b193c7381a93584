import numpy as np
import pytest
from convex_games import (
    CENTER,
    DIM,
    DOMAINS,
    METRIC,
    random_stream,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import domains, regularizers

GRADIENTS = np.random.default_rng(0).normal(size=(15, DIM)) + 0.3


class Disguised(domains.Domain):
    """A built-in domain, of which the library sees only the projection."""

    def __init__(self, domain):
        super().__init__(domain.dim, domain.diameter)
        self.hidden = domain.project

    def project(self, x):
        return self.hidden(x)


LEARNERS = {
    "osd": lambda domain, k: ftrl.OSD(domain, k),
    "optimistic": lambda domain, k: ftrl.FTRL(regularizers.Euclidean(), domain, k, optimistic=True),
    "exact": lambda domain, k: ftrl.FTRL(regularizers.Euclidean(), domain, k, linearize=False),
    "mahalanobis": lambda domain, k: ftrl.FTRL(regularizers.Mahalanobis(METRIC), domain, k),
}


@pytest.mark.parametrize("domain", ["ball", "box", "simplex"])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_projection_is_enough(name, domain):
    for kind in ("linear", "logistic"):
        stream, both = random_stream(kind, 0, 8), (Disguised(DOMAINS[domain]), DOMAINS[domain])
        own, ours = (ftrl.play(LEARNERS[name](each, 0.5), stream) for each in both)
        own.check()
        assert_allclose(own.decisions, ours.decisions, atol=1e-8)
        assert_allclose([own.regret(), own.bound()], [ours.regret(), ours.bound()], rtol=1e-7)


@pytest.mark.parametrize("radius", [1e-9, 1.0, 1e9])
def test_its_check_passes_and_fails_at_any_size(radius):
    ball = domains.Ball(DIM, radius)
    ledger = ftrl.play(ftrl.OSD(Disguised(ball), radius), GRADIENTS)
    ledger.check()
    assert_allclose(
        ledger.best, -radius * GRADIENTS.sum(axis=0) / np.linalg.norm(GRADIENTS.sum(axis=0))
    )
    for wrong, condition in ((1.01, "feasibility"), (0.99, "optimality")):

        class Player:
            regularizer, domain, schedule = regularizers.Euclidean(), Disguised(ball), radius
            inner = ftrl.FTRL(regularizer, domains.Ball(DIM, wrong * radius), radius)
            decision, update = property(lambda self: self.inner.decision), inner.update

        assert condition in {fault.condition for fault in ftrl.play(Player(), GRADIENTS).faults()}


def test_a_subclass_with_its_own_projection_is_not_taken_for_its_parent():
    class Orthant(domains.Ball):
        def project(self, x):
            return super().project(np.maximum(x, 0))

    ledger = ftrl.play(ftrl.OSD(Orthant(DIM)), GRADIENTS)
    ledger.check()
    assert ledger.decisions.min() == 0 < ledger.decisions.max()


def test_what_needs_more_than_a_projection_is_refused():
    own, kinked = Disguised(DOMAINS["ball"]), random_stream("hinge", 0, 5)
    short = Disguised(DOMAINS["ball"])
    short.hidden = lambda x: x[1:]
    for ask, reason in [
        (lambda: ftrl.AdaGrad(own), "has a dual map on"),
        (lambda: ftrl.FTRL(regularizers.ElasticNet(0.1), own), "has a dual map on"),
        (lambda: ftrl.ONS(own, 0.1), "norm of their own"),
        (lambda: ftrl.play(ftrl.OSD(own), kinked).regret(), "name a u"),
        (lambda: LEARNERS["exact"](own, 1).tangent(ftrl.EvidenceDirection(b=CENTER)), "built-in"),
        (lambda: ftrl.OSD(short), "Disguised.project must have shape"),
    ]:
        with pytest.raises(ftrl.FtrlError, match=reason):
            ask()
