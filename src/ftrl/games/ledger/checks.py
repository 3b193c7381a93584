"""The conditions that `Ledger.check` tests as the rounds go by."""

import numpy as np

from ftrl._native.arrays import Array, Flags
from ftrl.errors import FtrlError
from ftrl.games.audits.log import ALLOWED, RESIDUAL, ROUNDING, STABILITY
from ftrl.games.domains import Domain

FEASIBLE, OPTIMAL = 1e-9, 1e-6  # relative tolerances


class CheckFailed(FtrlError):
    """The learner broke ``condition`` in ``round``."""

    def __init__(self, condition: str, round: int, detail: str) -> None:
        super().__init__(condition, round, detail)
        self.condition, self.round, self.detail = condition, round, detail

    def __str__(self) -> str:
        return f"round {self.round}: {self.condition} fails: {self.detail}"


class Faults:
    """The first failure of each condition."""

    def __init__(self) -> None:
        self._first: dict[str, CheckFailed] = {}

    def copy(self) -> "Faults":
        twin = Faults()
        twin._first = dict(self._first)
        return twin

    def add(self, condition: str, round: int, detail: str) -> None:
        self._first.setdefault(condition, CheckFailed(condition, round, detail))

    def in_order(self) -> list[CheckFailed]:
        return sorted(self._first.values(), key=lambda fault: fault.round)

    def find_infeasible(self, domain: Domain, points: Array, before: int) -> bool:
        if (i := domain.first_outside(points, FEASIBLE)) >= 0:
            self.add("feasibility", before + i + 1, f"{points[i]} is outside {domain!r}")
        return i >= 0

    def find_in_log(self, log: Array, before: int, lemma_applies: Flags | bool) -> None:
        if not (optimal := log[RESIDUAL] <= OPTIMAL).all():
            i = int(optimal.argmin())
            detail = f"the decision is not the minimiser (relative residual {log[RESIDUAL, i]:.2g})"
            self.add("optimality", before + i + 1, detail)
        stability, allowed, rounding = log[STABILITY, 1:], log[ALLOWED, 1:], log[ROUNDING, 1:]
        if not (stable := (stability <= allowed + rounding) | np.logical_not(lemma_applies)).all():
            t = int(np.argmin(stable))
            detail = f"the term is {stability[t]:.6g}, above its bound {allowed[t]:.6g}"
            self.add("stability", before + t + 1, detail)
