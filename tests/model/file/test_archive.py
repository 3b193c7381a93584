"""The model file."""

import io
import itertools
import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import clicks, write

import ftrl

ROWS = clicks(12)


@pytest.fixture(scope="module")
def saved():
    model = ftrl.train(ROWS, label="y", learner="proximal", cross="city:member")
    return model.__getstate__(), model.predict(ROWS).tolist()


def test_a_damaged_file_gives_an_error_or_the_identical_model(tmp_path, saved):
    contents, expected = saved
    cuts = [contents[:size] for size in range(0, len(contents), 13)]
    flips = [
        contents[:i] + bytes([contents[i] ^ 1 << i % 8]) + contents[i + 1 :]
        for i in range(0, len(contents), 3)
    ]
    refused = 0
    for damaged in cuts + flips:
        try:
            model = ftrl.load(write(tmp_path / "m", damaged))
        except ftrl.FtrlError:
            refused += 1
        else:
            assert model.predict(ROWS).tolist() == expected
    assert refused > 0.8 * len(cuts + flips)


def rewritten(contents, name, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(contents)) as old, zipfile.ZipFile(out, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return out.getvalue()


def array_change(change):
    def apply(data):
        out = io.BytesIO()
        np.save(out, change(np.load(io.BytesIO(data))))
        return out.getvalue()

    return apply


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("learner/state.npy", array_change(lambda a: a[:-1])),
        ("learner/state.npy", array_change(lambda a: a * np.nan)),
        ("learner/state.npy", array_change(lambda a: a.astype(object))),
        (
            "learner/state.npy",
            lambda data: re.sub(rb"1, (.)\), } {8}", rb"999999999, \1), }", data),
        ),
        ("features/groups.npy", array_change(lambda a: a + 100)),
        ("features/names.npy", array_change(lambda a: a + 2**40)),
        ("model.json", lambda data: data.replace(b'"bin1"', b'"bin99"')),
    ],
)
def test_a_file_with_right_checksums_is_still_not_trusted(tmp_path, saved, name, change):
    with pytest.raises(ftrl.FtrlError, match="damaged"):
        ftrl.load(write(tmp_path / "m", rewritten(saved[0], name, change)))


def test_a_newer_format_is_named(tmp_path, saved):
    newer = rewritten(
        saved[0], "model.json", lambda data: json.dumps(json.loads(data) | {"format": 99})
    )
    with pytest.raises(ftrl.FtrlError, match="newer ftrl"):
        ftrl.load(write(tmp_path / "m", newer))


def test_an_untrained_model_pickles():
    model = pickle.loads(pickle.dumps(ftrl.Model(alpha=0.3)))
    assert model.settings.learner == ftrl.Proximal(alpha=0.3)
    assert model.predict_one({"a": 1}) == 0.5


CHANGES = [
    lambda a: a[:-1],
    lambda a: a[::-1],
    lambda a: a.astype(np.int64) + 60_000,
    lambda a: -1 - a.astype(np.int64),
    lambda a: a[..., None],
]


def test_changed_trees_factors_and_crosses_are_refused_or_stay_in_bounds(tmp_path):
    path = Path(__file__).parents[2] / "fixtures" / "format2" / "trees-and-factors.ftrl"
    rows, contents = json.loads(path.with_suffix(".json").read_text())["rows"], path.read_bytes()
    names = [name for name in zipfile.ZipFile(path).namelist() if name.startswith("learner/")]
    assert {"trees", "factors"} < {name.split("/")[1] for name in names}
    refused = set()
    for name, change in itertools.product(names, CHANGES):
        with np.errstate(all="ignore"):
            changed = rewritten(contents, name, array_change(change))
            try:
                model = ftrl.load(write(tmp_path / "m", changed))
            except ftrl.FtrlError:
                refused.add(name)
                continue
            assert len(model.predict(rows)) == len(rows)
    assert refused >= {name for name in names if name.split("/")[1] in ("trees", "factors")}
