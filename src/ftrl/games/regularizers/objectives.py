"""A regularizer joined to a sum of losses."""

from ftrl._native.arrays import Array
from ftrl.games.regularizers.base import Regularizer
from ftrl.games.regularizers.fixed import L1, Zero
from ftrl.games.solver.objective import GameObjective
from ftrl.games.solver.sums import LossSum


def objective_of(
    evidence: LossSum, psi: Regularizer, rate: float, rounds: int, hint: Array | float
) -> GameObjective:
    """Return what a leader minimises after ``rounds`` rounds."""
    if isinstance(psi, Zero):
        return GameObjective(evidence, l1=isinstance(psi, L1) / rate, hint=hint)
    l1, l2 = (rounds * charge for charge in psi.charges)
    return GameObjective(evidence, psi, 1.0 / rate, l1=l1, l2=l2, hint=hint)
