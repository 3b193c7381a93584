"""Compressed files. xopen knows gzip, bzip2, xz and zstd; zip and lz4 have their own libraries."""

import io
import zipfile
from pathlib import PurePath
from typing import Any, BinaryIO, Literal

from xopen import xopen

from ftrl.errors import FtrlError
from ftrl.io.files.paths import is_pipe, without_secrets

WRITTEN: dict[str, Literal["gz", "bz2", "xz", "zst"]] = {
    ".gz": "gz",
    ".bz2": "bz2",
    ".xz": "xz",
    ".zst": "zst",
}


class Packed(io.BufferedReader):
    """A file that knows whether a decompressor stopped before its end.

    Python's xz and bzip2 readers do so in silence, at padding or damage between two streams.
    """

    has_more = False

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self.has_more = bool(data)
        return data


def decompressed(file: Packed, path: str) -> Any:
    """Return what a file holds: the file itself, if it is not compressed."""
    suffix = PurePath(without_secrets(path)).suffix.lower()
    if not is_pipe(path) and zipfile.is_zipfile(path):
        return _only_member(path)
    if suffix == ".lz4":
        import pyarrow as pa

        return io.BufferedReader(pa.CompressedInputStream(file, "lz4"))
    # Only its name shows that a file of pzstd is zstd.
    return xopen(file, "rb", threads=0, format="zst" if suffix == ".zst" else None)


def compressing(file: BinaryIO, suffix: str) -> BinaryIO:
    """Return a file that compresses into ``file``, as one of the `WRITTEN` suffixes says."""
    # Digits hardly compress: the default levels take ten times as long, to save a tenth or a fifth.
    return xopen(file, "wb", compresslevel=1, threads=0, format=WRITTEN[suffix])


def _only_member(path: str) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "MACOSX" not in n]
            if len(names) == 1:
                return archive.open(names[0])
    except (OSError, RuntimeError, zipfile.BadZipFile) as error:
        cause = "it is encrypted" if "encrypted" in str(error) else error
        raise FtrlError(f"cannot read the zip file {path}: {cause}. Unpack it first") from None
    raise FtrlError(f"{path} is a workbook or an archive of several files. Save one as CSV")
