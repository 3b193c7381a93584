"""Files that appear whole or not at all, and CSV that is safe to open in a spreadsheet."""

import contextlib
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from ftrl.arrays import Array, Bytes, Flags, Ints
from ftrl.compile import inline, loop
from ftrl.data.numbers import is_digit
from ftrl.data.streams import is_pipe
from ftrl.data.text import (
    APOSTROPHE,
    COMMA,
    DOT,
    LINE_FEED,
    MINUS,
    PLUS,
    QUOTE,
    RETURN,
    Texts,
    ends,
    span,
    trimmed,
)
from ftrl.errors import FtrlError
from ftrl.intrinsics import unsigned as u

Column = Array | Texts | Sequence[str]
DRAFTS: set[Path] = set()  # the files now being written
_CELLS_AT_ONCE, _LEAST_ROWS = 1 << 17, 256  # so that their text stays in the cache
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def refuse_overwriting(outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
    """Raise, before any work, if an output cannot be written or would replace a file in use."""
    paths = [os.fspath(p) for p in inputs if isinstance(p, str | os.PathLike) and p != "-"]
    for output in (os.fspath(path) for path in outputs if path not in (None, "-")):
        real = os.path.realpath(output)
        if os.path.isdir(real) or not os.path.isdir(os.path.dirname(real)):
            raise FtrlError(f"cannot write {output}: give a file's name in a folder that exists")
        if is_pipe(real):
            continue
        if not os.access(os.path.dirname(real), os.W_OK):
            raise FtrlError(f"cannot write {output}: its folder is read-only")
        for path in paths:
            both = os.path.exists(path) and os.path.exists(real)
            if os.path.realpath(path) == real or (both and os.path.samefile(path, real)):
                raise FtrlError(f"writing {output} would destroy {path}. Choose another name")
        paths.append(output)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` only once it is whole and on the disk.

    ``-`` is standard output. It, a pipe or a device is written directly.
    """
    if path == "-":
        yield sys.stdout.buffer
        return
    direct = is_pipe(path)
    target = Path(path if direct else os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    DRAFTS.add(draft)
    try:
        with open(target if direct else draft, "wb" if direct else "xb") as file:
            if not direct and target.exists():
                shutil.copymode(target, draft)
            yield file
            if not direct:
                file.flush()
                os.fsync(file.fileno())
        if not direct:
            os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FtrlError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
        DRAFTS.discard(draft)


@contextlib.contextmanager
def spilling(purpose: str) -> Iterator[None]:
    """Explain a failure to write to a temporary file."""
    try:
        yield
    except OSError as error:
        raise FtrlError(
            f"no room {purpose} in {tempfile.gettempdir()} ({error}). Set TMPDIR"
        ) from None


@inline
def _is_formula(text: Bytes, start: int, end: int) -> bool:
    """Would a spreadsheet compute this? A signed number or a plain id such as -Kx9_a is safe."""
    start, end = trimmed(text, start, end)
    if start == end:
        return False
    if text[start] != PLUS and text[start] != MINUS:
        return bool(text[start] == ord("=") or text[start] == ord("@"))
    for at in range(start + 1, end):
        byte = text[at]
        letter = ord("a") <= byte | 0x20 <= ord("z") or byte == ord("_")
        exponent = byte == PLUS and text[at - 1] | 0x20 == ord("e")
        if not (letter or is_digit(byte) or byte == DOT or byte == MINUS or exponent):  # noqa: SIM109
            return True
    return False


@loop
def _join(text: Bytes, spans: Ints, is_text: Flags, out: Bytes) -> int:
    """Write rows of cells as CSV, and return its length."""
    to = 0
    for row in range(spans.shape[1]):
        for column in range(len(spans)):
            start, end = ends(spans[column, row])
            quoted = formula = False
            if is_text[column]:
                formula = _is_formula(text, start, end)
                for at in range(start, end):
                    byte = text[at]
                    quoted |= (
                        (byte == COMMA) | (byte == QUOTE) | (byte == LINE_FEED) | (byte == RETURN)
                    )
            quoted |= start == end and len(spans) == 1  # or else the row would be a blank line
            out[to] = QUOTE
            to += quoted
            out[to] = APOSTROPHE
            to += formula
            for at in range(start, end if quoted else start):
                out[to] = out[to + 1] = text[at]
                to += 2 if text[at] == QUOTE else 1
            for i in range(0 if quoted else end - start):
                out[u(to) + u(i)] = text[u(start) + u(i)]
            to += 0 if quoted else end - start
            out[to] = QUOTE
            to += quoted
            out[to] = COMMA if column + 1 < len(spans) else LINE_FEED
            to += 1
    return to


def _number_list(numbers: Any) -> bytes:
    """Return the shortest digits that read back exactly, each followed by a comma."""
    listed = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    listed = listed[1:-1] + b","
    return listed if np.isfinite(numbers).all() else listed.replace(b"null", b"")


def _number_rows(columns: list[Any]) -> Texts:
    """Return each row of some columns of numbers, with its commas, as one piece of text."""
    text = np.frombuffer(_number_list(np.stack(columns, axis=1).ravel()), np.uint8)
    commas = np.flatnonzero(text == COMMA)[len(columns) - 1 :: len(columns)]
    return Texts(text, span(np.concatenate([[0], commas[:-1] + 1]), commas))


def _length(column: Column) -> int:
    return len(column.spans if isinstance(column, Texts) else column)


def _part(column: Column, rows: slice) -> Column:
    return column.part(rows) if isinstance(column, Texts) else column[rows]


def _number_kind(column: Column) -> str:
    return column.dtype.char if isinstance(column, np.ndarray) else ""


def csv_rows(columns: Sequence[Column]) -> Any:
    """Return CSV for columns of numbers (NaN is an empty cell) or of text."""
    first = columns[0]
    if not _length(first):
        return b""
    if len(columns) == 1 and isinstance(first, np.ndarray) and np.isfinite(first).all():
        return _number_list(first).replace(b",", b"\n")
    texts: list[Texts] = []
    is_text: list[bool] = []
    for kind, neighbours in groupby(columns, _number_kind):
        run: list[Any] = list(neighbours)
        texts += (
            [_number_rows(run)] if kind else [c if type(c) is Texts else Texts.of(c) for c in run]
        )
        is_text += [not kind] * (len(texts) - len(is_text))
    buffers = {id(text): text for text, _ in texts}
    shifts = dict(zip(buffers, np.cumsum([0, *map(len, buffers.values())]).tolist(), strict=False))
    spans = np.stack([spans + span(shifts[id(text)], shifts[id(text)]) for text, spans in texts])
    starts, stops = ends(spans)
    out = np.empty(2 * int((stops - starts).sum()) + 4 * spans.size + 2, np.uint8)
    return out[: _join(np.concatenate(list(buffers.values())), spans, np.array(is_text), out)].data


def after_ids(ids: Mapping[str, Texts], outputs: Mapping[str, Column]) -> dict[str, Column]:
    """Return the columns to write: the ids, and then the outputs."""
    if taken := ids.keys() & outputs.keys():
        raise FtrlError(f"an id column is named {min(taken)!r}, like the output. Rename it")
    return {**ids, **outputs}


class CsvWriter:
    """Writes batches of named columns. The first batch gives the header."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.names: list[str] | None = None

    def write(self, columns: Mapping[str, Column]) -> None:
        if self.names is None:
            self.names = list(columns)
            plain = all(name.isidentifier() for name in self.names)
            header = [[name] for name in self.names]
            self._file.write(",".join(self.names).encode() + b"\n" if plain else csv_rows(header))
        listed = [columns[name] for name in self.names]
        step = max(_CELLS_AT_ONCE // len(listed), _LEAST_ROWS)
        for start in range(0, _length(listed[0]), step):
            self._file.write(
                csv_rows([_part(column, slice(start, start + step)) for column in listed])
            )
        self._file.flush()

    def write_text(self, text: Any) -> None:
        """Pass on what another writer wrote."""
        self._file.write(text)
        self._file.flush()


@contextlib.contextmanager
def csv_output(path: str | os.PathLike[str]) -> Iterator[CsvWriter]:
    """Open a CSV file through `replacing`, compressed if its name ends in .gz, .bz2 or .xz."""
    with replacing(path) as file:
        codec = _COMPRESSORS.get(Path(path).suffix.lower())
        with __import__(codec).open(file, "wb") if codec else contextlib.nullcontext(file) as out:
            yield CsvWriter(out)
