"""Per-coordinate FTRL-Proximal (McMahan et al., "Ad Click Prediction", 2013, Algorithm 1)."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from ftrl._native.arrays import (
    Array,
    Flags,
    Ints,
    aligned_zeros,
    grown,
    with_outputs,
    with_spare_outputs,
)
from ftrl._native.compile import Step, inline, loop, row_loop
from ftrl._native.gathering import gather, rest, scatter
from ftrl._native.intrinsics import prefetch, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, Lanes, load, store
from ftrl._native.vectors import dot, softmax_into
from ftrl.io.batches import Group
from ftrl.learners.abilities import Holdings
from ftrl.learners.base import Batch, Loss, State, checked
from ftrl.learners.joining import joint_weight, overlap, padded_to
from ftrl.maths import scores
from ftrl.maths.formulas import clip, proximal_curvature, proximal_step, proximal_weight

Z, RHO, THETA = range(3)  # THETA is minus the summed gradients, for the regret certificate
# The certificate's sums over rows: their weights, then g*w, (rho' - rho)*w**2 and g**2/curvature'.
# Without l1 the bound needs only the first two, so the others are not kept.
WEIGHT, PLAYED, PULLS, STEPS = range(4)
Rates = tuple[float, float, float, float]  # alpha, beta, l1, l2
STEEPEST = 1e140  # a gradient is clipped here, so that its square stays finite
_AHEAD = 192
_W, _A, _SLOPES = range(2, 5)  # after Z and RHO, the rows of a kernel's room to work in


@inline
def weight_of(z: float, rho: float, rates: Rates) -> float:
    alpha, beta, l1, l2 = rates
    weight: float = proximal_weight(z, proximal_curvature(rho, alpha, beta, l2), l1)
    return weight


@inline
def _sum(terms: Array, length: int) -> float:
    """Four running sums in a fixed order: quick, and the same bits on every processor."""
    s0 = s1 = s2 = s3 = 0.0
    for i in range(0, length, 4):
        s0, s1 = s0 + terms[u(i)], s1 + terms[u(i + 1)]
        s2, s3 = s2 + terms[u(i + 2)], s3 + terms[u(i + 3)]
    return (s0 + s2) + (s1 + s3)


@inline
def _stepped(work: Array, j: int, g: Lanes, rates: Rates, sums: Array) -> tuple[Lanes, Lanes]:
    """Return the new ``z`` and ``rho``. Any terms of PULLS and STEPS replace ``w`` and ``a``."""
    (alpha, beta, _, l2), g = rates, clip(g, STEEPEST)
    rho, w = load(work, RHO, j), load(work, _W, j)
    new_z, new_rho = proximal_step(load(work, Z, j), rho, w, g, alpha)
    if len(sums) > PULLS:
        curvature = proximal_curvature(new_rho, alpha, beta, l2)
        store(work, _W, j, (new_rho - rho) * w * w)
        store(work, _A, j, g * g / (curvature + (curvature == 0.0)))
    return new_z, new_rho


@inline
def _add_terms(work: Array, vectors: int, sums: Array) -> None:
    if len(sums) > PULLS:
        sums[PULLS] += _sum(work[_W], vectors)
        sums[STEPS] += _sum(work[_A], vectors)


@row_loop
def _learn(
    batch: Any,
    state: Array,
    sums: Array,
    rates: Rates,
    loss: scores.ScoreLoss,
    work: Array,
    out: Array,
) -> None:
    starts, slots, _, values, labels, weights, offsets = batch
    for row in range(len(labels)):
        start, length = starts[row], starts[row + 1] - starts[row]
        own = slice(u(start), u(start + length))
        its_slots, its_values, vectors = slots[own], values[own], length + 7 & ~7
        later = u(min(start + _AHEAD, len(slots) - length))
        for i in range(length):
            at = 3 * signed(slots[later + u(i)])
            prefetch(state, at), prefetch(state, at + THETA)
        for j in range(0, length, LANES):
            z, rho = gather(state, its_slots, j, Z)
            w = weight_of(z, rho, rates)
            store(work, Z, j, z), store(work, RHO, j, rho), store(work, _W, j, w)
            store(work, _A, j, w * rest(its_values, j))
        linear = _sum(work[_A], vectors)
        out[row, 0] = score = offsets[row] + linear
        if math.isnan(labels[row]) or weights[row] == 0:
            continue
        slope = weights[row] * scores.slope(loss, score, labels[row])
        sums[WEIGHT] += weights[row]
        sums[PLAYED] += slope * linear
        for j in range(0, length, LANES):
            z, rho = _stepped(work, j, slope * rest(its_values, j), rates, sums)
            scatter(state, its_slots, j, Z, z, rho)
        for i in range(length):
            state[its_slots[i], THETA] -= slope * its_values[i]
        _add_terms(work, vectors, sums)


@loop
def _learn_classes(
    batch: Any,
    state: Array,
    sums: Array,
    rates: Rates,
    _: scores.ScoreLoss,
    work: Array,
    out: Array,
) -> None:
    starts, slots, _groups, values, labels, weights, _offsets = batch
    z, rho, w, a, slopes = work[Z], work[RHO], work[_W], work[_A], work[_SLOPES]
    classes = out.shape[1]
    for row in range(len(labels)):
        start, length, row_scores = starts[row], starts[row + 1] - starts[row], out[row]
        vectors = length * classes + 7 & ~7
        for i in range(length):  # as `_learn` does, with each feature's classes side by side
            if start + i + 8 < len(slots):
                prefetch(state, state.shape[1] * np.int64(slots[start + i + 8]))
            own, at = state[slots[start + i]], u(i * classes)
            for k in range(classes):
                z[at + u(k)], rho[at + u(k)] = own[3 * k + Z], own[3 * k + RHO]
        for i in range(vectors):
            w[i], a[i] = weight_of(z[i], rho[i], rates), 0.0
        for k in range(classes):
            row_scores[k] = 0.0
        for i in range(length):
            value, at = values[start + i], u(i * classes)
            for k in range(classes):
                row_scores[k] += value * w[at + u(k)]
        if math.isnan(labels[row]) or weights[row] == 0:
            continue
        softmax_into(slopes[:classes], 1.0, row_scores)
        slopes[int(labels[row])] -= 1.0
        sums[WEIGHT] += weights[row]
        sums[PLAYED] += weights[row] * dot(slopes[:classes], row_scores)
        for i in range(length):
            value, at = weights[row] * values[start + i], u(i * classes)
            for k in range(classes):
                a[at + u(k)] = value * slopes[k]
        for j in range(0, vectors, LANES):
            new_z, new_rho = _stepped(work, j, load(work, _A, j), rates, sums)
            store(work, Z, j, new_z), store(work, RHO, j, new_rho)
        _add_terms(work, vectors, sums)
        for i in range(length):
            own, at = state[slots[start + i]], u(i * classes)
            value = weights[row] * values[start + i]
            for k in range(classes):
                own[3 * k + Z], own[3 * k + RHO] = z[at + u(k)], rho[at + u(k)]
                own[3 * k + THETA] -= value * slopes[k]


@loop
def _fill_weights(state: Array, rates: Rates, out: Array) -> None:
    for slot in range(len(out)):
        for k in range(out.shape[1]):
            out[slot, k] = weight_of(state[slot, k, Z], state[slot, k, RHO], rates)


@loop
def _fill_squares(state: Array, rates: Rates, out: Array) -> None:
    for slot in range(len(out)):
        out[slot] = 0.0
        for k in range(state.shape[1]):
            out[slot] += weight_of(state[slot, k, Z], state[slot, k, RHO], rates) ** 2


@loop
def _close_up(state: Array, kept: Flags) -> None:
    to = 0
    for slot in range(len(kept)):
        for k in range(state.shape[1]):
            for i in range(3):
                figure, state[slot, k, i] = state[slot, k, i], 0.0
                state[u(to), k, i] = figure if kept[slot] else 0.0
        to += kept[slot]


class ProximalState(State):
    """For each slot and output: ``z``, and ``rho``, the root of the summed squared gradients."""

    own_count, adds_features = 0, False

    def __init__(self, rates: Rates, loss: Loss) -> None:
        self.rates, self.loss = rates, loss
        self.slots = 0  # in use
        self.state: Array = np.zeros((0, 1, 3))
        self.sums: Array = np.zeros(4 if rates[2] else 2)  # NaN if they do not describe one run

    def make_room(self, slots: int, groups: Sequence[Group], outputs: int) -> None:
        if outputs > self.outputs:
            self.state, self.outputs = with_outputs(self.state, self.slots, outputs), outputs
        self.state, self.slots = grown(self.state, slots), max(self.slots, slots)

    def bind(self, batch: Batch, out: Array, longest: int) -> Step:
        kernel = _learn_classes if self.loss.many_classes else _learn
        roomy = with_spare_outputs(self.state)
        state = roomy.reshape(len(roomy), 3 * roomy.shape[1])
        work = aligned_zeros(5, (longest + 15 & ~7) * self.outputs)
        return kernel, (tuple(batch), state, self.sums, self.rates, self.loss.code, work, out)

    def weights(self, owners: Ints) -> Array:
        out = np.empty(self.state[: len(owners)].shape[:2])
        _fill_weights(with_spare_outputs(self.state), self.rates, out)
        return out

    def set_weights(self, slots: Ints, weights: Array) -> None:
        """Move the regularizer's centre, so that these slots now have these weights."""
        alpha, beta, l1, l2 = self.rates
        curvature = proximal_curvature(self.state[slots, 0, RHO], alpha, beta, l2)
        self.state[slots, 0, Z] = -weights * (curvature + (curvature == 0)) - np.sign(weights) * l1
        self.sums[PULLS:STEPS] += alpha * curvature @ weights**2
        if not curvature.all():  # then the weights minimise nothing
            self.sums[:] = math.nan

    def keep_all_sums(self) -> None:
        """From now on, also keep the sums that are otherwise needed only under ``l1``."""
        self.sums = grown(self.sums, STEPS + 1)[: STEPS + 1]

    def allow(self, count: int) -> None:
        """It makes no features of its own."""

    def holdings(self, owners: Ints) -> Holdings:
        """Weights are judged as they would be without ``l1``, which holds the young at zero."""
        (alpha, beta, _, l2), rho = self.rates, self.state[: len(owners), :, RHO]
        squares = np.empty(len(rho))
        _fill_squares(with_spare_outputs(self.state), (alpha, beta, 0.0, l2), squares)
        evidence, parents = partial(np.einsum, "ij,ij->i", rho, rho), np.zeros((0, 2), np.int64)
        return Holdings(squares, evidence, owners, parents, np.flatnonzero(owners[:1] == 0))

    def keep(self, kept: Flags, slots: int) -> None:
        if not kept.all():
            _close_up(with_spare_outputs(self.state), kept)
            self.sums[:] = math.nan

    def saved(self, slots: int) -> dict[str, np.ndarray]:
        return {"state": self.state[:slots], "sums": self.sums}

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        self.state = checked(arrays, "state", slots, None, 3)
        self.sums = np.array(arrays["sums"], np.float64).reshape(len(self.sums))
        self.slots, self.outputs = self.state.shape[:2]

    def reorder(self, order: Ints) -> None:
        self.state = np.ascontiguousarray(self.state[:, order])

    def merge(self, other: Self, slots: Ints, groups: Ints) -> None:
        self.rejoin(other, ProximalState(self.rates, self.loss), slots, groups, groups)

    def rejoin(
        self, other: Self, base: "ProximalState", slots: Ints, groups: Ints, owners: Ints
    ) -> None:
        """Join the weights. Adding ``z`` alone would overshoot, as ``rho`` adds in squares."""
        alpha, beta, _, l2 = self.rates
        met, places = np.unique(slots, return_inverse=True)  # no other slot changes
        state, common = self.state[met], base.state[met[met < len(base.state)]]
        z0, rho0 = (padded_to(common[..., i], state.shape[:2]) for i in (Z, RHO))
        theirs = np.zeros(state.shape[:2])
        np.add.at(state[..., Z], places, other.state[: len(slots), :, Z])
        np.add.at(theirs, places, other.state[: len(slots), :, RHO] ** 2)
        our_gain, their_gain = (np.maximum(s - rho0**2, 0) for s in (state[..., RHO] ** 2, theirs))
        rho = np.sqrt(rho0**2 + our_gain + their_gain)
        before, here, there, after = (
            proximal_curvature(r, alpha, beta, l2)
            for r in (rho0, state[..., RHO], np.sqrt(theirs), rho)
        )
        # Squared gradients measure curvature only for classes; otherwise any overlap counts.
        averaging = overlap(our_gain, their_gain, before * self.loss.classifies)
        start, summed = -z0 / (before + 1e-300), here + there
        weights = joint_weight(start, state[..., Z], summed, summed - before, averaging)
        self.state[met, :, Z], self.state[met, :, RHO] = -weights * after, rho
        self.sums[:] = math.nan
