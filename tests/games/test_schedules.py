import numpy as np
import pytest
from convex_games import (
    DIM,
    DOMAINS,
)
from numpy.testing import assert_allclose

import ftrl
from ftrl import regularizers, schedules

GRADIENTS = np.random.default_rng(0).normal(size=(5000, DIM))


@pytest.mark.parametrize("cls", [ftrl.FTRL, ftrl.OMD])
@pytest.mark.parametrize(
    ("plain", "built"),
    [
        (np.float32(0.5), schedules.Constant(0.5)),
        (lambda t: 2 / np.sqrt(t), schedules.InverseSqrt(2.0)),
    ],
)
def test_a_number_or_a_function_is_a_schedule(cls, plain, built):
    parts = regularizers.Euclidean(), DOMAINS["ball"]
    expected = ftrl.play(cls(*parts, built), GRADIENTS)
    for stream in GRADIENTS, iter(GRADIENTS[:50]):
        ledger = ftrl.play(cls(*parts, plain), stream)
        ledger.check()
        assert_allclose(ledger.decisions, expected.decisions[: ledger.rounds + 1], atol=1e-12)
        assert_allclose(ledger.rates, expected.rates[: ledger.rounds])


@pytest.mark.parametrize("answer", [0, -1.0, np.nan, np.inf, None, "fast", [1.0, 2.0]])
def test_a_bad_rate_is_refused_by_round(answer):
    learner = ftrl.OSD(DOMAINS["ball"], lambda t: answer if t == 4500 else 0.1)
    with pytest.raises(ftrl.FtrlError, match="round 4500: the schedule gave"):
        ftrl.play(learner, GRADIENTS)
