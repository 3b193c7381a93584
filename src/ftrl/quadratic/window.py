"""The evidence in a sliding window, put together by additions alone.

The rows lie in a ring. Those from the current lap, before the write position, are summed in one
factor. Those from the lap before are summed backwards, with a checkpoint every so many rows. So
the whole costs ``O(dim**3)`` at any time, and a row that has left takes no part in it.
"""

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, loop
from ftrl.quadratic.factor import absorb, combine, overwrite, scale

# Places in `marks`: the lap that the sums belong to, and how many of its rows `recent` holds.
LAP, SUMMED = range(2)


def checkpoint_spacing(dim: int) -> int:
    """Return the rows between checkpoints, chosen so that they take no more room than the ring."""
    return max(16, dim)


@inline
def _absorb_old(
    factor: Array,
    ring: Array,
    weights: Array,
    span: tuple[int, int],
    discount: float,
    columns: int,
    block: Array,
    aged: Array,
) -> None:
    """Add some of the last lap's rows, with the weights they had when that lap ended."""
    start, stop = span[0], min(span[1], len(ring))
    for r in range(start, stop):
        aged[r - start] = weights[r] * discount ** float(len(ring) - 1 - r)
    absorb(factor, ring[start:stop], aged, 1.0, columns, block)


@loop
def gather(
    sums: Array,
    ring: Array,
    weights: Array,
    marks: Ints,
    rounds: int,
    window: int,
    discount: float,
    columns: int,
    block: Array,
    aged: Array,
) -> None:
    """Put the factor of the window's rows in ``sums[0]``.

    ``sums[1]`` is this lap's factor, ``sums[2 + c]`` is checkpoint c, and ``sums[-1]`` stays empty.
    They follow from the ring alone: a ``marks[LAP]`` of -1 has them made afresh.
    """
    whole, recent, empty, spacing = sums[0], sums[1], sums[-1], len(aged)
    lap, position = divmod(rounds, window)
    nearest = -(-position // spacing)
    if marks[LAP] != lap:
        marks[LAP], marks[SUMMED] = lap, 0
        overwrite(recent, empty)
        for c in range(len(sums) - 4 if lap else -1, nearest - 1, -1):
            overwrite(sums[2 + c], sums[3 + c])
            span = c * spacing, (c + 1) * spacing
            _absorb_old(sums[2 + c], ring, weights, span, discount, columns, block, aged)
    summed, marks[SUMMED] = marks[SUMMED], position
    absorb(recent, ring[summed:position], weights[summed:position], discount, columns, block)
    if lap:
        overwrite(whole, sums[2 + nearest])
        span = position, nearest * spacing
        _absorb_old(whole, ring, weights, span, discount, columns, block, aged)
        scale(whole, discount ** float(position))
        combine(whole, recent, columns, block)
    else:
        overwrite(whole, recent)
