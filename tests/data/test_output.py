import csv
import io

import numpy as np
import pytest

from ftrl.data.output import csv_rows, replacing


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
