"""Several models' predictions for the same rows, and the parts that their columns play."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.explaining.linear import LinearPart
from ftrl.io.files.paths import is_url
from ftrl.io.opening import in_memory, is_path, parts_of, reads_once
from ftrl.learners.base import Batch
from ftrl.learners.pool import joined, take
from ftrl.model.core import Core
from ftrl.model.feeding.feed import Fed
from ftrl.model.scoring import Scoring, predictions_of

SAMPLE = 8192  # at most so many rows, evenly spaced, show what each column did
Emit = Callable[[Fed, Ints, list[Array]], None]  # takes a batch, its classes and its predictions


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
            parts.append(in_memory(part))
        yield parts if is_path(parts[0]) else parts[0]


def _reads_alike(one: Core, other: Core) -> bool:
    """Return whether two models make the same batches of any data."""
    ours, theirs, size = one.vocabulary, other.vocabulary, len(one.vocabulary)
    return (
        (one.schema, one.crosses, ours.groups) == (other.schema, other.crosses, theirs.groups)
        and (one.settings.reading, ours.extent) == (other.settings.reading, theirs.extent)
        and one.settings.intercept == other.settings.intercept
        and one.settings.shift == other.settings.shift
        and one.settings.max_features == other.settings.max_features
        and np.array_equal(ours.slot_tokens[:size], theirs.slot_tokens[:size])
        and np.array_equal(ours.slot_groups[:size], theirs.slot_groups[:size])
    )


def _teams(models: Sequence[Core]) -> list[list[Core]]:
    teams: list[list[Core]] = []
    for model in dict.fromkeys(models):
        if team := next((team for team in teams if _reads_alike(team[0], model)), None):
            team.append(model)
        else:
            teams.append([model])
    return teams


class _Sample:
    """Evenly spaced rows of a stream. Which they are depends only on its length."""

    def __init__(self) -> None:
        self._kept: list[tuple[Ints, Batch]] = []
        self._rows, self._stride = 0, 1

    def add(self, batch: Batch) -> None:
        first, self._rows = self._rows, self._rows + batch.rows
        while self._rows > SAMPLE * self._stride:
            self._stride *= 2
        chosen = np.arange(-first % self._stride, batch.rows, self._stride)
        self._kept.append((first + chosen, take(batch, chosen)))

    @cached_property
    def rows(self) -> tuple[Ints, Batch]:
        """Their places in the stream, and the rows."""
        places = np.concatenate([places for places, _ in self._kept])
        chosen = np.flatnonzero(places % self._stride == 0)
        return places[chosen], take(joined([batch for _, batch in self._kept]), chosen)


class Comparison:
    """Scores some data with several models, and keeps one prediction for each row.

    With many classes that is the probability of the ``chosen`` class of the ``new`` model, or else
    of the one that it predicts. Once the data has been read, ``outputs`` has those classes.
    """

    def __init__(self, new: Core, data: Any, chosen: int | None, options: dict[str, Any]) -> None:
        self._new, self._data, self._chosen, self._options = new, data, chosen, options
        self._samples: dict[Core, _Sample] = {}
        self.outputs: Ints = np.zeros(0, np.int64)
        self.notes: list[str] = []

    def read(self, models: Sequence[Core], ids: tuple[str, ...], emit: Emit | None) -> list[Array]:
        """Return the predictions of models that include the new one. ``emit`` gets each batch's."""
        whole: dict[Core, Array] = {}

        def gather(fed: Fed, rows: slice, outputs: Ints, here: dict[Core, Array]) -> None:
            if emit:
                emit(fed, outputs, [here[m] if m in here else whole[m][rows] for m in models])

        teams = _teams([self._new, *models])
        for team in teams:
            sample, last = _Sample(), team is teams[-1]
            whole |= self._pass(team, sample, ids * last, gather if last else None)
            self._samples |= dict.fromkeys(team, sample)
        return [whole[model] for model in models]

    def predictions(self, model: Core) -> Array:
        """Return one more model's predictions, after `read`."""
        return self._pass([model], _Sample(), (), None)[model]

    def _pass(
        self, team: list[Core], sample: _Sample, ids: tuple[str, ...], gather: Any
    ) -> dict[Core, Array]:
        scoring, leads = Scoring(team[0], self._data, ids=ids, **self._options), not self._samples
        kept: list[list[Any]] = [[self.outputs[:0], *np.zeros((len(team), 0))]]
        rows = slice(0, 0)
        for fed in scoring:
            rows = slice(rows.stop, rows.stop + fed.batch.rows)
            found = [predictions_of(m, m.state.score(fed.batch), fed.skipped) for m in team]
            outputs = found[0].argmax(axis=1) if leads else self.outputs[rows]
            if self._chosen is not None:
                outputs[:] = self._chosen
            if len(outputs) < fed.batch.rows:
                break
            here = {m: self._of_class(m, p, outputs) for m, p in zip(team, found, strict=True)}
            sample.add(fed.batch)
            kept.append([outputs, *here.values()])
            if gather:
                gather(fed, rows, outputs, here)
        outputs, *predictions = map(np.concatenate, zip(*kept, strict=True))
        if leads:
            self.outputs, self.notes = outputs, scoring.counts.notes
        if rows.stop != len(self.outputs):
            raise FtrlError("the models read the data as different rows. Say how, as with --header")
        return dict(zip(team, predictions, strict=True))

    def _own(self, model: Core, outputs: Ints) -> Ints:
        """Translate the new model's class numbers to a model's own; -1 for one that it lacks."""
        if not model.labels.loss.many_classes or model.classes == self._new.classes:
            return outputs
        numbers = np.array([int(model.labels.number_of(c, False)) for c in self._new.classes])
        return np.where(numbers < model.state.outputs, numbers, -1)[outputs]

    def _of_class(self, model: Core, predictions: Array, outputs: Ints) -> Array:
        own = self._own(model, outputs)
        return np.asarray(predictions[np.arange(len(own)), own] * (own >= 0))

    @property
    def sampled(self) -> Ints:
        """The places of the rows that `column_parts` looks at."""
        return self._samples[self._new].rows[0]

    def column_parts(self, model: Core) -> dict[str, tuple[Ints, Array]]:
        """Return, by column, the sample's rows in whose score it plays a part, and those parts."""
        linear, outputs = LinearPart(model), self._own(model, self.outputs[self.sampled])
        sample, many = self._samples[model].rows[1], model.labels.loss.many_classes
        rows, (added_names, added), own = (
            linear.rows(sample),
            linear.added(sample),
            linear.columns(),
        )
        names, numbers = np.unique([*own, *added_names], return_inverse=True)
        numbers, every = numbers.astype(np.min_scalar_type(len(names))), np.arange(rows.rows)
        owners = np.repeat(every, np.diff(rows.starts))
        weights = linear.weights - many * linear.weights.mean(axis=1, keepdims=True)
        added = added[every, :, outputs] - many * added.mean(axis=2)
        parts = np.r_[weights[rows.slots, outputs[owners]] * rows.values, added.ravel()]
        owners = np.r_[owners, np.repeat(every, len(added_names))]
        parts *= outputs[owners] >= 0
        columns = np.r_[numbers[rows.groups], np.tile(numbers[len(own) :], rows.rows)]
        order = np.argsort(columns, kind="stable")
        cuts = np.searchsorted(columns[order], np.arange(1, len(names)))
        pieces = zip(np.split(owners[order], cuts), np.split(parts[order], cuts), strict=True)
        return {
            str(name): piece for name, piece in zip(names, pieces, strict=True) if len(piece[0])
        }
