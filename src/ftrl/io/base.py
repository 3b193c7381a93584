"""What a source of rows offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

import numpy as np

from ftrl.errors import FtrlError
from ftrl.io import batches
from ftrl.io.batches import Origin, Rows, Table
from ftrl.io.cells.converting import Notation, Wanted
from ftrl.io.cells.dates import DAY_FIRST, MONTH_FIRST
from ftrl.io.cells.numbers import DECIMAL_COMMA, GROUPED
from ftrl.io.cells.zones import AS_WRITTEN
from ftrl.io.limits import MOST_COLUMNS
from ftrl.io.reading import Reading

T = TypeVar("T")
Jobs = Iterator[Callable[[], T]]  # reading is sequential; the jobs that it yields run on any thread

HEAD_ROWS = 1_000  # roles and the loss are read from this many rows
_HEAD_CELLS, _LEAST_HEAD_ROWS = 1 << 20, 200  # and from fewer in a very wide table
_FEW_ROWS = 64  # in a smaller batch, the work for each column would outweigh the cells


def stated_notation(reading: Reading, otherwise: Notation) -> Notation:
    """Return the notation that the options state, and ``otherwise`` where they are silent."""
    numbers = {".": GROUPED, ",": DECIMAL_COMMA}.get(reading.decimal or "", otherwise.numbers)
    order = {"dmy": DAY_FIRST, "mdy": MONTH_FIRST}.get(reading.date_order or "", otherwise.dates)
    return otherwise._replace(numbers=numbers, dates=order)


Ranges = tuple[tuple[int, float], ...]  # rising; the last may end at infinity


@dataclass(frozen=True)
class Shard:
    """Some of a file: ranges of a Parquet file's rows, or of the bytes at which text rows start."""

    path: str
    ranges: Ranges


class FileSize(NamedTuple):
    """A file's length, in the unit of its shards' ranges."""

    length: float  # an estimate, for compressed text
    per_row: float  # an estimate, for any text
    entries: tuple[float, ...] | None  # where reading can start with no waste; None: anywhere


def head_rows(columns: int) -> int:
    """Return how many rows show the roles of so many columns."""
    return min(max(_HEAD_CELLS // max(columns, 1), _LEAST_HEAD_ROWS), HEAD_ROWS)


def require_few_columns(name: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise FtrlError(
            f"{name} has {count:,} columns; the limit is {MOST_COLUMNS:,}. "
            "Give such wide data as a sparse matrix, VW or LIBSVM text"
        )


class Source:
    """Rows that are read once, in order."""

    name = "the data"
    size: int | None = None  # in the units of `position`
    width: int | None = None  # of a dense matrix
    is_text_file = False  # or a pipe
    threaded = False  # whether it may read ahead on a thread of its own
    notes: tuple[str, ...] = ()  # what the user should know about how it is read

    @property
    def position(self) -> int:
        return 0

    def origin_of(self, start: int, stop: int) -> Origin:
        """Return the origin of some rows, for a source that has no lines."""
        return Origin(self.name, "row", np.arange(start + 1, stop + 1))

    def fingerprint(self) -> str | None:
        """Return a hash of the file's bytes, once it has been read; None if it is no file."""
        return None

    def measure(self) -> FileSize:
        """Measure a file that has just been opened, to cut it into shards. This uses it up."""
        raise self._not_shared()

    def narrow(self, ranges: Ranges) -> None:
        """Yield only the rows that start in these ranges. Call this before reading."""
        raise self._not_shared()

    def number_in_file(self, number: int) -> int:
        """Return where a line or row of a shard stands in its whole file. This uses it up."""
        return number

    def _not_shared(self) -> FtrlError:
        return FtrlError(f"workers cannot share {self.name}. Write it as Parquet")

    def close(self) -> None:
        """Release the file, if there is one."""


class SparseSource(Source, ABC):
    """Rows that list their own features: VW and LIBSVM text, and matrices."""

    def as_table(self) -> "TableSource | None":
        """Return a matrix as a table with the columns 0, 1, 2 and so on."""
        return None

    @abstractmethod
    def sample(self) -> Rows:
        """Return the first rows, without using them up."""

    @abstractmethod
    def rows(self) -> Jobs[Rows]:
        """Yield every row, in batches."""


class TableSource(Source, ABC):
    """Rows with named columns."""

    columns: list[str]
    notation = Notation()
    is_delimited = False  # then it works out its own header and notation
    may_lack_columns = False  # in records, a key that is absent is a missing value
    unused: Sequence[str] = ()  # keys that give no features unless they are wanted
    features_in_a_row = 0
    splits_lists = False  # whether the items of a list are apart, under a key that is no column
    has_few_keys = True  # False for records with too many keys for each to be a column
    lost_ids: frozenset[str] = frozenset()  # columns whose ids came as floats too short for them
    # Gives cells of some columns from all over the data, where that can be had.
    later_values: Callable[[list[str]], list[list[str]]] | None = None

    @abstractmethod
    def sample(self, wanted: Sequence[Wanted]) -> Table:
        """Return the first rows, without using them up."""

    @abstractmethod
    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        """Yield the wanted columns of every row, in batches."""

    def is_empty(self) -> bool:
        """Say whether it has no rows, as some of a folder's files may."""
        return self.size == 0 or not len(self.sample([]).cells)

    def batch_rows(self, cells_in_a_row: int) -> int:
        """Return how many rows travel together, so that their features stay in the cache.

        They may have twice the usual cells, so that a block of very wide rows is not cut in two.
        """
        fitting = max(batches.BATCH_CELLS // max(self.features_in_a_row, 1), _FEW_ROWS)
        return max(min(2 * batches.BATCH_CELLS // cells_in_a_row, fitting), 1)

    def may_turn_to_text(self, name: str) -> bool:
        """Whether a column is written as text, and more rows may follow the few at hand."""
        return False

    def zone_of(self, name: str) -> str:
        """Return the name of the time zone that a column declares, if it has one."""
        return AS_WRITTEN

    def holds_classes(self, name: str) -> bool:
        """Whether a column is declared to hold categories, whatever they look like."""
        return False

    def name_columns(self, names: Sequence[object]) -> None:
        require_few_columns(self.name, len(names))
        self.columns = [str(name).strip() for name in names]
        self._spellings = [  # as they are, then in any letter case: the place and count of each
            ({name: place for place, name in enumerate(spelled)}, Counter(spelled))
            for spelled in (self.columns, list(map(str.casefold, self.columns)))
        ]

    def find(self, name: str) -> int | None:
        """Return a column's place, ignoring letter case if it must."""
        exact = name in self._spellings[0][0]
        (places, counts), key = self._spellings[not exact], name if exact else name.casefold()
        if counts[key] > 1:
            raise FtrlError(f"{self.name} has {counts[key]} columns named {name!r}. Rename them")
        return places.get(key)

    def place(self, name: str) -> int:
        """Return a column's place, or say that it is missing."""
        place = self.find(name)
        if place is None:
            close = get_close_matches(name, self.columns, n=1)
            shown = ", ".join(repr(c[:40]) for c in self.columns[:20])
            hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {shown}"
            hint += ". Give --separator if it has more" if len(self.columns) == 1 else ""
            more = "" if close or len(self.columns) <= 20 else ", ..."
            raise FtrlError(
                " ".join([f"{self.name} has no column {name!r}.", *self.notes, hint + more])
            )
        return place
