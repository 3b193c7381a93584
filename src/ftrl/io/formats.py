"""The formats of files: the one list of them, and what each must offer.

A format loads its reader and its writer only when asked, so ``ftrl --help`` stays quick.
"""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ftrl.errors import FtrlError
from ftrl.io.files import unread
from ftrl.io.files.paths import is_pipe, open_binary, without_secrets

if TYPE_CHECKING:
    from ftrl.io.base import SparseSource, TableSource
    from ftrl.io.files.input import InputFile
    from ftrl.io.writer import Writer

_OF_DELIMITED_TEXT = "separator", "header", "columns", "decimal"
IDLE_IN_MEMORY = *_OF_DELIMITED_TEXT, "encoding", "format"


class Format(ABC):
    """A kind of file. Subclass it, and pass an instance to `register`."""

    name: str  # what --format takes
    extensions: tuple[str, ...] = ()  # in lower case, with no dot
    start: bytes | None = None  # a pattern that recognises its text, where the name says nothing
    magic: bytes | None = None  # in place of that, the first bytes of a format that is not text
    idle_options: tuple[str, ...] = ()  # the options for reading that mean nothing for it

    @abstractmethod
    def open(self, file: InputFile) -> TableSource | SparseSource:
        """Return the file's rows. The source also says how workers can share them."""

    def writer(self) -> type[Writer] | None:
        """Return what writes tables in this format, if anything does."""
        return None


class _Csv(Format):
    name, extensions = "csv", ("csv",)

    def open(self, file: InputFile) -> TableSource:
        from ftrl.io.csv.reader import Delimited

        return Delimited(file)

    def writer(self) -> type[Writer]:
        from ftrl.io.csv.writer import CsvWriter

        return CsvWriter


class _Tsv(Format):
    name, extensions = "tsv", ("tsv", "tab")

    def open(self, file: InputFile) -> TableSource:
        from ftrl.io.csv.reader import Delimited

        return Delimited(file, prefers_tabs=True)

    def writer(self) -> type[Writer]:
        from ftrl.io.csv.writer import TsvWriter

        return TsvWriter


class _Parquet(Format):
    name, extensions = "parquet", ("parquet", "pq", "parq")
    magic = b"PAR1\x15"
    idle_options = *_OF_DELIMITED_TEXT, "encoding"

    def open(self, file: InputFile) -> TableSource:
        from ftrl.io.arrow.parquet import Parquet

        return Parquet(file.path)

    def writer(self) -> type[Writer]:
        from ftrl.io.arrow.writer import ParquetWriter

        return ParquetWriter


class _JsonLines(Format):
    name, extensions = "jsonl", ("jsonl", "ndjson", "json")
    start = rb"\s*\{"
    idle_options = _OF_DELIMITED_TEXT

    def open(self, file: InputFile) -> TableSource:
        from ftrl.io.jsonl.reader import JsonLines

        return JsonLines(file.text)


class _Vw(Format):
    name, extensions = "vw", ("vw",)
    start = rb"\s*(?:[^\t|\n]*\t)?(?:[-+.\deE]+ +){1,3}[^\s|,;]*\|[^\n|]* |\s*\|"
    idle_options = *_OF_DELIMITED_TEXT, "date_order"

    def open(self, file: InputFile) -> SparseSource:
        from ftrl.io.vw.parsing import parse_vw
        from ftrl.io.vw.reader import SparseText

        return SparseText(file.text, parse_vw)


class _Libsvm(Format):
    name, extensions = "libsvm", ("svm", "libsvm", "svmlight")
    start = rb"(?:\s*#.*\n)*\s*[-+.\deE]+(?:[ \t]+\w+:[-+.\deE]+)+[ \t]*(?:[#\r\n]|$)"
    idle_options = *_OF_DELIMITED_TEXT, "date_order"

    def open(self, file: InputFile) -> SparseSource:
        from ftrl.io.vw.parsing import parse_libsvm
        from ftrl.io.vw.reader import SparseText

        unread.refuse(file.text.name, file.text.head, unread.TEXT)
        return SparseText(file.text, parse_libsvm)


CSV = _Csv()  # of any file that no other format claims
FORMATS: dict[str, Format] = {
    f.name: f for f in (CSV, _Tsv(), _Parquet(), _JsonLines(), _Vw(), _Libsvm())
}


def register(format: Format) -> None:
    """Add a format, or replace the one of the same name."""
    FORMATS[format.name] = format


def format_named(name: str) -> Format:
    """Return the format that ``--format`` names."""
    if name not in FORMATS:
        raise FtrlError(f"format must be one of {tuple(FORMATS)}, got {name!r}")
    return FORMATS[name]


def format_by_name(path: str | os.PathLike[str]) -> Format | None:
    """Return the format that a file's extension shows, under that of its compression."""
    name = re.sub(r"\.(gz|bz2|xz|zst|lz4|zip)$", "", without_secrets(os.fspath(path)).lower())
    extension = name.rpartition(".")[2] if "." in name else ""
    return next((format for format in FORMATS.values() if extension in format.extensions), None)


def format_by_contents(file: InputFile) -> Format:
    """Return the format that a file's first bytes show."""
    if not is_pipe(file.path):
        with open_binary(file.path) as binary:
            first = binary.read(64)
        for format in FORMATS.values():
            if format.magic and first.startswith(format.magic):
                return format
    head = file.text.head[: 1 << 16]
    if not file.reading.separator:
        unread.refuse(file.text.name, head, unread.TEXT)
    return next((f for f in FORMATS.values() if f.start and re.match(f.start, head)), CSV)
