"""Several models' predictions for the same rows, and the parts that their columns play."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ftrl.arrays import Array, Ints
from ftrl.data.sources import is_path, parts_of
from ftrl.data.streams import is_url
from ftrl.explaining.linear import Linear
from ftrl.model.feed import Fed
from ftrl.model.model import Model
from ftrl.model.scoring import Scoring, predictions_of
from ftrl.model.shuffling import joined, take
from ftrl.model.training import reads_once
from ftrl.sparse.learner import Batch

SAMPLE = 8192  # at most so many rows, evenly spaced, show what each column did


@contextlib.contextmanager
def rereadable(data: Any) -> Iterator[Any]:
    """Yield the data in a form that can be read more than once."""
    with contextlib.ExitStack() as stack:
        parts = []
        for part in parts_of(data):
            if is_path(part) and not is_url(str(part)) and reads_once(part):
                copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="ftrl-piped-"))
                pipe = sys.stdin.buffer if part == "-" else stack.enter_context(open(part, "rb"))
                shutil.copyfileobj(pipe, copy)
                copy.flush()
                part = copy.name
            parts.append(list(part) if isinstance(part, Iterator) else part)
        yield parts if is_path(parts[0]) else parts[0]


def reads_alike(one: Model, other: Model) -> bool:
    """Return whether two models make the same batches of any data."""
    ours, theirs, size = one.vocabulary, other.vocabulary, len(one.vocabulary)
    return one is other or (
        (one.schema, one.crosses, ours.groups) == (other.schema, other.crosses, theirs.groups)
        and (one.settings.reading, ours.extent) == (other.settings.reading, theirs.extent)
        and one.settings.intercept == other.settings.intercept
        and one.settings.max_features == other.settings.max_features
        and np.array_equal(ours.slot_tokens[:size], theirs.slot_tokens[:size])
        and np.array_equal(ours.slot_groups[:size], theirs.slot_groups[:size])
    )


class Reading:
    """One pass over the data for models that read alike. It keeps a sample of the rows."""

    def __init__(self, models: Sequence[Model], data: Any, **options: Any) -> None:
        self.models, self.scoring = models, Scoring(models[0], data, **options)
        self._kept: list[tuple[Ints, Batch]] = []
        self._rows, self._stride = 0, 1

    def __iter__(self) -> Iterator[tuple[Fed, list[Array]]]:
        for fed in self.scoring:
            first, self._rows = self._rows, self._rows + fed.batch.rows
            while self._rows > SAMPLE * self._stride:
                self._stride *= 2
            chosen = np.arange(-first % self._stride, fed.batch.rows, self._stride)
            self._kept.append((first + chosen, take(fed.batch, chosen)))
            yield (
                fed,
                [predictions_of(m, m.state.score(fed.batch), fed.skipped) for m in self.models],
            )

    def whole(self) -> list[Array]:
        """Return each model's (rows, outputs) predictions."""
        parts = [[np.zeros((0, m.state.outputs)) for m in self.models], *(p for _, p in self)]
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def column_parts(self, model: Model, outputs: Ints) -> dict[str, tuple[Ints, Array]]:
        """Return, by column, the parts that it plays in the sample's scores, after their rows.

        ``outputs`` has the score that matters in each of all the rows, or -1 for none.
        """
        places = np.concatenate([places for places, _ in self._kept])
        chosen = np.flatnonzero(places % self._stride == 0)
        linear, outputs = Linear(model), outputs[places[chosen]]
        rows = linear.rows(take(joined([batch for _, batch in self._kept]), chosen))
        names, columns = np.unique(linear.columns(), return_inverse=True)
        owners = np.repeat(np.arange(rows.rows), np.diff(rows.starts))
        parts = linear.weights[rows.slots, outputs[owners]] * rows.values * (outputs[owners] >= 0)
        columns = columns.astype(np.min_scalar_type(len(names)))[rows.groups]
        order = np.argsort(columns, kind="stable")
        cuts = np.searchsorted(columns[order], np.arange(1, len(names)))
        pieces = zip(np.split(owners[order], cuts), np.split(parts[order], cuts), strict=True)
        return {
            name: piece for name, piece in zip(names.tolist(), pieces, strict=True) if len(piece[0])
        }

    def sampled(self, flags: np.ndarray) -> np.ndarray:
        """Return the sample's entries of an array that has one for each row."""
        return flags[:: self._stride]
