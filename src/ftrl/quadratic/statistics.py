"""What a fit says about rows it has not seen: held-out errors, intervals, and the best strength."""

import math
from collections.abc import Callable

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.quadratic.advance import SLOPE
from ftrl.quadratic.evidence import Evidence
from ftrl.quadratic.mechanism import Mechanism
from ftrl.quadratic.rows import Rows
from ftrl.quadratic.solution import Solution
from ftrl.quadratic.stream import Stream


def without_each_row(solution: Solution, rows: Rows, leverage: Array) -> tuple[Array, Array]:
    """Return each learned row's residual had it been left out, and one less its leverage."""
    spare = np.maximum(1 - rows.weights * leverage, 1e-15)
    residuals = rows.X @ solution.decision.reshape(solution.dim, -1) - rows.Y
    return residuals / spare[:, None], spare


def leave_one_out(solution: Solution, rows: Rows) -> tuple[Array, Array]:
    """Do `without_each_row`, and refuse a row that nothing else predicts."""
    errors, spare = without_each_row(solution, rows, solution.leverage(rows.X))
    if spare.min(initial=1.0) < 1e-12:
        raise FtrlError(
            f"X[{spare.argmin()}] has leverage {1 - spare.min():.6g}: either it was never learned,"
            " or nothing else predicts it and the strength is too small to leave it out"
        )
    return errors, spare


def leave_one_out_loss(solution: Solution, rows: Rows) -> tuple[float, float]:
    """Return half the weighted squared leave-one-out residuals, and its slope in the strength."""
    errors, spare = leave_one_out(solution, rows)
    gains, weighted = solution.solve(rows.X.T), rows.weights[:, None] * errors
    weighed = solution.mechanism.weigh(gains)
    moves = weighed.T @ solution.offset.reshape(solution.dim, -1)
    moves += weighted * (gains * weighed).sum(axis=0)[:, None]
    return float((weighted * errors).sum() / 2), float(-(weighted * moves / spare[:, None]).sum())


def progressive_loss(mechanism: Mechanism, like: Stream, rows: Rows) -> tuple[float, float]:
    """Replay ``rows``; return the loss of predicting each first, and its slope in the strength."""
    stream = Stream(mechanism, like.discount, like.window, tolerance=0.0, probed=True)
    errors = stream.learn(rows) - rows.Y
    return float((rows.weights @ errors**2).sum() / 2), float(
        stream.clock[SLOPE] / mechanism.strength
    )


def best_strength(loss: Callable[[float], tuple[float, float]], scale: float) -> float:
    """Return the strength of least ``loss``, within 1e-9 to 1e4 times the evidence's ``scale``."""
    from scipy.optimize import brentq

    # The loss is flat at both ends and can dip more than once, so bracket before descending.
    grid = math.log(scale) + math.log(10) * np.arange(-9, 5)
    values, slopes = np.transpose([loss(math.exp(point)) for point in grid])
    found = [(values.min(), grid[values.argmin()])]
    for i in np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] > 0)):
        point = brentq(lambda log: loss(math.exp(log))[1], grid[i], grid[i + 1], xtol=1e-8)
        found.append((loss(math.exp(point))[0], point))
    return math.exp(min(found)[1])


class Noise:
    """The size of the label's noise, estimated from the evidence's residuals.

    ``memory`` is the sum of the rounds' squared discounts over the sum of their discounts: 1
    without forgetting, and about 1/2 with it.
    """

    def __init__(self, evidence: Evidence, solution: Solution, memory: float) -> None:
        if evidence.linear.any() or evidence.constant.any():
            raise FtrlError("intervals need rows; this learner has also observed general losses")
        U, _, pivots = evidence.root
        fitted = solution.leverage(np.sqrt(pivots)[:, None] * U).sum()  # trace of the hat matrix
        self.solution, self.memory, self.idle = solution, memory, evidence.mean_squares == 0
        self.freedom = evidence.rows / memory - fitted
        self.variance = 2 * evidence.value(solution.decision) / max(self.freedom * memory, 1e-300)

    def half_widths(self, X: Array, weights: Array, level: float) -> Array:
        """Return how far either side of its prediction each new label lies, at this ``level``."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise FtrlError(f"level must lie between 0 and 1, such as 0.95; got {level}")
        if self.freedom < 0.5:  # no row is left over to measure the noise with
            return np.full((len(X), *self.variance.shape), np.inf)
        with np.errstate(divide="ignore"):
            spread = 1 / weights + self.memory * self.solution.leverage(X)
        quantile = stdtrit(self.freedom, (1 + level) / 2)
        return np.asarray(quantile * np.sqrt(np.multiply.outer(spread, self.variance)))
