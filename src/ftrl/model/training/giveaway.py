"""Noticing a column that all but gives the label away, which usually means that it leaks."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.model.core import Core
from ftrl.model.inspecting.effects import measured
from ftrl.model.metrics import Summary, row_losses

_LEFT = 0.1  # of a constant's loss
_FEWEST_ROWS, _MOST_TRIED = 100, 3
# A column's effect is tried at these multiples, as the model shares it out and shrinks it.
_BOOSTS = 1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0


def giveaway(core: Core, summary: Summary) -> str | None:
    """Return a remark, if the model is nearly perfect and one of its columns would do alone."""
    if summary.rows < _FEWEST_ROWS or not _is_nearly_perfect(summary):
        return None
    if not (found := measured(core)) or len(found.names) < 3:  # the intercept, and two columns
        return None
    rows, typical = found.rows, found.typical.sum(axis=0)
    weights = rows.weights * rows.learned

    def loss_of(parts: Array) -> float:
        losses = row_losses(core.labels.loss, typical + parts, rows.labels)
        return float(weights @ np.nan_to_num(losses) / max(weights.sum(), 1e-300))

    for place in np.argsort(-found.sizes, kind="stable")[:_MOST_TRIED]:
        least = min(loss_of(boost * found.parts[:, place]) for boost in _BOOSTS)
        if least < _LEFT * (summary.baseline_loss or 0.0):
            return (
                f"The column {found.names[place]!r} all but gives away the label. If it will not "
                "be known when you predict, leave it out with --ignore."
            )
    return None


def _is_nearly_perfect(summary: Summary) -> bool:
    """Judge by the later half of the rows, each of which was scored before it was learned."""
    if len(summary.curve) < 1 or not summary.baseline_loss:
        return False
    (rows, loss, _), earlier = summary.curve[-1], [0.0, 0.0]
    earlier = next((p for p in summary.curve[::-1] if 2 * p[0] <= rows), earlier)
    later = (rows * loss - earlier[0] * earlier[1]) / (rows - earlier[0])
    return later < 2 * _LEFT * summary.baseline_loss
