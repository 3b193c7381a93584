"""Parquet files."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import PLAIN, same_bits, write

import ftrl


def test_a_damaged_value_is_noticed_where_the_file_has_checksums(tmp_path):
    table, path = pa.table({"a": ["Oslo", "Rome"] * 9, "y": [0, 1] * 9}), tmp_path / "t.parquet"
    pq.write_table(table, path, compression="none", write_page_checksum=True)
    write(path, path.read_bytes().replace(b"Oslo", b"Osmo", 1))
    with pytest.raises(ftrl.FtrlError, match="checksum"):
        ftrl.train(path, label="y")


def test_names_with_dots_are_columns_of_their_own(tmp_path):
    table = pa.table({"a": ["p", "q"] * 9, "a.b": ["r", "s", "t"] * 6, "y": [0, 1] * 9})
    pq.write_table(table, path := tmp_path / "t.parquet")
    assert same_bits(*(ftrl.train(data, label="y", **PLAIN) for data in (path, table)))
