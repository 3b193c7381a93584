"""The straight line that best sums up each column's part in a model that is not linear."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.explaining.linear import LinearPart
from ftrl.model.core import Core
from ftrl.model.scoring import Scoring

ROWS = 512  # typical values that are kept of each column


def typical_values(kept: Array | None, X: Array) -> Array:
    """Add to the values that are kept of each column. Each is shuffled, so no real row is kept."""
    kept, rng = np.zeros((0, X.shape[1])) if kept is None else kept, np.random.default_rng(0)
    if len(kept) >= ROWS:
        return kept
    chosen = X[rng.choice(len(X), min(len(X), ROWS - len(kept)), replace=False)]
    return np.concatenate([kept, rng.permuted(chosen, axis=0)])


def slopes_and_intercept(core: Core, X: Array) -> tuple[Array, Array]:
    """Return (columns, outputs) slopes, and the intercepts that keep these rows' mean score."""
    with core.frozen():
        linear, apart = LinearPart(core), X - X.mean(axis=0)
        places = {str(column): column for column in range(X.shape[1])}
        columns = np.array([places.get(name, -1) for name in linear.columns()])
        sums, total, done = np.zeros((X.shape[1], core.state.outputs)), 0.0, 0
        for fed in Scoring(core, X, threads=1):
            terms = linear.rows(fed.batch)
            used = slice(terms.starts[0], terms.starts[-1])
            rows = done + np.repeat(np.arange(terms.rows), np.diff(terms.starts))
            own = (column := columns[terms.groups[used]]) >= 0
            values = (terms.values[used] * apart[rows, column])[own, None]
            np.add.at(sums, column[own], values * linear.weights[terms.slots[used][own]])
            total, done = total + core.state.score(fed.batch).sum(axis=0), done + terms.rows
    squares = (apart * apart).sum(axis=0)[:, None]
    slopes = np.divide(sums, squares, out=np.zeros_like(sums), where=np.ptp(X, axis=0)[:, None] > 0)
    return slopes, total / len(X) - X.mean(axis=0) @ slopes
