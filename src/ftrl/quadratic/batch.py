"""Many small quadratic problems, each factored and solved in one pass over its memory.

An array library spends more time between the steps of such a problem than in them. Every input
here has a first axis that is as long as the batch, or of length 1 if the batch shares it.
"""

import math

from ftrl._native.arrays import Array
from ftrl._native.compile import inline, loop
from ftrl._native.simd import LANES, after, fma, load, spread, store
from ftrl._native.vectors import dot
from ftrl.quadratic.factor import PIVOT, TOP, YES, decide, substitute

Problems = tuple[Array, Array, Array, Array, Array]  # Q, b, strength, metric, center


@inline
def _own(inputs: Array, n: int) -> int:
    """Return where problem n's input is: at n, or at 0 if it is shared."""
    return min(n, len(inputs) - 1)


@inline
def _eliminate(factor: Array, work: Array) -> bool:
    """Turn the upper triangle of ``[H | rhs]`` into its factor; say whether H was definite."""
    for i in range(len(factor) - TOP):
        for k in range(i):
            work[0, k] = -factor[PIVOT, k] * factor[TOP + k, i]
        work[0, i] = 0.0
        for j in range(i & -LANES, factor.shape[1], LANES):
            even, odd = load(factor, TOP + i, j), spread(0.0)  # two sums, to hide their latency
            for k in range(0, i, 2):
                even = fma(work[0, k], load(factor, TOP + k, j), even)
                odd = fma(work[0, k + 1], load(factor, TOP + k + 1, j), odd)
            store(factor, TOP + i, j, even + odd)
        pivot = factor[PIVOT, i] = factor[TOP + i, i]
        if not 0 < pivot < math.inf:
            return False
        for j in range(i & -LANES, factor.shape[1], LANES):
            store(factor, TOP + i, j, after((1.0 / pivot) * load(factor, TOP + i, j), i - j))
    return True


@inline
def _read_metric(metrics: Array, n: int, metric: Array) -> None:
    """Put the symmetric part of problem n's metric in ``metric``, unless it is there already."""
    for i in range(len(metric) if n < len(metrics) else 0):
        for j in range(len(metric)):
            metric[i, j] = 0.5 * (metrics[n, i, j] + metrics[n, j, i])


@loop
def decide_each(problems: Problems, factors: Array, work: Array, metric: Array, x: Array) -> bool:
    """Fill the empty ``factors`` and the decisions ``x``; say whether every H was definite."""
    Qs, bs, strengths, metrics, centers = problems
    dim = x.shape[1]
    for n in range(len(x)):
        Q, b, m = Qs[_own(Qs, n)], bs[_own(bs, n)], centers[_own(centers, n)]
        factor, s = factors[n], strengths[_own(strengths, n)]
        _read_metric(metrics, n, metric)
        for i in range(dim):
            factor[TOP + i, dim] = s * dot(metric[i], m) - b[i]
            for j in range(i, dim):
                factor[TOP + i, j] = 0.5 * (Q[i, j] + Q[j, i]) + s * metric[i, j]
        if not _eliminate(factor, work):
            return False
        decide(factor, work[:1])
        for i in range(dim):
            x[n, i] = work[0, i]
    return True


@inline
def _add_outer(matrices: Array, n: int, by: float, p: Array, v: Array) -> None:
    if len(matrices):
        matrix = matrices[_own(matrices, n)]
        for i in range(len(matrix)):
            left, right = by * p[i], by * v[i]
            for j in range(len(matrix)):
                matrix[i, j] += left * v[j] + right * p[j]


@loop
def differentiate_each(
    problems: Problems,
    factors: Array,
    work: Array,
    metric: Array,
    x: Array,
    gradient: Array,
    sums: Problems,
) -> None:
    """Add the gradients of :mod:`ftrl.tangents.response` to ``sums``, skipping empty matrices."""
    _, _, strengths, metrics, centers = problems
    dQ, db, ds, dM, dm = sums
    dim, p, offset = x.shape[1], work[0], work[1]
    for n in range(len(x)):
        one_b, one_s, one_m = _own(db, n), _own(ds, n), _own(dm, n)
        _read_metric(metrics, n, metric)
        for i in range(dim):
            p[i], offset[i] = gradient[n, i], x[n, i] - centers[one_m, i]
        substitute(factors[n], work[:1], YES, YES)
        for i in range(dim):
            weighed = dot(metric[i], p)
            db[one_b, i] -= p[i]
            ds[one_s] -= weighed * offset[i]
            dm[one_m, i] += strengths[one_s] * weighed
        _add_outer(dQ, n, -0.5, p, x[n])
        _add_outer(dM, n, -0.5 * strengths[one_s], p, offset)
