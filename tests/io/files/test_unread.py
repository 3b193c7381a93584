"""A format that is not read is named."""

import contextlib
import pickle
import sqlite3
import tarfile

import pandas as pd
import pyarrow as pa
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
    causes = {"t.tar.gz": "tar archive", "t.db": "database", "t.data": "Feather"}
    for name, cause in causes.items():
        with pytest.raises(ftrl.FtrlError, match=cause):
            ftrl.train(tmp_path / name, label="y")


@pytest.mark.parametrize(
    ("name", "contents", "format"),
    [
        ("t.ffm", "1 0:12:1 1:305:0.5\n0 0:7:1 1:9:1\n", "libffm"),
        ("t.svm", "1\t0:12:1\t1:305:0.5\n", "libffm"),
        ("t.txt", "__label__good a fine film\n", "fastText"),
        ("t.arff", "% a note\n\n@RELATION iris\n@attribute a numeric\n", "ARFF"),
        ("t.csv", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("t.pkl", pickle.dumps([1]), "pickle"),
        ("t", pa.compress(b"a,y\n", "lz4", asbytes=True), "end its name with .lz4"),
    ],
    ids=range(7),
)
def test_other_formats_are_named(tmp_path, name, contents, format):
    with pytest.raises(ftrl.FtrlError, match=format):
        ftrl.train(write(tmp_path / name, contents), label="last")


def test_times_between_spaces_are_not_libffm(tmp_path):
    path = write(tmp_path / "t.txt", "1 10:30:00\n0 11:45:10\n" * 9)
    assert ftrl.train(path, label=1).summary.rows == 18
