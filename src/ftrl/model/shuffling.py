"""A seeded shuffle of any number of rows, in bounded memory.

Each row draws a random key, and the rows come out in order of key. Sorted runs go to disk and are
merged a range of keys at a time, so the result depends on neither the batches nor the memory.
"""

import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ftrl.arrays import Array, Ints
from ftrl.compile import loop
from ftrl.errors import FtrlError
from ftrl.intrinsics import prefetch
from ftrl.sparse.learner import Batch

RUN_VALUES = 1 << 23  # held in memory at once, at 16 bytes each
_OUT_VALUES = 1 << 18


@loop
def _copy_rows(
    batch: Any, order: Ints, starts: Ints, slots: Ints, groups: Ints, values: Array
) -> None:
    old_starts, old_slots, old_groups, old_values = batch
    for row in range(len(order)):
        if row + 4 < len(order):
            later = old_starts[order[row + 4]]
            prefetch(old_slots, later), prefetch(old_groups, later), prefetch(old_values, later)
        shift = old_starts[order[row]] - starts[row]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            old = np.uint64(np.int64(at) + shift)
            slots[at], groups[at], values[at] = old_slots[old], old_groups[old], old_values[old]


def take(batch: Batch, order: Ints) -> Batch:
    """Return a copy of some rows, in the given order."""
    starts = np.concatenate([[0], np.cumsum(batch.starts[order + 1] - batch.starts[order])])
    (slots, groups), values = np.empty((2, starts[-1]), np.uint32), np.empty(starts[-1])
    _copy_rows(tuple(batch[:4]), order, starts, slots, groups, values)
    return Batch(starts, slots, groups, values, *(array[order] for array in batch[4:]))


def joined(batches: list[Batch]) -> Batch:
    """Return the rows of several batches as one."""
    lengths = np.concatenate([[0], *(np.diff(batch.starts) for batch in batches)])
    by_feature = (
        np.concatenate([batch[i][batch.starts[0] : batch.starts[-1]] for batch in batches])
        for i in (1, 2, 3)
    )
    by_row = (np.concatenate([batch[i] for batch in batches]) for i in (4, 5, 6))
    return Batch._make([np.cumsum(lengths), *by_feature, *by_row])


def _in_order(batch: Batch, keys: Array) -> Iterator[tuple[Batch, Ints]]:
    order = np.argsort(keys)
    step = max(_OUT_VALUES * len(order) // (len(batch.slots) + 1), 1)
    for start in range(0, len(order), step):
        yield take(batch, order[start : start + step]), order[start : start + step]


def shuffled(batches: Iterable[Batch], seed: list[int]) -> Iterator[tuple[Batch, Ints]]:
    """Yield the rows in random order, with the place that each had."""
    random = np.random.default_rng(seed)
    held: list[Batch] = []
    runs: list[tuple[Path, int]] = []
    rows = size = total = 0
    with tempfile.TemporaryDirectory(prefix="ftrl-shuffle-") as folder:

        def spill() -> None:
            nonlocal rows
            run = joined(held)
            held.clear()
            keys = random.random(run.rows)
            order, path = np.argsort(keys), Path(folder, str(len(runs)))
            try:
                for i, array in enumerate([keys[order], order + rows, *take(run, order)]):
                    np.save(f"{path}-{i}.npy", array)
            except OSError as error:
                raise FtrlError(f"no room to shuffle in {folder} ({error}). Set TMPDIR") from None
            runs.append((path, run.rows))
            rows += run.rows

        for batch in batches:
            held.append(batch)
            size += len(batch.slots) + 3 * batch.rows
            if size >= RUN_VALUES:
                spill()
                total, size = total + size, 0
        if not runs:
            if held:
                whole = joined(held)
                held.clear()
                yield from _in_order(whole, random.random(whole.rows))
            return
        if held:
            spill()
        ranges = math.ceil(2 * (total + size) / RUN_VALUES)
        for number in range(ranges):
            parts = [_read(path, number / ranges, (number + 1) / ranges) for path, _ in runs]
            keys = np.concatenate([part[0] for part in parts])
            places = np.concatenate([part[1] for part in parts])
            for batch, order in _in_order(joined([part[2] for part in parts]), keys):
                yield batch, places[order]


def _read(path: Path, low: float, high: float) -> tuple[Array, Ints, Batch]:
    """Return the keys, places and rows of a run that fall in a range of keys."""
    keys, places, *arrays = (np.load(f"{path}-{i}.npy", mmap_mode="r") for i in range(9))
    start, stop = keys.searchsorted([low, high])
    rows = joined([Batch(*arrays).part(start, stop)])
    return np.array(keys[start:stop]), np.array(places[start:stop]), rows
