"""From the features of a few rows to their slots."""

import math
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import linkable
from ftrl.features.hash_table import Store
from ftrl.features.indexing import LOOK, Unindexed, Work, index_row, index_rows, work_for
from ftrl.features.respelling import Spellings, catch_up, respell
from ftrl.features.tidying import Sparse
from ftrl.io.records.scan import READ
from ftrl.model.dicts.status import UNUSUAL, outcome

_SHORT = 32  # features; more are worth asking for ahead of time


class Indexing(NamedTuple):
    store: Store
    spellings: Spellings
    rows: Unindexed
    work: Work
    uncrossed: Ints  # the rows' starts before they were crossed
    distinct: int  # up to so many features before crossing, no row can hold a slot twice
    target: Sparse
    labels: Array


def work_in_all(features: int, unknown: Ints, respells: bool) -> Work:
    """Return scratch space for so many features in all."""
    missed = np.zeros((features + 1) * respells, np.int64)
    return work_for(features, 1 << (2 * features).bit_length(), unknown, missed)


@linkable
def find_slots(indexing: Indexing, status: Ints) -> float:
    """Fill in the target. Rows that are only looked up are respelled, and lose their labels."""
    store, spellings, rows, work, uncrossed, distinct, target, labels = indexing
    count = len(labels)
    places = len(work.seen) if uncrossed[count] > distinct else 0
    while places > 8 * rows.starts[count]:
        places >>= 1
    for row in range(count if rows.treatments[0] == LOOK else 0):
        labels[row] = math.nan
    work = Work(work.scratch, work.seen[:places], work.unknown, work.missed, work.form)
    for attempt in range(2):  # the second is for rows that have been respelled
        for i in range(places):
            work.seen[i] = -1
        if len(work.missed):
            work.missed[0] = 0
        if count == 1 and not places and rows.starts[1] <= _SHORT:
            done = index_row(store, rows, work, target)
        else:
            done = index_rows(store, rows, 0, work, target)
        if done < count:
            return outcome(status, UNUSUAL)
        if attempt or not (len(work.missed) and work.missed[0]):
            break
        if not catch_up(store, spellings):
            return outcome(status, UNUSUAL)
        if not respell(store, spellings, rows, work.missed):
            break
    return outcome(status, READ)
