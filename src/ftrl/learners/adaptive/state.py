"""The adaptive learner's state: values are put in standard units, and then learned."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import Step
from ftrl.io.batches import UNGROUPED, Group
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.amounts import MODE
from ftrl.learners.adaptive.converting import converted
from ftrl.learners.adaptive.engine import Engine, Prior
from ftrl.learners.adaptive.loop import scale_and_run
from ftrl.learners.adaptive.rejoining import count_once
from ftrl.learners.adaptive.scaling import Scaler
from ftrl.learners.base import NO_FLOOR, Batch, Loss, State, Terms

_PRIORS = {
    "intercept": Prior(0.3, follows=1.0),
    "amount": Prior(40.0, drift=6e-6, follows=0.5),
    "exact": Prior(60.0, live_factor=0.3),
    "fine": Prior(25.0),
    "coarse": Prior(25.0),
    "bin": Prior(25.0),
    "words": Prior(2.0, least=0.35),  # any weaker, and a row's new words explain all of it
}
_CATEGORY = Prior(2.5, live_factor=7.0)
_MATRIX = Prior(2.0, least=0.35)
_CROSS = Prior(40.0)


def prior_of(group: Group) -> Prior:
    """Return where a group's mechanism starts. It depends on the kind of group alone."""
    if group == UNGROUPED:
        return _MATRIX
    return _CROSS if group.crossed else _PRIORS.get(group.view.rstrip("0123456789"), _CATEGORY)


def has_intercept(owners: Ints) -> bool:
    return len(owners) > 0 and owners[0] == 0


class AdaptiveState(State):
    """What `ftrl.Adaptive` has learned."""

    def __init__(self, loss: Loss, ahead: float, sparsity: float, tames: bool = True) -> None:
        self.scaler, self.engine = Scaler(), Engine(loss, ahead, sparsity)
        self.engine.shared[at.TAMES] = tames
        if not tames or loss.classifies or loss.name == "poisson":
            self.floor[0] = NO_FLOOR

    def make_room(self, slots: int, groups: Sequence[Group], outputs: int) -> None:
        if new := groups[len(self.scaler.by_group) :]:
            self.engine.add_groups([prior_of(group) for group in new])
        self.scaler.make_room(slots, groups)
        self.engine.make_room(slots, outputs)
        self.outputs = len(self.engine.totals)

    def learn(self, batch: Batch) -> Array:
        out = np.empty((batch.rows, self.outputs))
        changes = self.scaler.changes(batch)
        scaled = self.scaler.scaled(batch, self.engine.shared) if changes else batch
        self.engine.driver.run(*self._arguments(scaled, out, batch.longest))
        return out

    def bind(self, batch: Batch, out: Array, longest: int) -> Step:
        scaling, scaled = self.scaler.scaling(batch, len(batch.values))
        return scale_and_run, (tuple(batch), scaling, self._arguments(scaled, out, longest))

    def _arguments(self, scaled: Batch, out: Array, longest: int) -> tuple[Any, ...]:
        return (*self.engine.arguments(scaled, out, longest), self.scaler.moves)

    def repeat(self, times: int, rows: int) -> None:
        self.engine.repeat(times, rows)

    def weights(self, owners: Ints) -> Array:
        """Return weights for raw values. They give the score of a row within the learned ranges."""
        return self.in_raw_units(self.engine.weights(owners, has_intercept(owners)), owners)

    @property
    def is_linear(self) -> bool:
        return not (
            self.scaler.by_group[:, MODE].any() or len(self.scaler.bins.cuts) or self.crossed_count
        )

    def terms(self, owners: Ints) -> Terms:
        return Terms(owners, self.engine.weights(owners, has_intercept(owners)))

    def term_rows(self, batch: Batch) -> Batch:
        changes = self.scaler.changes(batch)
        return self.scaler.scaled(batch, self.engine.shared) if changes else batch

    def for_scoring(self) -> Self:
        other = copy.copy(self)
        other.scaler, other.engine = copy.copy(self.scaler), copy.copy(self.engine)
        return other

    def in_raw_units(self, weights: Array, owners: Ints) -> Array:
        centres, slopes = self.scaler.frames(owners, self.engine.rows, has_intercept(owners))
        weights *= slopes[:, None]
        weights[:1] -= centres @ weights
        return weights

    def describe_groups(self, groups: Sequence[Group]) -> dict[str, Array]:
        return self.engine.figures()

    def merge(self, other: Self, slots: Ints, groups: Ints) -> None:
        self.engine, theirs = self._pool_scalers(other, None, slots, groups)
        self.engine.merge(theirs, slots, groups)

    def rejoin(self, other: Self, base: Self, slots: Ints, groups: Ints, owners: Ints) -> None:
        self.engine, theirs = self._pool_scalers(other, base.scaler, slots, groups)
        our_H = self.engine.features[: len(owners), :, at.H].copy()
        self.engine.merge(theirs, slots, groups)
        count_once(self.engine, converted(base.engine, base.scaler, self.scaler), our_H, owners)

    def _pool_scalers(
        self, other: Self, base: Scaler | None, slots: Ints, groups: Ints
    ) -> tuple[Engine, Engine]:
        """Take bins and units that suit both states, and return both engines in them."""
        before = copy.copy(self.scaler)
        self.scaler.merge(other.scaler, slots, groups, base)
        ours = converted(self.engine, before, self.scaler)
        return ours, converted(other.engine, other.scaler, self.scaler, groups)

    @property
    def spare_slots(self) -> int:
        return self.scaler.bins.spare

    def bin_ranges(self, group: int) -> Mapping[int, str]:
        return self.scaler.bins.ranges(group)

    @property
    def floor(self) -> Array:
        return self.engine.shared[at.FLOOR : at.FLOOR + 1]

    def reorder(self, order: Ints) -> None:
        engine = self.engine
        engine.features, engine.tallies = (
            a.take(order, 1) for a in (engine.features, engine.tallies)
        )
        engine.totals = engine.totals[order]

    def saved(self, slots: int) -> dict[str, np.ndarray]:
        return self.engine.saved(slots) | self.scaler.saved(slots)

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        groups = min(groups, len(arrays["amounts"]))  # the rest had no rows, and start afresh
        self.engine.restore(arrays, slots, groups)
        self.scaler.restore(arrays, slots, groups)
        self.outputs = len(self.engine.totals)
