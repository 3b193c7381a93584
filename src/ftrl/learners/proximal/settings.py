"""FTRL-Proximal's options, and the way to each of its parts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ftrl.errors import FtrlError, require_positive
from ftrl.learners.settings import Learner
from ftrl.options import option

if TYPE_CHECKING:
    from ftrl.learners.base import Loss
    from ftrl.learners.proximal.certificate import Regret
    from ftrl.learners.proximal.state import ProximalState, Rates
    from ftrl.learners.tape import Sweep, Tracing


@dataclass(frozen=True)
class Proximal(Learner):
    """FTRL-Proximal: feature i learns at the rate ``alpha / (beta + sqrt(sum of g_i**2))``.

    ``l1`` makes weights exactly zero and ``l2`` shrinks them. Neither grows with the rows.
    """

    alpha: float = option(0.1, "The learning rate.  [default: 0.1]")
    beta: float = option(1.0, "Slows the first steps.  [default: 1]")
    l1: float = option(0.0, "The L1 penalty, which sets weights to zero.  [default: 0]")
    l2: float = option(1.0, "The L2 penalty, which shrinks weights.  [default: 1]")
    name = "proximal"
    influence_note = "Influences are first-order estimates."

    def __post_init__(self) -> None:
        for name, value in zip(("alpha", "beta", "l1", "l2"), self.rates, strict=True):
            require_positive(name, value, or_zero=name != "alpha")
            if value > 1e12 or (name == "alpha" and value < 1e-12):
                raise FtrlError(f"{name} is out of range: {value}")
            object.__setattr__(self, name, float(value))

    @property
    def rates(self) -> Rates:
        return self.alpha, self.beta, self.l1, self.l2

    def start(self, loss: Loss) -> ProximalState:
        from ftrl.learners.proximal.state import ProximalState

        return ProximalState(self.rates, loss)

    def sweep(self, state: ProximalState, tracing: Tracing) -> Sweep:
        from ftrl.learners.proximal.derivative import ProximalSweep

        return ProximalSweep(state, tracing)

    def regret(self, state: ProximalState, slots: int) -> Regret:
        from ftrl.learners.proximal.certificate import Regret

        return Regret(state, slots)

    def keep_every_term(self, state: ProximalState) -> None:
        state.keep_all_sums()
