"""The formulas of a regularizer that is written as methods, as a user's is."""

import functools
from collections import namedtuple
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import formula
from ftrl._native.vectors import inner_loop, scale_into
from ftrl.errors import FtrlError
from ftrl.games.domains import Domain
from ftrl.games.regularizers.formulas import Formulas, stay, unbalanced_in_shape


class _Bounds(NamedTuple):
    dim: int
    radius: float
    lower: Array
    upper: Array


@functools.cache
def _record(names: tuple[str, ...]) -> Any:
    # Numba tells named tuples apart by their class names, and cannot type an empty one.
    return namedtuple("_".join(["Settings", *names]), ["unused_", *names])


def compiled_state(psi: Any, domain: Domain) -> Any:
    """Return what stands for ``self`` and ``domain`` in compiled methods."""
    names = tuple(field.name for field in fields(psi)) if is_dataclass(psi) else ()
    settings = _record(names)(None, *(getattr(psi, name) for name in names))
    return settings, _Bounds(domain.dim, domain.radius, domain.lower, domain.upper)


@inner_loop
def _fill(out: Array, result: Array) -> None:
    if result.size != out.size:
        raise FtrlError("a regularizer returned a vector of the wrong length")
    scale_into(out, 1.0, result)


@functools.cache
def from_methods(cls: Any, *, compiled: bool, solves: bool, steep: bool) -> Formulas:
    """Return formulas whose state is a regularizer and its domain, or their `compiled_state`.

    One that ``solves`` for its dual map starts from the point that it is to overwrite.
    """
    value, gradient, point, norm = cls.value, cls.gradient, cls.dual_map, cls.dual_norm

    def evaluate(state: Any, x: Array, out: Array) -> float:
        _fill(out, np.asarray(gradient(state[0], x), np.float64))
        return float(value(state[0], x))

    def dual_map(state: Any, shape: Any, theta: Array, rate: float, out: Array) -> None:
        _fill(out, np.asarray(point(state[0], rate * theta, state[1]), np.float64))

    def dual_norm(state: Any, g: Array) -> float:
        return float(norm(state[0], g))

    def solve(state: Any, shape: Any, theta: Array, rate: float, out: Array) -> None:
        out[:] = state[0].solve(rate * theta, state[1], near=out)

    def unbalanced(state: Any, shape: Any, x: Array, force: Array) -> float:
        return float(state[1].unbalanced(x, force))

    if compiled:
        for function in (value, gradient, point, norm, evaluate, dual_map, dual_norm):
            formula(function)
    return Formulas(
        evaluate,
        solve if solves else dual_map,
        dual_norm,
        advance=stay,
        unbalanced=unbalanced_in_shape if compiled else unbalanced,
        steep=steep,
        compiled=compiled,
    )
