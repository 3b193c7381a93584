"""Which columns matter to a model, and which way.

Each row's score is split among the columns (`Contributions`), on a sample of rows. So an effect
takes in all that a column feeds: its bins, and its share of crosses, trees and factors.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.learners.base import Batch
from ftrl.learners.pool import take
from ftrl.model.core import Core
from ftrl.model.inspecting.column_values import ColumnValues
from ftrl.model.inspecting.contributions import INTERCEPT, Contributions
from ftrl.model.sample import RowSample
from ftrl.model.scoring import Scoring
from ftrl.options import refuse_idle

NO_ROWS = (
    "this model keeps no record of its columns' effects, as happens after merge, remove or "
    "learn_one. Give some rows to measure them on"
)
MOST_CURVES = 30  # that a model's file holds
_BANDS, _MOST_POINTS, _MOST_VALUES = 20, 31, 100  # of one curve
_MOST_CELLS, _ROWS_OF_DATA = 1 << 22, 1 << 15
_CLEARLY_MORE = 0.15  # of a column's variance


@dataclass
class Effect:
    """How one column moves the score away from that of a typical row.

    The score is the prediction of an amount, the log-odds of two classes, or the log of a Poisson
    rate. With many classes, each effect is a list with an entry for each of `Model.classes`.

    Attributes:
        column: The column's name.
        size: How far the column moves a row's score, on average.
        share: Its part of the sum of all columns' sizes.
        typical: Its mean part in a score (see `Model.contributions`), by output. Effects are
            measured from this.
        values: Rising numbers, each the median of a band of rows; or the most telling categories,
            words or parts of a date.
        effects: The mean effect on the rows of each value.
        rows: How many of the measured rows had each value.
        measured: How many rows were measured: a sample, unless there were few.
        missing: In a column of numbers, the mean effect on the rows that have none.
        explained: The share of the column's variance that `effects` accounts for. The rest
            depends on other columns, or lies in rare values.
    """

    column: str
    size: float
    share: float
    typical: list[float]
    values: list[Any] = field(default_factory=list)
    effects: list[Any] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    measured: int = 0
    missing: Any = None
    explained: float = 0.0

    @property
    def is_numeric(self) -> bool:
        """Whether `values` are numbers, so that the effects form a curve."""
        return bool(self.values) and not isinstance(self.values[0], str)


class Measured:
    """Each column's effect on each of some rows."""

    def __init__(self, core: Core, rows: Batch) -> None:
        split = Contributions(core)
        self.names, self._core = split.names, core
        most = max(_MOST_CELLS // (len(self.names) * core.state.outputs), 16)
        if rows.rows > most:
            rows = take(rows, np.linspace(0, rows.rows - 1, most).astype(np.int64))
        self.rows, self._weights = rows, rows.weights / rows.weights.sum()
        parts = split.of(rows, np.zeros(rows.rows, bool))
        self.typical = np.tensordot(self._weights, parts, 1)
        self.parts = between_classes(core, parts - self.typical)
        self.parts[:, self.names.index(INTERCEPT)] = 0.0
        self.sizes = self._weights @ np.abs(self.parts).mean(axis=2)
        # What is left of a constant column's part is rounding.
        self.sizes[self.sizes <= 1e-12 * np.abs(self.typical).mean(axis=1)] = 0.0
        self._total, self._values = float(self.sizes.sum()), ColumnValues(core, rows)

    def effects(self, curves: int) -> list[Effect]:
        """Return every column, the largest effect first. Only the first few get their curves."""
        order = [p for p in np.argsort(-self.sizes, kind="stable") if self.names[p] != INTERCEPT]
        return [self.effect(place, rank < curves) for rank, place in enumerate(order)]

    def effect(self, place: int, with_curve: bool = True) -> Effect:
        size, name = float(self.sizes[place]), self.names[place]
        effect = Effect(name, size, size and size / self._total, self.typical[place].tolist())
        effect.measured = self.rows.rows
        if with_curve:
            numbers = self._values.numbers(name)
            if numbers is not None and not np.isnan(numbers).all():
                self._by_number(effect, self.parts[:, place], numbers)
            if numbers is None or not (np.nan_to_num(numbers) % 1).any():
                self._by_value(effect, self.parts[:, place])
        return effect

    def _by_number(self, effect: Effect, parts: Array, numbers: Array) -> None:
        """Cut the rows into bands of about equal size, which never split equal numbers."""
        known = ~np.isnan(numbers)
        cuts = np.unique(numbers[known])
        if len(cuts) > _MOST_POINTS:
            count = min(_BANDS, max(int(known.sum()) // 10, 2))
            cuts = np.quantile(numbers[known], np.arange(count) / count, method="lower")
            # A number that fills several bands, as zero often does, gets one of its own.
            cuts = np.r_[cuts, np.nextafter(cuts[1:][cuts[1:] == cuts[:-1]], np.inf)]
        bands = np.where(known, np.sort(cuts).searchsorted(numbers, "right"), 0)
        used, bands = np.unique(bands, return_inverse=True)
        means, counts, gains = self._means(parts, np.arange(len(parts)), bands)
        first = int(used[0] == 0)
        effect.values = [float(np.median(numbers[bands == b])) for b in range(first, len(used))]
        effect.effects, effect.rows = self._plain(means[first:]), counts[first:].tolist()
        effect.missing = self._plain(means)[0] if first else None
        effect.explained = self._share_of(parts, gains.sum())

    def _by_value(self, effect: Effect, parts: Array) -> None:
        """Use the view that tells most: of a date, that may be its hour or its month.

        A curve gives way only if single values tell much more, as they do when numbers are ids.
        """
        best = effect.explained + _CLEARLY_MORE if effect.values else -math.inf
        least_rows = min(5, 1 + len(parts) // 50)
        for view in self._values.occurrences(effect.column):
            slots, which = np.unique(view.slots, return_inverse=True)
            means, counts, gains = self._means(parts, view.rows, which)
            common = np.flatnonzero(counts >= least_rows)
            kept = common[np.argsort(-gains[common], kind="stable")][:_MOST_VALUES]
            explained = self._share_of(parts, gains[kept].sum())
            if len(kept) and (merit := explained - len(kept) / len(parts)) > best:
                tokens = self._core.vocabulary.slot_tokens[slots[kept]]
                kept = kept[np.argsort(tokens if view.in_order else -means[kept, 0], kind="stable")]
                effect.values = self._values.names(effect.column, slots[kept])
                effect.effects, effect.rows = self._plain(means[kept]), counts[kept].tolist()
                best, effect.explained, effect.missing = merit, explained, None

    def _means(self, parts: Array, rows: Ints, which: Ints) -> tuple[Array, Ints, Array]:
        """For each value: the mean part, the count of rows, and the variance that it explains."""
        weights = np.bincount(which, self._weights[rows])
        means = np.zeros((len(weights), parts.shape[1]))
        np.add.at(means, which, parts[rows] * self._weights[rows, None])
        means /= weights[:, None]
        return means, np.bincount(which), weights * np.square(means).sum(axis=1)

    def _share_of(self, parts: Array, variance: float) -> float:
        whole = self._weights @ np.square(parts).sum(axis=1)
        return float(min(variance / whole, 1.0)) if whole else 0.0

    def _plain(self, means: Array) -> list[Any]:
        return list((means if self._core.labels.loss.many_classes else means[:, 0]).tolist())


def between_classes(core: Core, scores: Array) -> Array:
    """Adding one number to every class's score changes nothing, so measure from their mean."""
    return scores - scores.mean(axis=-1, keepdims=True) if core.labels.loss.many_classes else scores


def measured(core: Core, data: Any = None, **options: Any) -> Measured | None:
    """Measure a frozen model on ``data``, or else on its sample of the rows that it learned."""
    sample = core.sample
    if data is None:
        refuse_idle("without data to read", **options)
    else:
        sample = RowSample(_ROWS_OF_DATA)
        for fed in Scoring(core, data, **options):
            sample.add(fed.batch, fed.batch.offsets[:, None])
    kept = sample.kept()
    if data is not None and not kept:
        raise FtrlError("the data has no rows to measure effects on")
    return Measured(core, kept.rows) if kept else None


def recorded(core: Core) -> list[Effect]:
    """Bring the effects that a model saves up to date, and return them. There may be none."""
    if core.effects.get("at") != core.rows:
        found = measured(core) if core.started else None
        columns = [vars(effect) for effect in found.effects(MOST_CURVES)] if found else []
        core.effects = {"at": core.rows, "columns": columns} if found else {}
    try:
        return [Effect(**saved) for saved in core.effects.get("columns", [])]
    except TypeError:
        raise FtrlError("the model's file is damaged. Copy or train it again") from None


def all_effects(core: Core, data: Any = None, **options: Any) -> list[Effect]:
    if (data is not None or options) and (found := measured(core, data, **options)):
        return found.effects(MOST_CURVES)
    if not (listed := recorded(core)) and not core.effects:
        raise FtrlError(NO_ROWS)
    return listed


def one_effect(core: Core, column: Any, data: Any = None, **options: Any) -> Effect:
    if found := measured(core, data, **options):
        return found.effect(_place(str(column), found.names))
    listed = all_effects(core)
    if (place := _place(str(column), [effect.column for effect in listed])) >= MOST_CURVES:
        raise FtrlError(
            f"a saved model holds the curves of its {MOST_CURVES} largest effects. "
            f"For that of {column!r}, give some rows to measure it on"
        )
    return listed[place]


def _place(column: str, names: list[str]) -> int:
    folded = [name.casefold() for name in names]
    if column != INTERCEPT and column.casefold() in folded:
        return names.index(column) if column in names else folded.index(column.casefold())
    shown = ", ".join(repr(name[:40]) for name in names[:21] if name != INTERCEPT)
    raise FtrlError(f"the model learns from no column {column!r}. Its columns are {shown}")
