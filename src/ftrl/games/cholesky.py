"""A matrix that grows by outer products, kept beside its upper Cholesky factor."""

import math

from ftrl._native.arrays import Array
from ftrl._native.vectors import add_into, dot, inner_loop


@inner_loop
def add_outer(A: Array, weight: float, v: Array) -> None:
    for i in range(v.size):
        add_into(A[i], weight * v[i], v)


@inner_loop
def rotate_in(R: Array, v: Array) -> float:
    """Add ``vv'`` to ``R'R``, overwriting ``v``. Return the growth of the log-determinant."""
    excess = 0.0  # of the determinants' ratio over 1
    for k in range(v.size):
        diagonal = math.sqrt(R[k, k] ** 2 + v[k] ** 2)
        excess += (1.0 + excess) * (v[k] / R[k, k]) ** 2
        cosine, sine = R[k, k] / diagonal, v[k] / diagonal
        row, rest = R[k, k:], v[k:]
        for j in range(rest.size):
            row[j], rest[j] = cosine * row[j] + sine * rest[j], cosine * rest[j] - sine * row[j]
    return math.log1p(excess)


@inner_loop
def solve_factored(R: Array, v: Array) -> None:
    """Replace ``v`` by ``(R'R)⁻¹v``."""
    for k in range(v.size):
        v[k] /= R[k, k]
        add_into(v[k + 1 :], -v[k], R[k, k + 1 :])
    for k in range(v.size - 1, -1, -1):
        v[k] = (v[k] - dot(R[k, k + 1 :], v[k + 1 :])) / R[k, k]
