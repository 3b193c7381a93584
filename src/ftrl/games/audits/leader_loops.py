"""The compiled loops of FTRL's audit."""

import math
from typing import Any

from ftrl._native.arrays import Array
from ftrl._native.compile import kernel
from ftrl._native.vectors import (
    TINY,
    absolute_total,
    add_into,
    dot,
    inner_loop,
    multiply_into,
    scale_into,
)
from ftrl.games.audits.log import (
    ALLOWED,
    CHARGE,
    NORM,
    RATE,
    RESIDUAL,
    ROUNDING,
    SAVED,
    STABILITY,
    diagonal_size,
    has_dust,
    lift_dust,
    settle_dust,
)
from ftrl.games.domains.geometry import Shape, absorb_l1, length, most_gained
from ftrl.games.losses.packed import PackedLosses, fold
from ftrl.games.regularizers.formulas import Formulas, loop_per_regularizer, stay
from ftrl.games.schedules import MIXABILITY, RatePlan, mixability_gap, rate_after

# Domain, schedule, l1, l2, and whether the learner is optimistic.
LeaderRule = tuple[Shape, RatePlan, float, float, bool]
# What one call of the loop hands to the next.
SPENT, LEADER, EXTRA, TYPICAL, PLAYED, CURVED, FIRST = range(7)
VALUE, SIZE, LOSS = range(3)  # rows of the exact evidence's trace


@inner_loop
def _take_in(theta: Array, g: Array, x: Array) -> tuple[float, float]:
    """Subtract ``g`` from θ, and return ``g'x`` and ``g'g``, all in one pass."""
    loss = squares = 0.0
    for j in range(g.size):
        theta[j] -= g[j]
        loss += g[j] * x[j]
        squares += g[j] * g[j]
    return loss, squares


@inner_loop
def _balance(pull: Array, strength: float, x: Array, force: Array) -> tuple[float, float, float]:
    """Turn ``force`` from ∇ψ into ``pull - strength ∇ψ``, in one pass.

    Return ``pull'x``, the size of the two terms, and the length of ``x``.
    """
    along = size = squares = 0.0
    for j in range(x.size):
        push = strength * force[j]
        force[j] = pull[j] - push
        along += pull[j] * x[j]
        size += pull[j] * pull[j] + push * push
        squares += x[j] * x[j]
    return along, math.sqrt(size), math.sqrt(squares)


@loop_per_regularizer
def leader_books(formulas: Formulas) -> Any:
    evaluate, _, dual_norm, advance, unbalanced, steep, *_ = formulas
    changes = advance is not stay

    def run(
        rule: LeaderRule,
        constants: tuple[float, float, bool, float, float],
        books: tuple[Any, int, Array, tuple[Array, Array, Array]],
        seen: tuple[Array, Array, Array],
        exact: tuple[Array, Array, Array],  # empty if linearized
        log: Array,
    ) -> None:
        shape, plan, l1, l2, optimistic = rule
        modulus, floor, kinked, least_pull, stiffness = constants
        state, rounds, carry, (theta, force, work) = books
        (points, gradients, hints), (trace, pulls, curvatures) = seen, exact
        rate = old_rate = rate_after(plan, rounds, carry[SPENT])
        loss = charge = old_psi = 0.0
        for i in range(1 if rounds else 0, len(points)):
            x = points[i]
            if i > 0:  # take in the round that led here
                g, old_rate = gradients[i - 1], rate
                if optimistic:
                    scale_into(work, 1.0, g)
                    add_into(work, -1.0, hints[i - 1])
                miss = work if optimistic else g
                norm = dual_norm(state, miss)
                if plan[0] == MIXABILITY:
                    charge = mixability_gap(theta, g, points[i - 1], rate, work)
                    carry[SPENT] += charge
                else:
                    charge = rate * norm * norm / (2.0 * modulus) if modulus > 0 else math.inf
                    carry[SPENT] += norm * norm
                    if pulls.size:
                        carry[CURVED] += curvatures[i - 1]
                    curvature = carry[CURVED] + rounds * l2  # of F_t + ℓ_t, beyond that of ψ
                    if curvature > 0:
                        flat = charge
                        charge = most_gained(flat, length(miss), curvature)
                        log[SAVED, i] = flat - charge
                log[CHARGE, i], log[RATE, i], log[NORM, i] = charge, rate, norm
                loss, squares = _take_in(theta, g, points[i - 1])
                loss = trace[LOSS, i] if pulls.size else loss
                carry[PLAYED] += loss
                carry[TYPICAL] = max(carry[TYPICAL], squares)
                if changes:
                    old_psi = evaluate(state, x, work) - floor
                    advance(state, g)
                rounds += 1
                rate = rate_after(plan, rounds, carry[SPENT])

            pull, dusty = pulls[i] if pulls.size else theta, steep and has_dust(x)
            if dusty:
                scale_into(work, 1.0, pull)
                if optimistic:
                    add_into(work, -1.0, hints[i])
                lift_dust(shape, x, work)
            psi, strength = evaluate(state, work if dusty else x, force) - floor, 1.0 / rate
            gain, size, reach = _balance(pull, strength, x, force)
            leader = strength * psi + (trace[VALUE, i] if pulls.size else -gain)
            size += math.sqrt(carry[TYPICAL]) + (trace[SIZE, i] if pulls.size else 0.0)
            size += strength * (1e-3 * least_pull + 1e-6 * stiffness * reach) + math.sqrt(TINY)
            extra = 0.0  # terms of ℓ_t or ψ_t whose changes telescope
            if optimistic:
                add_into(force, -1.0, hints[i])
                extra = dot(hints[i], x)
                leader, size = leader + extra, size + length(hints[i])
            if l1 > 0 or l2 > 0 or kinked:
                add_into(force, -rounds * l2, x)
                absorb_l1(shape, x, rounds * l1, rounds * l1 + kinked * strength, force)
                net = l1 * absolute_total(x) + 0.5 * l2 * dot(x, x)
                leader, extra = leader + rounds * net, extra + net
                if i > 0:
                    before = points[i - 1]
                    net = l1 * absolute_total(before) + 0.5 * l2 * dot(before, before)
                    loss += net
                    carry[PLAYED] += net
            if dusty:
                settle_dust(shape, x, work, force)
            log[RESIDUAL, i] = unbalanced(state, shape, x, force) / size

            if i > 0:
                drift = (old_psi if changes else psi) / old_rate - strength * psi
                log[STABILITY, i] = carry[LEADER] - leader + loss
                log[ALLOWED, i] = charge + drift + carry[EXTRA] - extra
                log[ROUNDING, i] = abs(carry[LEADER]) + abs(leader) + strength * abs(floor)
                log[ROUNDING, i] += size * (reach + (1e-3 if pulls.size else 0.0))
            else:
                carry[FIRST] = leader
            carry[LEADER], carry[EXTRA] = leader, extra

    return run


@kernel
def trace_quadratic(
    losses: PackedLosses,
    sums: tuple[Array, Array, float],
    points: Array,
    trace: Array,
    slopes: Array,
) -> None:
    """Write the value and the gradient of the losses before each point, at it."""
    Q, b, c = sums
    for i in range(len(points)):
        if i > 0:
            c += fold(losses, i - 1, Q, b)
        multiply_into(slopes[i], Q, points[i])
        trace[VALUE, i] = 0.5 * dot(slopes[i], points[i]) + dot(b, points[i]) + c
        trace[SIZE, i] = length(slopes[i]) + length(b)
        trace[SIZE, i] += 1e-6 * diagonal_size(Q) * length(points[i])  # Qx may cancel
        add_into(slopes[i], 1.0, b)
