"""How rows that are scored match the model's columns and values."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import ftrl

rng = np.random.default_rng(0)
PLANS = rng.choice(["Monthly", "One year", "Two year"], 1200, p=[0.5, 0.25, 0.25])
TABLE = pd.DataFrame({"Plan": PLANS, "age": rng.integers(1, 9, 1200), "y": PLANS == "Monthly"})
SPELLINGS = [
    {"Plan": "Two year", "age": 6},
    {"plan": "Two year", "Age": 6},
    {"PLAN": "Monthly", "Plan": "Two year", "age": 6, "AGE": 2},
    {"Plan": None, "plan": "Two year", "age": 6},
]


@pytest.mark.parametrize("rows", [SPELLINGS, SPELLINGS[::-1], SPELLINGS[:2] * 600])
def test_a_row_gets_its_prediction_however_its_neighbours_spell_their_keys(rows, tmp_path):
    model = ftrl.train(TABLE, label="y", alpha=0.5)
    expected = model.predict(SPELLINGS[:1]).tolist() * len(rows)
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert model.predict(tmp_path / "t.jsonl").tolist() == expected
    assert model.scorer().predict(iter(rows)).tolist() == expected
    assert [model.predict_one(row) for row in rows] == expected


def test_a_model_learns_both_spellings_of_a_key_as_its_column():
    model = ftrl.train(TABLE, label="y", alpha=0.5)
    mixed, plain = (
        ftrl.train(rows * 20, [0, 1] * 20, resume=model, shuffle=False)
        for rows in (SPELLINGS[:2], SPELLINGS[:1] * 2)
    )
    assert mixed.weights() == plain.weights()


def test_a_renamed_category_gets_a_warning_and_new_ids_get_none():
    model = ftrl.train(TABLE.assign(customer=[f"a{i}" for i in range(1200)]), label="y", alpha=0.5)
    later = TABLE.assign(customer=[f"b{i}" for i in range(1200)])
    with warnings.catch_warnings(action="error"):
        model.predict(later)
    share = f"{np.mean(PLANS == 'Two year'):.0%}"
    with pytest.warns(ftrl.FtrlWarning, match=f"{share} of the values of Plan were never seen"):
        model.predict(later.replace("Two year", "2 year"))


SHOP = pd.DataFrame({"device": PLANS, "price": rng.random(1200), "y": PLANS == "Monthly"})


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("first", [None, {"device": "Monthly", "price": 0.5}])
def test_a_misspelled_key_in_one_row_gets_a_warning(first, frozen):
    model = ftrl.train(SHOP, label="y")
    model, row = model.scorer() if frozen else model, {"devcie": "Monthly", "price": 0.5}
    if first:
        model.predict_one(first)
    with pytest.warns(ftrl.FtrlWarning, match="no column 'devcie', and 'device' is missing"):
        prediction = model.predict_one(row)
    assert prediction == model.predict_one(row) == model.predict_one({"price": 0.5})
    with pytest.warns(ftrl.FtrlWarning, match="no column 'prise', and 'price' is missing"):
        model.predict([{"device": "Monthly", "prise": 0.5}])


def test_other_keys_are_not_taken_for_misspellings():
    family = pd.get_dummies(SHOP.assign(site=rng.choice(list("abc"), 1200)), columns=["site"])
    model = ftrl.train(family, label="y")
    with warnings.catch_warnings(action="error"):
        for other in "site_d", "prices", "colour":
            model.predict_one({"device": "Monthly", "price": 0.5, other: 1})
