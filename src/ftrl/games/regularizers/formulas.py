"""How the compiled loops call a regularizer."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline, kernel
from ftrl.games.domains.geometry import Shape, unbalanced

F = TypeVar("F", bound=Callable[..., Any])


class Formulas(NamedTuple):
    """A regularizer as the loops see it. Each function takes its state first."""

    evaluate: Callable[[Any, Array, Array], float]  # x, gradient to write -> value
    dual_map: Callable[[Any, Any, Array, float, Array], None]  # shape, θ, η, point to write
    dual_norm: Callable[[Any, Array], float]
    advance: Callable[[Any, Array], None]  # the round's gradient; takes ψ_t to ψ_{t+1}
    unbalanced: Callable[[Any, Any, Array, Array], float]  # shape, x, force; see `geometry`
    steep: bool  # whether ∇ψ differs between a weight that has underflowed and a true 0
    compiled: bool
    cached: bool = False


@formula
def stay(state: Any, gradient: Array) -> None:
    """Advance a regularizer that never changes."""


@inline
def unbalanced_in_shape(state: Any, shape: Shape, x: Array, force: Array) -> float:
    return unbalanced(shape, x, force)


def loop_per_regularizer(
    build: Callable[[Formulas], F], allocates: bool = False
) -> Callable[[Formulas], F]:
    """Compile the loop that ``build`` closes over a regularizer's formulas, once for each.

    Unless it ``allocates``, or a user's formulas may, it need not count references to its arrays.
    """

    @functools.cache
    def loop(formulas: Formulas) -> F:
        run = build(formulas)
        if not formulas.compiled:
            return run
        run.__qualname__ = f"{build.__name__}_{formulas.dual_map.__qualname__}"  # its cache file
        return kernel(run, cache=formulas.cached, _nrt=allocates or not formulas.cached)

    return cast(Callable[[Formulas], F], loop)
