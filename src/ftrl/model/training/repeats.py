"""Recognising a file or a table that a model has learned before.

Equal rows within one are ordinary data.
"""

import os
from collections import Counter
from typing import Any

import numpy as np
import xxhash

from ftrl.io.files.paths import fingerprint, is_url, without_secrets
from ftrl.io.folders.partitions import partition_of
from ftrl.io.opening import is_path, reads_once
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.data import Data
from ftrl.model.history import paths_in

FEWEST_ROWS, _HEAD_ROWS = 100, 256  # a smaller table may well come twice by chance
_FEWEST_BYTES = 1 << 9
_MOST_KEYS = 10_000


def file_key(core: Core, path: Any, contents: str) -> str:
    """Return what stands for a file with this fingerprint. Its folders may add columns to it."""
    partition = partition_of(path if isinstance(path, str) else os.fspath(path), core.schema.roles)
    return "/".join([contents, *(f"{key}={partition[key]}" for key in sorted(partition))])


def table_key(core: Core, first: Batch, rows: int | None) -> str | None:
    """Return what stands for a table in memory: its length, and its first rows as learned."""
    if rows is None or rows < FEWEST_ROWS:
        return None
    head = first.part(0, min(first.rows, _HEAD_ROWS))
    entries, digest = slice(head.starts[0], head.starts[-1]), xxhash.xxh3_64()
    tokens = core.vocabulary.slot_tokens[head.slots[entries]]  # which eviction leaves alone
    for array in tokens, head.values[entries], head.labels, head.weights:
        digest.update(np.ascontiguousarray(array).data)
    return f"{rows} rows {digest.hexdigest()}"


def remember(core: Core, key: str, times: int = 1) -> None:
    core.learned[key] = core.learned.pop(key, 0) + times
    if len(core.learned) > _MOST_KEYS:
        del core.learned[next(iter(core.learned))]


def without_repeats(core: Core, data: Data) -> tuple[Data, list[str]]:
    """Leave out each file that the model has learned, or that is listed twice. Also say which."""
    if data.is_apart or not all(map(is_path, data.parts)):
        return data, []
    sizes = [_size_of(path) for path in data.parts]
    counts, urls = Counter(sizes), set(filter(is_url, paths_in(core.history)))
    met, kept, repeated = set(core.learned), [], []
    for path, size in zip(data.parts, sizes, strict=True):
        name = without_secrets(os.fspath(path))
        # A fingerprint costs a reading of the file, so take it only where a repeat is possible.
        if name in urls or (size >= _FEWEST_BYTES and (core.learned or counts[size] > 1)):
            key = file_key(core, path, fingerprint(os.fspath(path)))
            if key in met:
                repeated.append(name)
                continue
            met.add(key)
        kept.append(path)
    return data._replace(parts=kept), repeated


def key_if_telling(core: Core, path: str) -> str | None:
    """Read a file for its key, unless it is so small that it may well come twice by chance."""
    is_telling = is_url(path) or _size_of(path) >= _FEWEST_BYTES
    return file_key(core, path, fingerprint(path)) if is_telling else None


def skipped_note(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return (
        f"Skipped, as the model has learned the same contents before: {', '.join(names[:3])}"
        f"{more}. For several passes, train anew with --passes."
    )


def _size_of(path: Any) -> int:
    return os.path.getsize(path) if not reads_once(path) and os.path.isfile(path) else 0
