"""Dense vectors: checked on the way in, and summed by loops that the compiler can vectorise."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl.errors import FtrlError

F = TypeVar("F", bound=Callable[..., Any])

TINY = 1e-300
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1.0 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2.0 / k for k in range(21, 0, -2))


def _fits(shape: tuple[int, ...], pattern: tuple[int, ...]) -> bool:
    same_rank = len(shape) == len(pattern)
    return same_rank and all(p in (-1, n) for n, p in zip(shape, pattern, strict=True))


def finite_array(name: str, value: ArrayLike, *shapes: tuple[int, ...]) -> Array:
    """Return ``value`` as floats, refusing NaN, infinity and any shape not listed (-1 is free)."""
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise FtrlError(f"{name} must be an array of numbers: {error}") from None
    if shapes and array.shape not in shapes and not any(_fits(array.shape, s) for s in shapes):
        wanted = " or ".join(str(shape).replace("-1", "n") for shape in shapes)
        raise FtrlError(f"{name} must have shape {wanted}, got {array.shape}")
    if not math.isfinite(np.vdot(array, array)) and not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise FtrlError(f"{name}{where or ''} is {array[tuple(where)]}; it must be finite")
    return array


def as_floats(name: str, values: ArrayLike, *shape: int | None, copy: bool = True) -> Array:
    """Return ``values`` as a finite array that kernels accept. ``None`` is any length."""
    array = finite_array(name, values, tuple(-1 if length is None else length for length in shape))
    return array.copy() if copy or not array.flags.carray else array


def is_semidefinite(matrices: Array) -> Any:
    """Return whether each symmetric matrix of a stack is positive semidefinite, up to rounding."""
    slack = 1e-12 * np.abs(np.einsum("tii->ti", matrices)).sum(axis=1) + TINY
    try:  # the usual case, and ten times cheaper than eigenvalues
        np.linalg.cholesky(matrices + slack[:, None, None] * np.eye(matrices.shape[1]))
    except np.linalg.LinAlgError:
        return np.linalg.eigvalsh(matrices)[:, 0] >= -slack
    return np.ones(len(matrices), dtype=bool)


def differentiate(gradient: Callable[[Array], Array], x: Array, barrier: bool = False) -> Array:
    """Return the Hessian by central differences; at a ``barrier``, keep positive entries so."""
    sizes = np.full(x.size, np.abs(x).max() or 1.0)
    if barrier:
        sizes = np.where(x > 0, np.minimum(sizes, 1e2 * x), sizes)
    steps = np.diag(1e-6 * sizes)
    rows = np.array([(gradient(x + h) - gradient(x - h)) / (2 * h.sum()) for h in steps])
    return np.asarray(0.5 * (rows + rows.T))


def inner_loop(function: F) -> F:
    """Compile a loop that may add in any order. It must neither allocate nor return an array."""
    return kernel(function, fastmath={"reassoc", "contract"}, forceinline=True, _nrt=False)


@inner_loop
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@inner_loop
def total(a: Array) -> float:
    result = 0.0
    for i in range(a.size):
        result += a[i]
    return result


@inner_loop
def absolute_total(a: Array) -> float:
    result = 0.0
    for i in range(a.size):
        result += abs(a[i])
    return result


@inner_loop
def largest(a: Array, sign: float = 1.0) -> float:
    """Return the largest entry of ``sign * a``."""
    # Integer maxima vectorise where floating-point ones do not; this mapping keeps the order.
    best = np.int64(-(2**63))
    for i in range(a.size):
        bits = np.float64(sign * a[i]).view(np.int64)
        best = max(best, bits ^ ((bits >> 63) & (2**63 - 1)))
    return float(np.int64(best ^ ((best >> 63) & (2**63 - 1))).view(np.float64))


@inner_loop
def scale_into(out: Array, factor: float, a: Array) -> None:
    for i in range(a.size):
        out[i] = factor * a[i]


@inner_loop
def scale(out: Array, factor: float) -> None:
    for i in range(out.size):
        out[i] *= factor


@inner_loop
def add_into(out: Array, factor: float, a: Array) -> None:
    for i in range(a.size):
        out[i] += factor * a[i]


@inner_loop
def multiply_into(out: Array, matrix: Array, a: Array) -> None:
    for i in range(out.size):
        out[i] = dot(matrix[i], a)


# Numba calls the C library's exp and log one number at a time, ten times slower than NumPy.


def _exp_in_place(a: Array) -> None:
    """Exponentiate entries that are at most 0. Results below ``TINY`` become 0."""
    for i in range(a.size):
        x = a[i] if a[i] > -700.0 else -700.0
        k = np.floor(x * 1.4426950408889634 + 0.5)
        r = x - k * _LN2_HIGH - k * _LN2_LOW
        series = 0.0
        for coefficient in _EXP_SERIES:
            series = series * r + coefficient
        power = np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)
        a[i] = series * power if x > -690.0 else 0.0


def _log_into(out: Array, a: Array) -> None:
    """Take logarithms, of ``TINY`` where an entry is smaller."""
    for i in range(a.size):
        bits = np.float64(a[i] if a[i] > TINY else TINY).view(np.int64)
        k = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa in [√½, √2)
        mantissa = np.int64(bits - (k << 52)).view(np.float64)
        s = (mantissa - 1.0) / (mantissa + 1.0)
        series = 0.0
        for coefficient in _ATANH_SERIES:
            series = series * (s * s) + coefficient
        out[i] = np.int32(k) * 0.6931471805599453 + s * series


exp_in_place = kernel(_exp_in_place, fastmath={"contract"}, _nrt=False)
log_into = kernel(_log_into, fastmath={"contract"}, _nrt=False)


@inner_loop
def softmax_into(out: Array, rate: float, scores: Array) -> float:
    """Set ``out = softmax(rate * scores)`` and return ``logsumexp(rate * scores) / rate``.

    An infinite rate shares the weight equally among the leaders.
    """
    top, finite_rate = largest(scores, 1.0), min(rate, 1e300)
    for i in range(out.size):
        out[i] = finite_rate * (scores[i] - top)
    exp_in_place(out)
    mass = total(out)
    scale(out, 1.0 / mass)
    return top + math.log(mass) / rate
