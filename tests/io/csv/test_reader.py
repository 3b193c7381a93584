"""Delimited text, as programs and people save it."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from helpers import clicks, csv_text, same_bits, write
from shared_material import SHARED, shared_data

import ftrl
from ftrl.io.cells.converting import AS_TEXT, Wanted
from ftrl.io.files import streams
from ftrl.io.opening import open_source
from ftrl.io.reading import Reading


def cells_of(path, **reading):
    source = open_source(path, Reading(format="csv", **reading))
    rows = []
    for job in source.tables([Wanted(name, AS_TEXT) for name in source.columns]):
        table = job()
        table.origin.check()
        rows += zip(*(table.texts(i).strings() for i in range(len(source.columns))), strict=True)
    return source.columns, [list(row) for row in rows]


@pytest.mark.parametrize("seed", range(12))
def test_cells_come_back_as_the_csv_module_wrote_them(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(streams, "BLOCK_BYTES", int(rng.integers(1, 300)))
    letters = np.array(list('ab1,;" \n\ré\\'))
    rows = [
        ["".join(rng.choice(letters, rng.integers(0, 25))) for _ in range(3)] for _ in range(3000)
    ]
    out = io.StringIO()
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed % 2]
    csv.writer(out, quoting=quoting).writerows([["a", "b", "c"], *rows])
    text = out.getvalue().removesuffix("\r\n" * (seed % 3 == 0))
    assert cells_of(write(tmp_path / "t.csv", text), separator=",", header=True)[1] == rows


@pytest.mark.parametrize("width", [2, 7, 300])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_ordinary_rows_come_back_among_a_few_others(tmp_path, width, quoting, ending):
    rng = np.random.default_rng(width)
    cells = ["", "1", "word", "a, b", "long" * 20, 'a "b"', "a\nb"]
    rows = rng.choice(cells, (30_000 // width, width), p=[0.4, 0.4, 0.1, 0.05, 0.046, 0.002, 0.002])
    out = io.StringIO()
    csv.writer(out, quoting=quoting, lineterminator=ending).writerows(
        [[f"c{i}" for i in range(width)], *rows]
    )
    path = write(tmp_path / "t.csv", out.getvalue())
    assert cells_of(path, separator=",", header=True)[1] == rows.tolist()


def test_two_short_rows_are_not_taken_for_a_whole_one(tmp_path):
    path = write(tmp_path / "t.csv", "a,b,c,d\n" + "1,2,3,4\n" * 2000 + "1,2\n3,4\n1,2,3,4\n")
    with pytest.raises(ftrl.FtrlError, match="line 2002: the row has 2 cells"):
        cells_of(path)


@pytest.mark.parametrize(
    "path", sorted(SHARED.glob("data/csv_spectrum/*.csv")), ids=lambda p: p.stem
)
def test_the_csv_spectrum_suite(path):
    names, rows = cells_of(path)
    assert [dict(zip(names, row, strict=True)) for row in rows] == json.loads(
        path.with_suffix(".json").read_text()
    )


@pytest.mark.parametrize(
    "path", sorted(SHARED.glob("data/csv_test_data/*.csv")), ids=lambda p: p.stem
)
def test_the_csv_test_data_suite(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    if path.stem.startswith("header"):
        names, rows = cells_of(path)
        assert [dict(zip(names, row, strict=True)) for row in rows] == expected
    elif expected := [row for row in expected if row != [""]]:  # a blank line is no row
        assert cells_of(path, header=False)[1] == expected


def with_prices(rows, form):
    return [{**row, "price": row["price"] and form(row["price"])} for row in rows]


ROWS = with_prices(clicks(), lambda price: round(price, 2))
CLEAN = csv_text(ROWS)
HEADER, _, BODY = CLEAN.partition("\n")
SAVED = {
    "crlf": csv_text(ROWS, lineterminator="\r\n"),
    "cr": csv_text(ROWS, lineterminator="\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": csv_text(ROWS, delimiter=";"),
    "tabs": csv_text(ROWS, delimiter="\t"),
    "spaces": csv_text(ROWS, delimiter=" "),
    "hive": csv_text(ROWS, delimiter="\x01"),
    "pipes": csv_text(ROWS, delimiter="|"),
    "all quoted": csv_text(ROWS, quoting=csv.QUOTE_ALL),
    "separator hint": "sep=;\n" + csv_text(ROWS, delimiter=";"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "title": "Clicks, by city\nExported today,,,,\n\n" + CLEAN,
    "header repeated": CLEAN.replace(",0\n", f",0\n{HEADER}\n"),
    "title that is the label": "y\n" + CLEAN,
    "blank lines": CLEAN.replace("\n", "\n\n \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "stray spaces": CLEAN.replace(",1", ", 1").replace("\n", " \n"),
    "unnamed index": ","
    + HEADER
    + "\n"
    + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines())),
    "index with no header cell": HEADER
    + "\n"
    + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines())),
    "columns reversed": csv_text([dict(reversed(row.items())) for row in ROWS]),
    "missing spelled NA": csv_text(
        [{k: "NA" if v is None else v for k, v in r.items()} for r in ROWS]
    ),
    "labels in words": csv_text([{**row, "y": ["No", "YES"][row["y"]]} for row in ROWS]),
    "thousands": csv_text(with_prices(ROWS, "{:,}".format)),
    "decimal commas": csv_text(
        with_prices(ROWS, lambda p: f"{p:_}".replace(".", ",").replace("_", ".")), delimiter=";"
    ),
}


@pytest.fixture(scope="module")
def clean():
    return ftrl.train(ROWS, label="y", learner="proximal")


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_result(tmp_path, clean, way):
    path = write(tmp_path / "t.csv", SAVED[way])
    assert same_bits(ftrl.train(path, label="y", learner="proximal"), clean)
    assert clean.predict(path).tolist() == clean.predict(ROWS).tolist()


def test_the_case_of_a_header_does_not_matter(tmp_path, clean):
    path = write(tmp_path / "t.csv", HEADER.upper() + "\n" + BODY)
    assert clean.predict(path).tolist() == clean.predict(ROWS).tolist()
    assert clean.evaluate(path).loss == clean.evaluate(ROWS).loss


def test_a_file_without_a_header(tmp_path, clean):
    path = write(tmp_path / "t.csv", BODY)
    by_place = ftrl.train(path, label="last", learner="proximal")
    assert by_place.summary.rows == len(ROWS)
    np.testing.assert_allclose(by_place.predict(path), clean.predict(ROWS))
    assert same_bits(
        ftrl.train(path, label="y", columns=HEADER.split(","), learner="proximal"), clean
    )


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("a;y\n1,234;1\n2,500;0\n", "`decimal"),
        ('a,b,y\n"1,2",1.500,1\n', "`decimal"),
        ("a:b:y\n1:2:1\n", "`separator"),
        ("a,y\nx,1\n".encode("utf-16-le"), "`encoding"),
        ("a,a,y\n1,2,1\n", "2 columns named 'a'"),
        ("a,y\nx,1,z\nx,0,w\n", "header names 2 columns"),
        ("a,label\nx,1\n", "no column 'y'"),
        (gzip.compress(CLEAN.encode())[:-200], "cut short"),
        (
            b"a,y\n" + b"abcdefghijklmnopqrstuvwxyz,1\n" * 9000 + b"\xe9,0\n",
            "line 9002.*`encoding",
        ),
        ("a,y\n" + "1,1\n2,0\n" * 600 + "many,1\n" * 200, "column 'a': 'many'.*`categorical"),
        ("a,y\n" + "x,1\nx,0\n" * 600 + "x,7\n", "line 1202, column 'y'.*`loss"),
    ],
    ids=range(11),
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(tmp_path, contents, message):
    with pytest.raises(ftrl.FtrlError, match=message):
        ftrl.train(write(tmp_path / "t.csv", contents), label="y")


def test_stray_quotes_are_text():
    assert ftrl.train(shared_data("sms_spam/sms.tsv"), label=1, text=2).summary.rows == 5574


def test_rows_that_outrun_the_header_are_not_shifted():
    model = ftrl.train(shared_data("avazu/avazu_1w.txt"), label="click", learner="proximal")
    assert model.core.labels.loss.name == "logistic"
    assert "site_id=16c73019" in model.weights()


def test_limits_are_met_with_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "LONGEST_LINE", 1 << 20)
    with pytest.raises(ftrl.FtrlError, match="longer than"):
        ftrl.train(write(tmp_path / "t.csv", "a,y\n" + "x,1\n" * 2000 + "x" * (9 << 20)), label="y")
    wide = ",".join(f"c{i}" for i in range(100_001))
    with pytest.raises(ftrl.FtrlError, match="the limit is 100,000"):
        ftrl.train(write(tmp_path / "t.csv", f"{wide}\n{wide}\n"), label="c0")


def test_columns_without_a_header_are_never_shifted(tmp_path):
    model = ftrl.train(write(tmp_path / "t.csv", "1,5,6,7\n0,6,5,8\n"), label=1, ignore=4)
    with pytest.raises(ftrl.FtrlError, match="3 columns and no header"):
        model.predict(write(tmp_path / "u.csv", "5,6,7\n6,5,8\n"))
    assert (
        model.predict(tmp_path / "u.csv", columns=("2", "3", "4")).tolist()
        == model.predict(tmp_path / "t.csv").tolist()
    )


@pytest.mark.parametrize("place", [0, 1500])
def test_a_point_between_semicolons_may_mark_thousands(tmp_path, place):
    amounts = [i % 900 for i in range(1600)]
    amounts[place] = 1026
    lines = "".join(f"{amount:,};{i % 2}\n" for i, amount in enumerate(amounts)).replace(",", ".")
    path = write(tmp_path / "t.csv", "x;y\n" + lines)
    with pytest.raises(ftrl.FtrlError, match=r"'1\.026' may be for decimals or thousands"):
        ftrl.train(path, label="y")
    expected = ftrl.train({"x": amounts}, [0, 1] * 800)
    assert same_bits(ftrl.train(path, label="y", decimal=","), expected)


@pytest.mark.parametrize(
    ("positive", "negative"),
    [("{}", "−{}"), ("{}", "({})"), ("{}", "{}-"), ("${}", "(${})"), ("{} €", "−{} €")],
)
def test_negative_amounts_may_be_written_as_accountants_do(tmp_path, positive, negative):
    amounts = [(i * 37 % 101 - 30) / 4 for i in range(200)]
    cells = [(negative if amount < 0 else positive).format(abs(amount)) for amount in amounts]
    rows = [{"x": cell, "y": i % 2} for i, cell in enumerate(cells)]
    found = ftrl.train(write(tmp_path / "t.csv", csv_text(rows)), label="y")
    assert same_bits(found, ftrl.train({"x": amounts}, [0, 1] * 100))


@pytest.mark.parametrize("labels", [[0, 1, 1, 0] * 20, [12.5, 3.25, 99.1] * 900])
def test_a_row_of_totals_is_refused(tmp_path, labels):
    lines = "".join(f"a,{label}\n" for label in labels)
    ftrl.train(write(tmp_path / "t.csv", f"x,y\n{lines}a,7\n"), label="y")
    with pytest.raises(ftrl.FtrlError, match=r"last row .* is the total"):
        ftrl.train(write(tmp_path / "t.csv", f"x,y\n{lines}Total,{sum(labels):.2f}\n"), label="y")


def as_spark_writes(cell):
    escaped = cell.replace('"', '\\"')
    return f'"{escaped}"' if not cell or set(cell) & set('",\n') else cell


@pytest.mark.parametrize("seed", range(4))
def test_quotes_may_be_escaped_with_backslashes_from_any_row_on(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(streams, "BLOCK_BYTES", int(rng.integers(1, 300)))
    notes = ['a "big", red box', '5"', '5", red', '"so"', '"', 'two\n"lines"', "x, y", "", "C:\\"]
    rows = [["a long and plain cell"] * 3] * 2000 + rng.choice(notes, (1000, 3)).tolist()
    text = "a,b,c\n" + "".join(",".join(map(as_spark_writes, row)) + "\n" for row in rows)
    assert cells_of(write(tmp_path / "t.csv", text))[1] == rows


def test_an_inch_mark_from_spark_does_not_wait_for_another_quote(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "LONGEST_LINE", 1 << 20)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 16)
    path = write(tmp_path / "t.csv", 'a,y\nx,0\n"5\\"",1\n' + ("x" * 99 + ",0\n") * 30_000)
    assert cells_of(path)[1][1] == ['5"', "1"]


NUMBERS = np.random.default_rng(0).normal(0, 30, (50, 3)).round(1)


@pytest.mark.parametrize("form", ["{} {} {}", "{:7} {:7} {:7}", " {:<7} {:<7} {:<7}"])
@pytest.mark.parametrize("header", [[], ["a", "b", "y"]])
def test_cells_may_stand_between_spaces_or_in_aligned_columns(tmp_path, form, header):
    rows = [header] * bool(header) + NUMBERS.tolist()
    path = write(tmp_path / "t.data", "".join(form.format(*row) + "\n" for row in rows))
    table = dict(zip(header or "123", NUMBERS.T, strict=True))
    assert same_bits(*(ftrl.train(data, label="last") for data in (path, table)))


@pytest.mark.parametrize("header", ["", "city\n"])
def test_one_column_of_phrases_is_not_split_at_its_spaces(tmp_path, header):
    cities = ["New York", "San Diego", "Los Angeles"] * 5
    path = write(tmp_path / "t.txt", header + "\n".join(cities))
    assert cells_of(path, header=bool(header))[1] == [[city] for city in cities]


def test_a_header_as_numpy_writes_it(tmp_path):
    np.savetxt(tmp_path / "t.txt", NUMBERS, header="a b y")
    table = dict(zip("aby", NUMBERS.T, strict=True))
    assert same_bits(*(ftrl.train(data, label="y") for data in (tmp_path / "t.txt", table)))


def test_stray_quotes_between_tabs_swallow_no_rows(tmp_path):
    rows = [['"so it goes', "1"], ["plain", "0"], ['about 5"', "1"]]
    text = "a\ty\n" + "".join("\t".join(row) + "\n" for row in rows) + '"two\nlines"\t0\n'
    assert cells_of(write(tmp_path / "t.tsv", text))[1] == [*rows, ["two\nlines", "0"]]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_joined_files_may_each_have_a_byte_order_mark(tmp_path, clean, quoting):
    path = write(tmp_path / "t.csv", csv_text(ROWS, quoting=quoting).encode("utf-8-sig") * 2)
    assert clean.predict(path).tolist() == clean.predict(ROWS).tolist() * 2


def test_joined_files_whose_columns_differ_in_order_are_refused(tmp_path):
    with pytest.raises(ftrl.FtrlError, match=r"line 3: the header comes again"):
        cells_of(write(tmp_path / "t.csv", "from,to\nOslo,Rome\nto,from\nRome,Oslo\n"))


def test_a_row_that_equals_pandas_default_names_is_data(tmp_path):
    path = write(tmp_path / "t.csv", "0,1,2\n5,1,0\n0,1,2\n2,1,0\n")
    assert len(cells_of(path)[1]) == 3


def test_a_later_file_may_spell_the_given_columns_in_its_own_order(tmp_path):
    model = ftrl.train(write(tmp_path / "t.csv", BODY), label="y", columns=HEADER.split(","))
    by_array = model.predict(tmp_path / "t.csv", columns=np.array(HEADER.split(",")))
    assert by_array.tolist() == model.predict(ROWS).tolist()
    later = write(tmp_path / "u.csv", SAVED["columns reversed"])
    assert model.predict(later).tolist() == model.predict(ROWS).tolist()
