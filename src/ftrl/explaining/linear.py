"""Any model as what it is when frozen: weights times the values that its learner sees."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.inspecting.inspection import column_of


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


def fits(batch: Batch, model: Core) -> bool:
    """Return whether a replay's rows stay within a model's arrays, as its own rows would."""
    entries, known = slice(batch.starts[0], batch.starts[-1]), model.vocabulary
    return entries.start == entries.stop or bool(
        batch.slots[entries].max() < len(known) and batch.groups[entries].max() < len(known.groups)
    )


class LinearPart:
    """A row's score is its offset plus ``weights`` times the values of its `rows`.

    For the adaptive learner those are in standard units, and hold the crosses that it made. What
    its trees and factors give is `added`.
    """

    def __init__(self, model: Core) -> None:
        self._vocabulary, self._state = model.vocabulary, model.state
        self.owners, self.weights = model.state.terms(model.vocabulary.owners)

    def rows(self, batch: Batch) -> Batch:
        """Return a frozen model's batch with the slots, groups and values of ``weights``."""
        return self._state.term_rows(batch.unlabelled(), len(self._vocabulary))

    def scores(self, batch: Batch) -> Array:
        """Return the model's scores. For many rows this is quicker than asking its learner."""
        linear = scores_by(self.weights, self.rows(batch), self.weights.shape[1])
        return np.asarray(linear + self._state.added(batch)[1].sum(axis=1))

    def add_gradient(self, batch: Batch, seeds: Array, out: Array) -> None:
        """Add to ``out`` the gradient in the weights of the rows' scores times ``seeds``."""
        rows = self.rows(batch)
        _add_gradient(rows.starts, rows.slots, rows.values, seeds, out)
        self._state.add_added_gradient(batch, seeds, out[len(self.weights) :])

    def no_gradient(self) -> Array:
        """Return the zeros that `add_gradient` adds to."""
        return np.zeros((len(self.weights) + self._state.added_size, self.weights.shape[1]))

    def added(self, batch: Batch) -> tuple[list[str], Array]:
        """Return columns, and (rows, columns, outputs): what trees and factors add for each."""
        (slots, parts), vocabulary = self._state.added(batch), self._vocabulary
        groups = (vocabulary.groups[group] for group in vocabulary.owners[slots[slots >= 0]])
        return ["(intercept)"] * int((slots < 0).sum()) + list(map(column_of, groups)), parts

    def names(self, terms: Ints) -> list[str]:
        slots = len(self._vocabulary)
        parents = self._state.term_parents(terms, slots)
        places = np.where(parents[:, 1] < 0, parents[:, 0], slots + np.arange(len(terms)))
        return self._vocabulary.names_with(places, parents)

    def columns(self) -> list[str]:
        """Return the column of each group."""
        return list(map(column_of, self._state.term_groups(self._vocabulary.groups)))
