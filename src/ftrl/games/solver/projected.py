"""Minimise a smooth objective over a domain of which only the projection is known."""

import math

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import TINY
from ftrl.games.domains import Domain
from ftrl.games.domains.geometry import length
from ftrl.games.solver.objective import GameObjective
from ftrl.games.solver.sums import Local

AIM, PATIENCE, MOST_STEPS = 1e-12, 300, 20_000


def descend(objective: GameObjective, domain: Domain, start: Array) -> tuple[Array, float]:
    """Return the best point of an accelerated projected descent, and its relative residual.

    The momentum restarts when it points uphill (O'Donoghue and Candès 2015).
    """
    x = ahead = start
    here = objective.local(x)
    least_size, step, run = 1e-6 * here.size + TINY, math.inf, 0
    best, least, found_at = x, math.inf, 0
    for count in range(MOST_STEPS):
        longest = 1e3 * domain.reach(x) / (length(here.gradient) + least_size)
        step = min(1.5 * step, longest, 1e300)
        if (moved := _step(objective, domain, (ahead, here), step)) is None:
            break
        z, there, step = moved
        residual = domain.unbalanced(z, -there.gradient) / (there.size + least_size)
        if residual < least:
            best, least, found_at = z, residual, count
        if least < AIM or count > 2 * found_at + PATIENCE or length(z) > 1e100:
            break
        run = 0 if (ahead - z) @ (z - x) > 0 else run + 1
        ahead, x = z + run / (run + 3) * (z - x), z
        if not (run and (here := objective.local(ahead)).finite):
            ahead, here, run = z, there, 0
    return best, least


def _step(
    objective: GameObjective, domain: Domain, start: tuple[Array, Local], step: float
) -> tuple[Array, Local, float] | None:
    """Halve the step until it is short for the curvature met. Values would round too soon."""
    x, here = start
    for _ in range(200):
        if np.isfinite(target := x - step * here.gradient).all():
            there = objective.local(z := domain.nearest(target))
            bend = length(there.gradient - here.gradient) - 1e-15 * here.size
            if there.finite and step * bend <= length(z - x):
                return z, there, step
        step /= 2
    return None
