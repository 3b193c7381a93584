"""How the compiled loops call a regularizer."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, kernel

F = TypeVar("F", bound=Callable[..., Any])


class Formulas(NamedTuple):
    """A regularizer as the loops see it. Each function takes its state first."""

    evaluate: Callable[[Any, Array, Array], float]  # x, gradient to write -> value
    dual_map: Callable[[Any, Any, Array, float, Array], None]  # shape, θ, η, point to write
    dual_norm: Callable[[Any, Array], float]
    advance: Callable[[Any, Array], None]  # the round's gradient; takes ψ_t to ψ_{t+1}
    compiled: bool
    cached: bool = False


@formula
def stay(state: Any, gradient: Array) -> None:
    """Advance a regularizer that never changes."""


def loop_per_regularizer(build: Callable[[Formulas], F]) -> Callable[[Formulas], F]:
    """Compile the loop that ``build`` closes over a regularizer's formulas, once for each."""

    @functools.cache
    def loop(formulas: Formulas) -> F:
        run = build(formulas)
        if not formulas.compiled:
            return run
        run.__qualname__ = f"{build.__name__}_{formulas.dual_map.__qualname__}"  # its cache file
        return kernel(run, cache=formulas.cached)

    return cast(Callable[[Formulas], F], loop)
