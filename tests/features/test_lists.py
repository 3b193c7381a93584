"""A list is a bag of values, as a namespace of VW is."""

import numpy as np
import pandas as pd
import pytest
from helpers import write

import ftrl

rng = np.random.default_rng(0)
TAGS = [rng.choice(["a", "B", "7", "quite-long-tag"], rng.integers(4)).tolist() for _ in range(200)]
ROWS = [{"tags": tags, "site": "xy"[i % 2]} for i, tags in enumerate(TAGS)]
Y = [int(("a" in row["tags"]) != (row["site"] == "x")) for row in ROWS]


@pytest.fixture
def vw(tmp_path):
    lines = (
        f"{y} |site {row['site']} |tags {' '.join(row['tags'])}\n"
        for row, y in zip(ROWS, Y, strict=True)
    )
    return write(tmp_path / "t.vw", "".join(lines))


@pytest.mark.parametrize("cross", [(), "tags:site", "tags:tags"])
def test_lists_are_learned_and_crossed_as_namespaces_are(vw, cross):
    from_vw, from_lists = (ftrl.train(*d, alpha=0.5, cross=cross) for d in [[vw], [ROWS, Y]])
    expected = from_vw.predict(vw)
    for model in from_vw, from_lists:
        assert model.predict(ROWS) == pytest.approx(expected)
        assert model.predict(pd.DataFrame(ROWS)) == pytest.approx(expected)
        assert [model.predict_one(row) for row in ROWS] == pytest.approx(expected)


def test_single_rows_with_a_crossed_list_need_no_batch(monkeypatch):
    whole = ftrl.train(ROWS, Y, alpha=0.5, cross="tags:site")
    model = ftrl.train(ROWS[:100], Y[:100], alpha=0.5, cross="tags:site")
    monkeypatch.setattr(model, "learn", None)
    for row, y in zip(ROWS[100:], Y[100:], strict=True):
        model.learn_one(row, y)
    assert model.weights() == whole.weights()


@pytest.mark.parametrize("between", ["|", ", ", ";", " "])
def test_text_is_a_list_when_the_user_says_so(between):
    rows = [row | {"tags": between.join(row["tags"])} for row in ROWS]
    expected = ftrl.train(ROWS, Y, alpha=0.5).weights()
    assert ftrl.train(rows, Y, alpha=0.5, list="tags").weights() == expected
    assert "tags=quite-long-tag" in expected


def test_a_namespace_with_values_is_a_nested_dict(tmp_path):
    vw = write(tmp_path / "t.vw", "1 |user age:2 new |tags a\n0 |user age:-1 |tags b\n" * 9)
    model = ftrl.train(vw, alpha=0.5)
    rows = [{"user": {"age": 2, "new": 1}, "tags": ["a"]}, {"user": {"age": -1}, "tags": "b"}]
    expected = model.predict(vw)[:2]
    assert model.predict(rows) == pytest.approx(expected)
    assert [model.predict_one(row) for row in rows] == pytest.approx(expected)


def test_a_list_of_fractions_is_no_bag():
    rows = [{"x": rng.random(3).tolist()} for _ in Y]
    assert "holds lists of fractions" in ftrl.train(rows, Y, alpha=0.5).summary.notes[0]
