"""A full model makes room, and stays the same model whatever the threads, batches and runs."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import PLAIN, cut_batches, same_bits, write
from numpy.testing import assert_allclose

import ftrl
from ftrl.learners.base import Batch
from ftrl.learners.renumbering import Serials, renumbered, renumbering
from ftrl.model import eviction
from ftrl.model.editing.merging import merge_into
from ftrl.model.file.contents import copy_of
from ftrl.model.training import shuffling

every_learner = pytest.mark.parametrize("learner", ["proximal", "adaptive"])


def churn(rows, seed=0):
    """Each ad runs for about 400 rows. Its effect depends on the site, and requests never recur."""
    rng, effects = (
        np.random.default_rng(seed),
        np.random.default_rng(0).normal(size=(rows, 3)) * 1.5,
    )
    ad, site = np.arange(rows) // 20 + rng.integers(0, 20, rows), rng.integers(0, 3, rows)
    price = rng.normal(size=rows)
    score = effects[ad, 0] + (site == 1) * effects[ad, 1] + np.sin(3 * price) * (site - 1)
    return pd.DataFrame({
        "request": [f"a long request {seed} {k:06}" for k in range(rows)],
        "ad": [f"advertisement {k:06}" for k in ad],
        "site": [f"s{k}" for k in site],
        "price": price.round(1),
        "y": (score + rng.logistic(size=rows) > 0).astype(int),
    })  # fmt: skip


LOG = churn(4000)


@pytest.fixture
def path(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


def held(model):
    """Count the features that the cap covers."""
    vocabulary = model.core.vocabulary
    return len(vocabulary) - vocabulary.bin_slots + model.core.state.own_count


@every_learner
def test_ids_that_come_late_are_learned_and_the_file_stays_flat(learner):
    log, sizes, losses = churn(24_000), [], []
    options = {"label": "y", "passes": 1, "shuffle": False}
    free, full = ftrl.Model(learner, **options), ftrl.Model(learner, max_features=3000, **options)
    for day in np.split(np.arange(len(log)), 8):
        losses.append([model.learn(log.iloc[day]).loss for model in (free, full)])
        sizes.append(len(pickle.dumps(full)))
        assert held(full) <= 3000
    assert max(capped / whole for whole, capped in losses) < 1.02
    assert max(sizes[4:]) < 1.25 * max(sizes[:4]) < len(pickle.dumps(free)) / 5
    assert "made room" in full.summary.notes[0]


def test_ids_that_never_recur_do_not_push_out_rare_ones():
    rng = np.random.default_rng(0)
    user = rng.integers(0, 600, 20_000)  # one returns after 600 rows; a sweep comes every 400
    y = (2 * rng.normal(size=600)[user] + rng.logistic(size=len(user)) > 0).astype(int)
    log = pd.DataFrame({"request": np.arange(len(y)), "user": user, "y": y})
    options = {"label": "y", "categorical": "request,user", "shuffle": False, "cross": "none"}
    free, full = (ftrl.train(log, max_features=cap, **options) for cap in (None, 1000))
    assert full.summary.loss < 1.02 * free.summary.loss


def test_proximal_is_the_published_update_in_which_an_evicted_feature_starts_again():
    model, state = ftrl.Model(max_features=40, cross="ad:site", **PLAIN), {}
    for row in LOG[["request", "ad", "site", "y"]][:400].to_dict("records"):
        y, names = row.pop("y"), [f"{column}={value}" for column, value in row.items()]
        names += ["(intercept)", f"{names[1]} × {names[2]}"]
        old = [state.get(name, (0.0, 0.0)) for name in names]
        weights = [-z * 0.5 / (1 + math.sqrt(n)) for z, n in old]
        g = 1 / (1 + math.exp(-sum(weights))) - y
        for name, (z, n), w in zip(names, old, weights, strict=True):
            state[name] = z + g - (math.sqrt(n + g * g) - math.sqrt(n)) / 0.5 * w, n + g * g
        model.learn_one(row, y)
        found = model.weights()
        state = {name: state[name] for name in found}
        assert len(found) <= 40
        expected = [-z * 0.5 / (1 + math.sqrt(n)) for z, n in state.values()]
        assert_allclose(list(found.values()), expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(2))
def test_evicting_values_makes_them_unknown_and_changes_nothing_else(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    user, item, x = rng.integers(0, 120, 5000), rng.integers(0, 120, 5000), rng.normal(size=5000)
    tastes = rng.normal(size=(2, 120))
    y = tastes[0, user] * (1 + tastes[1, item]) + tastes[1, item] + 3 * (x > 0) * (x < user % 3)
    table = pd.DataFrame({"user": user, "item": item}).map("id {}".format).assign(x=x, y=y)
    model = ftrl.train(table, label="y", factors="user:item")
    core, before = model.core, ftrl.Model.scorer(pickle.loads(pickle.dumps(model)))
    added = core.state.additions
    assert core.state.crossed_count and len(added.forest.roots) and len(added.factors.slots)

    names = core.vocabulary.names(np.arange(len(core.vocabulary)))
    pinned = core.state.holdings(core.vocabulary.owners).pinned
    kept = np.ones(len(names) + core.state.own_count, bool)
    kept[: len(names)] = ["=id" not in name or rng.random() < 0.5 for name in names]
    kept[np.r_[pinned, added.factors.examples]] = True
    monkeypatch.setattr(eviction, "_best", lambda *_: kept)
    core.eviction.cap = held(model)
    core.sweep()
    gone = {name for name, stays in zip(names, kept, strict=False) if not stays}
    unknown = table.copy()
    for column in "user", "item":
        unknown.loc[(column + "=" + table[column]).isin(gone), column] = "never seen"
    with pytest.warns(ftrl.FtrlWarning):
        expected, found = before.predict(unknown), pickle.loads(pickle.dumps(model)).predict(table)
    assert found.tolist() == expected.tolist()


@every_learner
@pytest.mark.parametrize(
    "options",
    [{"shuffle": False}, {"shuffle": True, "passes": 2}, {"cross": "ad:site", "shuffle": False}],
)
def test_threads_and_batches_never_change_a_byte(path, monkeypatch, learner, options):
    def model_file(threads):
        chosen = options | {"learner": learner, "max_features": 700, "threads": threads}
        return pickle.dumps(ftrl.train(path, label="y", **chosen))

    expected = model_file(1)
    for threads, size in [(3, 300), (2, 5000)]:
        cut_batches(monkeypatch, size)
        assert model_file(threads) == expected


@every_learner
def test_resuming_and_single_rows_give_the_bits_of_one_pass(tmp_path, learner):
    options = {"label": "y", "learner": learner, "max_features": 500, "passes": 1, "shuffle": False}
    whole = ftrl.train(LOG, **options)
    ftrl.train(LOG[:1100], output=tmp_path / "m", **options)
    model = ftrl.train(LOG[1100:2000], resume=tmp_path / "m")
    for row in LOG[2000:].to_dict("records"):
        model.predict_one(row)
        model.learn_one(row)
    assert same_bits(model, whole)


@pytest.mark.parametrize("options", [{"shuffle": False}, {"shuffle": True, "passes": 2}])
def test_checkpoints_resume_to_the_same_bits(path, tmp_path, monkeypatch, options):
    monkeypatch.setattr(shuffling, "_PIECE_VALUES", 10_000)
    kept, checkpoint = [], tmp_path / "m.checkpoint"

    def keep(*_):
        kept.extend([checkpoint.read_bytes()] if checkpoint.exists() else [])

    options = options | {"label": "y", "max_features": 1500, "output": tmp_path / "m"}
    whole = ftrl.train(path, checkpoint=0, progress=keep, **options)
    assert len(kept) >= 5
    assert whole.core.state.additions.exist
    for contents in kept[:: len(kept) // 3]:
        resumed = ftrl.train(path, resume=write(checkpoint, contents))
        assert same_bits(resumed, whole)
        assert resumed.core.state.describe_added() == whole.core.state.describe_added()


def test_a_shuffle_keeps_the_values_that_are_frequent_anywhere():
    rng = np.random.default_rng(0)
    shop = np.sort(rng.integers(0, 40, 8000))
    y = 3 * rng.normal(size=40)[shop] + rng.normal(size=len(shop))
    table = pd.DataFrame({"request": np.arange(len(y)), "shop": shop, "y": y})
    options = {"categorical": "request,shop", "shuffle": True, "cross": "none"}
    model = ftrl.train(table, label="y", max_features=400, **options)
    assert model.summary.rmse < 1.15 and held(model) <= 400


def test_late_labels_stay_late():
    options = {"label": "y", "max_features": 600, "passes": 1}
    at_once, late = (ftrl.train(LOG, ahead=rows, **options).summary.loss for rows in (1, 500))
    free = ftrl.train(LOG, label="y", ahead=500, passes=1).summary.loss
    assert 1.1 * at_once < late < 1.02 * free


@every_learner
def test_a_lower_cap_and_a_merge_keep_the_weights_that_matter(learner):
    options = {"label": "y", "learner": learner, "cross": "none", "shuffle": False}
    model = ftrl.train(LOG, **options)
    small = pickle.loads(pickle.dumps(model))
    small.core.adopt(replace(small.settings, max_features=400))
    small.core.sweep_if_due()
    before, after = model.weights(), small.weights()
    assert after.items() <= before.items() and held(small) <= 400
    assert sum(name.startswith("ad=") for name in after) > 150

    halves = [ftrl.train(churn(4000, seed), max_features=800, **options) for seed in (1, 2)]
    merged = ftrl.merge(halves)
    late = churn(4000, 3)[3000:].assign(request=None)
    assert held(merged) <= 800
    assert merged.evaluate(late).loss < np.mean([half.evaluate(late).loss for half in halves])


@every_learner
def test_workers_leave_the_common_slots_alone_until_they_are_joined(learner):
    options = {"label": "y", "passes": 1, "max_features": 900, "shuffle": False}
    base = ftrl.train(LOG[:2000], learner=learner, **options)
    workers = [pickle.loads(pickle.dumps(base)) for _ in range(2)]
    for number, worker in enumerate(workers):
        if learner == "adaptive":
            worker.core.state.settle()
        worker.core.eviction.hold(worker.core.state.crossed_count)
        worker.learn(LOG[2000 + number : 3000 : 2])
        assert worker.core.eviction.evicted > base.core.eviction.evicted
    joined = pickle.loads(pickle.dumps(workers[0]))
    merge_into(joined.core, copy_of(workers[1].core), base.core)
    joined.core.sweep_if_due()
    assert held(joined) <= 900
    alone = ftrl.train(LOG[2000:3000], resume=base)
    losses = [model.evaluate(LOG[2500:3000]).loss for model in (base, alone, joined)]
    assert losses[0] - losses[2] > (losses[0] - losses[1]) / 2 > 0


def test_what_needs_every_feature_is_refused(path):
    model = ftrl.train(path, label="y", learner="proximal", max_features=300, shuffle=False)
    with pytest.raises(ftrl.FtrlError, match="evicted"):
        ftrl.certificate(model)
    with pytest.raises(ftrl.FtrlError, match="evicted"):
        ftrl.explain(model)


@pytest.mark.parametrize("cap", [1, 3])
def test_a_cap_below_one_row_still_ends(cap):
    model = ftrl.train(LOG[:60], label="y", max_features=cap)
    assert np.isfinite(model.summary.loss) and held(model) <= 3


def test_ridge_shares_a_slot_when_it_is_full():
    rows = [{"a": f"v{i % 50}", "y": 10.0 * (i % 50 >= 10)} for i in range(1000)]
    model = ftrl.train(rows, label="y", learner="ridge", max_features=11, shuffle=False)
    assert set(model.weights()) == {"(intercept)", "a=(other)", *(f"a=v{i}" for i in range(10))}
    assert model.predict_one({"a": "never seen"}) == model.predict_one({"a": "v40"}) > 9
    assert "share one slot" in model.summary.notes[0]


@pytest.mark.parametrize("seed", range(20))
def test_serial_numbers_follow_any_renumberings(seed):
    rng, serials, size, lazy, eager = np.random.default_rng(seed), Serials(), 0, [], []
    for _ in range(6):
        size += rng.integers(1, 30)
        slots, ones = rng.permutation(size).astype(np.uint32), np.ones(1)
        batch = Batch(np.array([0, size]), slots, slots, rng.random(size), ones, ones, ones)
        lazy.append(serials.lasting(batch))
        eager.append(batch)
        if rng.random() < 0.8:
            kept = rng.random(size) < rng.random() + 0.2
            serials.renumber(renumbering(kept))
            eager, size = [renumbered(rows, renumbering(kept)) for rows in eager], kept.sum()
    for rows, expected in zip(lazy, eager, strict=True):
        assert list(map(list, serials.current(rows))) == list(map(list, expected))


@pytest.mark.parametrize("pattern", ["random", "sorted", "ties", "in step with the sample"])
def test_the_threshold_is_that_of_a_full_sort(pattern):
    values = np.random.default_rng(0).exponential(size=300_000)
    if pattern == "sorted":
        values.sort()
    elif pattern == "ties":
        values = np.where(values > 5, np.inf, values.round())
    elif pattern != "random":
        values[:: len(values) // eviction._SAMPLE] = 0
    for count in 0, 1, 100_000, 299_999:
        assert eviction._after_the_largest(values, count) == np.sort(values)[-count - 1]
