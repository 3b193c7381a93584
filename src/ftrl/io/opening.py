"""From whatever the user passed to a source of rows."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.io.base import Shard, SparseSource, TableSource, stated_notation
from ftrl.io.cells.converting import Notation
from ftrl.io.files.input import InputFile
from ftrl.io.files.paths import is_pipe, without_secrets
from ftrl.io.folders.listing import files_of
from ftrl.io.folders.partitions import partition_of
from ftrl.io.folders.source import with_partition
from ftrl.io.formats import IDLE_IN_MEMORY, format_by_contents, format_by_name, format_named
from ftrl.io.reading import Reading, is_given
from ftrl.options import flag

_IN_MEMORY = "iloc", "get_columns", "column_names"  # marks of pandas, Polars and Arrow tables


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def is_one_row(data: object) -> bool:
    """Tell a dict of values from a dict of columns."""
    return isinstance(data, Mapping) and all(map(_is_one_value, data.values()))


def _is_one_value(value: Any) -> bool:
    return not isinstance(value, list | tuple) and np.ndim(value) == 0


def reads_once(data: Any) -> bool:
    return is_pipe(data) if is_path(data) else isinstance(data, Iterator)


def in_memory(data: Any) -> Any:
    """Return an iterator's rows in a form that can be read again, and anything else as it is."""
    if not isinstance(data, Iterator):
        return data
    if _is_arrow(data):
        import pyarrow as pa

        return pa.table(data)
    from ftrl.io.records.reader import snapshots

    return list(snapshots(data))


def parts_of(data: Any) -> list[Any]:
    """Return the files of a folder or a list of paths, or else the one thing that was passed."""
    parts = data if isinstance(data, list | tuple) and data else [data]
    if all(map(is_path, parts)):
        return files_of(parts)
    return list(parts) if all(isinstance(part, Shard) for part in parts) else [data]


def refuse_idle_reading(parts: Sequence[Any], options: Mapping[str, Any]) -> None:
    """Refuse an option for reading that none of the parts would use."""

    def idle_options(part: Any) -> Sequence[str]:
        if isinstance(part, Shard):  # of one file, perhaps, among others that use them
            return ()
        if not is_path(part):
            return IDLE_IN_MEMORY
        format = format_named(options["format"]) if options.get("format") else format_by_name(part)
        return format.idle_options if format else ()

    for name, value in options.items():
        if is_given(value) and all(name in idle_options(part) for part in parts):
            data = without_secrets(os.fspath(parts[0])) if is_path(parts[0]) else "data in memory"
            typed = flag(f"no_{name}" if value is False else name)
            raise FtrlError(f"{typed} does nothing for {data}. Leave it out")


def open_source(
    data: Any,
    reading: Reading,
    known: Collection[str] = (),
    prompt: bool = False,
    overrides: Mapping[str, Any] | None = None,
    usual: Notation | None = None,
) -> TableSource | SparseSource:
    """Open a path, a table, a matrix, or dicts.

    ``known`` are columns that a table should have. With ``prompt``, no row of a pipe waits for
    later ones. If ``overrides`` is given, ``reading`` is how a model's first files were read: the
    overrides come first, and a file's extension counts for more than the old format. ``usual`` is
    how numbers and dates are read where neither the options nor the data say.
    """
    if isinstance(data, TableSource | SparseSource):
        return data
    if isinstance(data, Shard):
        source = open_source(data.path, reading, known, False, overrides, usual)
        source.narrow(data.ranges)
        return source
    usual = usual or Notation()
    if overrides is not None:
        if is_path(data) and format_by_name(data):
            reading = replace(reading, format=None)
        reading = replace(reading, **overrides)
    if is_path(data):
        source = _open_file(InputFile(os.fspath(data), reading, known, usual, prompt))
    else:
        source = _wrap(data)
    if isinstance(source, TableSource) and not source.is_delimited:
        source.notation = stated_notation(reading, usual).of_values()
    return source


def _wrap(data: Any) -> TableSource | SparseSource:
    if isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping):
        data = _matrix_of(data)
    if hasattr(type(data), "sink_parquet"):  # a Polars query; older versions cannot stream one
        data = getattr(data, "collect_batches", data.collect)()
    if hasattr(type(data), "filled"):  # a masked array
        data = data.astype(float).filled(np.nan)
    is_array = isinstance(data, np.ndarray)
    if hasattr(type(data), "tocsr") or (
        is_array and not (data.dtype.kind in "OUSV" and data.ndim <= 2)
    ):
        from ftrl.io.matrices import Matrix

        return Matrix(data)
    if is_array and data.ndim + bool(data.dtype.names) != 2:
        raise FtrlError(f"expected rows by columns, got shape {data.shape}. Reshape it")
    if is_one_row(data):
        data = [data]
    if _is_arrow(data) and not any(hasattr(type(data), mark) for mark in _IN_MEMORY):
        from ftrl.io.arrow.frames import RecordBatches

        return RecordBatches(data)
    if is_array or isinstance(data, Mapping) or hasattr(data, "columns"):
        from ftrl.io.arrow.frames import Frame

        return Frame(data)
    if isinstance(data, Iterable) and not hasattr(data, "read"):
        from ftrl.io.records.reader import Records

        return Records(data)
    raise FtrlError(
        f"cannot read a {type(data).__name__}. Give a path, a data frame, a matrix, or dicts"
    )


def _is_arrow(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype")


def _matrix_of(rows: Any) -> Any:
    try:
        matrix = np.asarray(rows)
    except ValueError:
        raise FtrlError("the rows differ in length. Give each the same columns") from None
    return matrix if matrix.dtype.kind in "biuf" else np.asarray(rows, object)


def _open_file(file: InputFile) -> TableSource | SparseSource:
    format = format_named(file.reading.format) if file.reading.format else format_by_name(file.path)
    partition = partition_of(file.path, file.known)
    if partition:
        keys = set(map(str.casefold, partition))
        file.known = [name for name in file.known if name.casefold() not in keys]
    try:
        return with_partition((format or format_by_contents(file)).open(file), partition)
    except BaseException:
        file.close()
        raise
