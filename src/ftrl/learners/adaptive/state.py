"""The adaptive learner's state: values are put in standard units, and then learned."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import Step
from ftrl.io.batches import UNGROUPED, Group
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.engine import Engine, Prior
from ftrl.learners.adaptive.loop import run
from ftrl.learners.adaptive.rejoining import count_once, unpool
from ftrl.learners.adaptive.scaling import MODE, Scaler
from ftrl.learners.base import Batch, Loss, State, Terms

_PRIORS = {
    "intercept": Prior(0.3, follows=1.0),
    "amount": Prior(40.0, drift=6e-6, follows=0.5),
    "exact": Prior(60.0, live_factor=0.3),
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

    def __init__(self, loss: Loss, ahead: float, sparsity: float) -> None:
        self.scaler, self.engine = Scaler(), Engine(loss, ahead, sparsity)

    def make_room(self, slots: int, groups: Sequence[Group], outputs: int) -> None:
        if new := groups[len(self.scaler.by_group) :]:
            self.engine.add_groups([prior_of(group) for group in new])
        self.scaler.make_room(slots, groups)
        self.engine.make_room(slots, outputs)
        self.outputs = len(self.engine.totals)

    def learn(self, batch: Batch) -> Array:
        out = np.empty((batch.rows, self.outputs))
        self.engine.driver.run(
            *self._arguments(batch, out, batch.longest, self.scaler.changes(batch))
        )
        return out

    def bind(self, batch: Batch, out: Array, longest: int) -> Step:
        return run, self._arguments(batch, out, longest, True)

    def _arguments(self, batch: Batch, out: Array, longest: int, scale: bool) -> tuple[Any, ...]:
        scaling = *self.scaler.moments(), np.empty(len(batch.values) * scale)
        return (*self.engine.arguments(batch, out, longest), scaling)

    def repeat(self, times: int, rows: int) -> None:
        self.engine.repeat(times, rows)

    def weights(self, owners: Ints) -> Array:
        """Return weights for raw values. They give the score of a row within the learned ranges."""
        return self.in_raw_units(self.engine.weights(owners, has_intercept(owners)), owners)

    @property
    def is_linear(self) -> bool:
        return not (self.scaler.by_group[:, MODE].any() or self.crossed_count)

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
        """Add another state's evidence, taking its standard units to be close to these."""
        self.scaler.merge(other.scaler, slots, groups)
        self.engine.merge(other.engine, slots, groups)

    def rejoin(self, other: Self, base: Self, slots: Ints, groups: Ints, owners: Ints) -> None:
        our_H = self.engine.features[: len(owners), :, at.H].copy()
        self.merge(other, slots, groups)
        count_once(self.engine, base.engine, our_H, owners)
        unpool(self.scaler.by_group, base.scaler.by_group)
        unpool(self.scaler.by_slot, base.scaler.by_slot)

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
