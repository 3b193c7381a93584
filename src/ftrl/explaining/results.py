"""What `ftrl.explain`, `ftrl.diff` and `ftrl.certificate` return."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError, Notes
from ftrl.io.cells.text import Texts
from ftrl.io.output import refuse_overwriting, table_output

AT_ONCE = 1 << 16  # rows


class Contribution(NamedTuple):
    """A feature's part of a score."""

    name: str
    column: str
    contribution: float


class ColumnPart(NamedTuple):
    """A column's part of a score: through its features, crosses, trees and factors together."""

    column: str
    value: float | str  # what the row held in it
    effect: float  # how far it moves this row's score from that of a typical row
    contribution: float  # as `Model.contributions` gives it


class SettingSlope(NamedTuple):
    """How fast the explained score or loss changes with a setting, on training again."""

    name: str
    value: float
    slope: float


class Influence(NamedTuple):
    """How much a training row moves the explained score or loss.

    That is its value with the row, less its value without it. Rows count from 1.
    """

    file: str
    row: int
    influence: float


class Suspect(NamedTuple):
    """A training row whose label the other rows do not support."""

    file: str
    row: int
    label: float | str
    prediction: float  # with many classes, the probability of the row's label
    loss: float


class ColumnChange(NamedTuple):
    """The mean size of the change in a column's part of the score, by cause."""

    name: str
    data: float
    settings: float


class SettingChange(NamedTuple):
    """A setting that differs, and the mean size of its share of the change in prediction."""

    name: str
    old: Any
    new: Any
    effect: float | None


def _plain(result: Any) -> dict[str, Any]:
    """Return a result's fields as plain values, without those that have an entry for each row."""
    return {
        name: [getattr(item, "_asdict", lambda item=item: item)() for item in value]
        if isinstance(value, list)
        else value
        for name, value in vars(result).items()
        if value is not None and not isinstance(value, np.ndarray)
    }


def _none() -> Array:
    return np.zeros(0)


@dataclass(eq=False)
class Explanation:
    """Why a model gives a row its score, or has its loss.

    ``influences`` and ``losses`` have an entry for every training row, through each of ``files``
    in turn; ``rows`` and ``suspects`` list the largest of them.
    """

    target: str  # "score", "validation loss" or "progressive loss"
    prediction: float | None = None
    score: float | None = None
    of_class: str | None = None
    loss_name: str = ""
    loss: float | None = None  # the mean loss, if a loss is explained
    typical_score: float | None = None  # the columns' effects lead from this to ``score``
    typical_prediction: float | None = None
    columns: list[ColumnPart] = field(default_factory=list)
    features: list[Contribution] = field(default_factory=list)
    settings: list[SettingSlope] = field(default_factory=list)
    rows: list[Influence] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    exact: bool = False  # whether the influences are exact, and not estimates
    # The training files, each with its number of rows.
    files: list[tuple[str, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=Notes)
    influences: Array = field(default_factory=_none, repr=False)
    losses: Array = field(default_factory=_none, repr=False)

    def as_dict(self) -> dict[str, Any]:
        return _plain(self)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write every training row to a file: its file, row, influence and own loss."""
        if not self.files:
            raise FtrlError("the training was not played again, so there are no rows to write")
        refuse_overwriting([path], [name for name, _ in self.files])
        with table_output(path) as writer:
            for columns in self._parts():
                writer.write(columns)

    def _repr_html_(self) -> str:
        from ftrl.reporting import notebook

        return notebook.explanation(self)

    def _parts(self) -> Iterator[dict[str, Any]]:
        first = 0
        for name, count in self.files:
            text, spans = Texts.of([name])
            for start in range(0, count, AT_ONCE):
                rows = np.arange(start, min(start + AT_ONCE, count))
                yield {
                    "file": Texts(text, spans.repeat(len(rows))),
                    "row": rows + 1,
                    "influence": np.array(self.influences[first + rows]),
                    "loss": np.array(self.losses[first + rows]),
                }
            first += count


@dataclass(eq=False)
class Diff:
    """Each row's change in prediction: ``new - old = data + settings``.

    ``interaction`` is how much the data's effect depends on the settings. The two parts already
    share it. A row that was skipped is NaN throughout.
    """

    old: Array = field(repr=False)
    new: Array = field(repr=False)
    data: Array = field(repr=False)
    settings: Array = field(repr=False)
    interaction: Array = field(repr=False)
    # With many classes, the one whose probability each row shows.
    classes: Any = field(default=None, repr=False)
    method: str = ""
    columns: list[ColumnChange] = field(default_factory=list)
    changes: list[SettingChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=Notes)

    def _repr_html_(self) -> str:
        from ftrl.reporting import notebook

        return notebook.diff(self)

    def summary(self) -> dict[str, dict[str, float]]:
        """Return the mean, the mean size and the largest size of the change and of each part."""
        scored = ~np.isnan(self.data)
        parts = {"total": self.new - self.old, "data": self.data, "settings": self.settings}
        count = max(int(scored.sum()), 1)
        return {
            name: {
                "mean": float(part.sum(where=scored) / count),
                "mean_size": float(np.abs(part).sum(where=scored) / count),
                "largest": float(np.abs(part).max(where=scored, initial=0.0)),
            }
            for name, part in (parts | {"interaction": self.interaction}).items()
        }

    def as_dict(self) -> dict[str, Any]:
        skipped = int(np.isnan(self.data).sum())
        counts = {"rows": len(self.data) - skipped, "skipped": skipped}
        return counts | self.summary() | _plain(self)


@dataclass
class Certificate:
    """``regret <= linear_regret <= bound``, in total loss over the rows that were learned.

    For one comparator, ``linear_regret = penalty + stability + gap``.
    """

    rows: int
    weight: float  # the total weight of those rows; divide by it for a mean
    against: str
    norm: float
    linear_regret: float
    bound: float
    regret: float | None = None  # the regret itself, which needs a replay
    penalty: float | None = None
    stability: float | None = None
    gap: float | None = None
    curve: list[list[float]] = field(default_factory=list)  # rows, linear regret, bound

    def as_dict(self) -> dict[str, Any]:
        return _plain(self)
