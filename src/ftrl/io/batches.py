"""What readers yield: tables of cells, and rows of features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Bytes, Flags, Ints, shared_ones, shared_rows
from ftrl.errors import FtrlError
from ftrl.io.cells.text import Texts, decode, ends, span
from ftrl.io.cells.tokens import is_hashed, spell

BATCH_CELLS = 1 << 18  # about how many values travel together; results never depend on it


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


class Grid(NamedTuple):
    """The shape of rows that all have the same groups, with one feature in each.

    Some features are *fixed*: every row has the same token, and only the value varies. The others
    have the value 1, and only those are listed in `Features`.
    """

    members: Ints  # uint32: the groups of a whole row
    tokens: Ints  # of a whole row, where they are fixed
    listed: Ints  # the places of the others
    values: Array | None  # of whole rows, each after a 1 for the intercept; None if none is fixed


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
    grid: Grid | None = None

    @classmethod
    def on_grid(
        cls, groups: list[Group], grid: Grid, tokens: Ints, spans: Ints, text: Bytes
    ) -> "Features":
        """``tokens`` and ``spans`` have a row for each row, and a column for each listed place."""
        members = shared_rows(grid.members[grid.listed], len(tokens))
        arrays = members, tokens.ravel(), shared_ones(tokens.size), spans.ravel()
        starts = np.arange(len(tokens) + 1) * len(grid.listed)
        return cls(groups, starts, *arrays, text, False, one_hot=True, grid=grid)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> tuple[Ints, Ints, Array, Ints]:
        return self.members, self.tokens, self.values, self.spans

    def part(self, rows: slice) -> "Features":
        grid = self.grid
        if grid and grid.values is not None:
            grid = grid._replace(values=grid.values[rows])
        return replace(self, starts=self.starts[rows.start : rows.stop + 1], grid=grid)

    def by_row(self, array: Ints) -> Ints:
        """Return the tokens or the spans of features on a grid, with a row for each row."""
        own = array[self.starts[0] : self.starts[-1]]
        return own.reshape(len(self), len(self.grid.listed) if self.grid else 0)

    def in_full(self) -> "Features":
        """Return the rows with all their features listed."""
        grid, rows = self.grid, len(self)
        if grid is None or grid.values is None:
            return replace(self, grid=None)
        tokens, spans = np.tile(grid.tokens, (rows, 1)), np.zeros((rows, len(grid.tokens)), int)
        tokens[:, grid.listed], spans[:, grid.listed] = map(self.by_row, (self.tokens, self.spans))
        for i, place in enumerate(grid.listed if self.groups[-1].crossed else ()):
            if self.groups[grid.members[place]].crossed:  # its parents are now further back
                spans[:, place] = span(*(place - grid.listed[i - n] for n in ends(spans[:, place])))
        starts, values = np.arange(rows + 1) * len(grid.tokens), grid.values[:, 1:].flatten()
        arrays = shared_rows(grid.members, rows), tokens.ravel(), values, spans.ravel()
        return Features(self.groups, starts, *arrays, self.text, False)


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
