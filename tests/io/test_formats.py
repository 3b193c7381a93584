"""A format that is defined outside the package. docs/architecture.md shows the same one."""

import shlex
import subprocess
import sys

import pytest
from helpers import clicks, same_bits, write

import ftrl
from ftrl.io import formats
from ftrl.io.records.reader import Records


class Logfmt(formats.Format):
    """Lines such as ``@log city="New York" y=1``."""

    name, extensions, start = "logfmt", ("log",), rb"@log "

    def open(self, file):
        return Records(self.rows(file.path))

    def rows(self, path):
        with open(path, encoding="utf-8") as lines:
            for line in lines:
                yield dict(pair.split("=", 1) for pair in shlex.split(line)[1:])


ROWS = [{key: value or 0 for key, value in row.items()} for row in clicks(100)]
TEXT = "".join(shlex.join(["@log", *(f"{k}={v}" for k, v in row.items())]) + "\n" for row in ROWS)


@pytest.fixture(autouse=True)
def registered():
    formats.register(Logfmt())
    yield
    formats.FORMATS.pop("logfmt", None)


@pytest.mark.parametrize(("name", "format"), [("t.log", None), ("t", None), ("t.csv", "logfmt")])
def test_it_is_found_by_its_extension_its_start_or_its_name(tmp_path, name, format):
    path, expected = write(tmp_path / name, TEXT), ftrl.train(ROWS, label="y")
    ftrl.train(path, label="y", format=format, output=tmp_path / "m.ftrl")
    model = ftrl.load(tmp_path / "m.ftrl")
    assert same_bits(model, expected)
    assert model.predict(path, format=format).tolist() == expected.predict(ROWS).tolist()


def test_its_model_opens_where_the_format_is_unknown(tmp_path):
    path = write(tmp_path / "t", TEXT)
    model = ftrl.train(path, label="y", format="logfmt", output=tmp_path / "m.ftrl")
    del formats.FORMATS["logfmt"]
    assert ftrl.load(tmp_path / "m.ftrl").predict(ROWS).tolist() == model.predict(ROWS).tolist()
    with pytest.raises(ftrl.FtrlError, match=r"format must be one of .*'logfmt'"):
        model.predict(path)


def test_a_format_with_no_writer_is_not_written(tmp_path):
    with pytest.raises(ftrl.FtrlError, match=r"end its name with \.csv, \.tsv or \.parquet"):
        ftrl.train(ROWS, label="y", predictions=tmp_path / "p.log")


def test_the_list_of_formats_loads_no_reader():
    script = "import sys, ftrl.io.formats, ftrl.io.reading; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "pyarrow"} & set(loaded)
