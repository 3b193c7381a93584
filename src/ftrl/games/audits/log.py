"""The rows of an audit's log, and the allowances for rounding that its loops share."""

from ftrl._native.arrays import Array
from ftrl._native.vectors import inner_loop, largest
from ftrl.games.domains.geometry import SIMPLEX, Shape

# The log has a column for each decision. RESIDUAL is about that decision. The other rows are about
# the round that led to it: its stability term, the lemma's bound on that, the rounding to allow
# between the two, the round's term of the regret bound, what curvature took off that term, the
# rate, and the gradient's dual norm.
RESIDUAL, STABILITY, ALLOWED, ROUNDING, CHARGE, SAVED, RATE, NORM = range(8)

# A smaller weight may have underflowed: exp(-700) and exp(-7000) are both stored as 0. The gradient
# of a steep regularizer differs between them, so it is read at the edge of that range.
DUST = 1e-290


@inner_loop
def has_dust(x: Array) -> bool:
    count = 0
    for i in range(x.size):
        count += abs(x[i]) < DUST
    return count > 0


@inner_loop
def lift_dust(shape: Shape, x: Array, lifted: Array) -> None:
    """Copy ``x``, raising each weight that may have underflowed to the least trusted size.

    Such weights are called dust. ``lifted`` holds the pull on each weight.
    """
    _, _, lower, upper = shape
    edge = DUST * max(1.0, largest(x, 1.0), largest(x, -1.0))
    for i in range(x.size):
        up = lower[i] >= 0 or (upper[i] > 0 and lifted[i] >= 0)
        lifted[i] = x[i] if abs(x[i]) >= DUST else edge if up else -edge


@inner_loop
def settle_dust(shape: Shape, x: Array, lifted: Array, force: Array) -> None:
    """Zero any force that pushes an underflowed weight towards 0.

    The simplex's boundary would absorb it.
    """
    for i in range(0 if shape[0] == SIMPLEX else x.size):
        if abs(x[i]) < DUST and (force[i] > 0) != (lifted[i] > 0):
            force[i] = 0.0


@inner_loop
def diagonal_size(A: Array) -> float:
    """Return a size s for which the terms of ``Ax`` are about ``s‖x‖``, however they cancel."""
    size = 0.0
    for i in range(len(A)):
        size += abs(A[i, i])
    return size
