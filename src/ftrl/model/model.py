"""The model that users hold."""

import contextlib
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError, FtrlWarning
from ftrl.features.assembly import named_features
from ftrl.features.schema import Schema
from ftrl.io.opening import parts_of
from ftrl.io.output import refuse_overwriting
from ftrl.io.threads import thread_count
from ftrl.learners.abilities import StartsWarm
from ftrl.learners.settings import Learner
from ftrl.model.columns import with_label_of
from ftrl.model.core import Core
from ftrl.model.data import Path, data_of
from ftrl.model.editing.merging import merge_into
from ftrl.model.editing.removal import remove_rows
from ftrl.model.evaluating.evaluation import Evaluation
from ftrl.model.file.contents import (
    built_from,
    copy_of,
    core_from,
    packed,
    read_file,
    unpacked,
    write_file,
)
from ftrl.model.history import RunRecord
from ftrl.model.inspecting import inspection
from ftrl.model.inspecting.effects import Effect, all_effects, one_effect, recorded
from ftrl.model.inspecting.weights import Weights
from ftrl.model.metrics import Summary
from ftrl.model.onnx import is_onnx
from ftrl.model.order.choice import KEPT, is_open, order_of_more
from ftrl.model.sample import RowSample
from ftrl.model.scorer import Scorer, are_few_dicts
from ftrl.model.scoring import warn_of
from ftrl.model.settings import Settings
from ftrl.model.training.observers import Figures, Progress
from ftrl.model.training.order_watch import OrderWatch
from ftrl.model.training.outputs import Outputs, left_to_learn, writing
from ftrl.model.training.run import Run

_DASK_OPTIONS = ("workers", "scheduler", "client")


class Model:
    """An online learner, with its columns and everything else that it needs to continue.

    It takes the options of `ftrl.train`. What it is not told, it reads from the first rows.
    Threads may share it, and take turns; `scorer` gives a copy that they can use at once.

    >>> model = Model(alpha=0.5, l2=0.0)
    >>> model.learn_one({"site": "a"}, 1)
    >>> round(model.predict_one({"site": "a"}), 6)
    0.58257
    """

    timing: Any = None  # of a model that forecasts: its time, horizon and series
    _single: Any
    _asked_at = -1  # how many rows it had learned at the last call of `predict`

    def __new__(cls, *_: Any, **options: Any) -> "Model":
        forecasts = any(options.get(name) is not None for name in ("time", "horizon", "series"))
        return super().__new__(_forecaster() if forecasts else cls)

    def __init__(
        self, learner: Learner | str | None = None, loss: str | None = None, **options: Any
    ) -> None:
        self._hold(Core(Settings.of({"learner": learner, "loss": loss, **options})))

    def learn(
        self,
        data: Any,
        y: Any = None,
        weight: Any = None,
        *,
        threads: int | None = None,
        predictions: Path | None = None,
        interval: float | None = None,
        coefficients: Path | None = None,
        every: int = 1,
        progress: Progress | None = None,
    ) -> Summary:
        """Continue with more rows, scoring each before learning it.

        ``data`` is a path or a list of them, a table, a matrix, or dicts. ``y`` and ``weight``
        have an entry for each row; leave them out if the data has those columns. The progressive
        predictions go to the file ``predictions``, with the bounds of any ``interval`` level. A
        ridge model's weights go to ``coefficients``, after ``every`` so many rows.

        Files, and a new default model's first table, are shuffled where `ftrl.train` would do so.
        Any other table keeps its order, unless it holds one class after another.
        """
        core, rows = self.core, data_of(data, y, weight)
        outputs = Outputs(
            predictions=predictions, interval=interval, coefficients=coefficients, every=every
        )
        with core.lock:
            self._single = None
            if not core.started:
                core.settings = with_label_of(core.settings, data, y)
            rows, notes = left_to_learn(core, rows, outputs)
            for note in notes:
                warnings.warn(note, FtrlWarning, stacklevel=2)
            if not rows.parts:
                return Summary(features=core.feature_count, notes=notes)
            order, watch = order_of_more(core, rows), OrderWatch()
            observers = [Figures(core, progress), *[watch] * (is_open(core) and not order.is_known)]
            run = Run(core, rows, threads=thread_count(threads), observers=observers, order=order)
            with writing(run, outputs):
                summary = run.go()
            summary.notes += [*notes, *[KEPT] * watch.saw_order()]
            return summary

    def predict(self, data: Any, **options: Any) -> Array:
        """Return a prediction for each row, or a column for each of `classes` or several quantiles.

        The options are ``threads``, ``on_error`` (a skipped row gets NaN) and those for reading.
        If most of a column's values were never seen in training, there is an `FtrlWarning`.
        """
        with self.core.lock:
            # The buffers for dicts cost more than one batch does, and learning discards them.
            again, self._asked_at = self._asked_at == self.core.rows, self.core.rows
            if (again or self._single) and not options and are_few_dicts(data):
                single = self._single or self._lay_out_single_rows(data[0])
                if (quick := single.predict_familiar(data)) is not None:
                    return quick  # type: ignore[no-any-return]
        with self._held() as scorer:
            return scorer.predict(data, **options)

    def contributions(self, data: Any, **options: Any) -> dict[str, Array]:
        """Return each column's part in each row's score, and the ``(intercept)``.

        The parts add up to the score: the prediction of an amount, log-odds, or a log-rate. With
        many classes, each has a column for each of `classes`. The options are those of `predict`.
        """
        with self._held() as scorer:
            return scorer.contributions(data, **options)

    def write_predictions(
        self, data: Any, output: Path, id: Any = None, interval: float | None = None, **options: Any
    ) -> Summary:
        """Stream predictions to a file, after the ``id`` columns (by default, the model's).

        With an ``interval`` level, a model of an amount adds the columns ``lower`` and ``upper``.
        With ``workers``, a ``scheduler``'s address or a Dask ``client``, it runs on Dask.
        """
        refuse_overwriting([output], parts_of(data))
        workers, scheduler, client = (options.pop(name, None) for name in _DASK_OPTIONS)
        if (workers, scheduler, client) != (None, None, None):
            from ftrl.cluster import predicting

            options |= {"id": id, "interval": interval}
            return predicting.write_predictions(
                self.core, data, output, workers, client or scheduler, **options
            )
        with self._held() as scorer:
            return scorer.write_predictions(data, output, id, interval, **options)

    def interval(self, data: Any, level: float = 0.95, **options: Any) -> tuple[Array, Array]:
        """Return the bounds between which each label lies with probability ``level``."""
        with self._held() as scorer:
            return scorer.interval(data, level, **options)

    def evaluate(self, data: Any, y: Any = None, weight: Any = None, **options: Any) -> Evaluation:
        """Score the model on labelled rows, without learning them.

        ``by`` names a column whose values, or days, each get their own figures. ``against`` is
        another model, or its file, whose loss on the same rows is compared with this one's.
        ``interval`` is the level whose coverage is measured, for an amount (0.9).
        """
        with self._held() as scorer:
            return scorer.evaluate(data, y, weight, **options)

    def scorer(self) -> Scorer:
        """Return a frozen copy, with which many threads can predict at once."""
        return Scorer(copy_of(self.core))

    def remove(self, data: Any, y: Any = None, weight: Any = None, **options: Any) -> int:
        """Take learned rows out again, exactly (ridge). Return how many there were."""
        with self.core.frozen():
            self._single = None
            removed = remove_rows(self.core, data_of(data, y, weight), **options)
            self.core.sample, self.core.effects = RowSample(), {}  # they may hold those rows
            return removed

    def learn_one(self, row: Mapping[Any, Any], y: Any = None, weight: float = 1.0) -> None:
        """Learn one row, given as a dict. A key that is absent is a missing value."""
        lock = self.core.lock
        lock.inner.acquire()  # what a with statement does, which would add a fifth to the time
        try:
            lock.holders.append(None)
            if lock.visitor[0]:
                lock.await_visitor()
            if unusual := (self._single or self._lay_out_single_rows(row)).learn(row, y, weight):
                self.learn([dict(row)], [unusual[0]], [unusual[1]], threads=1)
        finally:
            lock.holders.pop()
            lock.inner.release()

    def predict_one(self, row: Mapping[Any, Any]) -> Any:
        """Return one row's prediction: with many classes or several quantiles, a dict."""
        try:  # in one expression, so that no other thread can discard the buffers before the call
            prediction = self._single.quickly(row) if self._single else math.nan
        except BaseException:
            self.core.lock.end_visit()
            raise
        if prediction == prediction:
            return prediction
        with self.core.lock:
            return (self._single or self._lay_out_single_rows(row)).predict(row, self.predict)

    def effects(self, data: Any = None, **options: Any) -> list[Effect]:
        """Return which columns matter and which way: an `Effect` for each, the largest first.

        They are measured on a sample of ``data``, or by default of the training rows. The first
        30 have their curves. The options are those of `predict`.
        """
        with self.core.frozen():
            return all_effects(self.core, data, **options)

    def effect(self, column: Any, data: Any = None, **options: Any) -> Effect:
        """Return one column's learned curve: its mean effect on the score, value by value."""
        with self.core.frozen():
            return one_effect(self.core, column, data, **options)

    def weights(self, top: int | None = None) -> dict[str, Any]:
        """Return the non-zero weights by name, or the ``top`` ones in size.

        They are those of the linear part. If the model also has trees or factors, asking for all
        of them gives an `FtrlWarning`. To score rows in another program, use `export`.
        """
        with self.core.frozen():
            weights = Weights(self.core)
            warn_of(weights.alarms() if top is None else [])
            return weights.named(top)

    def export(self, path: Path) -> int:
        """Write the model as a ``.onnx`` graph, or its non-zero weights as a CSV or Parquet table.

        A table leaves out any trees and factors, with an `FtrlWarning`. Return how many weights.
        """
        with self.core.frozen():
            if not is_onnx(path):
                count = (weights := Weights(self.core)).write(path)
                warn_of(weights.alarms())
                return count
            from ftrl.model.onnx.writing import export

            return export(self.core, path)

    def describe(self, top: int = 20) -> dict[str, Any]:
        """Return the settings, the columns and the largest weights, as plain values."""
        with self.core.frozen():
            return inspection.describe(self.core, top)

    def warm_start(self, weights: Mapping[Any, float], intercept: float = 0.0) -> None:
        """Start FTRL-Proximal from these weights of matrix columns or VW features, by name."""
        core, self._single = self.core, None
        values = np.array([*([intercept] * core.settings.intercept), *weights.values()], float)
        can_start = isinstance(core.settings.start(core.labels.loss), StartsWarm)
        if core.started or not (can_start and np.isfinite(values).all()):
            raise FtrlError("a warm start needs finite weights and a new Proximal model")
        core.begin(Schema(), core.labels)
        (_, slots, _, _), _ = core.vocabulary.index(named_features(list(map(str, weights))), True)
        core.make_room()
        assert isinstance(core.state, StartsWarm)
        core.state.set_weights(slots, values)
        core.record(RunRecord(0, warm=True))

    def save(self, path: Path) -> None:
        """Write the model. An existing file is replaced only once the new one is whole."""
        with self.core.lock:
            recorded(self.core)
            write_file(self.core, path)

    @property
    def settings(self) -> Settings:
        """The options that it was given."""
        return self.core.settings

    @property
    def summary(self) -> Summary | None:
        """How the latest run went."""
        return self.core.summary

    @property
    def rows(self) -> int:
        """How many rows it has been through."""
        return self.core.rows

    @property
    def roles(self) -> dict[str, str]:
        """What each column is used as."""
        return self.core.schema.shown_roles()

    @property
    def feature_count(self) -> int:
        """How many features the model has, with those of its automatic crosses."""
        return self.core.feature_count

    @property
    def classes(self) -> list[str]:
        """With many classes, their names in the order of `predict`'s columns."""
        return self.core.classes

    def __getstate__(self) -> bytes:
        with self.core.lock:
            recorded(self.core)
            return packed(self.core)

    def __setstate__(self, contents: bytes) -> None:
        self._hold(unpacked(contents))

    def _repr_html_(self) -> str:
        from ftrl.reporting import notebook

        return notebook.model(self)

    def __repr__(self) -> str:
        core, size = self.core, f"{self.rows:,} rows, {self.feature_count:,} features"
        learned = f"{core.labels.loss.name} loss, {size}" if core.started else "untrained"
        return f"<ftrl.Model: {core.settings.learner}, {learned}>"

    def _hold(self, core: Core) -> None:
        self.core = core  # its parts, for the package's other jobs
        self._single = None  # buffers for one dict, until the model changes in any other way

    @contextlib.contextmanager
    def _held(self) -> Iterator[Scorer]:
        """Hold the model still, and score with it. Nothing is copied."""
        with self.core.frozen():
            yield Scorer(self.core, held=True)

    def _lay_out_single_rows(self, row: Mapping[Any, Any]) -> Any:
        """Prepare for dicts like this one."""
        from ftrl.model.dicts.single_rows import SingleRows

        self._single = SingleRows(self.core, row, learns=True)
        return self._single


def model_of(core: Core) -> Model:
    model = Model.__new__(Model)
    model._hold(core)
    return model


def load(path: Path) -> Model:
    """Open a saved model."""
    return built_from(path, _model_from)


def _model_from(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    if "forecasts" not in description:
        return model_of(core_from(description, arrays))
    model: Model = _forecaster().restored(description, arrays)
    return model


def _forecaster() -> Any:
    from ftrl.forecasting.forecaster import Forecaster  # other models never load its kernels

    return Forecaster


def merge(*models: Model | Path | Iterable[Model | Path]) -> Model:
    """Return one model with the evidence of all these models, or of the files that hold them.

    Ridge models merge exactly: the result is that of training on all their rows. For the sparse
    learners it is an approximation, which depends on the order of the models.
    """
    listed: list[Any] = []
    for part in models:
        listed += [part] if isinstance(part, Model | str | os.PathLike) else part
    if not listed:
        raise FtrlError("give at least one model to merge")
    total = copy_of(listed[0].core) if isinstance(listed[0], Model) else read_file(listed[0])
    total.unfinished = None
    for number, part in enumerate(listed[1:], 2):
        other = part if isinstance(part, Model) else load(part)
        name = f"model {number}" if other is part else part
        overlaps = not total.learned.keys().isdisjoint(other.core.learned)
        try:
            merge_into(total, other.core)
        except FtrlError as error:
            raise FtrlError(f"{name}: {error}") from None
        if overlaps:
            note = (
                f"{name} has learned a file or a table that an earlier model has learned too, so "
                "those rows count twice. To go on from one model with several workers, give "
                "--resume and --workers."
            )
            warnings.warn(note, FtrlWarning, stacklevel=2)
    return model_of(total)
