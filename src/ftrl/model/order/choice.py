"""Choosing between the order that rows come in and a shuffle.

An online learner leans towards its last rows. That is right if they are the latest, and ruins it if
they are merely the last shop or the last class. Order matters only if the label depends on it, so
most data is settled by a sample of its labels alone.
"""

import re
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.features.roles import infer_roles
from ftrl.io.base import HEAD_ROWS, TableSource
from ftrl.io.batches import RawLabels
from ftrl.io.cells.converting import AS_CATEGORY, AS_DATE, Wanted
from ftrl.io.opening import is_path
from ftrl.model.core import Core
from ftrl.model.data import Data, row_count
from ftrl.model.order import signs
from ftrl.model.order.sample import LABEL_ROWS, STRETCHES, Column, Sampler, TooCostly

_MATTERS, _MATTERS_MUCH, _BOUND_TO_PLACE = 0.01, 0.05, 0.5  # of `signs.clustering`
_FEWEST_TO_TELL = 10  # rows without the most common label
_FEWEST_IN_A_PART, _FEWEST_OF_OTHER_CLASSES = 500, 30  # rows; fewer may be a burst in a stream
_IN_ORDER = 0.95  # of `signs.trend`
_SAMPLE_CELLS, _MOST_COLUMNS = 1 << 21, 256
_TIME = re.compile(r"(.*[_. ])?(t|ts|(date)?time(stamp)?|date|year|yr|step|tick|epoch)|.+_at", re.I)
# These may also be parts of a time, which come round again.
_PERIOD = re.compile(r"(day|week|month|quarter|period)([_. ]?(no|num|number|id|index))?", re.I)
# Seconds and milliseconds since 1970, and dates as 20240131, 2024013123 and 24013123.
_LIKE_TIMES = (6e8, 4e9), (6e11, 4e12), (1e7, 4e7)

KEPT = (
    "The label changes over the course of the rows. They were learned in their order, which is "
    "right if it is the order of time. If it is not, add --shuffle."
)
_STARTS_WILD = (
    "Several of the first labels are far from all the others, and would have misled the learner. "
    "So the rows were learned in shuffled order. To keep their order, correct those labels."
)


class Order(NamedTuple):
    """How a run is to go through its rows."""

    shuffled: bool = False
    note: str | None = None
    labels: RawLabels | None = None  # from all over the data, where the first would mislead
    is_known: bool = True  # or else the data could not be looked at beforehand


def is_open(core: Core) -> bool:
    """Whether the order could harm the model, and the user has not said what it is."""
    learner = core.settings.learner
    return core.settings.shuffle is None and not (learner.exact or learner.needs_order)


def names_a_time(name: str) -> bool:
    return bool(_TIME.fullmatch(name) or _PERIOD.fullmatch(name))


def label_shows_order(labels: Array) -> bool:
    if len(labels) < signs.FEWEST_ROWS:
        counts = np.unique(labels, return_counts=True)[1]
        is_varied = len(labels) - int(counts.max(initial=0)) >= _FEWEST_TO_TELL
        return is_varied and (signs.is_sorted(labels) or signs.is_grouped(labels))
    return signs.clustering(labels) > _MATTERS or signs.has_block(labels)


def order_of_more(core: Core, data: Data) -> Order:
    """Choose for a call of `Model.learn`, whose table may be any stretch of a stream.

    A stretch often looks grouped by some column, and how a stream is cut must change nothing. So
    it keeps its order, unless it is plainly one class after another.
    """
    if is_path(data.parts[0]) or (core.settings.looks_again and not core.rows):
        return choose_order(core, data, is_first=not core.rows)
    is_amount = core.started and not core.labels.loss.classifies
    if is_open(core) and not is_amount and (row_count(data.parts[0]) or 0) >= _FEWEST_IN_A_PART:
        order = choose_order(core, data, shows_order=_are_classes_in_turn)
        if order.shuffled:
            return order
    return Order(is_known=False)


def _are_classes_in_turn(labels: Array) -> bool:
    if not signs.is_grouped(labels):
        return False
    counts = np.unique(signs.present(labels), return_counts=True)[1]
    return int(counts.sum() - counts.max()) >= _FEWEST_OF_OTHER_CLASSES


def choose_order(
    core: Core,
    data: Data,
    thorough: bool = False,
    shows_order: Callable[[Array], bool] = label_shows_order,
    is_first: bool = False,
) -> Order:
    """Look at a sample of the data. With ``thorough``, do so even if that means reading it all.

    If it ``is_first``, the whole of a model's first run, wild labels at its start count too.
    """
    if not (is_open(core) or core.settings.shuffle):
        return Order()
    try:
        sampler = Sampler(core, data, thorough)
        raw = sampler.labels()
        labels = raw.numbers if raw.codes is None else np.fmax(raw.numbers, _words_first(raw))
        can_mislead = is_first and core.settings.learner.tunes_itself
        starts_wild = can_mislead and signs.starts_wild(raw.numbers)
        if not (starts_wild or shows_order(labels)):
            return Order()
        spread = raw.part(np.random.default_rng(0).permutation(len(labels))[:HEAD_ROWS])  # type: ignore[arg-type]
        if core.settings.shuffle:
            return Order(True, None, spread)
        if starts_wild:
            return Order(True, _STARTS_WILD, spread)
        with closing(core.open(data.parts[0])) as source:
            wanted = _columns_of(source, sampler) if isinstance(source, TableSource) else []
        why, note = _judge(labels, sampler, wanted)
    except (TooCostly, FtrlError):  # the run itself reports bad input, with its place
        return Order(is_known=False)
    if why is None:
        return Order(note=note)
    remedy = "so they were learned in shuffled order. If their order is that of time, add"
    return Order(True, f"{why}, {remedy} --no-shuffle.", spread)


def _words_first(raw: RawLabels) -> Array:
    """Give each word a number below those of the other labels."""
    assert raw.codes is not None
    return np.where(
        raw.codes >= 0, signs.present(raw.numbers).min(initial=0) - 1 - raw.codes, np.nan
    )


def _columns_of(source: TableSource, sampler: Sampler) -> list[Wanted]:
    """Return all but the label: a column that is not learned from may still show the time."""
    label = sampler.label_in(source)
    names = [name for name in source.columns if name and name != label]
    names = sorted(names, key=lambda name: not _TIME.fullmatch(name))[:_MOST_COLUMNS]
    roles = infer_roles(source, names)
    return [Wanted(name, AS_DATE if roles[name] == "date" else AS_CATEGORY) for name in names]


def _rows_for(columns: int) -> int:
    return min(max(_SAMPLE_CELLS // max(columns, 1), 16 * STRETCHES), 8 * LABEL_ROWS)


def _judge(labels: Array, sampler: Sampler, wanted: list[Wanted]) -> tuple[str | None, str | None]:
    """Return why to shuffle, or else what to say about keeping the order."""
    named = [c for c in wanted if c.mode == AS_DATE or _TIME.fullmatch(c.name)]
    times = sampler.columns(named, LABEL_ROWS) if named else []
    if any(map(_rises, times)):  # the usual case for a large log, so it reads little
        return None, None
    columns = sampler.columns(wanted, _rows_for(len(wanted))) if wanted else []
    columns = columns or sampler.matrix_columns(_rows_for)
    has_dates = any(column.is_date for column in times)
    times += [
        c for c in columns if _looks_like_times(c) or (_PERIOD.fullmatch(c.name) and not times)
    ]
    if any(map(_rises, times)):
        return None, None
    for column in times:
        if column.is_number and signs.trend(column.values) < -_IN_ORDER:
            return f"The rows go from the newest to the oldest by {column.name!r}", None
    why = _sorted_by(labels, columns, has_dates)
    return why, None if why else KEPT


def _rises(column: Column) -> bool:
    values = column.values
    return column.is_number and signs.trend(values) > _IN_ORDER and signs.ends_late(values)


def _looks_like_times(column: Column) -> bool:
    values = signs.present(column.values)
    if not (column.is_number and len(values)):
        return False
    return any(low < values.min() and values.max() < high for low, high in _LIKE_TIMES)


def _sorted_by(labels: Array, columns: list[Column], has_dates: bool) -> str | None:
    """Say what puts rows in an order that no column of times follows, unless it may be time."""
    counters = [c for c in columns if c.is_number and signs.counts_up(c.values)]
    others = [c for c in columns if not any(c is counter for counter in counters)]
    is_amount = len(np.unique(signs.present(labels))) > min(32, len(labels) / 3)
    for column in others:
        if column.is_number and signs.is_sorted(column.values):
            return f"The rows are sorted by {column.name!r}"
    for column in others:  # a fraction that holds for a while, such as a rate, names no group
        if not (signs.present(column.values) % 1).any() and signs.is_grouped(column.values):
            return f"The rows are grouped by {column.name!r}"
    if counters and is_amount and abs(signs.trend(labels)) > 0.5 and not has_dates:
        return None  # a series with a trend
    if signs.is_sorted(labels) or signs.is_grouped(labels):
        return "The rows are sorted by their label"
    if any(signs.cycles(column.values) for column in others):
        return None
    if signs.has_block(labels):
        return "The rows hold a block with one label"
    if signs.clustering(labels) > _MATTERS_MUCH and others:
        bound = max(others, key=lambda column: signs.clustering(column.values))
        if signs.clustering(bound.values) > _BOUND_TO_PLACE:
            return f"Neighbouring rows are alike in {bound.name!r} and no column shows a time"
    return None
