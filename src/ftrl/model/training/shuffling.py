"""A seeded shuffle of any number of rows, in bounded memory.

Each row draws a random key, and the rows come out in order of key. Sorted runs go to disk and are
merged a range of keys at a time, so the result depends on neither the batches nor the memory.
"""

import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.io.output import spilling
from ftrl.learners.base import Batch
from ftrl.learners.pool import Pool, take

RUN_VALUES = 1 << 22  # held in memory at once, at 16 bytes each
_PIECE_VALUES = 1 << 17
_IN_A_ROW = 3  # values that a row's own figures count for


def _size(pool: Pool) -> int:
    return pool.entries + _IN_A_ROW * pool.rows


def _in_order(pool: Pool, keys: Array) -> Iterator[tuple[Batch, Ints]]:
    order = np.argsort(keys)
    step = max(_PIECE_VALUES * pool.rows // (_size(pool) + 1), 1)
    for start in range(0, len(order), step):
        yield take(pool.batch, order[start : start + step]), order[start : start + step]


class _Run:
    """Rows on disk in order of key, as pieces. An array of one value is not stored."""

    def __init__(self, file: IO[bytes], pool: Pool, keys: Array, first: int) -> None:
        self._file = file
        self._pieces: list[tuple[float, int, list[Any]]] = []  # last key, rows, arrays
        self._piece = self._row = 0  # the next to be read
        for batch, order in _in_order(pool, keys):
            groups = batch.groups.astype(np.min_scalar_type(batch.groups.max(initial=0)))
            arrays = keys[order], first + order, *batch._replace(groups=groups)
            self._pieces.append((keys[order[-1]], len(order), list(map(self._write, arrays))))

    def _write(self, array: Any) -> Any:
        """Return an array that takes no room, or else where it is in the file, and its type."""
        if len(array) and array[0] == array[-1] and (array == array[0]).all():
            return np.broadcast_to(array[0], len(array))
        position = self._file.tell()
        self._file.write(array.data)
        return position, array.dtype

    def _read(self, stored: Any, start: int, stop: int) -> Any:
        if isinstance(stored, np.ndarray):
            return stored[start:stop]
        array = np.empty(stop - start, stored[1])
        self._file.seek(stored[0] + start * array.itemsize)
        self._file.readinto(array.data)  # type: ignore[attr-defined]
        return array

    def below(self, limit: float) -> Iterator[tuple[Array, Ints, Batch]]:
        """Yield the keys, places and rows that come next, as far as a key."""
        for last_key, rows, (keys, places, starts, *others) in self._pieces[self._piece :]:
            first, own_keys = self._row, self._read(keys, self._row, rows)
            count = int(own_keys.searchsorted(limit))
            edges = self._read(starts, first, first + count + 1)
            by_entry = (self._read(stored, edges[0], edges[-1]) for stored in others[:3])
            by_row = (self._read(stored, first, first + count) for stored in others[3:])
            batch = Batch._make([edges - edges[0], *by_entry, *by_row])
            yield own_keys[:count], self._read(places, first, first + count), batch
            if last_key >= limit:
                self._row += count
                return
            self._piece, self._row = self._piece + 1, 0


def shuffled(batches: Iterable[Batch], seed: list[int]) -> Iterator[tuple[Batch, Ints]]:
    """Yield the rows in random order, with the place that each had."""
    random, pool = (
        np.random.default_rng(seed),
        Pool(RUN_VALUES // 32, RUN_VALUES + 4 * _PIECE_VALUES),
    )
    runs: list[_Run] = []
    rows = size = 0
    with tempfile.SpooledTemporaryFile(1) as file:

        def spill() -> None:
            nonlocal rows, size
            with spilling("to shuffle"):
                runs.append(_Run(file, pool, random.random(pool.rows), rows))
                file.flush()
            rows, size = rows + pool.rows, size + _size(pool)
            pool.empty()

        for batch in batches:
            if _size(pool) >= RUN_VALUES:
                spill()
            pool.add(batch)
        if not runs:
            yield from _in_order(pool, random.random(pool.rows))
            return
        spill()
        for limit in np.linspace(0, 1, math.ceil(2 * size / RUN_VALUES) + 1)[1:]:
            keys: list[Array] = [np.zeros(0)]
            places: list[Ints] = [np.zeros(0, np.int64)]
            for own_keys, own_places, batch in (part for run in runs for part in run.below(limit)):
                keys.append(own_keys)
                places.append(own_places)
                pool.add(batch)
            all_places = np.concatenate(places)
            for batch, order in _in_order(pool, np.concatenate(keys)):
                yield batch, all_places[order]
            pool.empty()
