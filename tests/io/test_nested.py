"""An object's fields are columns with dotted names, from every source."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ftrl

rng = np.random.default_rng(0)
USERS = [
    {"age": int(age), "home": {"city": "ab"[age % 2]}, "tags": ["x", "yz"][: age % 3]}
    for age in rng.integers(18, 80, 200)
]
ROWS = [{"user": user, "site": "pq"[i % 2], "y": user["age"] % 2} for i, user in enumerate(USERS)]


def sources(rows, folder):
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, folder / "t.parquet", row_group_size=64)
    (folder / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    yield from (rows, folder / "t.jsonl", folder / "t.parquet", table, pl.from_arrow(table))
    yield from (pl.from_arrow(table).lazy(), table.to_pandas(types_mapper=pd.ArrowDtype))


def test_structs_are_read_as_nested_dicts_are(tmp_path):
    flat = pd.json_normalize(ROWS)
    expected = ftrl.train(flat, label="y", alpha=0.5)
    for source in sources(ROWS, tmp_path):
        assert ftrl.train(source, label="y", alpha=0.5).weights() == expected.weights()
    rows = [ROWS[0], {"user": None, "site": "p"}]
    for source in sources(rows, tmp_path):
        assert expected.predict(source).tolist() == list(map(expected.predict_one, rows))


def test_an_option_that_names_an_object_holds_for_its_fields(tmp_path):
    for source in sources(ROWS, tmp_path):
        model = ftrl.train(source, label="y", alpha=0.5, ignore="user")
        assert set(model.weights()) == {"(intercept)", "site=p", "site=q"}


def test_a_misspelled_key_in_an_option_gets_a_warning():
    with pytest.warns(ftrl.FtrlWarning, match="no key 'sites'. Did you mean 'site'"):
        ftrl.train(ROWS, label="y", alpha=0.5, ignore="sites")
