"""Before two learners' evidence is added up, it is put in the same bins and the same units."""

import copy
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.learners.adaptive import amounts
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.binning import FINER, VALUES
from ftrl.learners.adaptive.bins import Bins
from ftrl.learners.adaptive.engine import Engine
from ftrl.learners.adaptive.scaling import Scaler


def converted(engine: Engine, old: Scaler, new: Scaler, groups: Ints | None = None) -> Engine:
    """Return an engine that scores with ``new`` about as this one does with ``old``.

    ``groups`` has each group's number in ``new``, if that differs. The slots stay this engine's.
    """
    own = np.flatnonzero(old.by_group[:, amounts.SLOT])
    if not (len(own) or len(old.bins.cuts)):
        return engine
    groups = np.arange(len(old.by_group)) if groups is None else groups
    engine = copy.copy(engine)
    engine.features = engine.features[: engine.slots].copy()
    _convert_bins(engine, old.bins, new.bins, groups)
    _convert_amounts(engine, own, old.by_group[own], new.by_group[groups[own]])
    return engine


def _weights(engine: Engine, group: Any, slots: Ints) -> tuple[Array, Array]:
    """Return the weights of some slots in one group, or in a group each, and their precisions."""
    strengths = engine.groups[group, at.STRENGTH] * engine.shared[at.COMMON]
    precisions = np.reshape(strengths, (-1, 1)) + engine.features[slots, :, at.H]
    return -engine.features[slots, :, at.Z] / precisions, precisions


def _convert_bins(engine: Engine, old: Bins, new: Bins, groups: Ints) -> None:
    """Spread each bin's evidence over the new bins that it overlaps."""
    features, steps = engine.features, {}
    for group, before in old.learned():
        after = new.partition(groups[group])._replace(first=before.first)
        if np.array_equal(before.cuts, after.cuts) and np.array_equal(before.places, after.places):
            continue
        weights, evidence = _weights(engine, group, before.slots)[0], features[before.slots]
        features[before.slots] = 0.0
        features[after.slots] = np.tensordot(before.shares_in(after.cuts), evidence, (0, 0))
        steps[group] = before.cuts, weights, after.cuts, _weights(engine, group, after.slots)[0]
    # Fine bins had made up for the steps between coarse ones. They must do so where those now are.
    for group, (old_cuts, old_weights, cuts, weights) in steps.items():
        if old.views[finer := int(old.views[group, FINER]), VALUES]:
            fine = new.partition(groups[finer])._replace(first=old.partition(finer).first)
            lost = fine.shares_in(old_cuts) @ old_weights - fine.shares_in(cuts) @ weights
            features[fine.slots, :, at.Z] -= lost * _weights(engine, finer, fine.slots)[1]


def _convert_amounts(engine: Engine, groups: Ints, old: Array, new: Array) -> None:
    (old_centres, old_slopes), (centres, slopes) = amounts.frames(old), amounts.frames(new)
    slots, features = old[:, amounts.SLOT].astype(np.int64), engine.features
    weights = _weights(engine, groups, slots)[0]
    features[0, :, at.Z] -= features[0, :, at.H] * ((centres - old_centres) * old_slopes @ weights)
    factors = np.divide(slopes, old_slopes, out=np.ones(len(slots)), where=slopes * old_slopes != 0)
    features[slots, :, at.Z :: 2] *= factors[:, None, None]
    features[slots, :, at.H :: 2] *= factors[:, None, None] ** 2
