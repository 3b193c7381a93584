"""A frozen adaptive learner as plain data; see `ftrl.learners.parts`."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.learners.adaptive import amounts, binning
from ftrl.learners.adaptive.bins import Bins
from ftrl.learners.adaptive.layout import ROWS
from ftrl.learners.adaptive.scaling import Scaler
from ftrl.learners.adaptive.second_look.additions import Additions
from ftrl.learners.adaptive.second_look.factors import RANK, Factors
from ftrl.learners.adaptive.second_look.trees.forest import Forest
from ftrl.learners.adaptive.second_look.trees.growing import CHILD, DEPTH, FIRST, SECOND, THRESHOLD
from ftrl.learners.adaptive.second_look.trees.inputs import TOP, Inputs
from ftrl.learners.base import Batch
from ftrl.learners.parts import Binning, Correction, Muting, Products, Ramps, Rank, Trees

_FAR = 1e300


def ramps(scaler: Scaler, shared: Array, owners: Ints, centred: bool) -> Ramps:
    """Find the bounds by asking the scaler itself, so that they cannot differ from its own."""
    slots = np.flatnonzero(
        np.isin(scaler.by_group[:, amounts.MODE], [amounts.AMOUNT, amounts.SPARSE])[owners]
    )
    if not len(slots):
        return Ramps()

    def standard(own: Ints, x: Array | float) -> Array:
        rows = [np.c_[0 * own, part] for part in (own, owners[own], np.full(len(own), x))]
        used, groups, values = (part[:, 1 - centred :].ravel() for part in rows)
        starts, ones = np.arange(len(own) + 1) * (1 + centred), np.ones(len(own))
        sparse = starts, used.astype(np.uint32), groups.astype(np.uint32), values
        batch = Batch(*sparse, np.nan * ones, ones, 0 * ones)
        return scaler.scaled(batch, shared).values[starts[1:] - 1]

    centres, slopes = (a[slots] for a in scaler.frames(owners, shared[ROWS], centred))
    units = np.divide(1.0, slopes, out=np.zeros(len(slots)), where=slopes != 0)
    lows, highs = (centres + standard(slots, x) * units for x in (-_FAR, _FAR))
    codes = scaler.by_group[owners[slots], amounts.CODE : amounts.CODE + 2]
    coded = codes.nonzero()
    codes[coded] *= standard(slots[coded[0]], codes[coded]) == 0  # the range may have reached one
    return Ramps(slots, centres, slopes, lows, highs, np.where(codes != 0, codes, np.nan))


def binnings(bins: Bins, owners: Ints) -> dict[int, Binning]:
    """A view that has learned no value has one bin too."""
    slots = np.flatnonzero((bins.views[:, binning.SIZE] > 0)[owners])
    groups, firsts = np.unique(owners[slots], return_index=True)
    found = {}
    for group, first in zip(groups.tolist(), slots[firsts].tolist(), strict=True):
        cuts, places = bins.partition(group)[:2]
        found[group] = Binning(cuts, first + places)
    return found


def mutings(bins: Bins) -> dict[int, Muting]:
    """Return the values that have a first or last bin to themselves.

    That bin learns them, so their exact-value features are muted.
    """
    found = {}
    for group in np.flatnonzero(bins.views[:, binning.FINER]).tolist():
        start, used, exact = bins.views[group, [binning.START, binning.USED, binning.FINER]]
        outer = bins.bins[[int(start), int(start + used - 1)]]
        fresh, low, high = outer.T[[binning.FRESH, binning.LOW, binning.HIGH]]
        alone = (low == high) & (fresh >= binning.ENOUGH)
        if used > 1 and alone.any() and not bins.views[int(exact), binning.SIZE]:
            found[int(exact)] = Muting(group, np.where(alone, low, np.nan))
    return found


def correction(additions: Additions, outputs: int) -> Correction | None:
    if not additions.exist:
        return None
    own, trust = additions.reordered(np.arange(outputs)), additions.trust
    return Correction(
        own.linear_share,
        trust * own.constant,
        _trees(own.forest, trust) if len(own.forest.roots) else None,
        _products(own.factors, trust) if len(own.factors.groups) else None,
    )


def _trees(forest: Forest, trust: float) -> Trees:
    roots, nodes = forest.roots, forest.nodes.astype(np.int64)
    nodes[:, CHILD] += np.repeat(roots, np.diff(np.r_[roots, len(nodes)]))
    nodes, ranks = nodes[:, [FIRST, SECOND, THRESHOLD, CHILD]], _ranks(forest.inputs)
    return Trees(ranks, TOP, DEPTH, roots, nodes, forest.values, trust * forest.unit)


def _ranks(inputs: Inputs) -> list[Rank]:
    ranks, slots = [], inputs.slots
    for number, absent in enumerate(inputs.absent[1::2].tolist()):
        links, own = inputs.linked == number, slice(*inputs.first_knot[number : number + 2])
        cuts = np.r_[-np.inf, np.nextafter(inputs.knots[own][:-1], np.inf)]
        ranks.append(
            Rank(slots[links], inputs.factors[links], cuts, inputs.knot_codes[own], absent)
        )
    return ranks


def _products(factors: Factors, trust: float) -> Products:
    """A value's own effect is one more factor, whose partner is 1."""
    vectors = np.roll(factors.vectors, -1, axis=0)
    own, effects, ones = vectors[:, :RANK], vectors[:, RANK], np.ones(len(vectors))
    sides = trust * np.c_[own, effects, ones], np.c_[own, ones, effects]
    return Products(factors.groups, factors.slots, np.stack(sides))
