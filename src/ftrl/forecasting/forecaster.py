"""The model that ``--time`` and ``--horizon`` make."""

import contextlib
import io
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, BinaryIO, NoReturn

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError, FtrlWarning
from ftrl.features.schema import Schema
from ftrl.forecasting.backtest import Backtest, Trace
from ftrl.forecasting.clock import Horizon
from ftrl.forecasting.doubts import doubts
from ftrl.forecasting.engine import Engine
from ftrl.forecasting.file import restore_parts, store
from ftrl.forecasting.gaps import check_gaps
from ftrl.forecasting.output import point_columns, write_forecasts
from ftrl.forecasting.reach import check_times
from ftrl.forecasting.reading import Reader, cell_names, numeric_cells
from ftrl.forecasting.rows import Forecasts, Observations
from ftrl.forecasting.settings import Timing
from ftrl.forecasting.timeline import Timeline
from ftrl.intervals.levels import TRACKED, ends_of, levels_of
from ftrl.io.opening import parts_of
from ftrl.io.output import refuse_overwriting, replacing, table_output
from ftrl.io.reading import Reading
from ftrl.model.columns import with_label_of
from ftrl.model.core import Core
from ftrl.model.data import Path, data_of
from ftrl.model.evaluating.evaluation import Evaluation
from ftrl.model.evaluating.segments import Segments, by_code
from ftrl.model.file import archive
from ftrl.model.file.contents import NOT_FOR_FORECASTS, read_model
from ftrl.model.metrics import Summary
from ftrl.model.model import Model
from ftrl.model.settings import Settings
from ftrl.model.training.observers import Progress
from ftrl.options import flag, names_of, option_names, skips_bad_rows

_READING = tuple(option_names(Reading))
_OF_A_RUN = ("on_error", *_READING)  # the options that may change when a model is resumed
_OF_A_MODEL = ("label", "id", "ignore", "categorical", "numeric", "max_features", *_OF_A_RUN)
_MOST_EFFECTS = 2_000_000  # by default


def refuse_options(options: Mapping[str, Any]) -> None:
    """Raise if any of these options, which only other models have, was given."""
    for name, value in options.items():
        if value is not None:
            raise FtrlError(f"{flag(name)} does not apply to a forecasting model. Leave it out")


class Forecaster(Model):
    """A `Model` whose prediction for a time uses only the labels of a horizon before, or earlier.

    >>> model = Model(label="units", time="day", horizon=1)
    >>> for day in range(1, 60):
    ...     model.learn_one({"day": day, "units": 2 * day})
    >>> round(model.predict_one({"day": 60}))
    120
    """

    RUN_OPTIONS = _OF_A_RUN

    def __init__(self, learner: Any = None, loss: str | None = None, **options: Any) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self.timing = Timing(**{n: given.pop(n) for n in option_names(Timing) if n in given})
        self._horizon = Horizon.of(self.timing.horizon or "")
        quantile = given.pop("quantile", None)
        self._levels = () if quantile is None else levels_of(quantile)
        if loss not in (None, "squared", "quantile"):
            raise FtrlError(
                f"a forecast has no {loss} loss. It is the median, or with --loss squared the mean"
            )
        self._mean = loss == "squared"
        refuse_options(
            {"learner": learner} | {n: v for n, v in given.items() if n not in _OF_A_MODEL}
        )
        self._own = Core(Settings.of(given))  # for the settings, the columns and the lock
        self._timeline: Timeline | None = None
        self.traces: list[Trace] = []  # of the latest run

    @property
    def core(self) -> NoReturn:  # type: ignore[override]
        """Every job that needs a learner's weights comes here, and is refused."""
        raise FtrlError(NOT_FOR_FORECASTS)

    def learn(
        self,
        data: Any,
        y: Any = None,
        weight: Any = None,
        *,
        predictions: Path | None = None,
        interval: float | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        **others: Any,
    ) -> Summary:
        """Continue with later rows, in any order, and return the figures of their backtest."""
        refuse_options(others)
        refuse_overwriting([predictions], parts_of(data))
        if interval is not None and not predictions:
            raise FtrlError("--interval adds columns to --predictions, so give that too")
        own, began, level = (
            self._own,
            time.perf_counter(),
            TRACKED if interval is None else interval,
        )
        levels = (*self._levels, *ends_of(level))
        with (
            own.lock,
            table_output(predictions) if predictions else contextlib.nullcontext() as out,
        ):
            if not own.rows:
                own.settings = with_label_of(own.settings, data, y)
            reader = self._reader(True, own.settings.on_error, None if out else ())
            rows = self._read(reader, data, y, weight)
            is_blank = not (self._timeline and self._timeline.engine.memory.shared["rows"][0])
            forecasts = self._learned(reader, rows, levels, progress)
            backtest = Backtest(rows, forecasts, self._levels, level)
            own.summary, self.traces = self._figures(backtest, reader, began)
            cells = cell_names(own.schema), numeric_cells(own.schema)
            own.summary.notes += doubts(rows, *cells, own.summary.naive_mae)
            if out:
                if is_blank:
                    backtest.clear_opening()
                write_forecasts(out, reader, forecasts, self._levels, interval is not None)
            return own.summary

    def learn_one(self, row: Mapping[Any, Any], y: Any = None, weight: float = 1.0) -> None:
        """Learn one row, whose time is not before that of the last."""
        with self._own.lock:
            reader = self._reader(True, self.settings.on_error)
            labels, weights = None if y is None else [y], None if weight == 1 else [weight]
            self._learned(reader, self._read(reader, [dict(row)], labels, weights), ())

    def predict(self, data: Any, **options: Any) -> Array:
        """Forecast rows that lie within a horizon after the last label."""
        columns = point_columns(self._forecast(data, (), **options)[0], self._levels)
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def predict_one(self, row: Mapping[Any, Any]) -> Any:
        """Return one row's forecast: with several quantiles, a dict by level."""
        (values,) = self.predict([dict(row)]).tolist()
        return dict(zip(self._levels, values, strict=True)) if len(self._levels) > 1 else values

    def interval(self, data: Any, level: float = 0.95, **options: Any) -> tuple[Array, Array]:
        lower, upper = self._forecast(data, ends_of(level), **options)[0].quantiles.T[-2:]
        return lower, upper

    def write_predictions(
        self, data: Any, output: Path, id: Any = None, interval: float | None = None, **options: Any
    ) -> Summary:
        """Write forecasts after the ``id`` columns: by default the model's, its series and time."""
        refuse_overwriting([output], parts_of(data))
        began, ends = time.perf_counter(), () if interval is None else ends_of(interval)
        with table_output(output) as out:
            ids = names_of(id) or None
            forecasts, reader = self._forecast(data, ends, ids=ids, warn=False, **options)
            write_forecasts(out, reader, forecasts, self._levels, interval is not None)
        skipped = int(np.isnan(forecasts.predictions).sum())
        summary = Summary(len(forecasts.predictions) - skipped, skipped, notes=reader.notes)
        return replace(summary, features=self.feature_count, seconds=time.perf_counter() - began)

    def evaluate(self, data: Any, y: Any = None, weight: Any = None, **options: Any) -> Evaluation:
        """Carry the backtest on over later rows, on a copy. The model stays as it is."""
        return self.backtest(data, y, weight, **options)[0]

    def backtest(
        self,
        data: Any,
        y: Any = None,
        weight: Any = None,
        *,
        by: str | None = None,
        interval: float | None = None,
        on_error: str = "fail",
        **options: Any,
    ) -> tuple[Evaluation, list[Trace]]:
        """Like `evaluate`, and also return the last forecasts of the largest series."""
        began, level = time.perf_counter(), TRACKED if interval is None else interval
        with self._own.lock:
            timeline = self._trained().copy()
            reader = self._reader(True, on_error, (by,) if by else (), options)
            reader.segments = Segments(self._own.schema, by) if by else None
            rows = self._read(reader, data, y, weight)
            forecasts = timeline.take(rows, (*self._levels, *ends_of(level)))
            backtest = Backtest(rows, forecasts, self._levels, level)
            summary, traces = self._figures(backtest, reader, began)
        if not summary.rows:
            raise FtrlError("no row has a label, so there is nothing to evaluate")
        found, places = Evaluation(**vars(summary)), dict(by_code(np.concatenate(reader.codes)))
        for name, code in reader.segments.in_order() if reader.segments else ():
            if (own := backtest.part(places[code]).summary(timeline.engine.clock, self._mean)).rows:
                found.segments[name] = Evaluation(**vars(own))
        return found, traces

    def describe(self, top: int = 20) -> dict[str, Any]:
        """Return the settings, the columns, and what was found out about the times."""
        with self._own.lock:
            engine = self._trained().engine
            clock, seasons = engine.clock, filter(None, engine.clock.seasons)
            return {
                "settings": {
                    n: value for n, value in self.options().items() if value not in (None, ())
                },
                "roles": self.roles,
                "rows": self.rows,
                "features": self.feature_count,
                "series": engine.series_count,
                "step": clock.spell_steps(1),
                "seasons": [clock.spell_steps(season) for season in seasons],
                "last_time": clock.spell(engine.latest_local),
            }

    def adopt(self, settings: Settings) -> None:
        """Take settings that differ only in the options of a run."""
        self._own.settings = settings

    def save(self, path: Path) -> None:
        archive.refuse_replacing_data(path)
        with replacing(path, is_model=True) as file:
            self._store(file)

    @classmethod
    def restored(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Forecaster":
        """Return the model that a file holds."""
        self = cls(**description["settings"])
        self.traces = restore_parts(self._own, description)
        if self.rows:
            self._started().restore(arrays)
        return self

    @property
    def settings(self) -> Settings:
        return self._own.settings

    @property
    def summary(self) -> Summary | None:
        return self._own.summary

    @property
    def rows(self) -> int:
        return self._own.rows

    @property
    def roles(self) -> dict[str, str]:
        return dict(self._own.schema.roles)

    @property
    def feature_count(self) -> int:
        return self._timeline.engine.effect_count if self._timeline else 0

    @property
    def classes(self) -> list[str]:
        return []

    def __getstate__(self) -> bytes:
        with io.BytesIO() as file:
            self._store(file)
            return file.getvalue()

    def __setstate__(self, contents: bytes) -> None:
        vars(self).update(vars(read_model(io.BytesIO(contents), "the pickle", self.restored)))

    _repr_html_ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<ftrl.Model: forecasts {self.timing.horizon} ahead, {self.rows:,} rows>"

    def options(self) -> dict[str, Any]:
        """Return the options that would make this model anew."""
        settings = self.settings.options()
        own = {"loss": "squared" if self._mean else None, "quantile": self._levels or None}
        return asdict(self.timing) | own | {name: settings[name] for name in _OF_A_MODEL}

    def _store(self, file: BinaryIO) -> None:
        with self._own.lock:
            store(file, self._own, self.options(), self.traces, self._timeline)

    def _started(self) -> Timeline:
        if self._timeline is None:
            numeric, most = numeric_cells(self._own.schema), self.settings.max_features
            start = partial(
                Engine, numeric=numeric, mean=self._mean, most_effects=most or _MOST_EFFECTS
            )
            self._timeline = Timeline(self._horizon, start)
        return self._timeline

    def _trained(self) -> Timeline:
        if self._timeline is None:
            raise FtrlError("the model has learned no label, so it has nothing to forecast from")
        return self._timeline

    def _reader(
        self,
        labelled: bool,
        on_error: str,
        ids: tuple[str, ...] | None = (),
        options: Mapping[str, Any] | None = None,
    ) -> Reader:
        reading = {n: v for n, v in (options or {}).items() if n not in ("threads", "progress")}
        refuse_options({name: value for name, value in reading.items() if name not in _READING})
        check = partial(check_times, self._timeline, self._own, self.timing, labelled)
        skip = skips_bad_rows(on_error)
        return Reader(self._own, self.timing, self._horizon, check, labelled, skip, ids, reading)

    def _read(self, reader: Reader, data: Any, y: Any, weight: Any) -> Observations:
        """Read rows to learn. A first table that cannot be read decides nothing."""
        if not self.rows:
            self._own.schema = Schema()
        rows = reader.read(data_of(data, y, weight))
        if self._timeline and reader.overlaps:  # then the rows of the last time are old ones too
            rows.times[self._timeline.engine.has_learned(rows)] = np.nan
        return rows

    def _learned(
        self,
        reader: Reader,
        rows: Observations,
        levels: Sequence[float],
        progress: Progress | None = None,
    ) -> Forecasts:
        if self._timeline and self._timeline.is_settled:
            (column,) = self._own.schema.named("time")
            reader.notes += check_gaps(self._timeline.engine, rows, column)
        labelled = int((~np.isnan(rows.times + rows.labels)).sum())
        if not (labelled or self._timeline):
            return Forecasts.blank(len(rows.times), len(levels))
        self._own.rows += labelled
        return self._started().take(rows, levels, progress)

    def _forecast(
        self,
        data: Any,
        ends: Sequence[float],
        *,
        ids: tuple[str, ...] | None = (),
        warn: bool = True,
        on_error: str = "fail",
        **options: Any,
    ) -> tuple[Forecasts, Reader]:
        with self._own.lock:
            timeline, reader = self._trained(), self._reader(False, on_error, ids, options)
            forecasts = timeline.take(reader.read(data_of(data)), (*self._levels, *ends))
        if cold := int((forecasts.known == 0).sum()):
            reader.notes.append(
                f"{cold:,} rows are of series with no label a horizon before. Their forecast is "
                "the recent mean of all series."
            )
            if warn:
                warnings.warn(reader.notes[-1], FtrlWarning, stacklevel=3)
        return forecasts, reader

    def _figures(
        self, backtest: Backtest, reader: Reader, began: float
    ) -> tuple[Summary, list[Trace]]:
        forecasts, clock = backtest.forecasts, self._timeline and self._timeline.engine.clock
        if not clock:
            return Summary(notes=reader.notes), []
        summary = backtest.summary(clock, self._mean)
        if beyond := int(np.isnan(forecasts.predictions).sum()) - summary.skipped:
            summary.notes.append(f"{beyond:,} rows lie beyond the horizon, and have no forecast.")
        summary.features, summary.notes = self.feature_count, reader.notes + summary.notes
        summary.seconds = time.perf_counter() - began
        return summary, backtest.traces(clock, reader.names)
