"""Judging the parts of a score on rows that none of them had learned, and mixing them."""

import math
from itertools import combinations

import numpy as np

from ftrl._native.arrays import Array
from ftrl.learners.adaptive.second_look.targets import Targets
from ftrl.learners.adaptive.working import is_number

LEAST_GAIN = 0.001  # of the loss
LEAST_EVIDENCE = 0.5  # nats
BLOCKS, BEYOND_CHANCE = 16, 3.0  # rows in random order pass this about once in 20,000 runs
DRIFT_SHARE = 1 / 3  # of the score, for the linear part's rivals, where rows drift
TREND = 10.0  # a rival that loses so many times as much has missed a trend, which will go on
UNSEEN_LOSS = 3.0  # nats. A few rows whose classes are all right do not rule out a bad mistake
# The parts of a score. The first three are rivals, whose shares add up to about 1.
LINEAR, TREES, EFFECTS, INTERACTION = range(4)


def _evidence(losses: Array) -> float:
    """Return the factor from a relative fall in these rows' loss to a gain in log-likelihood.

    Rare events and heavy tails put most of the loss in a few rows, so the same fall proves less.
    """
    return float(1.5 / max(np.square(losses / (losses.sum() + 1e-300)).sum(), 1 / len(losses)))


def adds_to(tested: Targets, linear: Array, part: Array, nats: float) -> bool:
    """Return whether some of ``part`` would improve on the ``linear`` scores, however rescaled.

    One Newton step estimates the gain, which must be worth so many ``nats``.
    """
    slopes, curvatures = (each.ravel() for each in tested.derivatives(linear))
    known = np.c_[np.ones(linear.size), (linear - linear.mean(axis=0)).ravel()]
    root, own = np.sqrt(curvatures), (part - part.mean(axis=0)).ravel()
    scales = np.abs(known).max(axis=0) + 1e-300
    new = own - known / scales @ np.linalg.lstsq(known / scales * root[:, None], own * root)[0]
    gain = min(slopes @ new, 0.0) ** 2 / (2 * curvatures @ new**2 + 1e-300)
    losses = tested.losses(linear)
    return bool(gain > losses.sum() * max(LEAST_GAIN / 2, nats / _evidence(losses)))


def _mix(tested: Targets, parts: Array, rest: Array, evidence: float) -> tuple[Array, float]:
    """Return the shares of ``parts`` that score best, and their loss. Unused parts are zeros.

    On few rows the shares stay near an even mix.
    """
    used, axes = np.array([True, *(part.any() for part in parts[1:])]), np.eye(len(parts))
    are_rivals = used & (np.arange(len(parts)) < INTERACTION)
    shares = start = np.where(are_rivals, 1 / are_rivals.sum(), 1.0 * used)
    swaps = [a - b for a, b in combinations(axes[are_rivals], 2)]
    moves = np.array([*swaps, start * are_rivals, *axes[used & ~are_rivals]])

    unseen = 1e-300 if is_number(tested.kind[0]) else UNSEEN_LOSS

    def cost(shares: Array) -> tuple[float, float]:
        loss = tested.loss(rest + np.tensordot(shares, parts, 1))
        prior = 10 * (shares[are_rivals].sum() - 1) ** 2 + 2 * ((shares - start) ** 2).sum()
        return evidence * math.log(loss + unseen) + prior, loss

    best = cost(shares)
    for step in 0.5 ** np.arange(2, 8):
        for _ in range(4):
            tries = np.maximum(shares + step * np.r_[moves, -moves], 0.0)
            found, which = min((cost(each), i) for i, each in enumerate(tries))
            if found >= best:
                break
            best, shares = found, tries[which]
    return shares, best[1]


def _drift(tested: Targets, frozen: Array) -> bool:
    """Return whether the errors of a frozen model come in runs, far beyond chance."""
    slopes, _ = tested.derivatives(frozen)
    slopes -= slopes.mean(axis=0)  # a bias is not drift
    runs = sum(np.square(block.sum(axis=0)).sum() for block in np.array_split(slopes, BLOCKS))
    return bool(runs > BEYOND_CHANCE * np.square(slopes).sum())


def best_shares(tested: Targets, parts: Array, rest: Array, must_pair: bool) -> Array:
    """Admit the trees and then the factors, each if it clearly lowers the loss."""
    shares, losses = np.eye(len(parts))[LINEAR], tested.losses(rest + parts[LINEAR])
    best, evidence = losses.sum() + 1e-300, _evidence(losses)
    for new in [TREES], [EFFECTS, INTERACTION]:
        if parts[new].any():
            admitted = (shares > 0) | np.isin(np.arange(len(parts)), [LINEAR, *new])
            mixed, loss = _mix(tested, parts * admitted[:, None, None], rest, evidence)
            helps = 1 - loss / best > max(LEAST_GAIN, LEAST_EVIDENCE / evidence)
            if helps or (must_pair and INTERACTION in new):
                best, shares = loss + 1e-300, mixed
    rival = rest + parts[TREES if shares[TREES] else EFFECTS]
    if shares[TREES:].any() and tested.loss(rival) < TREND * losses.sum() and _drift(tested, rival):
        # The linear part followed the drift row by row, which it will not do once it is frozen.
        # So its scores flatter it, and the best shares here say little about later rows.
        others = shares[TREES:INTERACTION].sum()
        share = others / (others + shares[LINEAR]) if others > shares[LINEAR] else DRIFT_SHARE
        shares[TREES:INTERACTION] *= share / (others or 1.0)
        shares[LINEAR] = 1 - shares[TREES:INTERACTION].sum()
    return np.asarray(shares)
