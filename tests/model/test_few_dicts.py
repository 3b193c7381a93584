"""A short list of dicts takes the path of single rows, and gets what a batch would get."""

import warnings
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from helpers import clicks

import ftrl
from ftrl.model.dicts.single_rows import SingleRows


@pytest.fixture(params=["model", "scorer"])
def warm(request):
    def made(rows, **options):
        model = ftrl.train(rows, label="y", **options)
        model = model if request.param == "model" else model.scorer()
        model.predict(rows[:1])
        return model

    return made


@pytest.mark.parametrize("learner", ["adaptive", "proximal"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_predictions_are_those_of_a_batch(warm, learner, classes, monkeypatch):
    rows = [row | {"y": "abc"[(i + row["y"]) % classes]} for i, row in enumerate(clicks())]
    model, asked = warm(rows, learner=learner), [*rows[:60], {}]
    expected = model.predict(asked, threads=1)
    monkeypatch.delattr("ftrl.model.scorer.Scoring")  # so the batch path cannot be taken
    np.testing.assert_array_equal(model.predict(asked), expected)


def test_a_row_that_needs_more_room_or_is_bad(warm):
    model, rows = warm(clicks()), [{"city": "7"}, {"city": "x" * 100_000}, {"price": 5}]
    np.testing.assert_array_equal(model.predict(rows), model.predict(rows, threads=1))
    with pytest.raises(ftrl.FtrlError, match="row 2, column 'price'"):
        model.predict([{"price": 1}, {"price": 1e99}])


@pytest.mark.parametrize("change", [{"city": "Atlantis"}, {"citty": "7"}])
def test_unseen_values_still_get_their_warning(warm, change):
    model = warm(clicks())
    with warnings.catch_warnings(action="error"):
        model.predict(clicks(30, seed=1))
    with pytest.warns(ftrl.FtrlWarning, match=next(iter(change))):
        model.predict([row | change for row in clicks(30, seed=1)])


def varied_rows(seed, count):
    """Rows with lists, text, zoned times, an offset, strays, other keys and absent values."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        a, b, c = random.integers(6, size=3).tolist()
        row = {
            "site": f"a site of kind {a}",
            "price": "ask" if a + b == 0 else float(random.normal()),
            "tags": [f"t{k}" for k in range(b)],
            "note": "good day " * c,
            "when": datetime(2024, 3, 8 + b, 4 * c, tzinfo=ZoneInfo("America/New_York")),
            "base": a / 9,
            **{f"word{k}": 1 for k in random.integers(300, size=3 * c).tolist()},
        }
        absent = {name for name in ("site", "price", "tags") if random.random() < 0.1}
        rows.append({k: v for k, v in row.items() if k not in absent} | {"y": a * b + c / 7})
    return rows


@pytest.mark.filterwarnings("ignore::ftrl.FtrlWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"learner": "proximal", "cross": ["tags:site", "site:when"], "offset": "base"},
        {"quantile": (0.1, 0.9)},
        {"learner": "ridge"},
    ],
)
def test_tiles_of_rows_of_every_kind_get_the_bits_of_a_batch(options):
    rows = varied_rows(0, 600)
    model = ftrl.train(rows, label="y", text="note", **options)
    single = SingleRows(model.core, rows[0], learns=True)
    for count in 1, 15, 16, 17, 100:
        asked = [row | {"site": row.get("site", "").upper()} for row in rows[count : 2 * count]]
        np.testing.assert_array_equal(single.predict_each(asked), model.predict(asked, threads=1))
