"""Parquet files."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import PLAIN, same_bits, write

import ftrl
from ftrl.io.arrow import parquet
from ftrl.io.cells.converting import AS_CATEGORY, AS_MIXED, AS_NUMBER, AS_TEXT, Wanted
from ftrl.io.opening import open_source
from ftrl.io.reading import Reading

ROWS = 3000


def varied_table():
    rng = np.random.default_rng(0)

    def column(values, nulls, kind=None):
        return pa.array(rng.choice(values, ROWS), kind, mask=rng.random(ROWS) < nulls)

    words = [f"{i:x}" * (i % 23) for i in range(2000)]
    columns = {
        "few": column(["a", "NA", "7.0", "é"], 0),
        "one": column(["the only value"], 0.5),
        "many": column(words, 0.1),
        "none": column(words, 1),
        "declared": column(words[:99], 0.01).dictionary_encode(),
        "small": column([-128, 0, 5], 0.2, pa.int8()),
        "ids": column([-1, 7, 10**15, 2**62], 0),
        "prices": column([0.1, -2.0, np.nan, 1e20], 0.3),
        "singles": column([0.1, 3.0], 0.1, pa.float32()),
        "floats": column(rng.normal(size=ROWS), 0.1),
        "full": column(words[:300], 0),
    }
    fields = [pa.field(name, array.type, name != "full") for name, array in columns.items()]
    return pa.table(columns, pa.schema(fields))


def values_of(path, mode):
    """Return each row, as its cells or their spellings."""
    source, rows = open_source(path, Reading()), []
    source.block_cells = 1
    wanted = [Wanted(name, mode, lenient=True, canonical=True) for name in source.columns]
    for table in (job() for job in source.tables(wanted)):
        for row, cells in enumerate(table.cells.tolist()):
            if mode == AS_TEXT:
                cells = [table.texts(i).part([row]).strings() for i in range(len(cells))]
            elif mode != AS_NUMBER:
                cells += [table.spelling(row, i) for i in range(len(cells))]
            rows.append(cells)
    return rows


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        (AS_CATEGORY, {}),
        (AS_CATEGORY, {"compression": "zstd", "data_page_version": "2.0"}),
        (AS_CATEGORY, {"compression": "lz4", "dictionary_pagesize_limit": 4000}),
        (AS_MIXED, {"compression": "none", "data_page_version": "2.0", "row_group_size": 2100}),
        (AS_NUMBER, {"compression": "gzip", "version": "1.0", "write_page_checksum": True}),
        (AS_TEXT, {"dictionary_pagesize_limit": 4000, "data_page_version": "2.0"}),
    ],
)
def test_coded_pages_hold_what_arrow_finds_in_them(tmp_path, monkeypatch, mode, options):
    path, read, made = tmp_path / "t.parquet", parquet.coded_column, []
    pq.write_table(varied_table(), path, data_page_size=500, write_batch_size=100, **options)
    monkeypatch.setattr(parquet, "coded_column", lambda *a: made.append(read(*a)) or made[-1])
    ours = values_of(path, mode)
    assert made.count(None) <= len(made) / 11  # only the floats
    monkeypatch.setattr(parquet, "coded_column", lambda *_: None)
    assert len(ours) == ROWS and ours == values_of(path, mode)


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
