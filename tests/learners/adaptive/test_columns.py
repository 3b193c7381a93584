"""What the learner makes of columns: useless ones, ids, dates, words, drift."""

import numpy as np
import pandas as pd
import pytest
from adaptive_tables import best_loss, clicks, learned, log_loss, shop

import ftrl

TABLE, SCORE = shop(15_000)
Y, CUT = clicks(SCORE), 12_000


def held_out(table, y, **options):
    return log_loss(y[CUT:], learned(table[:CUT], y[:CUT], **options).predict(table[CUT:]))


def views(model):
    columns = model.describe()["columns"]
    return {(c["name"], view["view"]): view for c in columns for view in c["views"]}


def test_the_default_is_adaptive():
    assert ftrl.Model().settings.learner == ftrl.Adaptive()


@pytest.mark.parametrize("numbering", [int, "row {}".format, lambda i: 1.7e9 + 60 * i])
def test_a_column_that_numbers_the_rows_does_no_harm(numbering):
    numbered = TABLE.assign(row=[numbering(i) for i in range(len(Y))])
    assert held_out(numbered, Y) < 1.003 * held_out(TABLE, Y)


def test_an_integer_id_that_repeats_is_learned():
    rng = np.random.default_rng(6)
    user = rng.integers(0, 150, len(Y))
    score = rng.normal(0, 1.5, 150)[user]
    y = clicks(score)
    assert held_out(pd.DataFrame({"user": 880_000 + user}), y) < 1.03 * best_loss(
        y[CUT:], score[CUT:]
    )


def test_a_missing_number_is_its_own_value():
    amount = np.random.default_rng(7).choice([0.0, 1.0, 2.0, np.nan], 3000)
    model = learned(pd.DataFrame({"x": amount}), np.where(np.isnan(amount), 9.0, amount))
    predicted = model.predict(pd.DataFrame({"x": [0.0, 2.0, np.nan]}))
    assert predicted == pytest.approx([0, 2, 9], abs=0.1)


def test_calendar_parts_and_words_are_found_by_name():
    rng = np.random.default_rng(8)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, 4000), unit="s")
    words = rng.choice(["free", "lunch", "meeting", "today", "call", "me"], (4000, 2))
    table = pd.DataFrame({"at": when.astype(str), "note": [" ".join(pair) for pair in words]})
    y = clicks(3.0 * (when.day_of_week == 5) + 3.0 * (words == "free").any(axis=1) - 2)
    assert {"at.weekday=Sat", "note has free"} <= set(learned(table, y, text="note").weights(3))


def test_a_useless_column_is_held_down_and_shown_so():
    found = views(learned(TABLE, Y))
    site, noise = found["site", ""], found["noise", ""]
    assert noise["strength"] > 10 * site["strength"]
    # Without the site, the best model loses about 0.045 of log loss.
    assert 0.03 < site["help"] < 0.07
    assert abs(noise["help"]) < 0.002


def test_a_live_learner_follows_the_column_that_drifts():
    rng = np.random.default_rng(9)
    moving, still = rng.integers(0, 4, (2, len(Y)))
    walks = rng.normal(0, 0.05, (len(Y), 4)).cumsum(axis=0)
    walks = 1.5 * np.sin(walks)
    y = clicks(walks[np.arange(len(Y)), moving] + still - 1.5)
    table = pd.DataFrame({"moving": moving, "still": still}).astype(str) + "x"
    live, frozen = learned(table, y, ahead=1), learned(table, y)
    assert live.summary.loss < 0.95 * frozen.summary.loss
    for found in views(live), views(frozen):
        assert found["moving", ""]["drift"] > 3 * found["still", ""]["drift"]


def test_short_runs_do_not_fool_the_frozen_model():
    run, ratios = np.arange(len(Y)) // 60, []
    table = pd.DataFrame({"batch": run % 25, "row": np.arange(len(Y))})
    for seed in range(10, 22):  # one seed's ratio is anywhere from 0.98 to 1.12
        y = clicks(np.random.default_rng(seed).normal(-1, 2, run[-1] + 1)[run])
        constant = log_loss(y[CUT:], np.full(len(y) - CUT, y[:CUT].mean()))
        ratios.append([held_out(table, y) / constant, held_out(table, y, ahead=1) / constant])
    frozen, live = np.median(ratios, axis=0)
    assert frozen < 1.03 < live


def test_sparsity_gives_exact_zeros_for_little_loss():
    dense, sparse = (learned(TABLE[:CUT], Y[:CUT], sparsity=s) for s in (0, 1))
    assert len(sparse.weights()) < len(dense.weights()) / 10
    assert held_out(TABLE, Y, sparsity=1) < 1.02 * held_out(TABLE, Y)


@pytest.mark.parametrize("y", [Y, 1000 + 5 * SCORE + Y], ids=["logistic", "squared"])
def test_merged_shards_are_nearly_one_pass(y):
    merged, *others = (learned(TABLE[i:CUT:3], y[i:CUT:3]) for i in range(3))
    alone = merged.evaluate(TABLE[CUT:], y[CUT:]).loss
    for other in others:
        slots = merged.core.vocabulary.absorb(other.core.vocabulary)
        merged.core.make_room()
        merged.core.state.merge(
            other.core.state,
            slots,
            merged.core.vocabulary.numbers(other.core.vocabulary.groups, True),
        )
    whole = learned(TABLE[:CUT], y[:CUT]).evaluate(TABLE[CUT:], y[CUT:]).loss
    assert merged.evaluate(TABLE[CUT:], y[CUT:]).loss < min(alone, 1.05 * whole)


@pytest.mark.parametrize("y", [Y, 5 * SCORE + 9 * Y], ids=["logistic", "squared"])
def test_more_passes_do_not_learn_the_rows_by_heart(y):
    table = TABLE.assign(row=np.random.default_rng(11).permutation(len(y)))
    once, often = (learned(table[:3000], y[:3000], passes=n) for n in (1, 6))
    future = table[CUT:], y[CUT:]
    assert often.evaluate(*future).loss < 1.005 * once.evaluate(*future).loss
    assert often.weights() != once.weights()
