"""Joining two adaptive learners that went on from the same one; see `ftrl.learners.joining`."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.engine import Engine
from ftrl.learners.adaptive.tuning import MOST_STRENGTH
from ftrl.learners.joining import joint_weight, overlap, padded_to

FURTHEST_STRETCH = 0.3  # in ln λ


def count_once(engine: Engine, base: Engine, our_H: Array, owners: Ints) -> None:
    """Correct a merge of two engines that both held ``base``. ``our_H`` is from before it."""
    _stretch_strengths(engine, base)

    features = engine.features[: len(owners)]
    z0, H0 = (padded_to(base.features[..., i], our_H.shape) for i in (at.Z, at.H))
    both_H = features[..., at.H].copy()
    strength = (engine.groups[:, at.STRENGTH] * engine.shared[at.COMMON])[owners, None]
    H = np.maximum(both_H - H0, both_H / 2)  # both may have forgotten some of the base
    before, joint = strength + H0, strength + H
    averaging = overlap(np.abs(our_H - H0), np.abs(both_H - our_H - H0), before)
    weights = joint_weight(
        -z0 / before, features[..., at.Z], both_H + 2 * strength, joint, averaging
    )
    features[..., at.Z], features[..., at.H] = -weights * joint, H
    if engine.live:
        features[..., at.DOT_Z : at.DOT_H + 1] /= 2
    else:
        features[..., at.STALE_Z], features[..., at.STALE_H] = features[..., at.Z], H

    rows = engine.rows - base.rows
    engine.shared[[at.ROWS, at.EPOCH_START, at.EPOCH_END]] = rows, rows, rows + 1


def _stretch_strengths(engine: Engine, base: Engine) -> None:
    """Lengthen the mean move in ln λ: AdaGrad goes √2 times as far on twice the rows."""
    groups, common = engine.groups[: len(base.groups)], engine.shared[at.COMMON]
    before = base.groups[:, at.STRENGTH] * base.shared[at.COMMON]
    further = (np.sqrt(2) - 1) * np.log(groups[:, at.STRENGTH] * common / before)
    moved = groups[:, at.STRENGTH] * np.exp(np.clip(further, -FURTHEST_STRETCH, FURTHEST_STRETCH))
    groups[:, at.STRENGTH] = np.clip(moved, groups[:, at.LEAST] / common, MOST_STRENGTH)
