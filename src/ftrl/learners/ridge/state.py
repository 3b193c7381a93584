"""Exact online ridge regression as a model's learner."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints, grown
from ftrl._native.binding import bound
from ftrl._native.compile import Step, loop
from ftrl._native.simd import padded
from ftrl.errors import FtrlError
from ftrl.io.batches import Group
from ftrl.learners.abilities import USUAL_DEVIATIONS
from ftrl.learners.base import Batch, State
from ftrl.quadratic.evidence import Evidence
from ftrl.quadratic.learner import QuadraticFTRL
from ftrl.quadratic.mechanism import VARIANCE
from ftrl.quadratic.removal import NOT_LEARNED
from ftrl.quadratic.rows import CHUNK_VALUES, Rows
from ftrl.quadratic.stream import NARROW

MOST_FEATURES = 1_000
LOOSE = 1e-9


def width_for(features: int) -> int:
    """Return the dimension that holds so many features. It grows in steps, as each costs a copy."""
    width = NARROW
    while width < features:
        width = (width + 1 + width // 8) | 7  # with the label, a whole number of lanes
    return width


@loop
def _find_new(batch: Any, places: Ints, used: int, firsts: Ints) -> int:
    """Give a place to each slot as it first matters. Note the entry where, and return how many."""
    starts, slots, _, values, labels, weights, _ = batch
    found = 0
    for row in range(len(labels)):
        if weights[row] > 0 and not math.isnan(labels[row]):
            for at in range(starts[row], starts[row + 1]):
                if places[slots[at]] == 0 and values[at] != 0:
                    places[slots[at]], firsts[found] = used + found + 1, at
                    found += 1
                    if found == len(firsts):
                        return found
    return found


@loop
def _pack(batch: Any, places: Ints, dim: int, rows: Array, row_weights: Array) -> bool:
    """Lay rows out as ``[X | y | 0]``; those that are only scored get the weight NaN.

    Return whether every value of the others had a place.
    """
    starts, slots, _, values, labels, weights, offsets = batch
    placed = True
    for row in range(len(rows)):
        learned = weights[row] > 0 and not math.isnan(labels[row])
        for j in range(rows.shape[1]):
            rows[row, j] = 0.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if slots[at] < len(places) and places[slots[at]]:
                rows[row, np.uint64(places[slots[at]] - 1)] = values[at]
            elif learned and values[at] != 0:
                placed = False
        rows[row, dim] = labels[row] - offsets[row] if learned else 0.0
        row_weights[row] = weights[row] if learned else math.nan
    return placed


@loop
def _score(batch: Any, places: Ints, decision: Array, out: Array) -> None:
    starts, slots, _, values, _, _, offsets = batch
    for row in range(len(out)):
        score = offsets[row]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if slots[at] < len(places) and places[slots[at]]:
                score += values[at] * decision[np.uint64(places[slots[at]] - 1)]
        out[row, 0] = score


class RidgeState(State):
    """A `QuadraticFTRL` over the slots that have ever been non-zero in a learned row.

    Its coordinate i is the slot ``slots[i]``; coordinates past those are idle. ``quadratic`` gives
    solves with H, tangents, and the decision under another regularizer.
    """

    def __init__(self, quadratic: QuadraticFTRL, default_metric: str) -> None:
        self.quadratic, self.default_metric = quadratic, default_metric
        self.owners: Ints = np.zeros(0, np.int64)  # the group of each coordinate
        self._loose: Flags = np.zeros(0, bool)  # by coordinate; see `loosen`
        self._fixed: Array | None = None  # the decision, in a state that only scores
        self.slots: Ints = np.zeros(0, np.int64)
        self._places: Ints = np.zeros(0, np.int64)  # of each slot: its coordinate plus one, or 0
        self._groups: Sequence[Group] = ()

    def make_room(self, slots: int, groups: Sequence[Group], outputs: int) -> None:
        self._places, self._groups = grown(self._places, slots), groups

    def _admit(self, slots: Ints, owners: Ints) -> None:
        self._places[slots] = len(self.slots) + 1 + np.arange(len(slots))
        self.slots = np.concatenate([self.slots, slots])
        if len(self.slots) > self.quadratic.dim:
            self.quadratic.widen(width_for(len(self.slots)))
        self.owners = np.concatenate([self.owners, owners])
        if any(self._groups[owner].view in ("missing", "value") for owner in owners[owners > 0]):
            groups = [self._groups[owner] for owner in self.owners]
            gaps = {group.column for group in groups if group.view == "missing"}
            self._loose = np.array([g.column in gaps and not g.crossed for g in groups])

    def loosen(self) -> None:
        """Nearly remove the default penalty from columns that have missing numbers.

        A missing number is learned as 0. For a column far from zero that inflates the variance, and
        with it the penalty, and it calls for a large weight on "is missing".
        """
        mechanism = self.quadratic.mechanism
        if mechanism.follows == VARIANCE:
            factors = mechanism.metric.copy()
            factors[np.flatnonzero(self._loose)] = LOOSE
            if not np.array_equal(factors, mechanism.metric):
                self.quadratic.weigh_features(factors)

    def _new_entries(self, batch: Batch) -> Ints:
        """Return the entries at which slots first matter; past the limit, one too many."""
        firsts = np.empty(MOST_FEATURES + 1 - len(self.slots), np.int64)
        firsts = firsts[: _find_new(tuple(batch), self._places, len(self.slots), firsts)]
        self._places[batch.slots[firsts]] = 0
        return firsts

    def _check_width(self, groups: Ints) -> None:
        if len(self.slots) + len(groups) > MOST_FEATURES:
            column = self._groups[int(np.bincount(groups).argmax())].column
            hint = f", or --ignore a column with many values, such as {column!r}" if column else ""
            raise FtrlError(
                f"ridge keeps a full matrix, so it takes at most {MOST_FEATURES:,} features. Use a "
                f"sparse learner (--learner adaptive or --learner proximal){hint}"
            )

    def _buffers(self, rows: int) -> tuple[Array, Array]:
        return np.empty((rows, padded(self.quadratic.dim + 1))), np.empty(rows)

    def rows(self, batch: Batch) -> Rows:
        """Return a batch in the coordinates of ``quadratic``. A row not to learn has weight 0."""
        dim, (rows, weights) = self.quadratic.dim, self._buffers(batch.rows)
        _pack(tuple(batch), self._places, dim, rows, weights)
        return Rows(rows[:, :dim], rows[:, dim : dim + 1], np.nan_to_num(weights))

    def pieces(self, batch: Batch) -> Iterator[Batch]:
        """Cut a batch into parts whose `rows` fit in the cache."""
        size = max(CHUNK_VALUES // self.quadratic.dim, 64)
        return (batch.part(at, min(at + size, batch.rows)) for at in range(0, batch.rows, size))

    def _play(self, batch: Batch, out: Array) -> None:
        for part in self.pieces(batch):
            rows, weights = self._buffers(part.rows)
            _pack(tuple(part), self._places, self.quadratic.dim, rows, weights)
            self.quadratic.play_packed(rows, weights, out[: part.rows])
            out = out[part.rows :]

    def learn(self, batch: Batch) -> Array:
        firsts = self._new_entries(batch)
        self._check_width(batch.groups[firsts])
        scores, start = np.empty((batch.rows, 1)), 0
        # Grow at the very row that needs it, so that the result cannot depend on the batches.
        rows = np.searchsorted(batch.starts, firsts, side="right") - 1
        for row in dict.fromkeys(rows.tolist()):
            self._play(batch.part(start, row), scores[start:])
            self._admit(batch.slots[firsts[rows == row]], batch.groups[firsts[rows == row]])
            self._play(batch.part(row, row + 1), scores[row:])
            self.loosen()
            start = row + 1
        self._play(batch.part(start, batch.rows), scores[start:])
        return scores + batch.offsets[:, None]

    def score(self, batch: Batch) -> Array:
        out = np.empty((batch.rows, 1))
        decision = self.quadratic.decision if self._fixed is None else self._fixed
        _score(tuple(batch), self._places, decision, out)
        return out

    def for_scoring(self) -> Self:
        """Solve now: a solve writes to scratch space that the threads would share."""
        other = copy.copy(self)
        other._fixed = self.quadratic.decision if self._fixed is None else self._fixed
        _ = self.quadratic.solution
        return other

    def curvature(self, batch: Batch) -> Array:
        """Return the Hessian of the rows' summed loss, in the coordinates of ``quadratic``."""
        total = np.zeros((self.quadratic.dim, self.quadratic.dim))
        for X, _, weights in map(self.rows, self.pieces(batch)):
            total += (X.T * weights) @ X
        return total

    def half_widths(self, batch: Batch, level: float) -> Array:
        """Return how far either side of its score each row's label lies, at this level."""
        noise, widths = self.quadratic.noise, []
        for part in self.pieces(batch):
            X = self.rows(part).X
            X[:, noise.idle] = 0.0  # with no evidence left, a feature is as if never seen
            widths.append(noise.half_widths(X, np.ones(len(X)), level))
        return np.concatenate([[], *widths])

    def bind(self, batch: Batch, out: Array, longest: int) -> Step:
        if self._fixed is not None:
            return _score, (tuple(batch), self._places, self._fixed, out)
        return _OneAtATime(self, batch, out).step, ()

    def weights(self, owners: Ints) -> Array:
        weights = np.zeros((len(owners), 1))
        weights[self.slots, 0] = self.quadratic.decision[: len(self.slots)]
        return weights

    def usual_ranges(self) -> Array:
        """A missing number was learned as 0, so the moments are those of the other rows."""
        ranges, evidence = np.full((len(self._groups), 2), np.nan), self.quadratic.evidence
        means, squares = evidence.means.tolist(), evidence.mean_squares.tolist()
        places = {self._groups[owner]: place for place, owner in enumerate(self.owners.tolist())}
        for group, place in places.items():
            gaps = places.get(Group(group.column, "missing"))
            share = 1.0 if gaps is None else 1.0 - means[gaps]
            if group.view == "value" and share > 1e-9 and squares[place] > 0:
                mean = means[place] / share
                variance = max(squares[place] / share - mean * mean, 1e-12 * mean * mean)
                reach = USUAL_DEVIATIONS * math.sqrt(variance)
                ranges[self.owners[place]] = mean - reach, mean + reach
        return ranges

    def saved(self, slots: int) -> dict[str, np.ndarray]:
        return {
            "slots": self.slots,
            "owners": self.owners,
            "loose": np.flatnonzero(self._loose),
            **self.quadratic.arrays(),
        }

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        used = arrays["slots"].astype(np.int64)
        if used.shape != (len(np.intersect1d(used, np.arange(slots))[:MOST_FEATURES]),):
            raise ValueError("its features do not match its weights")
        self.make_room(slots, (), 1)
        self._admit(used, np.zeros(len(used), np.int64))
        self.owners = np.arange(groups)[arrays["owners"]].reshape(used.shape)
        self._loose = np.isin(np.arange(len(used)), arrays["loose"])
        self.loosen()
        self.quadratic.restore(arrays)

    def require_full_memory(self, verb: str) -> None:
        if self.quadratic.discount < 1 or self.quadratic.window:
            raise FtrlError(
                f"cannot {verb} a model with a half-life or a window: a row's weight then "
                "depends on its place in the stream. Train again on the rows that you want"
            )

    def merge(self, other: Self, slots: Ints, groups: Ints) -> None:
        self.require_full_memory("merge")
        theirs = slots[other.slots].astype(np.int64)
        if len(set(theirs.tolist())) < len(theirs):
            raise FtrlError("together the models have more features than --max-features allows")
        is_new = self._places[theirs] == 0
        self._check_width(np.zeros(is_new.sum(), np.int64))
        self._admit(theirs[is_new], groups[other.owners[is_new]])
        self.loosen()
        evidence = other.quadratic.evidence.moved(self._places[theirs] - 1, self.quadratic.dim)
        self.quadratic.add_evidence(evidence, other.quadratic.rounds)

    def rejoin(self, other: Self, base: Self, slots: Ints, groups: Ints, owners: Ints) -> None:
        self.merge(other, slots, groups)

    def rewrite(self, zeros: Ints, ones: Ints, owners: Ints) -> None:
        if self.quadratic.window:
            raise FtrlError("a model with a window keeps its columns. Train a new one")
        new = ones[self._places[ones] == 0]
        self._check_width(owners[new])
        self._admit(new, owners[new])
        sources = np.arange(self.quadratic.dim)
        sources[np.flatnonzero(np.isin(self.slots, zeros))] = -1
        sources[self._places[ones] - 1] = self._places[0] - 1
        self.quadratic.copy_features(sources)
        self.loosen()

    def remove(self, batches: Iterable[Batch]) -> int:
        """Take out learned rows, all of them or none. Return how many had a label and a weight."""
        self.require_full_memory("remove rows from")
        leaving = Evidence.of((self.quadratic.dim,))
        for batch in batches:
            self.make_room(int(batch.slots.max(initial=0)) + 1, self._groups, 1)
            if len(self._new_entries(batch)):
                raise FtrlError(NOT_LEARNED)
            for part in self.pieces(batch):
                leaving = leaving.with_rows(self.rows(part))
        if leaving.rows:
            self.quadratic.remove_evidence(leaving, int(leaving.rows))
        return int(leaving.rows)


class _OneAtATime:
    """Scores or learns whatever one row is put in a batch. It must have no offset."""

    def __init__(self, state: RidgeState, batch: Batch, out: Array) -> None:
        self._state, self._batch, self._out, self._label = state, batch, out, batch.labels.data
        self._ready = False

    def step(self) -> None:
        scoring = math.isnan(self._label[0])
        if not (self._ready or self._prepare()) or not (scoring or self._pack()):
            self._out[:] = (self._state.score if scoring else self._state.learn)(self._batch)
            self._ready = self._ready and self._mechanism is self._state.quadratic.mechanism
        elif scoring:
            self._decide()
            self._score()
        else:
            self._play()

    def _prepare(self) -> bool:
        state, parts = self._state, tuple(self._batch)
        self._mechanism = state.quadratic.mechanism  # it is replaced whenever the arrays are
        self._dim, buffers = state.quadratic.dim, state._buffers(1)
        decision = np.zeros((1, padded(self._dim)))
        if calls := state.quadratic.repeatedly(*buffers, self._out, decision):
            (self._play, self._decide), self._ready = calls, True
            self._pack = bound((_pack, (parts, state._places, self._dim, *buffers)))
            self._score = bound((_score, (parts, state._places, decision[0], self._out)))
        return self._ready
