"""What holds for every learner: labels, exactness, errors and metrics."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import clicks, column, csv_text, cut_batches, progressive, same_bits, vw_file, write
from scipy.optimize import minimize_scalar
from sklearn import metrics

import ftrl
from ftrl._native import arrays
from ftrl.io import batches
from ftrl.maths import scores

ROWS = clicks(3000)
every_learner = pytest.mark.parametrize("learner", ["proximal", "adaptive"])


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "clicks.csv", csv_text(ROWS))


@every_learner
@pytest.mark.parametrize(
    "options", [{}, {"cross": "city:user", "max_features": 150}, {"shuffle": True, "passes": 2}]
)
def test_threads_and_batches_never_change_a_byte(path, monkeypatch, learner, options):
    def model_file(threads):
        return pickle.dumps(
            ftrl.train(path, label="y", learner=learner, threads=threads, **options)
        )

    expected = model_file(1)
    for threads, size in [(2, 300), (5, 1000), (1, 77)]:
        cut_batches(monkeypatch, size)
        assert model_file(threads) == expected


@every_learner
def test_resuming_and_single_rows_give_the_bits_of_one_pass(tmp_path, learner):
    options = {"label": "y", "learner": learner, "cross": "city:price", "passes": 1}
    whole = ftrl.train(ROWS, **options)
    ftrl.train(ROWS[:1100], output=tmp_path / "m", **options)
    model = ftrl.train(ROWS[1100:2000], resume=tmp_path / "m")
    for row in ROWS[2000:]:
        model.predict_one(row)
        model.learn_one({name: value for name, value in row.items() if name != "y"}, row["y"])
    assert same_bits(model, whole)
    assert model.rows == whole.rows


@every_learner
def test_bags_of_words_one_at_a_time(learner):
    rng = np.random.default_rng(0)
    bags = [
        {f"word number {i}": float(i % 3) for i in rng.zipf(1.2, 40) % 9000} for _ in range(600)
    ]
    rows, y = (
        [{"kind": "a", **bag, "late": "xy"[i % 2]} for i, bag in enumerate(bags)],
        [i % 2 for i in range(600)],
    )
    one, many = ftrl.Model(learner), ftrl.Model(learner)
    for model in (one, many):
        model.learn_one({"kind": "a"}, 1)
    many.learn(rows, y)
    for row, label in zip(rows, y, strict=True):
        one.learn_one(row, label)
    assert same_bits(one, many)
    assert list(map(one.predict_one, rows)) == many.predict(rows).tolist()


def test_several_passes_equal_the_rows_several_times(path):
    twice = ftrl.train(path, label="y", learner="proximal", passes=2)
    assert same_bits(twice, ftrl.train(ROWS + ROWS, label="y", learner="proximal"))
    assert twice.summary.loss == ftrl.train(path, label="y", learner="proximal").summary.loss


def test_a_resumed_model_keeps_its_settings(path):
    model = ftrl.train(path, label="y", alpha=0.3)
    assert ftrl.train(path, resume=model, alpha=0.3, label="y").settings == model.settings
    with pytest.raises(ftrl.FtrlError, match=r"trained with alpha 0\.3"):
        ftrl.train(path, resume=model, alpha=0.1)


@pytest.mark.parametrize(
    "pair",
    [
        (False, True),
        (0.0, 1.0),
        (-1, 1),
        ("no", "Yes"),
        ("FALSE", "true"),
        ("0", "1"),
        ("cat", "dog"),
        (1, 2),
    ],
)
def test_the_spelling_of_two_classes_does_not_matter(pair):
    X, y = pd.DataFrame(ROWS[:200]).drop(columns="y"), [row["y"] for row in ROWS[:200]]
    expected, labels = ftrl.train(X, y), [pair[label] for label in y]
    assert same_bits(ftrl.train(X, labels), expected)
    assert same_bits(ftrl.train(X.assign(y=labels), label="y"), expected)


def test_the_positive_label_can_be_chosen():
    rows = [{"a": a, "y": y} for a, y in [("x", "cat"), ("z", "dog"), ("w", "fox")] * 20]
    assert ftrl.train(rows, label="y", positive="Cat").predict(rows[:3]).argmax() == 0
    with pytest.raises(ftrl.FtrlError, match="no row of the data has the label 'cow'"):
        ftrl.train(rows, label="y", positive="cow")


@every_learner
def test_a_class_may_arrive_late(learner):
    rows = [{"a": a} for a in "ccdf"]
    parts, whole = ftrl.Model(learner), ftrl.Model(learner)
    for model in (parts, whole):
        model.learn(rows[:2], ["cat", "cat"])
    parts.learn(rows[2:3], ["dog"])
    parts.learn_one(rows[3], "fox")
    whole.learn(rows[2:], ["dog", "fox"])
    assert same_bits(parts, whole)
    assert list(parts.predict_one({"a": "f"})) == ["cat", "dog", "fox"]
    np.testing.assert_allclose(whole.predict(rows).sum(axis=1), 1)


def test_columns_match_by_name():
    frame = pd.DataFrame(ROWS)
    model = ftrl.train(frame, label="y")
    assert (
        model.predict(frame.iloc[:, ::-1].assign(extra=1)).tolist() == model.predict(frame).tolist()
    )
    with pytest.raises(ftrl.FtrlError, match="no column 'price'"):
        model.predict(frame.drop(columns="price"))


def test_unfamiliar_values_are_pointed_out():
    model = ftrl.train(ROWS, label="y")
    assert not model.evaluate(clicks(3000, seed=1)).notes
    assert (
        "most values of city were never"
        in model.evaluate([{**r, "city": "?!"} for r in ROWS]).notes[0]
    )


@every_learner
def test_a_missing_label_is_predicted_and_not_learned(tmp_path, learner):
    path = write(tmp_path / "t.csv", "x,y\n1,2\n2,4\n3,\n4,8\n5,10\n")
    assert len(progressive(path, tmp_path, label="y", learner=learner)) == 5
    summary = ftrl.train(path, label="y", learner=learner).summary
    assert (summary.rows, summary.unlabelled, summary.loss_name) == (4, 1, "squared")


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("t.csv", ""),
        ("t.csv", "a,y\n"),
        ("t.csv", "a,y\nx,\n"),
        ("t.vw", ""),
        ("t.vw", "1| a\n"),
        ("t.jsonl", ""),
    ],
)
def test_nothing_to_learn_is_an_error(tmp_path, name, contents):
    with pytest.raises(ftrl.FtrlError, match=name):
        ftrl.train(write(tmp_path / name, contents), label="y", output=tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_ragged_row_is_named_or_skipped(tmp_path):
    lines = csv_text(ROWS[:2000]).splitlines()
    path = write(
        tmp_path / "t.csv", "\n".join([*lines[:1000], lines[1000] + ",extra", *lines[1001:]])
    )
    with pytest.raises(ftrl.FtrlError, match="line 1001: the row has 6 cells"):
        ftrl.train(path, label="y")
    model = ftrl.train(
        path, label="y", on_error="skip", learner="proximal", predictions=tmp_path / "p"
    )
    assert (model.summary.rows, model.summary.skipped) == (1999, 1)
    assert same_bits(model, ftrl.train(ROWS[:999] + ROWS[1000:2000], label="y", learner="proximal"))
    assert [i for i, p in enumerate(column(tmp_path / "p")) if not p] == [999]


@every_learner
def test_after_an_error_the_model_has_learned_whole_rows(tmp_path, monkeypatch, learner):
    monkeypatch.setattr(batches, "BATCH_CELLS", 500)
    model = ftrl.Model(learner, label="y", passes=1)
    with pytest.raises(ftrl.FtrlError, match="line 3002") as caught:
        model.learn(
            write(tmp_path / "t.csv", csv_text([*ROWS, {**ROWS[0], "price": "1e99"}])), threads=3
        )
    assert f"first {model.rows:,} rows" in caught.value.__notes__[0]
    model.learn(ROWS[model.rows :])
    assert same_bits(model, ftrl.train(ROWS, label="y", learner=learner, passes=1))


def test_features_never_share_a_slot_below_the_cap(tmp_path):
    lines = [f"{i % 2} |a {i} x{i} a_rather_long_name_{i} |b {i}" for i in range(30_000)]
    model = ftrl.train(vw_file(tmp_path, " ; ".join(lines)), learner="proximal", cross="a:b")
    assert len(model.weights()) == 1 + 7 * 30_000


@every_learner
def test_a_sorted_file_is_shuffled_and_a_sorted_stream_is_stopped(learner):
    ordered = sorted(ROWS, key=lambda row: row["y"])
    with pytest.raises(ftrl.FtrlError, match="shuffle=True"):
        ftrl.train(iter(ordered), label="y", learner=learner)
    shuffled, natural = (ftrl.train(rows, label="y", learner=learner) for rows in (ordered, ROWS))
    assert shuffled.evaluate(clicks(2000, 1)).loss < 1.03 * natural.evaluate(clicks(2000, 1)).loss


@every_learner
def test_two_threads_may_share_a_model(learner):
    model = ftrl.train(ROWS[:1000], label="y", learner=learner)
    expected = model.predict(ROWS).tolist()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(model.predict_one, ROWS)) == expected
        list(pool.map(lambda row: model.learn_one(row, row["y"]), ROWS))
    assert model.rows == 4000


def test_metrics_agree_with_scikit_learn(path, tmp_path):
    y, weight = np.array([row["y"] for row in ROWS]), np.random.default_rng(0).random(len(ROWS))
    model = ftrl.train(path, label="y", predictions=tmp_path / "p")
    assert model.summary.loss == pytest.approx(
        metrics.log_loss(y, np.array(column(tmp_path / "p"), float))
    )
    p, summary = model.predict(path), model.evaluate(path, weight=weight)
    constant = np.full(len(y), np.average(y, weights=weight))
    assert summary.loss == pytest.approx(metrics.log_loss(y, p, sample_weight=weight))
    assert summary.baseline_loss == pytest.approx(
        metrics.log_loss(y, constant, sample_weight=weight)
    )
    assert summary.auc == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=weight), abs=3e-4)
    assert summary.accuracy == pytest.approx(np.average((p > 0.5) == y, weights=weight))
    assert sum(w * predicted for w, predicted, _ in summary.calibration) == pytest.approx(
        p @ weight
    )


@pytest.mark.parametrize("loss", ["squared", "huber", "quantile", "poisson"])
def test_the_baseline_is_the_best_constant(loss):
    y = np.random.default_rng(0).gamma(2, 3, 500).round(1)
    own = {"quantile": {"quantile": 0.8}, "huber": {"delta": 1.0}}.get(loss, {})
    model = ftrl.train(np.ones((500, 1)), y, learner="proximal", loss=loss, **own)
    best = minimize_scalar(
        lambda s: np.mean([scores.value(model.core.labels.loss.code, s, v) for v in y])
    )
    assert model.summary.baseline_loss == pytest.approx(best.fun, rel=1e-3)


@every_learner
@pytest.mark.parametrize("shuffle", [False, True])
def test_every_checkpoint_of_a_run_resumes_to_the_same_bits(
    path, tmp_path, monkeypatch, learner, shuffle
):
    monkeypatch.setattr(batches, "BATCH_CELLS", 5000)
    kept, checkpoint = [], tmp_path / "m.checkpoint"

    def keep(*_):
        kept.extend([checkpoint.read_bytes()] if checkpoint.exists() else [])

    options = {"label": "y", "learner": learner, "passes": 3, "shuffle": shuffle}
    whole = ftrl.train(path, output=tmp_path / "m", checkpoint=0, progress=keep, **options)
    assert len(kept) >= 2
    for contents in kept:
        assert same_bits(ftrl.train(path, resume=write(checkpoint, contents)), whole)


def test_one_row_of_digits_does_not_make_a_column_of_codes_numeric():
    model = ftrl.Model("proximal")
    model.learn_one({"code": "12345678", "price": 1.5}, 1)
    model.learn_one({"code": "50d83605", "price": 2.5}, 0)
    assert "code=50d83605" in model.weights()
    with pytest.raises(ftrl.FtrlError, match="column 'price'"):
        model.learn_one({"code": "50d83605", "price": "1,5"}, 0)


def test_a_stray_word_among_the_first_numbers_is_pointed_out():
    model = ftrl.train([*ROWS[:99], {**ROWS[99], "price": "about 5"}], label="y")
    assert "'about 5' in row 100" in model.summary.notes[0]


def long_tail(rows=1500):
    """After the first thousand rows, a new class comes every tenth row."""
    classes = [i // 10 - 90 if i >= 1000 and i % 10 == 0 else i * 7 % 9 for i in range(rows)]
    return [
        {"a": f"v{(k + i % 3) % 40}", "b": f"w{i}", "y": f"k{k}"} for i, k in enumerate(classes)
    ]


@pytest.mark.parametrize("options", [{"learner": "proximal"}, {"cross": "none"}, {"passes": 1}])
def test_room_for_later_classes_changes_nothing(options):
    rows = long_tail()
    whole = ftrl.train(rows, label="y", **options)
    copied = ftrl.train(rows[:1000], label="y", **options)
    for start in range(1000, len(rows), 10):
        copied = pickle.loads(pickle.dumps(copied))  # which leaves no room
        copied.learn(rows[start : start + 10])
    assert len(whole.core.labels.classes) == 59
    assert same_bits(whole, copied)
    assert np.array_equal(whole.predict(rows), copied.predict(rows))


def test_classes_that_come_one_by_one_seldom_move_the_state():
    state, moves = np.ones((50, 10, 3)), 0
    for outputs in range(11, 1001):
        wider = arrays.with_outputs(state, 50, outputs)
        state, moves = wider, moves + (not np.shares_memory(wider, state))
    assert state.shape == (50, 1000, 3) and state.sum() == state[:, :10].sum() == 1500
    assert moves < 25


def test_the_default_cap_falls_with_the_classes(tmp_path):
    rows = [{"a": f"v{i % 7}", "y": f"k{i % 100}"} for i in range(1000)]
    assert ftrl.train(ROWS, label="y").settings.max_features == 10_000_000
    assert ftrl.train(rows, label="y", max_features=10**7).settings.max_features == 10_000_000
    ftrl.train(rows, label="y", output=tmp_path / "m.ftrl")
    assert ftrl.train(rows, resume=tmp_path / "m.ftrl").settings.max_features == 625_000

    model = ftrl.Model(label="y")
    with pytest.raises(ftrl.FtrlError):
        model.learn([*rows, {"a": "v0", "y": "k0"}], None, [1] * 1000 + [-1])
    model.learn(ROWS)
    assert model.settings.max_features == 10_000_000
