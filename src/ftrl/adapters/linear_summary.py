"""The straight line that best sums up each column's part in a model that is not linear."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.model.core import Core
from ftrl.model.inspecting.contributions import Contributions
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
        split, apart = Contributions(core), X - X.mean(axis=0)
        fed = Scoring(core, X, threads=1)
        parts = np.concatenate([split.of(each.batch, each.skipped) for each in fed])
    sums = np.zeros((X.shape[1], parts.shape[2]))
    for place, name in enumerate(split.names):
        if name.isdigit():
            sums[int(name)] = apart[:, int(name)] @ parts[:, place]
    sizes = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)[:, None]
    slopes, scores, standard = sums / len(X) / sizes**2, parts.sum(axis=1), apart / sizes.T
    # Trees credit a column with some of the others' effects, so fit what that has left.
    rest = scores - scores.mean(axis=0) - apart @ slopes
    kernel = standard @ standard.T + X.shape[1] * np.eye(len(X))
    slopes += standard.T @ np.linalg.solve(kernel, rest) / sizes
    return slopes, scores.mean(axis=0) - X.mean(axis=0) @ slopes
