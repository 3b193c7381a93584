"""From files or a table to a forecaster's rows."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.errors import FtrlError
from ftrl.features.roles import infer_roles, roles_of
from ftrl.features.schema import Schema
from ftrl.forecasting.clock import Horizon
from ftrl.forecasting.index import join_into
from ftrl.forecasting.rows import Observations
from ftrl.forecasting.settings import Timing
from ftrl.io.base import TableSource
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import AS_CATEGORY, AS_DATE, AS_NUMBER, AS_TEXT, Notation, Wanted
from ftrl.io.cells.text import Texts
from ftrl.io.cells.tokens import MISSING, is_number, token_numbers
from ftrl.io.cells.zones import AS_WRITTEN, local_seconds
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.model.columns import column_named, infer_schema, names_in, no_label
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.evaluating.segments import Segments
from ftrl.model.feeding.strays import Strays

_LARGEST_TIME = 1e15  # so that times, and the steps between them, are exact
# What a column of each role gives: whether each of its cells is a number, or a category.
_NUMERIC = {"numeric": [True], "categorical": [False], "mixed": [True, False]}


def schema_for(source: TableSource, core: Core, timing: Timing, horizon: Horizon) -> Schema:
    """Give each column its role, with the roles ``time`` and ``series`` among them."""
    settings, time = core.settings, column_named(source, timing.time or "")
    series = [column_named(source, name) for name in names_in(source, timing.series)]
    schema = infer_schema(source, settings)
    own = {time: "time", **dict.fromkeys(series, "series")}
    if time in series or any(schema.roles.get(name) == "label" for name in own):
        raise FtrlError("--label, --time and --series must name different columns")
    if source.find(time) is not None and horizon.dated:
        if infer_roles(source, [time])[time] == "numeric":
            raise FtrlError(
                f"the times in {time!r} are numbers, so give --horizon as a plain number of them. "
                "Or write them as dates, such as 2024-01-31"
            )
    elif source.find(time) is not None and infer_roles(source, [time])[time] == "date":
        raise FtrlError(f"the times in {time!r} are dates, so give --horizon a unit, as in 7d")
    usable = (*_NUMERIC, "label", "id", "ignore")
    if unused := [
        name for name, role in schema.roles.items() if role not in usable and name not in own
    ]:
        source.notes += (f"Only numbers and categories are used, so not {', '.join(unused)}.",)
    roles = schema.roles | dict.fromkeys(unused, "ignore") | own
    zone = AS_WRITTEN
    if horizon.dated and source.find(time) is not None:
        zone = str(roles_of(source, [time], {time: "date"})[1][time]["zone"])
    return schema_of(roles, source.notation, zone)


def schema_of(roles: dict[str, str], notation: Notation, zone: str) -> Schema:
    options: dict[str, Any] = {n: {"zone": zone} for n, role in roles.items() if role == "time"}
    return Schema(roles, notation=notation, options=options)


def zone_in(schema: Schema) -> str:
    """Return the zone whose clock the seasons follow."""
    return next((str(own["zone"]) for own in schema.options.values()), AS_WRITTEN)


def _instants(utc: Array, local: Array, zone: str) -> Array:
    """Place in the model's zone the times that have none of their own."""
    if zone in (AS_WRITTEN, "UTC"):
        return utc
    near = local - (local_seconds(local, zone) - local)
    guess = local - (local_seconds(near, zone) - near)
    is_right = local_seconds(utc, zone) == local
    return np.where(is_right, utc, guess)


def numeric_cells(schema: Schema) -> Flags:
    """Return, for each cell of a row, whether it is a number."""
    return np.array([k for name in _others(schema) for k in _NUMERIC[schema.roles[name]]], bool)


def cell_names(schema: Schema) -> list[str]:
    """Return the column of each cell of a row."""
    return [name for name in _others(schema) for _ in _NUMERIC[schema.roles[name]]]


def _others(schema: Schema) -> list[str]:
    """Return the columns that are known ahead, in an order that no file's own can change."""
    return sorted((n for n, role in schema.roles.items() if role in _NUMERIC), key=str.casefold)


def _keys(tokens: Ints) -> Array:
    """Return one key for each row of (rows, columns) tokens."""
    keys = np.zeros(len(tokens), np.int64)
    for column in tokens.T:
        join_into(keys, column.copy())
    return keys.astype(np.float64)


def _cells(role: str, table: Table, column: int) -> list[Array]:
    if role == "numeric":
        return [table.numbers(column)]
    tokens, numbers = table.cells[:, column].copy(), np.empty(len(table.cells))
    categories = np.where(tokens == MISSING, np.nan, _keys(tokens[:, None]))
    if role == "categorical":
        return [categories]
    token_numbers(tokens, numbers)
    numbers[np.abs(numbers) > LARGEST_NUMBER] = np.nan
    return [numbers, np.where(is_number(tokens), np.nan, categories)]


@dataclass
class Reader:
    """Reads all the rows of one call, in the order of the input. A skipped row has no time."""

    core: Core  # for its settings and columns
    timing: Timing
    horizon: Horizon
    check: Callable[[Origin, Array, Array], bool]  # refuses times out of reach; is any too early?
    labelled: bool
    skip: bool
    ids: tuple[str, ...] | None = ()  # the columns to keep as text; None means the model's own
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.copied: list[tuple[int, dict[str, Texts]]] = []  # each batch's count of rows, and ids
        self.names: dict[float, str] = {}  # of the series, by key
        self.segments: Segments | None = None  # of an id column, to sort the rows by
        self.codes: list[Ints] = [np.zeros(0, np.int64)]  # of each batch's segments
        self.overlaps = False  # whether any row came before the last time learned
        self._skipped_any = False

    def read(self, data: Data) -> Observations:
        if data.weights is not None:
            raise FtrlError("a forecasting model takes no weights")
        batches = []
        for part in data.parts:
            with contextlib.closing(self.core.open(part, **self.reading)) as source:
                if not isinstance(source, TableSource):
                    raise FtrlError(f"{source.name} has no named columns, which a forecast needs")
                batches += self._batches(source, self.labelled and data.labels is None)
                self.notes += [f"{source.name}: {note}" for note in source.notes]
        width = len(numeric_cells(self.core.schema))
        rows = Observations.joined([Observations.none(width), *batches])
        if data.labels is None:
            return rows
        labels = data.labels.numbers
        if len(labels) != len(rows.times):
            raise FtrlError(f"got {len(labels)} labels for {len(rows.times)} rows")
        if data.labels.words or (np.abs(labels) > LARGEST_NUMBER).any():
            raise FtrlError(
                f"labels to forecast must be numbers of size {LARGEST_NUMBER:g} or less"
            )
        return rows._replace(labels=labels)

    def _batches(self, source: TableSource, labelled: bool) -> list[Observations]:
        core, dated = self.core, self.horizon.dated
        if not core.schema.roles:
            core.schema = schema_for(source, core, self.timing, self.horizon)
        schema = core.schema
        (time,), series, label = map(schema.named, ("time", "series", "label"))
        if labelled and not label:
            raise no_label(source)
        Schema({time: "date"} if dated else {}).prepare(source)
        if core.schema.notation != source.notation and not core.rows:
            core.schema = replace(schema, notation=source.notation)
        if self.ids is None:
            self.ids = tuple(dict.fromkeys([*schema.named("id"), *series, time]))
        self.ids = names_in(source, self.ids)
        modes = {"numeric": AS_NUMBER, "label": AS_NUMBER, "time": AS_DATE if dated else AS_NUMBER}
        names = [time, *sorted(series, key=str.casefold), *_others(schema), *label[:labelled]]
        wanted = [Wanted(name, modes.get(schema.roles[name], AS_CATEGORY)) for name in names]
        wanted = [
            column._replace(lenient=schema.roles[column.name] == "numeric") for column in wanted
        ]
        wanted.append(wanted[0]._replace(zone=zone_in(schema)))  # the time again, on its own clock
        source.unused, strays = list(schema.roles), Strays(core.vocabulary, refuse=not self.skip)
        jobs = source.tables(wanted + [Wanted(name, AS_TEXT) for name in self.ids])
        batches = []
        for table in (job() for job in jobs):
            strays.add(table, wanted)
            batches.append(self._rows(table, names))
        strays.finish()
        source.notes += tuple(strays.notes(only_unknown=False))
        return batches

    def _rows(self, table: Table, names: list[str]) -> Observations:
        """Convert a table of the named columns, followed by the local time and the ids."""
        roles, origin = [self.core.schema.roles[name] for name in names], table.origin
        local, count = table.numbers(len(names)), len(table.cells)
        times = _instants(table.numbers(0), local, zone_in(self.core.schema))
        origin.refuse(np.isnan(times), lambda _: "the time is missing", names[0])
        origin.refuse(
            np.abs(times) > _LARGEST_TIME,
            lambda _: f"a time must be below {_LARGEST_TIME:g}. Count in larger units",
            names[0],
        )
        self.overlaps |= self.check(origin, np.where(origin.bad, np.nan, times), local)
        if not self.skip:
            origin.check()
        if origin.fault and not self._skipped_any:
            self._skipped_any = True
            self.notes.append(f"The first row skipped: {origin.fault}")
        times[origin.bad] = np.nan

        own = range(1, 1 + roles.count("series"))
        series = _keys(table.cells[:, own])
        if self.labelled:
            for key, row in zip(*(a.tolist() for a in np.unique(series, True)), strict=True):
                if key not in self.names:
                    self.names[key] = ", ".join(table.spelling(row, column) for column in own)
        cells = [
            c for i, role in enumerate(roles) if role in _NUMERIC for c in _cells(role, table, i)
        ]
        labels = table.numbers(len(names) - 1) if roles[-1] == "label" else np.full(count, np.nan)
        if self.ids:
            self.copied.append(
                (count, {n: table.texts(i) for i, n in enumerate(self.ids, len(names) + 1)})
            )
        if self.segments:
            self.codes.append(self.segments.codes(self.copied[-1][1], origin))
        return Observations(
            times, local, series, labels, np.array(cells).reshape(len(cells), count).T
        )
