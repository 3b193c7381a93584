import bz2
import csv
import gzip
import io
import lzma

import numpy as np
import pyarrow.parquet as pq
import pytest

from ftrl.io.arrow import writer as parquet_writer
from ftrl.io.csv.writer import csv_rows
from ftrl.io.output import replacing, table_output


def test_parquet_has_whole_row_groups_and_text_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_writer, "_GROUP_BYTES", 100)
    with table_output(tmp_path / "t.parquet") as writer:
        writer.write({"id": [], "p": []})
        for _ in range(10):
            writer.write({"id": ["=1+1", ""], "p": np.array([0.5, np.nan])})
    rows = [{"id": "=1+1", "p": 0.5}, {"id": None, "p": None}]
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == rows * 10
    assert 1 < pq.read_metadata(tmp_path / "t.parquet").num_row_groups < 10


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_output_does_not_name_its_draft(tmp_path, suffix, codec):
    with table_output(tmp_path / f"t.csv.{suffix}") as writer:
        writer.write({"p": np.array([0.5])})
    contents = (tmp_path / f"t.csv.{suffix}").read_bytes()
    assert codec.decompress(contents) == b"p\n0.5\n"
    assert b".tmp" not in contents


def test_tsv_quotes_tabs_and_not_commas():
    columns = [["a,b", "c\td"], np.ones(2), np.zeros(2)]
    assert bytes(csv_rows(columns, b"\t")) == b'a,b\t1.0\t0.0\n"c\td"\t1.0\t0.0\n'


def parsed(*columns):
    return list(csv.reader(io.StringIO(bytes(csv_rows(columns)).decode(), newline="")))


def test_text_and_numbers_read_back_exactly():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list('ab,"\n\r é'), rng.integers(6))) for _ in range(500)]
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    assert [(text, float(value)) for text, value in parsed(texts, values)] == list(
        zip(texts, values, strict=True)
    )
    assert [float(value) for (value,) in parsed(values)] == values.tolist()
    assert parsed(np.array([1.0, np.nan])) == [["1.0"], [""]]


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+1+1", "-2*3", " =1", "-cmd|x"])
def test_a_formula_stays_text(text):
    assert parsed([text]) == [["'" + text]]


@pytest.mark.parametrize("text", ["-5", "+4912345", "-Kx9_a", "-1.5e+20", "0020000", "a=b"])
def test_an_id_is_left_alone(text):
    assert parsed([text]) == [[text]]


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("out", "old")]


def test_a_link_and_a_private_mode_survive(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
