"""Any model as what it is when frozen: weights times the values that its learner sees."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.vectors import softmax_into
from ftrl.learners.adaptive import pairs
from ftrl.learners.adaptive.crossing import CrossingState
from ftrl.learners.adaptive.state import AdaptiveState, has_intercept
from ftrl.learners.base import SOFTMAX, Batch, Loss
from ftrl.learners.pool import joined
from ftrl.maths import scores
from ftrl.model.inspection import column_of
from ftrl.model.model import Model


@loop
def _add_gradient(starts: Ints, slots: Ints, values: Array, seeds: Array, out: Array) -> None:
    for row in range(len(seeds)):
        for at in range(starts[row], starts[row + 1]):
            for k in range(seeds.shape[1]):
                out[slots[at], k] += seeds[row, k] * values[at]


@loop
def _add_scores(starts: Ints, slots: Ints, values: Array, weights: Array, out: Array) -> None:
    for k in range(out.shape[1]):
        for row in range(len(out)):
            score = out[row, k]
            for at in range(u(starts[row]), u(starts[row + 1])):
                score += weights[slots[at], k] * values[at]
            out[row, k] = score


def scores_by(weights: Array, batch: Batch, outputs: int) -> Array:
    """Return the first scores that some weights give."""
    out = np.repeat(batch.offsets[:, None], outputs, axis=1)
    _add_scores(batch.starts, batch.slots, batch.values, weights, out)
    return out


def fits(batch: Batch, model: Model) -> bool:
    """Return whether a replay's rows stay within a model's arrays, as its own rows would."""
    entries, known = slice(batch.starts[0], batch.starts[-1]), model.vocabulary
    return entries.start == entries.stop or bool(
        batch.slots[entries].max() < len(known) and batch.groups[entries].max() < len(known.groups)
    )


class Linear:
    """A row's score is its offset plus ``weights`` times the values of its `rows`.

    For the adaptive learner those are in standard units, and hold the crosses that it made.
    """

    def __init__(self, model: Model) -> None:
        self._vocabulary, self._state = vocabulary, state = model.vocabulary, model.state
        self.owners: Ints = vocabulary.owners  # each weight's group
        if isinstance(state, CrossingState):
            self.owners = state.owners[: state.engine.slots]
        if isinstance(state, AdaptiveState):
            self.weights = state.engine.weights(self.owners, has_intercept(self.owners))
        else:
            self.weights = state.weights(self.owners)

    def rows(self, batch: Batch) -> Batch:
        """Return a frozen model's batch with the slots, groups and values of ``weights``."""
        state, batch = self._state, batch._replace(labels=np.full(batch.rows, np.nan))
        if isinstance(state, AdaptiveState) and state.scaler.changes(batch):
            batch = state.scaler.scaled(batch, state.engine.shared)
        if not isinstance(state, CrossingState) or not batch.rows:
            return batch
        parts = []
        while batch.rows:
            parts.append(state.crossed_rows(batch))
            batch = batch.part(parts[-1].rows, batch.rows)
        return joined(parts)

    def scores(self, batch: Batch) -> Array:
        """Return the model's scores. For many rows this is quicker than asking its learner."""
        return scores_by(self.weights, self.rows(batch), self.weights.shape[1])

    def add_gradient(self, batch: Batch, seeds: Array, out: Array) -> None:
        """Add to ``out`` the gradient in the weights of the rows' scores times ``seeds``."""
        rows = self.rows(batch)
        _add_gradient(rows.starts, rows.slots, rows.values, seeds, out)

    def names(self, slots: Ints) -> list[str]:
        state, size = self._state, len(self._vocabulary)
        if not isinstance(state, CrossingState):
            return self._vocabulary.names(slots)
        homes = np.zeros(state.engine.slots + 1, np.int64)
        homes[state.homes] = np.arange(len(state.homes))
        parents = np.stack(pairs.parents(state.keys[slots]), axis=1)
        places = np.where(parents[:, 0] < 0, homes[slots + 1], size + np.arange(len(slots)))
        return self._vocabulary.names_with(places, parents)

    def columns(self) -> list[str]:
        """Return the column of each group."""
        groups, state = self._vocabulary.groups, self._state
        if isinstance(state, CrossingState):
            lanes = [groups[a]._replace(crossed=groups[b]) for a, b, _ in state.lanes.tolist()]
            groups = [groups[0], *lanes, *groups[1:]]
        return [column_of(group) for group in groups]


@loop
def _judge(
    loss: scores.ScoreLoss, row_scores: Array, labels: Array, out: tuple[Array, Array, Array]
) -> None:
    losses, slopes, bends = out
    for row in range(len(labels)):
        s, y = row_scores[row, 0], labels[row]
        if np.isnan(y):
            continue
        if loss[0] == SOFTMAX:
            losses[row] = softmax_into(bends[row], 1.0, row_scores[row]) - row_scores[row, int(y)]
            for k in range(slopes.shape[1]):
                slopes[row, k] = bends[row, k] - (k == y)
        else:
            losses[row] = scores.value(loss, s, y)
            slopes[row, 0], bends[row, 0] = scores.slope(loss, s, y), scores.curvature(loss, s, y)


def judge(loss: Loss, row_scores: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Return each row's loss, and its slope and curvature in each score; 0 without a label.

    Under softmax the probabilities take the curvature's place.
    """
    out = np.zeros(len(labels)), np.zeros(row_scores.shape), np.zeros(row_scores.shape)
    _judge(loss.code, row_scores, labels, out)
    return out
