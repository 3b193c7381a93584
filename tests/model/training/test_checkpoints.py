"""A default model that is resumed from any checkpoint ends as if it had never stopped."""

import numpy as np
import pandas as pd
import pytest

import ftrl
from ftrl.io.files import streams
from ftrl.learners.adaptive.second_look import window
from ftrl.model.training import shuffling

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(_rng.uniform(0, 2, (5000, 3)).round(2), columns=list("abc"))
AMOUNT = TABLE.prod(axis=1) + _rng.normal(0, 0.2, 5000)
LABELS = {"amount": AMOUNT, "classes": pd.cut(AMOUNT, [-9, 0.5, 1.5, 99], labels=list("pqr"))}


def stopped(path, after, **options):
    """Interrupt a run once it has learned so many rows, and return its checkpoint."""

    def stop(_source, rows, _loss):
        if rows >= after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ftrl.train(path, output=path.with_name("m"), checkpoint=0, progress=stop, **options)
    return path.with_name("m.checkpoint")


@pytest.mark.parametrize(
    ("label", "options", "stops"),
    [
        ("amount", {}, [2500, 4900]),
        ("classes", {"shuffle": True}, [4700]),
        ("amount", {"passes": 2}, [3000, 7000]),
    ],
)
@pytest.mark.parametrize("room", [window.MOST_VALUES, 50_000])
def test_trees_and_crosses_end_with_the_same_bits(
    tmp_path, monkeypatch, label, options, stops, room
):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(shuffling, "_PIECE_VALUES", 5000)
    monkeypatch.setattr(window, "MOST_VALUES", room)
    TABLE.assign(y=LABELS[label]).to_csv(path := tmp_path / "t.csv", index=False)
    whole, options = ftrl.train(path, label="y", **options), {"label": "y", **options}
    for after in stops:
        options = {"resume": stopped(path, after, **options)}
        assert after - 1000 < ftrl.load(options["resume"]).rows < after + 1000
    resumed = ftrl.train(path, **options)
    assert whole.describe()["added"]["trees"] and resumed.rows == whole.rows
    assert np.array_equal(resumed.predict(TABLE), whole.predict(TABLE))


def test_with_one_pass_a_resumed_model_is_that_of_one_long_run():
    table = TABLE.assign(y=AMOUNT)
    resumed = ftrl.train(table[3000:], resume=ftrl.train(table[:3000], label="y", passes=1))
    whole = ftrl.train(table, label="y", passes=1)
    assert np.array_equal(resumed.predict(TABLE), whole.predict(TABLE))
