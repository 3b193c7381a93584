"""The vocabulary's hash table, against a dict."""

import numpy as np
import pytest

from ftrl.features.vocabulary import Vocabulary
from ftrl.io.batches import Features, Grid, Group
from ftrl.io.cells.text import padded
from ftrl.io.cells.tokens import whole_token


def alike_rows(random, groups, width):
    """The rows are the same, but for a rare token or group."""
    count = 40_000 // width * width
    members = np.tile(random.integers(len(groups), size=width), count // width).astype(np.uint32)
    tokens = whole_token(np.arange(count) % width)
    tokens[random.integers(count, size=3)] += 1
    members[random.integers(count, size=3)] = 0
    starts = np.arange(0, count + 1, width)
    return Features(groups, starts, members, tokens, np.ones(count), 0 * tokens, padded(), True)


def random_rows(random, groups, longest):
    """Every group has the same few common tokens, and rows may be empty or hold repeats."""
    starts = np.r_[0, random.integers(longest, size=40_000 // longest).cumsum()]
    members = random.integers(len(groups), size=starts[-1]).astype(np.uint32)
    tokens = whole_token(random.zipf(1.2, len(members)) % 10**6)
    values = random.integers(1, 4, len(members)).astype(float)
    return Features(groups, starts, members, tokens, values, 0 * tokens, padded(), True)


@pytest.mark.parametrize(("count", "longest"), [(1, 3), (40, 60), (3000, 60), (5, 9000)])
@pytest.mark.parametrize("make", [random_rows, alike_rows])
def test_slots_go_by_first_appearance_in_the_rows_that_are_learned(make, count, longest):
    random, groups = np.random.default_rng(count), [Group(f"g{i}") for i in range(count)]
    vocabulary, known = Vocabulary(10**6), {"intercept": 0}
    for turn in range(4):
        rows = make(random, [groups[i] for i in random.permutation(count)], longest)
        learning, skipped = random.random((2, len(rows))) < [[0.7], [0.1 * (turn % 2)]]
        (starts, slots, owners, values), unknown = vocabulary.index(rows, learning, skipped)
        missed = np.zeros(count, int)
        for r in range(len(rows)):
            expected = {} if skipped[r] else {0: 1.0}
            for at in range(*rows.starts[r : r + 2] * (not skipped[r])):
                key = rows.groups[rows.members[at]], rows.tokens[at]
                slot = known.setdefault(key, len(known)) if learning[r] else known.get(key)
                missed[rows.members[at]] += slot is None
                if slot is not None:
                    expected[slot] = expected.get(slot, 0.0) + rows.values[at]
            own = slice(*starts[r : r + 2])
            assert list(zip(slots[own], values[own], strict=True)) == list(expected.items())
        assert (owners == vocabulary.owners[slots]).all() and (unknown == missed).all()
        if turn == 1:  # the table is then built again
            saved, vocabulary = vocabulary.saved(), Vocabulary(10**6)
            vocabulary.restore(*saved)
    assert len(vocabulary) == len(known)


def grid_rows(random, groups, fixed, rows):
    """Return rows on a grid, and each row's features as (group, token, value)."""
    width, listed = len(groups), np.flatnonzero(~fixed)
    tokens = np.where(fixed, whole_token(7), whole_token(random.zipf(1.5, (rows, width)) % 999))
    values = np.c_[np.ones(rows), np.where(fixed, random.normal(size=(rows, width)), 1.0)]
    grid = Grid(
        np.arange(width, dtype=np.uint32), tokens[0], listed, values if fixed.any() else None
    )
    own = tokens[:, listed].copy()
    whole = [
        list(zip(groups, *row, strict=True)) for row in zip(tokens, values[:, 1:], strict=True)
    ]
    return Features.on_grid(groups, grid, own, 0 * own, padded()), whole


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("width", "share"), [(1, 0), (9, 0), (9, 0.5), (9, 1), (2000, 0.1)])
def test_rows_on_a_grid_get_the_slots_of_their_whole_rows(width, share, intercept):
    random, groups = np.random.default_rng(width), [Group(f"g{i}") for i in range(width)]
    vocabulary, known = Vocabulary(10**6, intercept), {"intercept": 0} if intercept else {}
    fixed, count = random.random(width) < share, 6000 // width + 5
    for learned, bad in (0, 0), (0.5, 0.2), (1, 0), (0.5, 0), (1, 0.2), (0, 0):
        rows, whole = grid_rows(random, groups, fixed, count)
        learning, skipped = random.random((2, count - 3)) < [[learned], [bad]]
        part = rows.part(slice(2, count - 1))
        (starts, slots, owners, values), _ = vocabulary.index(part, learning, skipped)
        for r, row in enumerate(whole[2:-1]):
            expected = [(0, 1.0)] * (intercept and not skipped[r])
            for *key, value in [] if skipped[r] else row:
                if learning[r] or tuple(key) in known:
                    expected.append((known.setdefault(tuple(key), len(known)), value))
            own = slice(*starts[r : r + 2])
            assert list(zip(slots[own], values[own], strict=True)) == expected
        assert (owners == vocabulary.owners[slots]).all()
