"""Rows sorted into segments by a column's values, or by their day if the column holds times."""

from collections.abc import Iterator, Mapping

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.errors import FtrlError
from ftrl.features.schema import Schema
from ftrl.io.batches import Origin
from ftrl.io.cells import dates
from ftrl.io.cells.converting import AS_CATEGORY, AS_DATE, Notation, Wanted
from ftrl.io.cells.reader import read_cells
from ftrl.io.cells.text import Texts
from ftrl.io.cells.tokens import MISSING, token_numbers

MOST_SEGMENTS = 2_000
_NO_VALUE = "(missing)"
_SAMPLE = 1_000


def by_code(codes: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each code that occurs, and its places."""
    order = codes.argsort(kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(codes) else ():
        yield int(codes[places[0]]), places


class Segments:
    """Numbers the segments as they appear. Values match as categories do: 7 is 7.0."""

    def __init__(self, schema: Schema, column: str) -> None:
        self._column, self._order = column, schema.notation.dates
        self._is_time: bool | None = schema.roles.get(column) == "date" or None
        self._codes: dict[int, int] = {}  # by token, or by day
        self._names: list[tuple[float, str]] = []  # with the number by which each is sorted

    def codes(self, ids: Mapping[str, Texts], origin: Origin) -> Ints:
        """Return the segment of each row."""
        if self._column not in ids:
            raise FtrlError(f"{origin.source} has no named columns, so --by does not apply")
        texts = ids[self._column]
        self._look_at(texts)
        wanted = Wanted(self._column, AS_DATE if self._is_time else AS_CATEGORY)
        table = read_cells(
            origin.part(slice(None)),  # a time that cannot be read is merely missing here
            *(texts.text, texts.spans[:, None], np.zeros(1, np.int64)),
            *([wanted], Notation(dates=self._order)),
        )
        keys = table.cells[:, 0]
        if self._is_time:
            days = np.floor(table.numbers(0) / 86400).astype("datetime64[D]")
            keys = np.where(np.isnat(days), MISSING, 2 * days.view(np.int64) + 1)
        distinct, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        for key, row in zip(distinct.tolist(), firsts.tolist(), strict=True):
            if key == MISSING:
                self._add(key, np.inf, _NO_VALUE)
            elif self._is_time:
                self._add(key, key, str(days[row]))
            elif key not in self._codes:
                token_numbers(np.array([key]), number := np.empty(1))
                self._add(key, np.nan_to_num(number[0], nan=1e300), table.spelling(row, 0))
        return np.array([self._codes[key] for key in distinct.tolist()], np.int64)[places]

    def _look_at(self, texts: Texts) -> None:
        """Let the first values show whether they are times, and if day or month comes first."""
        if self._is_time is None or (self._is_time and self._order == dates.UNKNOWN_ORDER):
            values = list(filter(None, map(str.strip, texts.part(slice(_SAMPLE)).strings())))
            if values and self._is_time is None:
                like = sum(bool(dates.LOOKS_LIKE_A_DATE.fullmatch(value)) for value in values)
                self._is_time = 2 * like > len(values)
            self._order = self._order or dates.order_shown_by(values)

    def _add(self, key: int, rank: float, name: str) -> None:
        if self._codes.setdefault(key, len(self._names)) == len(self._names):
            self._names.append((rank, name))
        if len(self._names) > MOST_SEGMENTS:
            raise FtrlError(
                f"{self._column!r} makes more than {MOST_SEGMENTS:,} segments. "
                "Give --by a column with fewer values"
            )

    def in_order(self) -> list[tuple[str, int]]:
        """Return each segment's name and code: numbers and days rising, then text."""
        ranked = sorted((rank, name, code) for code, (rank, name) in enumerate(self._names))
        return [(name, code) for _, name, code in ranked]
