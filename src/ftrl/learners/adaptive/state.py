"""The adaptive learner's state, and the path of a row: scale, cross, learn, and correct."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import Step, linkable
from ftrl.io.batches import Group
from ftrl.learners.abilities import Holdings
from ftrl.learners.adaptive import evicting, frozen
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.amounts import MODE
from ftrl.learners.adaptive.crosses import pairs
from ftrl.learners.adaptive.crosses.review import FIRST_REVIEW, Review, next_review
from ftrl.learners.adaptive.crosses.store import NEVER, Crosses
from ftrl.learners.adaptive.engine import Engine
from ftrl.learners.adaptive.loop import run
from ftrl.learners.adaptive.merging import Parts, merged
from ftrl.learners.adaptive.priors import prior_of
from ftrl.learners.adaptive.ranges import usual_ranges
from ftrl.learners.adaptive.scaling import Scaler, prepare
from ftrl.learners.adaptive.second_look.additions import Additions, correct
from ftrl.learners.adaptive.second_look.choosing import (
    LEAST_ROWS,
    MANY_ROWS,
    FirstLook,
    HeldOut,
    second_look,
)
from ftrl.learners.adaptive.second_look.window import Window
from ftrl.learners.adaptive.working import is_number
from ftrl.learners.base import NO_FLOOR, Batch, Crossed, Loss, State, Terms
from ftrl.learners.parts import Pairs, ScoreParts
from ftrl.learners.pool import joined
from ftrl.learners.renumbering import renumbering

MINOR_SHARE = 0.3  # of the score. A linear part with less is not worth a second pass
STEADY = 0.95  # a learner that has had to shrink its scores further is on rows that drift


class Setup(NamedTuple):
    """The options, as the state takes them."""

    ahead: float
    sparsity: float
    edition: int
    crossing: bool


def has_intercept(owners: Ints) -> bool:
    return len(owners) > 0 and owners[0] == 0


@linkable
def _one_row(raw: Batch, steps: Any, arguments: Any, review: int, upkeep: Array) -> None:
    """Do what `AdaptiveState.learn` does, in buffers that are made once."""
    scaling, scaled, pairing, additions, room = steps
    state, loss, ahead, sparsity, crossed, scratch, out, moves = arguments
    prepare(raw[:], scaling, state[4], moves)
    pairs.cross_rows(scaled, pairing, crossed[:4])
    run(state, loss, ahead, sparsity, crossed, scratch, out, moves)
    correct(additions, loss, raw, room, out)
    is_full = pairing.tally[pairs.SIZE] + len(pairing.wanted) > pairing.tally[pairs.ROOM]
    upkeep[0] = is_full or state[4][at.ROWS] >= review


class AdaptiveState(State):
    """What `ftrl.Adaptive` has learned: a linear part with its crosses, and any additions."""

    def __init__(self, loss: Loss, setup: Setup) -> None:
        self.scaler, self.engine = Scaler(), Engine(loss, setup.ahead, setup.sparsity)
        self.crosses = Crosses(FIRST_REVIEW if setup.crossing else NEVER)
        self.additions, self.upkeep = Additions.none(), np.zeros(1)
        self.window: Window | None = None  # while a second look is to come
        self._edition, self._groups = setup.edition, list[Group]()
        self.engine.shared[at.TAMES] = setup.edition > 1
        if setup.edition == 1 or loss.classifies or loss.name == "poisson":
            self.floor[0] = NO_FLOOR

    def make_room(self, slots: int, groups: Sequence[Group], outputs: int) -> None:
        if new := groups[len(self.scaler.by_group) :]:
            self.crosses.add_groups(self.engine, [prior_of(group, self._edition) for group in new])
        self._groups += groups[len(self._groups) :]
        self.scaler.make_room(slots, groups)
        self._review_if_due()
        self.crosses.make_room(self.engine, slots, outputs)
        self.outputs, self.upkeep[0] = len(self.engine.totals), 0.0

    def _review_if_due(self) -> None:
        crosses, engine = self.crosses, self.engine
        if engine.rows >= crosses.next_review:
            crosses.next_review = next_review(engine.rows)
            if not engine.shared[at.REPEATS]:  # rows that were learned before can test nothing
                Review(crosses, engine, self.scaler, self._edition).choose(self._groups)
                crosses.make_room(engine, 0, self.outputs)

    def learn(self, batch: Batch) -> Array:
        out = self._linear_scores(batch)
        if self.window and not self.engine.shared[at.REPEATS]:
            self.window.add(batch, out)
        return self._corrected(batch, out)

    def score(self, batch: Batch) -> Array:
        batch = batch.unlabelled()
        return self._corrected(batch, self._linear_scores(batch))

    def _linear_scores(self, batch: Batch) -> Array:
        engine, out, row = self.engine, np.empty((batch.rows, self.outputs)), 0
        while row < batch.rows:
            stop = batch.rows
            if engine.rows + stop - row >= self.crosses.next_review:
                learned = engine.rows + np.cumsum(batch.part(row, stop).learned)
                stop = min(row + int(learned.searchsorted(self.crosses.next_review)) + 1, stop)
            scaled = self._scaled(batch.part(row, stop), briefly=True)
            for part in self.crosses.crossed(engine, scaled):
                scores, row = out[row : row + part.rows], row + part.rows
                engine.driver.run(*engine.arguments(part, scores, part.longest), self.scaler.moves)
            self._review_if_due()
        return out

    def _scaled(self, batch: Batch, briefly: bool = False) -> Batch:
        scaler = self.scaler
        return scaler.scaled(batch, self.engine.shared, briefly) if scaler.changes(batch) else batch

    def _corrected(self, batch: Batch, scores: Array) -> Array:
        if self.additions.exist:
            room = self.additions.room(self.outputs)
            correct(self.additions, self.engine.loss, batch, room, scores)
        return scores

    def bind(self, batch: Batch, out: Array, longest: int) -> Step:
        scaling, scaled = self.scaler.scaling(batch, len(batch.values))
        longest += self.crosses.widest
        crossed = self.crosses.room_for(batch, len(batch.values) + batch.rows * self.crosses.widest)
        room = self.additions.room(self.outputs)
        steps = scaling, tuple(scaled), self.crosses.pairing(), self.additions, room
        arguments = *self.engine.arguments(crossed, out, longest), self.scaler.moves
        return _one_row, (batch, steps, arguments, self.crosses.next_review, self.upkeep)

    def repeat(self, times: int, rows: int) -> None:
        self.engine.repeat(times, rows)

    def watch(self) -> None:
        self.window = self.window or Window()

    def recall(self, batch: Batch) -> None:
        if self.window and not self.window.is_whole:
            self.window.add_rows(batch)

    def first_look(self, pair: tuple[str, ...] = ()) -> FirstLook:
        engine = self.engine
        helps, kink = engine.figures()["help"][: len(self._groups)], engine.shared[at.KINK]

        usual = engine.label_range() if is_number(engine.loss[0]) else (-np.inf, np.inf)
        labels = engine.loss, float(kink), usual, self.outputs
        return FirstLook(*labels, self._groups, helps, pair)

    def look_again(self, pair: tuple[str, ...]) -> HeldOut | None:
        if not self.window:
            return None
        self.additions, held_out = second_look(self.first_look(pair), self.window)
        if self._gains_from_another_pass(self.window):
            rows = self.window.last_rows(self.window.rows)
            self.engine.driver.again()
            self.repeat(1, rows.rows)
            self._linear_scores(rows)
            self.repeat(0, 0)
        return held_out

    def _gains_from_another_pass(self, window: Window) -> bool:
        """Rare words are learned by heart in a second pass, and drift is learned backwards."""
        rows = self.engine.rows
        return (
            LEAST_ROWS <= rows == window.rows == window.fitting(self.outputs) <= MANY_ROWS
            and window.is_intact
            and self.additions.linear_share > MINOR_SHARE
            and self.engine.shared[at.CONFIDENCE] > STEADY
            and all(group.view != "words" for group in self._groups)
        )

    def stop_watching(self) -> None:
        self.window = None

    def settle(self) -> None:
        self.crosses.next_review = NEVER

    def unsettle(self, base: Self) -> None:
        self.crosses.next_review = base.crosses.next_review
        self._review_if_due()

    def weights(self, owners: Ints) -> Array:
        """Return the linear part's weights for raw values within the learned ranges."""
        weights = self.engine.weights(owners, has_intercept(owners))
        centres, slopes = self.scaler.frames(owners, self.engine.rows, has_intercept(owners))
        weights *= slopes[:, None]
        weights[:1] -= centres @ weights
        return weights

    def score_parts(self, owners: Ints) -> ScoreParts:
        scaler, centred = self.scaler, has_intercept(owners)
        return ScoreParts(
            self.engine.weights(owners, centred),
            frozen.binnings(scaler.bins, owners),
            frozen.mutings(scaler.bins),
            frozen.ramps(scaler, self.engine.shared, owners, centred),
            Pairs(*self.crossed()[:3], pairs.MOST_IN_A_GROUP),
            frozen.correction(self.additions, self.outputs),
        )

    def usual_ranges(self) -> Array:
        return usual_ranges(self.scaler)

    @property
    def is_linear(self) -> bool:
        is_scaled = self.scaler.by_group[:, MODE].any() or len(self.scaler.bins.cuts)
        return not (is_scaled or self.crossed_count or self.additions.exist)

    @property
    def crossed_count(self) -> int:
        return self.crosses.size

    def crossed(self) -> Crossed:
        crosses, engine = self.crosses, self.engine
        groups, used = crosses.first_group + crosses.active, crosses.pairs[crosses.active]
        figures = {name: values[groups] for name, values in engine.figures().items()}
        weights = engine.decisions(crosses.first_group + crosses.owners, crosses.slots)
        return Crossed(
            np.stack(pairs.parents(crosses.keys), axis=1),
            engine.shared[at.CONFIDENCE] * weights,
            used[:, : pairs.STOCK],
            {"features": used[:, pairs.STOCK], **figures},
        )

    def terms(self, owners: Ints) -> Terms:
        crosses, linear = self.crosses, self.engine.weights(owners, has_intercept(owners))
        weights = np.r_[linear, self.crossed().weights] * self.additions.linear_share
        return Terms(np.r_[owners, crosses.first_group + crosses.owners], weights)

    def term_rows(self, batch: Batch, slots: int) -> Batch:
        rows = self._scaled(batch)
        if not (self.crosses.size and rows.rows):
            return rows
        rows, first = (
            joined(list(self.crosses.crossed(self.engine, rows))),
            self.crosses.slots.start,
        )
        rows.slots[:] -= np.uint32(first - slots) * (rows.slots >= first)
        return rows

    def term_parents(self, terms: Ints, slots: int) -> Ints:
        parents, crossed = super().term_parents(terms, slots), terms >= slots
        parents[crossed] = np.stack(pairs.parents(self.crosses.keys[terms[crossed] - slots]), 1)
        return parents

    def term_groups(self, groups: Sequence[Group]) -> Sequence[Group]:
        crosses = [groups[a]._replace(crossed=groups[b]) for a, b, _ in self.crosses.pairs.tolist()]
        return [*groups[: self.crosses.first_group], *crosses]

    def added(self, batch: Batch) -> tuple[Ints, Array]:
        if not self.additions.exist:
            return super().added(batch)
        return self.additions.by_slot(batch, self.outputs)

    @property
    def added_size(self) -> int:
        return len(self.additions.forest.nodes)

    def add_added_gradient(self, batch: Batch, seeds: Array, out: Array) -> None:
        if self.added_size:
            self.additions.forest.add_gradient(batch, self.additions.trust * seeds, out)

    def describe_added(self) -> dict[str, Any]:
        return self.additions.describe(self._groups)

    def for_scoring(self) -> Self:
        other = copy.copy(self)
        other.scaler, other.engine = self.scaler.for_scoring(), copy.copy(self.engine)
        other.upkeep = np.zeros(1)
        return other

    def describe_groups(self, groups: Sequence[Group]) -> dict[str, Array]:
        return self.engine.figures()

    @property
    def _parts(self) -> Parts:
        return Parts(self.scaler, self.engine, self.crosses)

    def merge(self, other: Self, slots: Ints, groups: Ints) -> None:
        """Add another state's evidence, taking its standard units to be close to these."""
        share = other.engine.rows / max(self.engine.rows + other.engine.rows, 1)
        self.additions = self.additions.merged(other.additions, share, slots, groups)
        self.engine = merged(self._parts, other._parts, (slots, groups))
        if self.crosses.in_use and self.engine.rows:
            review = Review(self.crosses, self.engine, self.scaler, self._edition)
            review.keep_the_best()
            review.set_limits()
            self.crosses.next_review = next_review(self.engine.rows)
        self.make_room(int(self.crosses.slots.start), self._groups, self.outputs)

    def rejoin(self, other: Self, base: Self, slots: Ints, groups: Ints, owners: Ints) -> None:
        self.additions.figures[:] = (self.additions.figures + other.additions.figures) / 2
        self.engine = merged(self._parts, other._parts, (slots, groups), (base._parts, owners))
        self.make_room(0, self._groups, self.outputs)

    @property
    def own_count(self) -> int:
        return self.crosses.size + len(self.additions.factors.slots)

    @property
    def adds_features(self) -> bool:
        return self.crosses.in_use

    def allow(self, count: int) -> None:
        self.crosses.allow(count - len(self.additions.factors.slots))

    def holdings(self, owners: Ints) -> Holdings:
        return evicting.holdings(self._parts, self.additions, owners)

    def keep(self, kept: Flags, slots: int) -> None:
        if not kept.all():
            self.additions = evicting.keep(self._parts, self.additions, kept, slots)
            if self.window:
                self.window.renumber(renumbering(kept[:slots]))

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
        engine.totals, self.additions = engine.totals[order], self.additions.reordered(order)

    def saved(self, slots: int) -> dict[str, np.ndarray]:
        linear = self.engine.saved(slots) | self.scaler.saved(slots)
        unfinished = self.window.saved(self.outputs) if self.window else {}
        return linear | self.crosses.saved(self.engine, slots) | self.additions.saved() | unfinished

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        groups = min(groups, len(arrays["amounts"]))  # the rest had no rows, and start afresh
        self.crosses.restore(self.engine, arrays, slots, groups)
        self.scaler.restore(arrays, slots, groups)
        self.outputs = len(self.engine.totals)
        self.additions = Additions.restored(arrays, slots, groups, self.outputs)
        self.window = Window.restored(arrays, (slots, groups, self.outputs))
