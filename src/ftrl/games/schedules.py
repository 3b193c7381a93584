"""Learning rates. In round t, FTRL regularizes with ψ/η_{t-1} and OMD steps by η_{t-1}."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import as_floats, dot, inner_loop, softmax_into
from ftrl.errors import FtrlError, require_positive

__all__ = [
    "Adaptive",
    "Constant",
    "Function",
    "Given",
    "InverseSqrt",
    "Lipschitz",
    "Mixability",
    "Schedule",
]

TABLE, INVERSE_SQRT, ADAPTIVE, MIXABILITY = range(4)
RatePlan = tuple[int, float, float, Array]  # kind, scale, offset, table
_NO_TABLE = np.empty(0)


@inner_loop
def rate_after(plan: RatePlan, rounds: int, spent: float) -> float:
    """Return η after ``rounds`` rounds.

    ``spent`` sums their squared dual gradient norms, or their mixability gaps.
    """
    kind, scale, offset, table = plan
    if kind == INVERSE_SQRT:
        return scale / math.sqrt(max(1.0, rounds + offset))
    if kind == ADAPTIVE:
        return scale / math.sqrt(offset + spent)
    if kind == MIXABILITY:
        return scale / spent if spent > 0 else math.inf
    return float(table[min(rounds - int(offset), table.size - 1)])


@inner_loop
def mixability_gap(theta: Array, g: Array, x: Array, rate: float, work: Array) -> float:
    """Return by how much Hedge's loss passes its mix loss in the round that takes θ to θ - g."""
    before = softmax_into(work, rate, theta)
    for i in range(g.size):
        work[i] = theta[i] - g[i]
    return max(0.0, dot(g, x) + softmax_into(work, rate, work) - before)


class Schedule(ABC):
    """A rule for η₀, η₁, …, each fixed before the round's loss is seen."""

    @property
    def horizon(self) -> float:
        """The number of rounds that the schedule covers."""
        return math.inf

    @abstractmethod
    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        """Return the schedule as `rate_after` takes it."""


@dataclass(frozen=True)
class Constant(Schedule):
    """The same rate in every round."""

    rate: float = 1.0

    def __post_init__(self) -> None:
        require_positive("rate", self.rate)

    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        return TABLE, 0.0, 0.0, np.array([self.rate], dtype=np.float64)


@dataclass(frozen=True)
class InverseSqrt(Schedule):
    """η_{t-1} = scale/√t. With ``lag=1`` it is scale/√(t-1), and η₀ = scale."""

    scale: float = 1.0
    lag: int = 0

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)
        require_positive("lag", self.lag, or_zero=True)

    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        return INVERSE_SQRT, float(self.scale), 1.0 - self.lag, _NO_TABLE


class Given(Schedule):
    """``rates[0]`` is η₀. T rounds need T rates; the decision after them may reuse the last."""

    def __init__(self, rates: ArrayLike) -> None:
        self.rates = as_floats("rates", rates, None)
        if not self.rates.size:
            raise FtrlError("rates must hold at least one rate")
        require_positive("every rate", self.rates.min())

    @property
    def horizon(self) -> float:
        return self.rates.size

    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        return TABLE, 0.0, 0.0, self.rates

    def __repr__(self) -> str:
        return f"Given({self.rates.size} rates)"


class Function(Schedule):
    """η_{t-1} = ``rate(t)``, for t from 1. It may be asked twice, so must depend on t alone."""

    def __init__(self, rate: Callable[[int], float]) -> None:
        self.rate = rate
        self._first, self._known = 0, _NO_TABLE  # the latest answers; the audit asks for the same

    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        return self.table(0, 1)

    def table(self, first: int, count: int) -> RatePlan:
        """Return a plan that covers ``count`` rates, from η_first."""
        if not self._first <= first <= self._first + self._known.size - count:
            answers = list(map(self.rate, range(first + 1, first + count + 1)))
            self._first, self._known = first, _as_rates(answers, first)
        return TABLE, 0.0, float(self._first), self._known

    def __repr__(self) -> str:
        return f"Function({getattr(self.rate, '__name__', self.rate)})"


def _as_rates(answers: list[float], first: int) -> Array:
    with suppress(FtrlError):
        if (rates := as_floats("rates", answers, len(answers))).min(initial=1.0) > 0:
            return rates
    t = next(t for t, x in enumerate(answers) if not (isinstance(x, Real) and 0 < x < math.inf))
    raise FtrlError(
        f"round {first + t + 1}: the schedule gave {answers[t]!r}; a rate must be a positive number"
    )


@dataclass(frozen=True)
class _Tuned(Schedule):
    lipschitz: float
    alpha: float = 1.0

    def __post_init__(self) -> None:
        require_positive("lipschitz", self.lipschitz)
        require_positive("alpha", self.alpha)

    def _scale(self, strong_convexity: float) -> float:
        if not strong_convexity > 0:
            raise FtrlError(
                f"the {type(self).__name__} schedule needs a strongly convex regularizer"
            )
        return self.alpha * math.sqrt(strong_convexity)


class Lipschitz(_Tuned):
    """η_{t-1} = α√μ/(G√t), for gradients whose dual norm is at most G = ``lipschitz``."""

    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        return INVERSE_SQRT, self._scale(strong_convexity) / self.lipschitz, 1.0, _NO_TABLE


class Adaptive(_Tuned):
    """η_{t-1} = α√(μ/(G² + Σ_{s<t} ‖g_s‖*²)), which earns the L* bound."""

    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        return ADAPTIVE, self._scale(strong_convexity), float(self.lipschitz) ** 2, _NO_TABLE


@dataclass(frozen=True)
class Mixability(Schedule):
    """AdaHedge's rate: ln(dim) over the mixability gaps so far. It needs no scale."""

    def plan(self, strong_convexity: float, dim: int) -> RatePlan:
        return MIXABILITY, math.log(max(dim, 2)), 0.0, _NO_TABLE


ScheduleLike = Schedule | float | Callable[[int], float]


def as_schedule(given: ScheduleLike) -> Schedule:
    """Return a number as a `Constant` schedule, and a function of the round as a `Function`."""
    if isinstance(given, Schedule):
        return given
    if isinstance(given, Real):
        return Constant(float(given))
    if callable(given) and not isinstance(given, type):
        return Function(given)
    raise FtrlError(
        "schedule must be a number, a function of the round or a Schedule,"
        f" such as schedules.InverseSqrt(1.0) or schedules.Given(rates); got {given!r}"
    )


class ScheduledRates:
    """A schedule as it applies to one regularizer and domain."""

    def __init__(self, schedule: Schedule, strong_convexity: float, dim: int) -> None:
        self._schedule, self._plan = schedule, schedule.plan(strong_convexity, dim)

    def plan(self, first: int, count: int) -> RatePlan:
        """Return a plan that covers at least ``count`` rates, from η_first."""
        schedule = self._schedule
        return schedule.table(first, count) if isinstance(schedule, Function) else self._plan

    def after(self, rounds: int, spent: float) -> float:
        """Return η after ``rounds`` rounds."""
        return rate_after(self.plan(rounds, 1), rounds, spent)
