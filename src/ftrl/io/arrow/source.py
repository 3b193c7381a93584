"""Columnar data through Arrow: Parquet files, and pandas, Polars and Arrow tables."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from ftrl.errors import FtrlError
from ftrl.io.arrow import types
from ftrl.io.arrow.columns import Columns
from ftrl.io.base import HEAD_ROWS, Jobs, TableSource, head_rows
from ftrl.io.batches import Table
from ftrl.io.cells.converting import (
    Wanted,
)
from ftrl.io.cells.zones import name_of_zone
from ftrl.io.threads import one_ahead


class Columnar(TableSource):
    """Columns that are read as Arrow arrays."""

    block_cells = 1 << 21  # converted at once
    _done = 0
    keeps_lists = True  # or else each is the text that Python prints, as saved models may expect

    @property
    def position(self) -> int:
        return self._done

    def head(self, places: list[int], rows: int) -> tuple[int, list[Any]]:
        """Return the length and the arrays of the first rows, up to ``rows``."""
        raise NotImplementedError

    def blocks(self, places: list[int], rows: int) -> Iterable[tuple[int, list[Any]]]:
        """Yield the length and the arrays of blocks of about ``rows`` rows, or fewer."""
        raise NotImplementedError

    def name_fields(self, names: Sequence[object], kinds: Sequence[Any]) -> None:
        """Name the columns, given their Arrow types or None. A struct's fields are ``a.b``."""
        pairs = enumerate(zip(names, kinds, strict=True))
        leaves = [leaf for i, (name, kind) in pairs for leaf in types.leaves(name, kind, (i,))]
        self._paths = [path for _, path in leaves]
        self.name_columns([name for name, _ in leaves])

    def _tops(self, places: list[int]) -> list[int]:
        return [self._paths[place][0] for place in places]

    def _inner(self, places: list[int], arrays: list[Any]) -> list[Any]:
        pairs = zip(places, arrays, strict=False)
        return [types.field_at(array, self._paths[place][1:]) for place, array in pairs]

    def _first(self, places: list[int], rows: int) -> tuple[int, list[Any]]:
        count, arrays = self.head(self._tops(places), rows)
        return count, self._inner(places, arrays)

    def _type_of(self, name: str) -> Any:
        _, arrays = self._first([self.place(name)], head_rows(len(self.columns)))
        return getattr(arrays[0], "type", None) if arrays else None

    def zone_of(self, name: str) -> str:
        kind = self._type_of(name)
        return name_of_zone(getattr(getattr(kind, "value_type", kind), "tz", None))

    def sample(self, wanted: Sequence[Wanted]) -> Table:
        places = [self.place(column.name) for column in wanted]
        count, arrays = self._first(places, head_rows(len(self.columns)))
        if not count:
            raise FtrlError(f"{self.name} has no rows to learn from")
        return Columns(arrays, wanted, self.notation, self.origin_of(0, count)).table(0, count)

    def _blocks_of(self, wanted: Sequence[Wanted]) -> Iterator[Columns]:
        rows = min(max(self.block_cells // max(len(wanted), 1), 2 * HEAD_ROWS), 1 << 19)
        done, self.keeps_lists = 0, any(column.canonical for column in wanted)
        places = [self.place(column.name) for column in wanted]
        for count, tops in self.blocks(self._tops(places), rows):
            arrays = self._inner(places, tops)
            pairs = zip(wanted, arrays, strict=True)
            self.lost_ids |= {
                c.name for c, array in pairs if c.ids and types.has_lost_digits(array)
            }
            yield Columns(arrays, wanted, self.notation, self.origin_of(done, done + count))
            done += count

    def tables(self, wanted: Sequence[Wanted]) -> Jobs[Table]:
        blocks = self._blocks_of(wanted)
        for block in one_ahead(blocks) if self.threaded else blocks:
            count = len(block.origin.numbers)
            step = self.batch_rows(max(len(wanted), block.text_in_a_row() // 8, 1))
            for start in range(0, count, step):
                self._done += min(step, count - start)
                yield partial(block.table, start, start + step)
