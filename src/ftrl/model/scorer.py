"""A model that no longer learns. Every prediction is made here."""

import contextlib
import os
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np

from ftrl._native.arrays import Array
from ftrl.intervals.levels import BOUNDS, column_names
from ftrl.io.opening import parts_of
from ftrl.io.output import refuse_overwriting, table_output
from ftrl.io.writer import after_ids
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.data import Path, data_of
from ftrl.model.evaluating.evaluation import Evaluation, evaluate
from ftrl.model.feeding.feed import Fed
from ftrl.model.file.contents import packed, read_file, unpacked
from ftrl.model.inspecting.contributions import Contributions
from ftrl.model.metrics import Summary
from ftrl.model.quantiles import asked_quantiles, bounds_of, with_quantiles
from ftrl.model.scoring import Scoring, prediction_columns, predictions_of
from ftrl.options import names_of

_FEW_DICTS = 500  # up to this many, setting up a batch costs more than taking them one by one


def are_few_dicts(data: object) -> bool:
    return type(data) is list and 0 < len(data) <= _FEW_DICTS and set(map(type, data)) == {dict}


class HasCore(Protocol):
    """A `Model` or a `Scorer`."""

    @property
    def core(self) -> Core: ...


class _OneThread(threading.local):
    """What each thread keeps to itself."""

    core: Core | None = None  # its own handles on the shared arrays
    single: Any = None  # its buffers for one dict


class Scorer:
    """A frozen model. It has no lock, and any number of threads may use it at once.

    Get one from `Model.scorer` or `Scorer.load`. Its methods are those of `ftrl.Model`.
    """

    def __init__(self, core: Core, *, held: bool = False) -> None:
        """Score with a core.

        With ``held``, the caller holds its lock and lends it for one call; otherwise the scorer
        owns it.
        """
        self._shared, self._own, self._held = core, _OneThread(), held
        if held:
            self._own.core = core
            return
        with core.frozen():  # build now whatever the first rows would, so that threads share it
            core.vocabulary.store()
            core.state = core.state.for_scoring()
            core.state.score(Batch.blank())

    @classmethod
    def load(cls, path: Path) -> Self:
        """Open a saved model."""
        return cls(read_file(path))

    @property
    def core(self) -> Core:
        """The model's parts, for this thread to read."""
        if self._own.core is None:
            self._own.core = self._shared.for_scoring()
        return self._own.core

    @property
    def classes(self) -> list[str]:
        """With many classes, their names in the order of `predict`'s columns."""
        return self._shared.classes

    def scores(self, data: Any, **options: Any) -> Array:
        """Return the (rows, outputs) scores: log-odds, log-rates, or the predictions themselves."""
        state, scoring = self.core.state, Scoring(self.core, data, **options)
        parts = [np.empty((0, state.outputs))]
        for fed in scoring:
            parts.append(state.score(fed.batch))
            parts[-1][fed.skipped] = np.nan
        scoring.warn()
        return np.concatenate(parts)

    def predict(self, data: Any, **options: Any) -> Array:
        """Return a prediction for each row, or a column for each of many classes or quantiles."""
        if are_few_dicts(data) and not (options or self._held):
            single = self._own.single or self._lay_out_single_rows(data[0])
            if (quick := single.predict_familiar(data)) is not None:
                return quick  # type: ignore[no-any-return]
        core, scoring = self.core, Scoring(self.core, data, **options)
        levels = core.settings.levels
        parts = [np.empty((0, len(levels) or core.state.outputs)), *map(self._predicted, scoring)]
        scoring.warn()
        predictions = np.concatenate(parts)
        return predictions if levels or core.labels.loss.many_classes else predictions[:, 0]

    def contributions(self, data: Any, **options: Any) -> dict[str, Array]:
        """Return each column's part in each row's score; with many classes, in each class's."""
        core, scoring = self.core, Scoring(self.core, data, **options)
        split = Contributions(core)
        none = np.empty((0, len(split.names), core.state.outputs))
        parts = np.concatenate([none, *(split.of(fed.batch, fed.skipped) for fed in scoring)])
        scoring.warn()
        parts = parts if core.labels.loss.many_classes else parts[..., 0]
        return dict(zip(split.names, parts.swapaxes(0, 1), strict=True))

    def predict_one(self, row: Mapping[Any, Any]) -> Any:
        """Return one row's prediction: with many classes or several quantiles, a dict."""
        single = self._own.single or self._lay_out_single_rows(row)
        prediction = single.quickly(row)
        return prediction if prediction == prediction else single.predict(row, self.predict)

    def interval(self, data: Any, level: float = 0.95, **options: Any) -> tuple[Array, Array]:
        """Return the bounds between which each label lies with probability ``level``."""
        core, scoring = self.core, Scoring(self.core, data, **options)
        parts = [
            bounds_of(core, fed.batch, core.state.score(fed.batch), level, fed.skipped)
            for fed in scoring
        ]
        scoring.warn()
        lower, upper = np.concatenate([np.empty((0, 2)), *parts]).T.copy()
        return lower, upper

    def write_predictions(
        self,
        data: Any,
        output: Path,
        id: Any = None,
        interval: float | None = None,
        explain: bool = False,
        **options: Any,
    ) -> Summary:
        """Stream predictions to a file, after the ``id`` columns (by default, the model's)."""
        refuse_overwriting([output], parts_of(data))
        core, began, ids = self.core, time.perf_counter(), names_of(id) or None
        with table_output(output) as writer:
            scoring = Scoring(core, data, ids=ids, **options)
            split = Contributions(core) if explain else None
            for fed in scoring:
                scores = core.state.score(fed.batch)
                quantiles = asked_quantiles(core, fed.batch, scores, interval, fed.skipped)
                columns = prediction_columns(core, scores, fed.skipped)
                columns = with_quantiles(core, columns, quantiles)
                if split:
                    columns |= split.columns(fed.batch, fed.skipped)
                writer.write(after_ids(fed.ids, columns))
            if writer.names is None:
                names = [*column_names(core.settings.levels), *BOUNDS * (interval is not None)]
                writer.write({name: [] for name in [*scoring.ids, *names]})
        counts = scoring.counts
        seconds = time.perf_counter() - began
        return replace(counts, rows=counts.rows - counts.skipped, unlabelled=0, seconds=seconds)

    def evaluate(
        self,
        data: Any,
        y: Any = None,
        weight: Any = None,
        *,
        by: str | None = None,
        against: HasCore | Path | None = None,
        **options: Any,
    ) -> Evaluation:
        """Score labelled rows: also for each value of the column ``by``, or ``against`` a model."""
        if isinstance(against, str | os.PathLike):
            against = Scorer.load(against)
        other = against.core if against else None
        with other.frozen() if other else contextlib.nullcontext():
            return evaluate(self.core, data_of(data, y, weight), by, other, options)

    def __getstate__(self) -> bytes:
        return packed(self.core)

    def __setstate__(self, contents: bytes) -> None:
        Scorer.__init__(self, unpacked(contents))

    def _predicted(self, fed: Fed) -> Array:
        core, scores = self.core, self.core.state.score(fed.batch)
        if core.settings.levels:
            return asked_quantiles(core, fed.batch, scores, None, fed.skipped)
        return predictions_of(core, scores, fed.skipped)

    def _lay_out_single_rows(self, row: Mapping[Any, Any]) -> Any:
        from ftrl.model.dicts.single_rows import SingleRows

        self._own.single = SingleRows(self.core, row, learns=False)
        return self._own.single
