"""Numbers are scaled, binned and watched a tile at a time, whatever the tiles are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ftrl
from ftrl.io import batches
from ftrl.io.batches import INTERCEPT, Group
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.moves import waiting
from ftrl.learners.adaptive.scaling import Scaler
from ftrl.learners.base import Batch

VIEWS = ["amount", "exact12", "fine", "coarse"]


def numbers(rows, seed):
    """Columns that are smooth, mostly one level, a counter, coded, and often missing (0)."""
    rng = np.random.default_rng(seed)
    normal, chance = rng.normal(size=(4, rows)), rng.random((3, rows))
    level = np.where(chance[0] < 0.6, 1.0, np.ceil(1 + np.exp(2 * normal[1])))
    coded = np.where(chance[1] < 0.02, -999.0, normal[2])
    return np.c_[normal[0], level, 1.0 + np.arange(rows), coded, normal[3] * (chance[2] < 0.5)]


def rows_of(table, kept=True):
    """Return the table's groups, and its rows with the features that are ``kept``."""
    columns = range(table.shape[1])
    groups = [INTERCEPT, *(Group(str(c), view) for c in columns for view in VIEWS)]
    values = np.c_[np.ones(len(table)), table.repeat(len(VIEWS), axis=1)]
    values[:, 2 :: len(VIEWS)] = 1.0
    kept = np.broadcast_to(kept, values.shape)
    members = kept.nonzero()[1].astype(np.uint32)
    starts, ones = np.r_[0, kept.sum(axis=1).cumsum()], np.ones(len(table))
    return groups, Batch(starts, 100 * members, members, values[kept], 1 * ones, ones, 0 * ones)


def prepared(groups, batch, cuts):
    """Return a scaler that was given the rows in pieces, with their slots, values and moves."""
    scaler, shared, parts = Scaler(), np.zeros(at.SHARED_WIDTH), []
    scaler.make_room(100 * len(groups), groups)
    shared[at.TAMES] = 1.0
    for start, stop in zip([0, *cuts], [*cuts, batch.rows], strict=True):
        scaled = scaler.scaled(batch.part(start, stop), shared)
        own = slice(batch.starts[start], batch.starts[stop])
        parts.append((scaled.slots[own], scaled.values[own], waiting(scaler.moves).copy()))
        shared[at.ROWS] += scaled.learned.sum()
    return scaler, *map(np.concatenate, zip(*parts, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_tiles_give_the_bits_of_single_rows(seed):
    rng, table = np.random.default_rng(seed), numbers(1500, seed)
    lacking = (rng.random((1500, 1)) < 0.03) & (rng.random((1500, 21)) < 0.2)
    groups, batch = rows_of(table, ~lacking)
    batch.labels[rng.random(1500) < 0.02] = np.nan
    whole, *together = prepared(groups, batch, [])
    single, *apart = prepared(groups, batch, range(1, 1500))
    assert len(together[2]) > 200  # moves
    for ours, theirs in zip(together, apart, strict=True):
        assert_array_equal(ours, theirs)
    for name, array in whole.saved(0).items():
        assert_array_equal(array, single.saved(0)[name], err_msg=name)


def test_a_number_gets_the_bin_that_a_search_finds():
    groups, batch = rows_of(numbers(5000, 0))
    scaler, table = prepared(groups, batch, [])[0], 1.5 * numbers(1000, 1)
    table[:64, 0] = np.resize(scaler.bins.partition(3).cuts, 64)
    table[64:66, 0] = -1e305, 1e100
    slots = scaler.scaled(rows_of(table)[1].unlabelled(), np.ones(at.SHARED_WIDTH)).slots
    for group, bins in scaler.bins.learned():
        x = table[:, (group - 1) // len(VIEWS)]
        expected = bins.slots[np.maximum(bins.cuts.searchsorted(x, "right") - 1, 0)]
        assert_array_equal(slots[group :: len(groups)], np.where(x == 0, bins.first, expected))


def test_sampled_rows_keep_the_bins_even_and_are_the_same_in_any_batches():
    row = np.arange(200_000)
    periodic = row % 16 + np.random.default_rng(0).random(len(row))
    table = np.c_[periodic + 16 * (row > 100_000), 1.0 + row]
    groups, batch = rows_of(table)
    scaler, slots, _, _ = prepared(groups, batch, [])
    assert_array_equal(slots, prepared(groups, batch, range(60_000, 200_000, 997))[1])
    for group, bins in scaler.bins.learned():
        counts = np.histogram(table[:, (group - 1) // len(VIEWS)], np.r_[bins.cuts, np.inf])[0]
        assert_allclose(bins.counts.sum(), len(row), atol=32)
        assert counts.max() < 3 * len(row) / len(counts)


@pytest.mark.parametrize("cells", [500, 1 << 18])
def test_wild_values_are_counted_in_any_of_many_columns(cells, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", cells)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 9, (900, 19)) + 0.5).add_prefix("x")
    for column, wild, count in ("x0", -999, 7), ("x15", 1e6, 23), ("x9", 5000, 40):
        table.loc[rng.choice(900, count, replace=False), column] = wild
    model = ftrl.train(table.assign(y=rng.integers(0, 2, 900)), label="y", cross="none")
    (note,) = (note for note in model.summary.notes if "far from" in note)
    for column, count in ("x0", 7), ("x15", 23), ("x9", 40):
        assert f"'{column}' has {count} values far from the others (1.5 to 8.5)" in note
    assert "more of the columns" not in note
