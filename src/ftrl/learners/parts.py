"""A learner's score as plain data, from which another program can compute it.

A row is a list of slots with values. The linear part first puts numbers in their `Binning`, mutes
some features and applies the `Ramps`. It then sums each value, and each product of two crossed
values, times its weight. Any `Correction` is made last, from the row as it came.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints

_NO_SLOTS, _NO_PAIRS = np.zeros(0, np.int64), np.zeros((0, 2), np.int64)


class Binning(NamedTuple):
    """A value other than 0 becomes 1 in the slot of its bin. A 0 becomes 1 in its own slot."""

    cuts: Array  # rising: where each bin begins, but the first begins at minus infinity
    slots: Ints


class Muting(NamedTuple):
    """A group's feature counts as 0 where the value of the group ``source`` is a ``level``."""

    source: int
    levels: Array  # two, of which one may be NaN


class Ramps(NamedTuple):
    """By slot: x becomes ``(clip(x, low, high) - centre) * slope``, but 0 and the codes stay 0."""

    slots: Ints = _NO_SLOTS  # rising
    centres: Array = np.zeros(0)
    slopes: Array = np.zeros(0)
    lows: Array = np.zeros(0)
    highs: Array = np.zeros(0)
    codes: Array = np.zeros((0, 2))  # or NaN


class Pairs(NamedTuple):
    """Crosses that are not in the vocabulary."""

    parents: Ints = _NO_PAIRS  # (features, 2): the slots that each feature crosses
    weights: Array = np.zeros((0, 1))  # (features, outputs)
    groups: Ints = _NO_PAIRS  # (crosses, 2)
    widest: int = 0  # of a row's features in one group, only the first so many are crossed


class Rank(NamedTuple):
    """A number that trees ask about. It comes from the row's last non-zero value in ``slots``."""

    slots: Ints
    factors: Array  # by which each slot's value is multiplied
    cuts: Array  # as those of a `Binning`
    codes: Ints  # by bin
    absent: int  # the code of a row that has none of the slots


class Trees(NamedTuple):
    """A row's codes are 0, and then for each rank its code and ``top`` less its code.

    From a node, a row goes on to ``child``, or to the node after that one if ``codes[first] +
    codes[second] >= threshold``. It does so ``depth`` times; a leaf is its own child.
    """

    ranks: Sequence[Rank]
    top: int
    depth: int
    roots: Ints
    nodes: Ints  # (nodes, 4): first, second, threshold and child
    values: Ints  # (nodes, outputs), in multiples of the next
    unit: float


class Products(NamedTuple):
    """The dot product of two vectors, one chosen by the row's slot in each of two groups."""

    groups: Ints
    slots: Ints
    vectors: Array  # (2, slots + 1, size): as left and as right factor; the last for other slots


class Correction(NamedTuple):
    """The score is ``linear_share * linear + constant + trees + products``."""

    linear_share: float
    constant: Array  # by output
    trees: Trees | None
    products: Products | None  # they add to the first output


class ScoreParts(NamedTuple):
    """All that a score is made of, besides the row's offset."""

    weights: Array  # (slots, outputs)
    binnings: Mapping[int, Binning] = {}  # by group, like the next
    mutings: Mapping[int, Muting] = {}
    ramps: Ramps = Ramps()
    pairs: Pairs = Pairs()
    correction: Correction | None = None

    def raw_weights(self, muted: Ints) -> Array:
        """Return the slots' weights for values in their own units, and then those of the pairs.

        Those values are clipped, and a missing one is its centre. Slot 0 must be an intercept if
        any centre is not 0. The slots that are ``muted`` get no weight, and nor do their pairs.
        """
        ramps, parents, weights = self.ramps, self.pairs.parents, self.weights.copy()
        weights[muted] = 0.0
        weights[ramps.slots] *= ramps.slopes[:, None]
        weights[:1] -= ramps.centres @ weights[ramps.slots]
        if not len(parents):
            return weights
        is_muted = np.isin(parents, muted).any(axis=1, keepdims=True)
        return np.concatenate([weights, np.where(is_muted, 0.0, self.pairs.weights)])
