"""Trees in a graph. ONNX's own trees cannot ask about the sum of two inputs."""

from collections.abc import Sequence

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.learners.parts import Rank, Trees
from ftrl.model.onnx.features import Reading
from ftrl.model.onnx.graph import DOUBLE, INT32, Steps, Tensor, side_by_side, stepped


def sum_of_trees(trees: Trees, reading: Reading) -> Tensor:
    """Take every tree down one level at a time, and return the (rows, outputs) sums."""
    ranks, count = _codes(trees.ranks, reading).cast(INT32), len(trees.ranks)
    graph, zero = ranks.graph, ranks.columns([0]) * np.zeros(1, np.int32)
    every = side_by_side([zero, ranks, graph.op("Sub", np.array(trees.top, np.int32), ranks)])
    codes = every.columns(np.r_[0, 1 + np.arange(2 * count).reshape(2, -1).T.ravel()])
    tables = [graph.constant(column) for column in trees.nodes.T.astype(np.int32)]
    places = zero + trees.roots.astype(np.int32)
    for _ in range(trees.depth):
        first, second, threshold, child = (table.op("Gather", places) for table in tables)
        one, other = (codes.op("GatherElements", side, axis=1) for side in (first, second))
        places = child + (one + other >= threshold).cast(INT32)
    return places.into(trees.values).cast(INT32).sum(1).cast(DOUBLE) * trees.unit


def _places(rank: Rank, reading: Reading) -> Ints:
    """Return the features that may hold a rank's slots. If none may, any one will do."""
    raw, owners = reading.features, reading.lexicon.owners[rank.slots]
    may = np.where(raw.fixed < 0, np.isin(raw.groups, owners), np.isin(raw.fixed, rank.slots))
    return np.flatnonzero(may) if may.any() else np.zeros(1, np.int64)


def _codes(ranks: Sequence[Rank], reading: Reading) -> Tensor:
    """Return each row's code of each rank."""
    raw, places = reading.features, [_places(rank, reading) for rank in ranks]
    for rank in ranks:
        reading.note(int(rank.slots[0]), rank.cuts[1:])
    firsts = np.arange(len(ranks)) << 32  # two ranks may share a slot
    keys = np.concatenate([first + rank.slots for first, rank in zip(firsts, ranks, strict=True)])
    factors = np.concatenate([*(rank.factors for rank in ranks), [np.nan]])
    x: Tensor | float = np.nan
    for turn in range(max(map(len, places))):  # nearly every rank has one feature
        used = raw.part(np.array([own[min(turn, len(own) - 1)] for own in places]))
        links = (used.slots + firsts).looked_up(keys, np.arange(len(keys)), len(keys))
        found = used.values * links.into(factors)
        x = found.op("IsNaN").op("Or", used.values.equals(0.0)).where(x, found)
    assert isinstance(x, Tensor)
    codes = stepped(x, [Steps(rank.cuts, rank.codes) for rank in ranks])
    return x.op("IsNaN").where(np.array([rank.absent for rank in ranks]), codes)
