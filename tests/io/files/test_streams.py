"""Compression and encodings."""

import contextlib
import sqlite3
import tarfile

import pandas as pd
import pytest
from helpers import write

import ftrl


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_what_is_no_text_file_is_named(tmp_path, format):
    with tarfile.open(tmp_path / "t.tar.gz", "w:gz", format=format) as archive:
        archive.add(write(tmp_path / "t.csv", "a,y\nx,1\nz,0\n"), "t.csv")
    with contextlib.closing(sqlite3.connect(tmp_path / "t.db")) as database:
        database.execute("create table t (a, y)")
    pd.DataFrame({"y": [1, 0]}).to_feather(tmp_path / "t.data")
    causes = {"t.tar.gz": "tar archive", "t.db": "database", "t.data": "Feather", "": "a folder"}
    for name, cause in causes.items():
        with pytest.raises(ftrl.FtrlError, match=cause):
            ftrl.train(tmp_path / name, label="y")
