"""The compiled loops of FTRL."""

import math
from functools import partial
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.vectors import add_into, dot, inner_loop, scale_into
from ftrl.games.audits.leader_loops import LeaderRule
from ftrl.games.domains.geometry import BOX, SIMPLEX, shrink
from ftrl.games.domains.programs import minimize_quadratic
from ftrl.games.losses.packed import LINEAR, Course, evaluate, find_gradient, fold
from ftrl.games.regularizers.formulas import Formulas, loop_per_regularizer
from ftrl.games.schedules import ADAPTIVE, MIXABILITY, mixability_gap, rate_after

LeaderProgress = tuple[Any, int, float]  # the regularizer's state, the rounds, the schedule's sum


@inner_loop
def adjust(
    rule: LeaderRule, rounds: int, rate: float, theta: Array, hint: Array, out: Array
) -> float:
    """Write the θ, and return the rate, whose dual map allows for the hint and the elastic net."""
    shape, _, l1, l2, _ = rule
    scale_into(out, 1.0, theta)
    add_into(out, -1.0, hint)
    if l1 > 0:
        shrink(shape, out, rounds * l1, out)
    return 1.0 / (1.0 / rate + rounds * l2) if l2 > 0 else rate


@loop_per_regularizer
def dual_averaging(formulas: Formulas) -> Any:
    _, dual_map, dual_norm, advance, *_ = formulas
    in_python = not formulas.compiled

    def run(
        rule: LeaderRule,
        progress: LeaderProgress,
        vectors: tuple[Array, Array, Array, Array],  # θ, the hint, and two to work in
        course: Course,
    ) -> tuple[int, float]:
        (shape, plan, l1, l2, optimistic), (state, rounds, spent) = rule, progress
        (theta, hint, slope, work), (losses, points, played, hints) = vectors, course
        for t in range(len(points) - 1):
            x, g = points[t], losses[1][t] if losses[0] == LINEAR else slope
            if not find_gradient(losses, t, played[t], g):
                return t, spent
            if plan[0] == ADAPTIVE:
                scale_into(work, 1.0, g)
                add_into(work, -1.0, hint)
                spent += dual_norm(state, work) ** 2
            elif plan[0] == MIXABILITY:
                spent += mixability_gap(theta, g, x, rate_after(plan, rounds, spent), work)
            add_into(theta, -1.0, g)
            advance(state, g)
            rounds += 1

            rate = rate_after(plan, rounds, spent)
            if in_python or shape[0] in (BOX, SIMPLEX):  # a warm start, for the maps that iterate
                scale_into(points[t + 1], 1.0, x)
            if optimistic or l1 > 0 or l2 > 0:
                if optimistic:
                    scale_into(hint, 1.0, hints[t] if t < len(hints) else g)
                rate = adjust(rule, rounds, rate, theta, hint, work)
                dual_map(state, shape, work, rate, points[t + 1])
            else:
                dual_map(state, shape, theta, rate, points[t + 1])
        return len(points) - 1, spent

    return run


@partial(loop_per_regularizer, allocates=True)
def exact_quadratic(formulas: Formulas) -> Any:
    dual_norm = formulas.dual_norm

    def run(
        rule: LeaderRule,
        progress: LeaderProgress,
        mechanism: tuple[Array, Array],  # A and Am, of ψ = (x - m)'A(x - m)/2
        evidence: tuple[Array, Array, Array],  # Q, b and θ; overwritten
        course: Course,
    ) -> tuple[int, float]:
        (shape, plan, _, l2, _), (state, rounds, spent) = rule, progress
        (A, pull), (Q, b, theta), (losses, points, _, _) = mechanism, evidence, course
        dim = theta.size
        g, c, H = np.empty(dim), np.empty(dim), np.empty((dim, dim))
        for t in range(len(points) - 1):
            if not math.isfinite(evaluate(losses, t, points[t], g) + dot(g, g)):
                return t, spent
            fold(losses, t, Q, b)
            more = dual_norm(state, g) ** 2 if plan[0] == ADAPTIVE else 0.0
            strength = 1.0 / rate_after(plan, rounds + t + 1, spent + more)
            for i in range(dim):
                scale_into(H[i], strength, A[i])
                add_into(H[i], 1.0, Q[i])
                H[i, i] += (rounds + t + 1) * l2
                c[i] = strength * pull[i] - b[i]
            scale_into(points[t + 1], 1.0, points[t])
            if not minimize_quadratic(shape, H, c, points[t + 1]):
                return t, spent
            spent += more
            add_into(theta, -1.0, g)
        return len(points) - 1, spent

    return run
