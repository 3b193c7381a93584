"""Taking rows back out of the evidence.

Without its regularizer the evidence is often singular, or becomes so when the last row with some
feature leaves. Rotations with negative weights serve while every pivot stays healthy. Otherwise
the rows are subtracted in the basis where the evidence is the identity.
"""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.quadratic.evidence import Evidence
from ftrl.quadratic.factor import COUNT, ENERGY, PIVOT, ROWS, TOTALS
from ftrl.quadratic.rows import Rows

EPSILON = float(np.finfo(float).eps)
SLACK = 1e-6  # how far below 0 the rounding of earlier removals can leave what should be 0
LEAST_LEFT = 1e-10  # with a smaller share of a column left, too few of its digits would be right

NOT_LEARNED = (
    "these rows were not all learned, or were removed before: taking them out would leave negative"
    " evidence. Nothing was removed"
)


def without(evidence: Evidence, leaving: Evidence) -> Evidence:
    """Return ``evidence`` less the rows of ``leaving``, in ``O(dim**3)``."""
    dim, columns = evidence.dim, evidence.columns
    before = evidence.factor[ENERGY:TOTALS, :columns]
    sums = before - leaving.factor[ENERGY:TOTALS, :columns]
    totals = evidence.factor[TOTALS, :2] - leaving.factor[TOTALS, :2]
    energy, counts = sums[0], sums[COUNT - ENERGY]
    gone = counts == 0
    wrong = np.where(gone, np.abs(energy), -energy) > SLACK * before[0]
    if totals[ROWS] < 0 or (counts < 0).any() or wrong.any():
        raise FtrlError(NOT_LEARNED)
    if (~gone & (energy < LEAST_LEFT * before[0])).any():
        raise FtrlError(
            "these rows dwarf all the others, which rounding has all but erased beside them."
            " Nothing was removed; learn again without them"
        )
    units = np.sqrt(np.where(before[0] > 0, before[0], 1.0))
    X, Y, residual = _subtract(_scaled(evidence, units), _scaled(leaving, units), dim)
    residual += (evidence.residual - leaving.residual) / units[dim:] ** 2
    if (residual < -SLACK).any():
        raise FtrlError(NOT_LEARNED)
    sums[:, gone] = units[gone] = 0.0  # exactly, as if those columns had never been seen
    root = Rows(X * units[:dim], Y * units[dim:], np.ones(len(X)))
    residual = residual.clip(0) * units[dim:] ** 2
    return evidence.rerooted(root, residual, sums, totals * (totals[ROWS] > 0))


def _scaled(evidence: Evidence, units: Array) -> Array:
    U, f, pivots = evidence.root
    scaled: Array = np.sqrt(pivots)[:, None] * np.hstack([U, f]) / units
    return scaled


def _subtract(kept: Array, leaving: Array, dim: int) -> tuple[Array, Array, Array]:
    """Return rows whose losses are those of ``kept`` less those of ``leaving``, and a residual."""
    left, sizes, right = np.linalg.svd(kept[:, :dim])
    rank = int((sizes > 100 * EPSILON * dim * sizes[0]).sum())
    if np.abs(leaving[:, :dim] @ right[rank:].T).max(initial=0.0) > SLACK:
        raise FtrlError(NOT_LEARNED)
    left, sizes, right = left[:, :rank], sizes[:rank], right[:rank]
    whitened = leaving[:, :dim] @ right.T / sizes
    shares, turn = np.linalg.eigh(np.eye(rank) - whitened.T @ whitened)
    directions = (turn.T * sizes) @ right
    noise = 100 * EPSILON * (np.sqrt(dim) + np.linalg.norm(turn.T * sizes[:1] / sizes, axis=1))
    if (shares * (directions**2).sum(axis=1) < -(SLACK**2))[shares < -SLACK - noise].any():
        raise FtrlError(NOT_LEARNED)
    roots = np.sqrt(shares[shares > noise])[:, None]
    moments = turn.T @ (left.T @ kept[:, dim:] - whitened.T @ leaving[:, dim:])
    Y = moments[shares > noise] / roots
    squares = [(part**2).sum(axis=0) for part in (kept[:, dim:], leaving[:, dim:], Y)]
    return roots * directions[shares > noise], Y, squares[0] - squares[1] - squares[2]


def downdated(evidence: Evidence, rows: Rows) -> Evidence | None:
    """Return ``evidence`` less ``rows`` at ``O(dim**2)`` a row, or None where that is unsafe."""
    after = evidence.with_rows(rows._replace(weights=-rows.weights))
    old, new = (state.factor[:, : evidence.columns] for state in (evidence, after))
    pivots_held = (new[PIVOT] >= 1e-2 * old[PIVOT]) & (new[PIVOT] <= old[PIVOT])
    well_posed = (old[PIVOT] >= 1e-12 * old[ENERGY]) & (new[ENERGY] >= 1e-2 * old[ENERGY])
    return after if (pivots_held & well_posed & (new[COUNT] >= 0)).all() else None
