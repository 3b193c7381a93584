"""Writing Parquet."""

import numpy as np
import pyarrow.parquet as pq

from ftrl.io.arrow import writer as parquet_writer
from ftrl.io.output import table_output


def test_parquet_has_whole_row_groups_and_text_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_writer, "_GROUP_BYTES", 100)
    with table_output(tmp_path / "t.parquet") as writer:
        writer.write({"id": [], "p": []})
        for _ in range(10):
            writer.write({"id": ["=1+1", ""], "p": np.array([0.5, np.nan])})
    rows = [{"id": "=1+1", "p": 0.5}, {"id": None, "p": None}]
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows * 10
    assert 1 < pq.read_metadata(tmp_path / "t.parquet").num_row_groups < 10
