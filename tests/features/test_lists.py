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


@pytest.mark.parametrize(
    "write_list, options",
    [
        (lambda tags: "{" + ",".join(tags) + "}", {}),
        (lambda tags: "{" + str(tags)[1:-1] + "}", {}),
        (lambda tags: str(tuple(tags)), {"list": "tags"}),
    ],
)
def test_arrays_of_postgresql_and_printed_sets_and_tuples_are_lists(write_list, options):
    rows = [row | {"tags": write_list(row["tags"])} for row in ROWS]
    expected = ftrl.train(ROWS, Y, alpha=0.5).weights()
    assert ftrl.train(rows, Y, alpha=0.5, **options).weights() == expected


def test_a_default_model_learns_tags_as_well_from_a_table_as_from_vw(tmp_path):
    from sklearn.metrics import roc_auc_score

    draw = np.random.default_rng(1)
    effects, picks = draw.normal(size=50), [draw.choice(50, 4, False) for _ in range(3000)]
    y = [int(draw.logistic() < effects[picked].sum()) for picked in picks]
    table = pd.DataFrame({"tags": [[f"t{k}" for k in picked] for picked in picks]})
    lines = (f"{y[i]} |tags {' '.join(table.tags[i])}\n" for i in range(2000))
    best = roc_auc_score(y[2000:], [effects[picked].sum() for picked in picks[2000:]])
    for data in [table[:2000], y[:2000]], [write(tmp_path / "t.vw", "".join(lines))]:
        assert roc_auc_score(y[2000:], ftrl.train(*data).predict(table[2000:])) > best - 0.02


def test_one_item_need_not_be_in_a_list():
    lists = [{"tags": (row["tags"] or ["a"])[: 1 + (i % 4 == 0)]} for i, row in enumerate(ROWS)]
    mixed = [{"tags": row["tags"][0]} if len(row["tags"]) == 1 else row for row in lists]
    assert ftrl.train(mixed, Y, alpha=0.5).weights() == ftrl.train(lists, Y, alpha=0.5).weights()
