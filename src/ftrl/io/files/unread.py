"""Formats that are not read. Each is named, with what to do, so that none is taken for a table."""

import re

from ftrl.errors import FtrlError

_AS_CSV, _AS_PARQUET = "Save it as CSV", "Save it as Parquet"
_TRIPLE = rb"[ \t]+(?!\d\d?:\d\d:\d\d\s)\w+:\w+:[-+.\deE]+"  # field:index:value, and no time of day

BINARY = {
    rb"PAR1[\0-\x1f]": "Parquet, which cannot be read from a pipe or as text. Give the file itself",
    rb"ARROW1\0": f"an Arrow or Feather file. {_AS_PARQUET}",
    rb"(?s)ORC.{0,9}[\0-\x08]": f"an ORC file. {_AS_PARQUET}",
    rb"Obj\x01": f"an Avro file. {_AS_PARQUET}",
    rb"\x89HDF": f"an HDF5 file. {_AS_PARQUET}",
    rb"\x93NUMPY": "a NumPy file. In Python, load it and give the array",
    rb"\x80[\x02-\x05]": f"a pickle. {_AS_PARQUET}",
    rb"\xd0\xcf\x11\xe0": "a workbook. Save a sheet as CSV",
    rb"SQLite format 3\0": "a database. Save a table as CSV",
    rb"(?s).{257}ustar(?:  )?\0": "a tar archive. Unpack it",
    rb"PK\x03\x04": "a zip that is cut short, or not a file on this machine. Unpack it",
    rb"7z\xbc\xaf|Rar!\x1a|\xff\x06\0\0sNaPpY": "a 7z, RAR or Snappy file. Unpack it",
    rb"\x04\x22\x4d\x18": "compressed with lz4. Unpack it, or end its name with .lz4",
    rb"\x50\x2a\x4d\x18": "compressed with pzstd. Unpack it, or end its name with .zst",
    rb"version https://git-lfs": "a pointer to a file in Git LFS. Run: git lfs pull",
}
TEXT = {
    rb"\s*[-+.\deE]+(?:%s)+[ \t]*(?:[\r\n]|$)" % _TRIPLE: (
        "libffm text (field:index:value), which is not read. Write it as VW text: "
        "1 |field index:value"
    ),
    rb"\s*__label__\S+ ": "fastText's format, which is not read. Save label and text as CSV",
    rb"(?i)(?:\s*+%.*\n)*+\s*@relation\s": f"ARFF, which is not read. {_AS_CSV}",
    rb"%%MatrixMarket": "a Matrix Market file. In Python, load it and give the matrix",
    rb"(?i)\s*<(?:\?xml|!doctype|html)": f"XML or HTML, and no table. {_AS_CSV}",
}


def refuse(name: str, head: bytes, formats: dict[bytes, str]) -> None:
    """Raise if the first bytes of a file are those of one of these formats."""
    for start, remedy in formats.items():
        if re.match(start, head):
            raise FtrlError(f"{name} is {remedy}")
