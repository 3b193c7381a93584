"""Writing CSV and TSV."""

import csv
import io

import numpy as np
import pytest

from ftrl.io.csv.writer import csv_rows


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
