"""A known category in another spelling is that category."""

import unicodedata

import pandas as pd
import pytest

import ftrl

SEEN = ["Zürich", "lyon", "São Paulo", "Straße", "서울", "02134", "7", "true", "A", "a", "Bb", "bB"]


@pytest.fixture(scope="module")
def model():
    rows = [{"x": x, "z": "k", "y": float(i)} for i, x in enumerate(SEEN)]
    return ftrl.train(rows * 3, label="y", alpha=0.5, cross="x:z", categorical="x")


def predictions(model, values):
    rows = [{"x": value, "z": "k"} for value in values]
    found = model.predict(pd.DataFrame(rows, dtype=object)).tolist()
    assert [model.predict_one(row) for row in rows] == found
    return found


@pytest.mark.parametrize(
    "respell", [str.upper, str.title, str.swapcase, lambda x: unicodedata.normalize("NFD", x)]
)
def test_case_and_unicode_form(model, respell):
    assert predictions(model, map(respell, SEEN[:8])) == predictions(model, SEEN[:8])


def test_leading_zeros_and_truth_values(model):
    respelled = predictions(model, [2134, "002134", "007", 1])
    assert respelled == predictions(model, ["02134", "02134", "7", True])


def test_values_that_were_both_seen_stay_apart_and_a_third_is_neither(model):
    assert len(set(predictions(model, SEEN))) == len(SEEN)
    assert predictions(model, ["BB", "bb"]) == predictions(model, ["new", "new"])


def test_values_learned_one_at_a_time_are_respelled_too():
    model = ftrl.Model(alpha=0.5, loss="squared")
    for i in range(6000):  # more than its first room
        model.learn_one({"x": f"Value number {i}"}, i % 5)
        if i % 500 == 1:
            known = model.predict_one({"x": f"Value number {i}"})
            assert model.predict_one({"x": f"VALUE NUMBER {i}"}) == known
            assert model.predict_one({"x": "other"}) != known


def test_the_names_of_vw_stay_byte_for_byte(tmp_path):
    (tmp_path / "t.vw").write_text("1 |city Lyon\n0 |city Nice\n" * 9)
    model = ftrl.train(tmp_path / "t.vw", alpha=0.5)
    assert model.predict_one({"city": "LYON"}) == model.predict_one({"city": "new"})
