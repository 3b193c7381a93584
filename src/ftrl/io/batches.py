"""What readers yield: tables of cells, and rows of features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Bytes, Flags, Ints
from ftrl.errors import FtrlError
from ftrl.io.cells.text import Texts, decode
from ftrl.io.cells.tokens import is_hashed, spell

BATCH_CELLS = 1 << 19  # about how many values travel together; results never depend on it


class Origin:
    """Where a batch's rows came from, and which of them are bad."""

    def __init__(self, source: str, unit: str, numbers: Ints) -> None:
        self.source, self.unit = source, unit
        self.numbers = numbers  # of each row's line, or of the row itself
        self.bad: Flags = np.zeros(len(numbers), bool)
        self.fault: str | None = None  # what is wrong with the first bad row

    def refuse(self, rows: Flags, reason: Callable[[int], str], column: str | None = None) -> None:
        """Mark rows as bad. ``reason`` describes one of them, with the remedy."""
        if not rows.any():
            return
        first = int(rows.argmax())
        if not self.bad[: first + 1].any():
            place = "" if column is None else f", column {column!r}"
            self.fault = f"{self.source}, {self.unit} {self.numbers[first]}{place}: {reason(first)}"
        self.bad |= rows

    def part(self, rows: slice) -> "Origin":
        """Return the origin of some of the rows. Only the first fault of all is ever reported."""
        part = Origin(self.source, self.unit, self.numbers[rows])
        part.bad |= self.bad[rows]
        part.fault = self.fault if part.bad.any() else None
        return part

    def check(self) -> None:
        """Raise the first fault, if there is one."""
        if self.fault is not None:
            raise FtrlError(self.fault)


@dataclass
class Table:
    """The wanted columns of some rows."""

    origin: Origin
    cells: Ints  # (rows, columns): a token, or the bits of a float, as each column was asked for
    text: Bytes
    spans: Ints  # (rows, fields): the cells as they were written, where they were text
    fields: Ints  # (columns,): where each column is in ``spans``
    extras: Ints | None = None  # keys that are no columns; see `ftrl.io.records.extras`

    def numbers(self, column: int) -> Array:
        """Return a column that was read as numbers; NaN where a cell is missing."""
        return self.cells[:, column].copy().view(np.float64)

    def texts(self, column: int) -> Texts:
        return Texts(self.text, self.spans[:, self.fields[column]].copy())

    def spelling(self, row: int, column: int) -> str:
        """Return the value of a cell that was read as a category."""
        token = int(self.cells[row, column])
        if is_hashed(token):
            return decode(self.text, self.spans[row, self.fields[column]]).strip()
        return spell(token)


class Group(NamedTuple):
    """Features that belong together: one view of a column, a namespace, or a cross of two."""

    column: str
    view: str = ""
    crossed: "Group | None" = None


INTERCEPT = Group("", "intercept")
UNGROUPED = Group("")  # the columns of a matrix, and features outside any namespace


@dataclass
class Features:
    """Sparse rows. A feature is a token in a group, and has a value."""

    groups: list[Group]
    starts: Ints  # (rows + 1,) int64: where each row's features begin
    members: Ints  # uint32: each feature's place in ``groups``
    tokens: Ints
    values: Array
    spans: Ints  # for a hashed token, its text; for a cross, how far back its parents are
    text: Bytes
    repeats: bool  # whether a row may hold a feature twice
    columns: int | None = None  # if given, every token is a whole number below this
    one_hot: bool = False  # whether every value is known to be 1

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> tuple[Ints, Ints, Array, Ints]:
        return self.members, self.tokens, self.values, self.spans

    def part(self, rows: slice) -> "Features":
        return replace(self, starts=self.starts[rows.start : rows.stop + 1])


class RawLabels(NamedTuple):
    """Labels as written: numbers, and for the rows that have none, perhaps words."""

    numbers: Array  # NaN where the label is missing or a word
    codes: Ints | None = None  # each row's place in ``words``, or -1
    words: tuple[str, ...] = ()

    def part(self, rows: slice) -> "RawLabels":
        codes = None if self.codes is None else self.codes[rows]
        return RawLabels(self.numbers[rows], codes, self.words)


@dataclass
class Rows:
    """Rows as every source delivers them."""

    origin: Origin
    features: Features
    labels: RawLabels | None = None
    weights: Array | None = None
    offsets: Array | None = None  # added to the score
    ids: dict[str, Texts] = field(default_factory=dict)

    def part(self, rows: slice) -> "Rows":
        return Rows(
            self.origin.part(rows),
            self.features.part(rows),
            self.labels and self.labels.part(rows),
            None if self.weights is None else self.weights[rows],
            None if self.offsets is None else self.offsets[rows],
            ids={name: texts.part(rows) for name, texts in self.ids.items()},
        )
