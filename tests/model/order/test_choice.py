"""Rows that are sorted by anything but time are shuffled. Rows in time order are not."""

import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import column, program, same_bits
from numpy.testing import assert_allclose, assert_array_equal

import ftrl
from ftrl.adapters.sklearn import FTRLClassifier
from ftrl.model.data import data_of
from ftrl.model.order import sample
from ftrl.model.order.choice import choose_order


def shops(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(0, 20, rows), rng.normal(size=rows)
    y = 3 * np.sin(shop) + x + rng.normal(size=rows)
    return pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": x, "y": y})


def drifting(rows=3000, **columns):
    """The label's level wanders, and no feature explains it."""
    table = shops(rows)
    return table.assign(y=table.y + 6 * np.sin(np.arange(rows) / rows * 9), **columns)


def order_of(data, y=None, **options):
    label = {} if y is not None else {"label": "y"}
    return choose_order(ftrl.Model(**label, **options).core, data_of(data, y))


N = np.arange(3000)
HOURS = pd.date_range("2024-01-01", periods=3000, freq="h")
CLICKS = shops().assign(y=lambda t: (t.y > 1.5).astype(int))
SORTED = {
    "sorted by 'x'": shops().sort_values("x", ascending=False),
    "grouped by 'shop'": drifting(when=HOURS).sort_values(["shop", "when"]),
    "sorted by their label": CLICKS.sort_values("y").assign(number=N),
    "a block with one label": pd.concat([CLICKS, CLICKS[CLICKS.y == 1][:80]]),
    "newest to the oldest by 'when'": drifting(when=HOURS)[::-1],
    "alike in 'x'": drifting(x=np.sin(N / 333) + shops().x / 5, number=N),
}
IN_TIME = {
    "dates": drifting(when=HOURS),
    "dates as text": drifting(when=HOURS.strftime("%Y-%m-%d")),
    "seconds since 1970": drifting(a=1.7e9 + N // 7 * 60.0),
    "a named time": drifting(day=N // 100),
    "a rising line": pd.DataFrame({"x": N, "y": 2.0 * N}),
    "a line on an even scale": pd.DataFrame({"x": N / 7, "y": N + 50 * shops().x}),
    "hours that come round": drifting(x=np.sin(N / 333) + shops().x / 5, h=N % 24),
    "drift alone": drifting(),
}


@pytest.mark.parametrize("why", SORTED)
def test_sorted_rows_are_shuffled_and_the_run_says_why(why):
    order = order_of(SORTED[why])
    assert order.shuffled
    assert why in order.note


@pytest.mark.parametrize("case", IN_TIME)
def test_rows_in_time_order_keep_it(case):
    order = order_of(IN_TIME[case])
    assert order.is_known
    assert not order.shuffled


def test_an_order_that_may_be_time_is_named():
    for summary in (
        ftrl.train(drifting(), label="y").summary,
        ftrl.Model(label="y").learn(drifting()),
    ):
        assert "shuffle=True" in summary.notes[-1]


@pytest.mark.parametrize("rows", [30, 150, 2000, 40_000])
def test_rows_in_random_order_raise_no_alarm(rows):
    rng = np.random.default_rng(rows)
    for _ in range(10):
        for y in rng.random(rows) < 0.004, rng.pareto(1, rows), rng.zipf(1.5, rows) % 40:
            assert order_of(np.zeros((rows, 1)), y) == (False, None, None, True)


@pytest.mark.parametrize("options", [{"shuffle": False}, {"ahead": 1}, {"learner": "ridge"}])
def test_what_the_user_says_of_the_order_is_obeyed(options):
    assert not order_of(shops().sort_values("shop"), **options).shuffled


def test_every_container_is_sampled_to_its_end(tmp_path):
    table = shops(20_000).assign(y=lambda t: (t.y > 1.5).astype(int))
    table = pd.concat([table, table[table.y == 1][:60]])
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet", index=False, row_group_size=3000)
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    (tmp_path / "t.vw").write_text("".join(f"{y} |s {s}\n" for s, _, y in table.to_numpy()))
    files = [tmp_path / name for name in ("t.csv", "t.parquet", "t.jsonl", "t.vw")]
    for data in *files, table, table.to_dict("records"), table.to_dict("list"):
        assert order_of(data).shuffled
    assert order_of(table[["x"]].to_numpy(), table.y).shuffled


def test_files_that_each_hold_one_group_give_the_shuffled_model(tmp_path):
    for name, part in shops().groupby("shop"):
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    files, later = sorted(tmp_path.glob("*.csv")), shops(seed=1)
    model = ftrl.train(files, label="y")
    assert same_bits(model, ftrl.train(files, label="y", shuffle=True))
    assert model.evaluate(later).loss < 1.05 * ftrl.train(shops(), label="y").evaluate(later).loss
    assert model.settings.shuffle is None  # the next run chooses for itself


@pytest.mark.parametrize(
    ("labels", "loss"), [(["bad", "good"], "logistic"), ([0, 7.5, 9], "squared")]
)
def test_the_loss_comes_from_all_of_a_sorted_table(labels, loss):
    table = shops(3600).assign(y=np.repeat(labels, 3600 // len(labels)))
    assert ftrl.train(table, label="y").summary.loss_name == loss


def test_a_large_compressed_file_is_learned_again_once_it_shows_itself(tmp_path, monkeypatch):
    path = tmp_path / "t.csv.gz"
    text = shops().sort_values("shop").assign(pad="-" * 1500).to_csv(index=False)
    path.write_bytes(gzip.compress(text.encode(), 1))
    for limit in "_MOST_UNPACKED", "_SMALL_FILE":
        monkeypatch.setattr(sample, limit, 0)
    assert not order_of(path).is_known
    model = ftrl.train(path, label="y", predictions=tmp_path / "p.csv")
    assert same_bits(model, ftrl.train(path, label="y", shuffle=True))
    assert model.rows == len(column(tmp_path / "p.csv")) == 3000


def test_a_wild_start_is_found_in_a_file_that_cannot_be_sampled(tmp_path, monkeypatch):
    table, path = shops().assign(pad="-" * 1500), tmp_path / "t.csv.gz"
    table.loc[table.index[:6], "y"] = -99_999
    path.write_bytes(gzip.compress(table.to_csv(index=False).encode(), 1))
    for limit in "_MOST_UNPACKED", "_SMALL_FILE":
        monkeypatch.setattr(sample, limit, 0)
    assert not order_of(path).is_known
    assert same_bits(ftrl.train(path, label="y"), ftrl.train(path, label="y", shuffle=True))


def test_a_stretch_of_a_stream_keeps_its_order_though_it_starts_wild():
    table, (whole, cut) = shops(), (ftrl.Model(label="y", passes=1) for _ in range(2))
    table.loc[table.index[:6], "y"] = 1e6
    whole.learn(table)
    cut.learn(table[:1500]), cut.learn(table[1500:])
    assert whole.predict(table).tolist() == cut.predict(table).tolist()


def test_a_pipe_says_what_it_saw():
    result = program("train", "-", "--label", "y", input=drifting().to_csv(index=False))
    assert result.status == 0
    assert "--shuffle" in result.err


@pytest.fixture
def grouped(tmp_path):
    table = shops().assign(y=lambda t: np.array(list("abc"))[np.digitize(t.y, [-2, 2])])
    table.sort_values("y").assign(key=N).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_predictions_follow_the_input(grouped, tmp_path):
    with grouped.open("a") as file:
        file.write("s1,1,a,2,too many\ns1,0.5,c,last\n")
    path = tmp_path / "p.csv"
    model = ftrl.train(grouped, label="y", id="key", on_error="skip", predictions=path)
    found, labels = pd.read_csv(path), [*pd.read_csv(grouped, nrows=3000).y, None, "c"]
    assert found.key.tolist()[:3000] == list(map(str, N))
    assert found.prediction.isna().tolist() == [y is None for y in labels]
    chances = [found[f"p({y})"][row] for row, y in enumerate(labels) if y]
    assert_allclose(-np.log(chances).mean(), model.summary.loss, rtol=1e-5)


def test_a_shuffled_run_can_be_explained_and_compared(grouped):
    model, probe = ftrl.train(grouped, label="y", id="key"), shops(5, seed=1)
    assert ftrl.explain(model, probe, 1, training=grouped).influences.any()
    in_order = ftrl.train(grouped, label="y", id="key", shuffle=False, loss="softmax")
    found = ftrl.diff(in_order, model, probe)
    assert [change.name for change in found.changes] == ["shuffle"]


def test_a_checkpoint_of_a_shuffled_run_ends_with_the_same_bits(tmp_path, monkeypatch):
    from ftrl.model.training import shuffling

    shops().sort_values("shop").to_csv(path := tmp_path / "t.csv", index=False)
    monkeypatch.setattr(shuffling, "_PIECE_VALUES", 2000)

    def crash(_source, rows, _loss):
        if rows > 1500:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ftrl.train(path, label="y", output=tmp_path / "m", checkpoint=0, progress=crash)
    model = ftrl.train(path, resume=tmp_path / "m.checkpoint")
    whole = ftrl.train(path, label="y")
    assert_array_equal(model.predict(path), whole.predict(path))
    assert model.core.history[-1].shuffled


def two_classes(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": (rng.logistic(size=rows) < 2 * x) * 1})


@pytest.mark.parametrize("options", [{}, {"alpha": 0.3}], ids=str)
def test_learn_and_the_estimators_give_the_shuffled_model_of_a_sorted_table(options):
    table, later = two_classes(3000, 0).sort_values("y", kind="stable"), two_classes(2000, 1)
    expected = ftrl.train(table, label="y", shuffle=True, **options).predict(later)
    model = ftrl.Model(label="y", **options)
    assert "sorted by their label" in model.learn(table).notes[0]
    assert np.array_equal(model.predict(later), expected)
    for method in "fit", "partial_fit":
        fitted = getattr(FTRLClassifier(**options), method)(table[["x"]], table.y)
        passes = {"fit": None, "partial_fit": 1}[method]
        twin = ftrl.train(table, label="y", shuffle=True, passes=passes, **options)
        assert_array_equal(fitted.predict_proba(later[["x"]])[:, 1], twin.predict(later))
        assert fitted.model_.settings.shuffle is None  # so later data gets its own choice
    before = model.evaluate(later).loss
    model.learn(two_classes(3000, 2).sort_values("y", kind="stable"))
    assert model.evaluate(later).loss < 1.01 * before


def test_the_stretches_of_a_stream_keep_their_order():
    """Each is grouped by its campaign, and the label follows that."""
    table = two_classes(6000, 0).assign(campaign=np.arange(6000) // 300 * 7 % 10)
    table["y"] |= table.campaign % 2 * (table.x > -1)
    whole, in_parts = (ftrl.Model(label="y", passes=1, shuffle=s) for s in (False, None))
    whole.learn(table)
    for start in range(0, 6000, 1500):
        in_parts.learn(table[start : start + 1500])
    assert same_bits(whole, in_parts)
