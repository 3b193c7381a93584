"""The vocabulary's hash table, against a dict."""

import numpy as np
import pytest

from ftrl.features.vocabulary import Vocabulary
from ftrl.io.batches import Features, Group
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
