"""From a row's features to its scores, as `ftrl.learners.parts` describes them."""

from collections.abc import Mapping
from itertools import combinations_with_replacement, product

import numpy as np

from ftrl._native.arrays import Array
from ftrl.learners.parts import Binning, Muting, Pairs, Products, Ramps, ScoreParts
from ftrl.model.onnx.features import Features, Reading, joined, paired
from ftrl.model.onnx.graph import Steps, Tensor, stepped
from ftrl.model.onnx.lexicon import NotExportable
from ftrl.model.onnx.trees import sum_of_trees


def scores_of(parts: ScoreParts, reading: Reading) -> Tensor:
    """Return the (rows, outputs) scores, less any offset."""
    prepared = _prepared(parts, reading)
    scores = _weighted_sum(parts.weights, prepared.slots, prepared.values)
    if reading.lexicon.has_intercept:
        scores += parts.weights[0]
    if len(parts.pairs.parents):
        scores += _crossed(parts.pairs, prepared)
    if correction := parts.correction:
        scores = scores * correction.linear_share + correction.constant
        if correction.trees:
            scores += sum_of_trees(correction.trees, reading)
        if correction.products:
            first = np.eye(1, len(correction.constant))
            scores += _product(correction.products, reading.features) * first
    return scores


def _weighted_sum(weights: Array, slots: Tensor, values: Tensor) -> Tensor:
    """Return (rows, outputs) sums. The slot just past the weights counts for nothing."""
    table = np.vstack([weights, np.zeros(weights.shape[1])])
    return (slots.into(table) * values.expanded(2)).sum(1)


def _prepared(parts: ScoreParts, reading: Reading) -> Features:
    """Return the features as the linear part sees them."""
    raw = reading.features
    binned, muted = (
        np.isin(raw.groups, list(parts.binnings)),
        np.isin(raw.groups, list(parts.mutings)),
    )
    ramped = np.isin(raw.fixed, parts.ramps.slots)
    found = [raw.part(np.flatnonzero(~(binned | muted | ramped)))]
    if binned.any():
        found.append(_binned(parts.binnings, raw.part(np.flatnonzero(binned)), reading))
    if muted.any():
        found.append(_muted(parts.mutings, raw.part(np.flatnonzero(muted)), raw))
    if ramped.any():
        found.append(_ramped(parts.ramps, raw.part(np.flatnonzero(ramped)), reading))
    return joined([each for each in found if len(each.groups)])


def _binned(binnings: Mapping[int, Binning], raw: Features, reading: Reading) -> Features:
    own = [binnings[group] for group in raw.groups.tolist()]
    for slot, binning in zip(raw.fixed.tolist(), own, strict=True):
        reading.note(slot, binning.cuts[1:])
    found = stepped(raw.values, [Steps(*binning) for binning in own])
    slots = raw.values.equals(0.0).where(raw.slots, found)
    return Features(slots, slots.filled(np.ones(len(own))), raw.groups, np.full(len(own), -1))


def _muted(mutings: Mapping[int, Muting], features: Features, raw: Features) -> Features:
    sources, levels = map(
        np.array, zip(*map(mutings.__getitem__, features.groups.tolist()), strict=True)
    )
    x = raw.values.columns((raw.groups == sources[:, None]).argmax(axis=1))
    return features._replace(values=_is_either(x, levels).where(0.0, features.values))


def _ramped(every: Ramps, raw: Features, reading: Reading) -> Features:
    x, places = raw.values, every.slots.searchsorted(raw.fixed)
    ramps = Ramps._make(array[places] for array in every)
    for slot, edges in zip(
        raw.fixed.tolist(), np.c_[ramps.lows, ramps.highs, ramps.codes], strict=True
    ):
        reading.note(slot, edges)
    missing = x.equals(0.0).op("Or", _is_either(x, ramps.codes))
    standard = (x.clip(ramps.lows, ramps.highs) - ramps.centres) * ramps.slopes
    return raw._replace(values=missing.where(0.0, standard))


def _is_either(x: Tensor, values: Array) -> Tensor:
    """Return whether each value of a matrix is one of the two ``values`` of its column."""
    return x.equals(values[:, 0]).op("Or", x.equals(values[:, 1]))


def _crossed(pairs: Pairs, prepared: Features) -> Tensor:
    places = list[tuple[int, int]]()
    for left, right in pairs.groups.tolist():
        ours, theirs = (np.flatnonzero(prepared.groups == group) for group in (left, right))
        if max(len(ours), len(theirs)) > pairs.widest:
            raise NotExportable(
                f"it crosses more than {pairs.widest} linear columns. Train with --cross none"
            )
        places += combinations_with_replacement(ours, 2) if left == right else product(ours, theirs)
    own, listed = np.arange(len(pairs.weights)), np.array(places, np.int64).reshape(-1, 2)
    return _weighted_sum(pairs.weights, *paired(prepared, listed, pairs.parents, own, len(own)))


def _product(products: Products, raw: Features) -> Tensor:
    own, sides = np.arange(len(products.slots)), []
    for group, vectors in zip(products.groups.tolist(), products.vectors, strict=True):
        places = np.flatnonzero(raw.groups == group)[-1:]
        slots = raw.slots.columns(places) if len(places) else raw.slots.columns([0]) * 0 - 1
        sides.append(slots.looked_up(products.slots, own, len(own)).into(vectors))
    return (sides[0] * sides[1]).sum(2)
