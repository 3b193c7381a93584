"""Cholesky factors for compiled loops, where a call to LAPACK would cost more than the work.

A factor is the lower triangular ``L`` with ``LL' = H``. Nothing reads its upper triangle.
`factor` is fastest on arrays in row order, and `rotate_in` on those in column order.
"""

import math

from ftrl._native.arrays import Array
from ftrl._native.vectors import add_into, inner_loop


@inner_loop
def factor(H: Array, shift: float, size: int, L: Array) -> bool:
    """Write the Cholesky factor of the leading block of ``H + shift I``, if it has one.

    ``L`` may be the same array as ``H``.
    """
    for i in range(size):
        for j in range(i + 1):
            entry = H[i, j] + (shift if i == j else 0.0)
            rest = entry
            for k in range(j):
                rest -= L[i, k] * L[j, k]
            if j < i:
                L[i, j] = rest / L[j, j]
            elif rest > 1e-14 * entry:
                L[i, i] = math.sqrt(rest)
            else:
                return False
    return True


@inner_loop
def solve_lower(L: Array, v: Array) -> None:
    """Replace ``v`` by ``L⁻¹v``, using the leading block of ``L``."""
    for i in range(v.size):
        rest = v[i]
        for k in range(i):
            rest -= L[i, k] * v[k]
        v[i] = rest / L[i, i]


@inner_loop
def solve(L: Array, v: Array) -> None:
    """Replace ``v`` by ``(LL')⁻¹v``."""
    solve_lower(L, v)
    for i in range(v.size - 1, -1, -1):
        entry = v[i] / L[i, i]
        v[i] = entry
        for k in range(i):
            v[k] -= L[i, k] * entry


@inner_loop
def rotate_in(L: Array, v: Array) -> float:
    """Add ``vv'`` to ``LL'``, overwriting ``v``. Return the growth of the log-determinant."""
    excess = 0.0  # of the determinants' ratio over 1
    for k in range(v.size):
        diagonal = math.sqrt(L[k, k] ** 2 + v[k] ** 2)
        excess += (1.0 + excess) * (v[k] / L[k, k]) ** 2
        cosine, sine = L[k, k] / diagonal, v[k] / diagonal
        column, rest = L[k:, k], v[k:]
        for j in range(rest.size):
            entry = column[j]
            column[j], rest[j] = cosine * entry + sine * rest[j], cosine * rest[j] - sine * entry
    return math.log1p(excess)


@inner_loop
def add_outer(H: Array, weight: float, v: Array) -> None:
    """Add ``weight vv'`` to ``H``."""
    for i in range(v.size):
        add_into(H[i], weight * v[i], v)
