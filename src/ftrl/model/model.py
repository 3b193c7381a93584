"""The model that users hold."""

import io
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.features.schema import Schema, named_features
from ftrl.io.base import names_of
from ftrl.io.batches import RawLabels
from ftrl.io.opening import parts_of
from ftrl.io.output import refuse_overwriting, replacing, table_output
from ftrl.io.threads import thread_count
from ftrl.io.writer import after_ids
from ftrl.learners.abilities import StartsWarm
from ftrl.learners.settings import Learner
from ftrl.model.columns import with_label_of
from ftrl.model.core import Core
from ftrl.model.file.archive import refuse_replacing_data
from ftrl.model.file.contents import read_model, write_model
from ftrl.model.labels import labels_of
from ftrl.model.metrics import Metrics, Summary
from ftrl.model.scoring import Scoring, prediction_columns, predictions_of
from ftrl.model.settings import Settings
from ftrl.model.training.run import Progress, Run

Path = str | os.PathLike[str]
_DASK_OPTIONS = ("workers", "scheduler", "client")


class Model(Core):
    """An online learner, with its columns and everything else that it needs to continue.

    It takes the options of `ftrl.train`. What it is not told, it reads from the first rows.

    >>> model = Model(alpha=0.5, l2=0.0)
    >>> model.learn_one({"site": "a"}, 1)
    >>> round(model.predict_one({"site": "a"}), 6)
    0.58257
    """

    def __init__(
        self, learner: Learner | str | None = None, loss: str | None = None, **options: Any
    ) -> None:
        self.reset(Settings.of({"learner": learner, "loss": loss, **options}))

    def learn(
        self,
        data: Any,
        y: Any = None,
        weight: Any = None,
        *,
        threads: int | None = None,
        predictions: Path | None = None,
        coefficients: Path | None = None,
        every: int = 1,
        progress: Progress | None = None,
    ) -> Summary:
        """Continue with more rows, scoring each before learning it.

        ``data`` is a path or a list of them, a table, a matrix, or dicts. ``y`` and ``weight``
        have an entry for each row; leave them out if the data has those columns. The progressive
        predictions go to the file ``predictions``, and a ridge model's weights, after
        ``every`` so many rows, to ``coefficients``.
        """
        refuse_overwriting([predictions, coefficients], parts_of(data))
        run = self.run_over(data, y, weight, threads, progress)
        with run.writing(predictions, coefficients, every):
            return self.run(run)

    def predict(self, data: Any, **options: Any) -> Array:
        """Return a prediction for each row: with many classes, a column for each of `classes`.

        The options are ``threads``, ``on_error`` (a skipped row gets NaN) and those for reading.
        If most of a column's values were never seen in training, there is an `FtrlWarning`.
        """
        with self.frozen():
            scoring = Scoring(self, data, **options)
            parts = [
                predictions_of(self, self.state.score(fed.batch), fed.skipped) for fed in scoring
            ]
            scoring.warn()
            predictions = np.concatenate([np.empty((0, self.state.outputs)), *parts])
        return predictions if self.labels.loss.many_classes else predictions[:, 0]

    def write_predictions(
        self, data: Any, output: Path, id: Any = None, interval: float | None = None, **options: Any
    ) -> Summary:
        """Stream predictions to a file, after the ``id`` columns (by default, the model's).

        With an ``interval`` level, a ridge model adds the columns ``lower`` and ``upper``.
        With ``workers``, a ``scheduler``'s address or a Dask ``client``, it runs on Dask.
        """
        refuse_overwriting([output], parts_of(data))
        workers, scheduler, client = (options.pop(name, None) for name in _DASK_OPTIONS)
        if (workers, scheduler, client) != (None, None, None):
            from ftrl.cluster import predicting

            options |= {"id": id, "interval": interval}
            return predicting.write_predictions(
                self, data, output, workers, client or scheduler, **options
            )
        began, ids = time.perf_counter(), names_of(id) or None
        with self.frozen(), table_output(output) as writer:
            scoring = Scoring(self, data, ids=ids, **options)
            for fed in scoring:
                columns = prediction_columns(self, self.state.score(fed.batch), fed.skipped)
                if interval is not None:
                    columns |= _ridge_jobs().interval_columns(self, fed, interval)
                writer.write(after_ids(fed.ids, columns))
            if writer.names is None:
                names = ["prediction", *["lower", "upper"] * (interval is not None)]
                writer.write({name: [] for name in [*(ids or self.schema.named("id")), *names]})
        counts = scoring.counts
        seconds = time.perf_counter() - began
        return replace(counts, rows=counts.rows - counts.skipped, unlabelled=0, seconds=seconds)

    def interval(self, data: Any, level: float = 0.95, **options: Any) -> tuple[Array, Array]:
        """Return the bounds between which each label lies with probability ``level`` (ridge)."""
        with self.frozen():
            scoring = Scoring(self, data, **options)
            parts = [_ridge_jobs().interval_columns(self, fed, level) for fed in scoring]
            scoring.warn()
        lower, upper = (
            np.concatenate([[], *(p[end] for p in parts)]) for end in ("lower", "upper")
        )
        return lower, upper

    def remove(self, data: Any, y: Any = None, weight: Any = None, **options: Any) -> int:
        """Take learned rows out again, exactly (ridge). Return how many there were."""
        with self.changing():
            return int(
                _ridge_jobs().remove_rows(self, data, given_apart(data, y, weight), **options)
            )

    def evaluate(self, data: Any, y: Any = None, weight: Any = None, **options: Any) -> Summary:
        """Score the model on labelled rows, without learning them."""
        began, (labels, weights) = time.perf_counter(), given_apart(data, y, weight)
        with self.frozen():
            metrics = Metrics(self.labels.loss)
            scoring = Scoring(self, data, labelled=True, labels=labels, weights=weights, **options)
            for fed in scoring:
                metrics.add(fed.batch, self.state.score(fed.batch))
        summary, counts = metrics.summary(), scoring.counts
        if not summary.rows:
            raise FtrlError("no row has a label, so there is nothing to evaluate")
        kept = {
            name: getattr(counts, name) for name in ("skipped", "unlabelled", "features", "notes")
        }
        return replace(summary, **kept, curve=[], seconds=time.perf_counter() - began)

    def learn_one(self, row: Mapping[Any, Any], y: Any = None, weight: float = 1.0) -> None:
        """Learn one row, given as a dict. A key that is absent is a missing value."""
        self._lock.acquire()  # a with statement would add a tenth to the time
        try:
            (self._single or self._lay_out_single_rows(row)).learn(row, y, weight)
        finally:
            self._lock.release()

    def predict_one(self, row: Mapping[Any, Any]) -> Any:
        """Return one row's prediction: with many classes, a dict of their probabilities."""
        self._lock.acquire()
        try:
            single = self._single or self._lay_out_single_rows(row)
            prediction = single.quickly(row)
            return prediction if prediction == prediction else single.predict(row)
        finally:
            self._lock.release()

    def weights(self, top: int | None = None) -> dict[str, Any]:
        """Return the non-zero weights by name, or the ``top`` ones in size."""
        from ftrl.model.inspection import named_weights

        with self.frozen():
            return named_weights(self, top)

    def export(self, path: Path) -> int:
        """Write the non-zero weights by name to a CSV or Parquet file. Return how many."""
        from ftrl.model.inspection import export

        with self.frozen():
            return export(self, path)

    def describe(self, top: int = 20) -> dict[str, Any]:
        """Return the settings, the columns and the largest weights, as plain values."""
        from ftrl.model.inspection import describe

        with self.frozen():
            return describe(self, top)

    def warm_start(self, weights: Mapping[Any, float], intercept: float = 0.0) -> None:
        """Start FTRL-Proximal from these weights of matrix columns or VW features, by name."""
        values = np.array([*([intercept] * self.settings.intercept), *weights.values()], float)
        if (
            self.started
            or not isinstance(self.settings.start(self.labels.loss), StartsWarm)
            or not np.isfinite(values).all()
        ):
            raise FtrlError("a warm start needs finite weights and a new Proximal model")
        self.begin(Schema(), self.labels)
        (_, slots, _, _), _ = self.vocabulary.index(named_features(list(map(str, weights))), True)
        self.make_room()
        assert isinstance(self.state, StartsWarm)
        self.state.set_weights(slots, values)
        self.record({"files": [], "rows": 0, "warm": True})

    def save(self, path: Path) -> None:
        """Write the model. An existing file is replaced only once the new one is whole."""
        refuse_replacing_data(path)
        with self._lock, replacing(path) as file:
            write_model(self, file)

    @property
    def feature_count(self) -> int:
        """How many features the model has, with those of its automatic crosses."""
        return len(self.vocabulary) + (self.state.crossed_count if self.started else 0)

    @property
    def classes(self) -> list[str]:
        """With many classes, their names in the order of `predict`'s columns."""
        return list(self.labels.classes)

    def __getstate__(self) -> bytes:
        with self._lock, io.BytesIO() as file:
            write_model(self, file)
            return file.getvalue()

    def __setstate__(self, contents: bytes) -> None:
        read_model(self, io.BytesIO(contents), "the pickle")

    def _repr_html_(self) -> str:
        from ftrl.reporting import notebook

        return notebook.model(self)

    def __repr__(self) -> str:
        size = f"{self.rows:,} rows, {self.feature_count:,} features"
        learned = f"{self.labels.loss.name} loss, {size}" if self.started else "untrained"
        return f"<ftrl.Model: {self.settings.learner}, {learned}>"

    def run_over(
        self, data: Any, y: Any, weight: Any, threads: int | None, progress: Progress | None
    ) -> Run:
        apart = given_apart(data, y, weight)
        if not self.started:
            self.settings = with_label_of(self.settings, data, y)
        return Run(self, parts_of(data), *apart, thread_count(threads), progress=progress)

    def run(self, run: Run) -> Summary:
        with self._lock:
            self._single = None
            return run.go()

    def _lay_out_single_rows(self, row: Mapping[Any, Any]) -> Any:
        """Prepare for dicts like this one."""
        from ftrl.model.dicts.serving import SingleRows

        self._single = SingleRows(self, row)
        return self._single


def _ridge_jobs() -> Any:
    from ftrl.model import ridge_jobs  # other learners never load the quadratic kernels

    return ridge_jobs


def given_apart(data: Any, y: Any, weight: Any) -> tuple[RawLabels | None, Array | None]:
    """Read labels and weights that were passed apart from their rows."""
    labels = None if y is None else labels_of(y)
    weights = None if weight is None else np.array(weight, np.float64)
    rows = getattr(data, "shape", [len(data) if isinstance(data, list) else None])[0]
    if weights is not None and weights.ndim != 1:
        raise FtrlError(f"expected one weight for each row, got shape {weights.shape}")
    for name, given in [("labels", labels and labels.numbers), ("weights", weights)]:
        if given is not None and len(parts_of(data)) > 1:
            raise FtrlError(f"with several files, the {name} must be one of their columns")
        if given is not None and rows not in (None, len(given)):
            raise FtrlError(f"got {len(given)} {name} for {rows} rows")
    return labels, weights


def load(path: Path) -> Model:
    """Open a saved model."""
    model = Model.__new__(Model)
    try:
        with open(path, "rb") as file:
            read_model(model, file, path)
    except OSError as error:
        raise FtrlError(f"cannot read {path}: {error.strerror}") from None
    return model
