"""Minimisers of a quadratic model with an L1 term or kinked rows: the steps of `solver`."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.games.domains import Ball, Domain, Simplex
from ftrl.games.domains.programs import minimize_quadratic, minimize_within
from ftrl.games.solver.sums import Kinks
from ftrl.maths.formulas import soft_threshold


def minimize_with_l1(domain: Domain, H: Array, c: Array, l1: float, x: Array) -> Array | None:
    """Minimise ``x'Hx/2 - c'x + l1‖x‖₁`` from ``x``, with exact zeros. None if that fails."""
    if not l1 or isinstance(domain, Simplex):  # where the L1 norm is constant
        x = x.copy()
        return x if minimize_quadratic(domain.shape, H, c, x) else None
    inside = _by_orthants(domain, H, c, l1, x)
    if inside is None or np.linalg.norm(inside) <= domain.radius:
        return inside

    from scipy.optimize import brentq

    def shifted(multiplier: float) -> Array:
        point = _by_orthants(domain, H + multiplier * np.eye(x.size), c, l1, x)
        return inside if point is None else point

    def excess(multiplier: float) -> float:
        return float(np.linalg.norm(shifted(multiplier))) - domain.radius

    enough = np.linalg.norm(c) / domain.radius
    return domain.project(shifted(brentq(excess, 0.0, enough, xtol=1e-300, disp=False)))


def _by_orthants(domain: Domain, H: Array, c: Array, l1: float, x: Array) -> Array | None:
    """Within an orthant the L1 norm is linear. Cross to the next until no zero wants to move."""
    x, signs = x.copy(), None
    for _ in range(10 * x.size + 10):
        wanted = np.where(x != 0, np.sign(x), [np.sign(soft_threshold(v, l1)) for v in c - H @ x])
        if signs is not None and not (wanted * (wanted != signs)).any():
            break
        signs = wanted
        lower = np.where(signs >= 0, np.maximum(domain.lower, 0.0), domain.lower)
        upper = np.where(signs <= 0, np.minimum(domain.upper, 0.0), domain.upper)
        if not minimize_within(lower, upper, False, H, c - l1 * signs, x):
            return None
    return x


def step_with_kinks(
    domain: Domain, H: Array, g: Array, kinks: Kinks, x: Array, *, walls: bool = True
) -> tuple[Array, Array] | None:
    """Minimise ``g'd + d'Hd/2 + kinks(x + d)`` with Clarabel; return d and the kinks' slopes.

    Without ``walls``, only the simplex's sum constrains the step.
    """
    import clarabel
    from scipy import sparse

    dim, count = x.size, len(kinks.offsets)
    stiffness = np.diag(H) / (
        (np.abs(g) + (kinks.high - kinks.low) @ np.abs(kinks.rows)).max() or 1
    )
    units = 1.0 / np.sqrt(np.maximum(stiffness, 1.0))  # a stiff coordinate moves little
    rows, r, width = kinks.rows * units, kinks.rows @ x - kinks.offsets, kinks.high - kinks.low

    side = np.where(r > 0, -1.0, 1.0)
    slopes = np.where(r > 0, kinks.high, kinks.low)

    # A kink is its present slope times r, plus width t: t ≥ 0 is how far r crosses to the other
    # side. So the optimum is the decrease itself, and a second step refines the first.
    # A block (A, B, b) says A d + B t ≤ b.
    minus_t, eye = -sparse.eye_array(count), np.diag(units)
    blocks = [
        (side[:, None] * rows, minus_t, np.abs(r)),
        (sparse.csr_array((count, dim)), minus_t, np.zeros(count)),
    ]
    for sign, wall in ((1.0, domain.upper), (-1.0, domain.lower)):
        if (finite := np.isfinite(wall) & walls).any():
            blocks.append((sign * eye[finite], None, sign * (wall - x)[finite]))
    cones = [clarabel.NonnegativeConeT(sum(len(block[2]) for block in blocks))]
    if isinstance(domain, Simplex):
        blocks.append((units[None], None, np.zeros(1)))
        cones.append(clarabel.ZeroConeT(1))
    elif isinstance(domain, Ball):
        blocks.append((np.vstack([np.zeros(dim), -eye]), None, np.r_[domain.radius, x]))
        cones.append(clarabel.SecondOrderConeT(dim + 1))

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = 1e-16, 1e-10, 1e-12
    P = sparse.block_diag([np.triu(H * np.outer(units, units)), sparse.csc_array((count, count))])
    A = sparse.block_array([[sparse.csr_array(a), b] for a, b, _ in blocks], format="csc")
    q, limits = np.r_[g * units + slopes @ rows, width], np.concatenate([b[2] for b in blocks])
    unit = np.abs(q).max() or 1.0  # some of its tolerances are absolute
    solution = clarabel.DefaultSolver(
        P.tocsc() / unit, q / unit, A, limits, cones, settings
    ).solve()
    if "Infeasible" in str(solution.status) or not np.isfinite(solution.x).all():
        return None
    slopes += side * np.clip(unit * np.array(solution.z[:count]), 0.0, width)
    return units * np.array(solution.x[:dim]), slopes
