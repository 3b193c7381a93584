"""Folders as Spark and pandas write them give what their table gives."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import PLAIN, cli, column, same_bits, write

import ftrl
from ftrl.io.opening import parts_of

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "month": np.repeat([2, 10], 150),
        "city": np.tile(np.repeat(["007", "São Paulo/SP", None], 50), 2),
        "x": RNG.choice(list("abc"), 300),
        "y": RNG.integers(0, 2, 300),
    }
)
OPTIONS = {"label": "y", "shuffle": False, "categorical": ["month", "city"], **PLAIN}
CITIES = ["007", "S%C3%A3o Paulo%2FSP", "__HIVE_DEFAULT_PARTITION__"]
WRITERS = {
    "part-0.snappy.parquet": lambda part, path: part.to_parquet(path, index=False),
    "000000_0": lambda part, path: part.to_parquet(path, index=False),
    "part-0.csv.gz": lambda part, path: part.to_csv(path, index=False),
    "part-0.json": lambda part, path: part.to_json(path, orient="records", lines=True),
}


def written(root, name="part-0.snappy.parquet"):
    for number in range(6):
        folder = root / f"month={[2, 10][number // 3]}" / f"city={CITIES[number % 3]}"
        folder.mkdir(parents=True)
        WRITERS[name](TABLE[["x", "y"]][50 * number :][:50], folder / name)
        write(folder / f".{name}.crc", "crc")
    write(root / "_SUCCESS", "done")
    return root


@pytest.fixture(scope="module")
def expected():
    return ftrl.train(TABLE, **OPTIONS)


@pytest.fixture
def events(tmp_path):
    return written(tmp_path / "run=1" / "events")


@pytest.mark.parametrize("name", WRITERS)
def test_a_folder_is_its_table_in_training_and_in_use(tmp_path, expected, name):
    folder = written(tmp_path / "events.parquet", name)
    assert same_bits(ftrl.train(folder, **OPTIONS), expected)
    assert expected.predict(folder).tolist() == expected.predict(TABLE).tolist()
    assert expected.evaluate(folder).loss == pytest.approx(expected.evaluate(TABLE).loss)


def test_its_files_its_subfolders_and_its_url_give_the_same_columns(events, expected):
    files = [str.__str__(file) for file in parts_of(events)]
    for data in files, [events / "month=2", events / "month=10"], f"{events.as_uri()}/":
        assert same_bits(ftrl.train(data, **OPTIONS), expected)


def test_a_folder_as_pandas_writes_it(tmp_path):
    TABLE.to_parquet(tmp_path / "events", partition_cols=["month"])
    assert same_bits(*(ftrl.train(data, **OPTIONS) for data in (tmp_path / "events", TABLE)))


def test_one_file_has_only_the_partitions_that_the_model_knows(events, expected):
    file = events / "month=10" / "city=007" / "part-0.snappy.parquet"
    assert list(ftrl.train(file, label="y").core.schema.roles) == ["x", "y"]
    assert expected.predict(file).tolist() == expected.predict(TABLE[150:200]).tolist()


def test_a_partition_may_be_copied_as_an_id(events, expected, tmp_path):
    expected.write_predictions(events, tmp_path / "p.csv", id="city")
    assert column(tmp_path / "p.csv", "city") == TABLE.city.fillna("").tolist()


def test_files_without_a_header_keep_their_last_column_last(tmp_path):
    for key in "ab":
        (tmp_path / f"key={key}").mkdir()
        write(tmp_path / f"key={key}" / "part-0.csv", f"2,1\n{key},0\n" * 9)
    model = ftrl.train(tmp_path, label="last", **PLAIN)
    assert model.summary.rows == 36 and model.core.schema.roles["2"] == "label"


@pytest.mark.parametrize(
    ("extra", "cause"), [("README.md", "several formats"), ("_delta_log/0.json", "Delta Lake")]
)
def test_a_folder_that_is_more_than_its_files_is_refused(events, extra, cause):
    (events / extra).parent.mkdir(exist_ok=True)
    write(events / extra, "text")
    with pytest.raises(ftrl.FtrlError, match=cause):
        ftrl.train(events, label="y")


def test_no_output_replaces_a_file_of_the_folder(events, expected, tmp_path):
    expected.save(tmp_path / "m")
    assert "would destroy" in cli("predict", tmp_path / "m", events, "-o", parts_of(events)[0]).err


def test_equal_files_in_two_partitions_are_different_data(events, tmp_path):
    shutil.copytree(events / "month=2", events / "month=3")
    model = ftrl.train(events, **OPTIONS)
    assert model.summary.rows == 450
    explained = [row.influence for row in ftrl.explain(model, TABLE[:1]).rows]
    moved = shutil.move(events, tmp_path / "moved")
    assert [
        row.influence for row in ftrl.explain(model, TABLE[:1], training=moved).rows
    ] == explained


@pytest.mark.slow
def test_workers_read_a_folder(events, expected, tmp_path):
    assert same_bits(ftrl.train(events, workers=1, **OPTIONS), expected)
    expected.write_predictions(events, tmp_path / "p.csv", workers=2)
    assert list(map(float, column(tmp_path / "p.csv"))) == expected.predict(TABLE).tolist()


@pytest.mark.parametrize("name", ["part-0.snappy.parquet", "part-0.csv.gz"])
def test_a_first_file_with_no_rows_changes_nothing(tmp_path, name):
    folder = written(tmp_path / "events", name)
    whole = ftrl.train(folder, label="y", shuffle=False)
    WRITERS[name](TABLE[["x", "y"]][:0], folder / "month=2" / "city=007" / f"a-{name}")
    assert same_bits(ftrl.train(folder, label="y", shuffle=False), whole)
