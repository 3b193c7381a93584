"""The kernel that finds each number's bin, and splits bins as they fill.

A view starts as one bin. A bin that holds more than its share of the values is split near their
mean, and if all bins are in use, two light neighbours are joined first. Only comparisons and means
are used, so the bins of ``a*x + b`` hold the same rows as those of ``x``.

A bin's evidence follows it: see `ftrl.learners.adaptive.moves`.
"""

import math
from typing import Any

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import formula, inline, row_loop
from ftrl._native.intrinsics import prefetch, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, load, spread, total, where
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.moves import queue

# By group: where its bins start, how many there may be (0 if it has no bins) and are, the slot of
# a missing value (the bins' slots follow it), the group of the next finer view, and how many
# values it has learned, with their range.
VIEW_WIDTH = 8
START, SIZE, USED, FIRST_SLOT, FINER, VALUES, LEAST, MOST = range(VIEW_WIDTH)
# By bin, in rising order: its slot less FIRST_SLOT and its share of VALUES. The rest describe the
# values that came since it was made.
BIN_WIDTH = 6
PLACE, COUNT, FRESH, SUM, LOW, HIGH = range(BIN_WIDTH)

BEYOND = 1e300  # the lowest bin is cut at -BEYOND, and those not in use at BEYOND
ENOUGH = 16  # fresh values; a bin with fewer is not split
OUTER_SIZE = 16.0  # in a view of more bins, the first and the last hold less in proportion

Tables = tuple[Array, Array, Array]  # views, cuts and bins


@inline
def _rank(cuts: Array, start: int, size: int, x: float) -> int:
    """Return the bin that holds ``x``. Comparing with every cut is quicker than searching."""
    above = spread(0.0)
    for j in range(start, start + size, LANES):
        above = where(load(cuts[None], 0, j) > x, above + 1.0, above)
    return start + max(size - 1 - int(total(above)), 0)


@inline
def _capacity(view: Array, b: int) -> float:
    """Return how many values a bin may hold. It is less while many bins are unused, so that rare
    levels get their own, and at the ends, where tails are steep and a counter's future lies."""
    each = 1.0 / view[SIZE]
    in_use = view[USED] * each
    is_outer = b == view[START] or b == view[START] + view[USED] - 1
    narrowing = min(1.0, OUTER_SIZE * each) if is_outer else 1.0
    return float(2.0 * view[VALUES] * each * in_use * in_use * narrowing)


@inline
def _copy_bin(cuts: Array, bins: Array, source: int, target: int) -> None:
    cuts[target] = cuts[source]
    for figure in range(BIN_WIDTH):
        bins[target, figure] = bins[source, figure]


@inline
def _lightest_pair(view: Array, bins: Array, but: int) -> int:
    """Return the lower of two neighbours that one bin could hold, or -1."""
    found, least = -1, 0.9
    for b in range(int(view[START]), int(view[START] + view[USED]) - 1):
        room = min(_capacity(view, b), _capacity(view, b + 1))
        load = (bins[b, COUNT] + bins[b + 1, COUNT]) / room
        if load < least and b != but and b + 1 != but:
            found, least = b, load
    return found


@formula
def _split(view: Array, cuts: Array, bins: Array, b: int, row: float, moves: Array) -> None:
    """Cut a bin in two, if there is room or room can be made."""
    first, end = view[FIRST_SLOT], int(view[START] + view[USED])
    place, low, high = view[USED] + 1.0, bins[b, LOW], bins[b, HIGH]
    # The share above the cut is exact for two levels, a half for an even spread, and tiny for an
    # outlier. The cut keeps clear of round numbers, which another source may round the other way.
    above = max(0.0, min(1.0, (bins[b, SUM] / bins[b, FRESH] - low) / (high - low)))
    cut = low + (high - low) * (0.0473 + 0.9 * above)
    bins[b, FRESH] = 0.0
    if view[USED] < view[SIZE]:
        view[USED] += 1.0
    else:
        pair = _lightest_pair(view, bins, b)
        if pair < 0:
            return
        place = bins[pair + 1, PLACE]
        queue(moves, (row, first + place, first + bins[pair, PLACE], 1.0, 0.0, 0.0))
        bins[pair, COUNT], bins[pair, FRESH] = bins[pair, COUNT] + bins[pair + 1, COUNT], 0.0
        end, b = end - 1, b - (b > pair)
        for later in range(pair + 1, end):
            _copy_bin(cuts, bins, later + 1, later)
    for later in range(end, b, -1):
        _copy_bin(cuts, bins, later - 1, later)
    cuts[b + 1], bins[b + 1, PLACE] = cut if cut > low else high, place
    bins[b + 1, COUNT] *= above
    bins[b, COUNT] *= 1.0 - above
    queue(moves, (row, first + bins[b, PLACE], first + place, above, 1.0 - above, 1.0 - above))


@inline
def _take_in(view: Array, own: Array, x: float) -> None:
    is_first, is_fresh = view[VALUES] == 0.0, own[FRESH] == 0.0
    view[LEAST] = x if is_first else min(view[LEAST], x)
    view[MOST] = x if is_first else max(view[MOST], x)
    own[LOW] = x if is_fresh else min(own[LOW], x)
    own[HIGH] = x if is_fresh else max(own[HIGH], x)
    own[SUM] = x if is_fresh else own[SUM] + x
    view[VALUES] += 1.0
    own[COUNT] += 1.0
    own[FRESH] += 1.0


@inline
def _is_outer_level(view: Array, own: Array, b: int, x: float) -> bool:
    """Whether ``x`` has the first or the last bin to itself, as far as that bin has seen."""
    is_outer = b == view[START] or b == view[START] + view[USED] - 1
    return bool(is_outer and own[LOW] == x == own[HIGH] and view[USED] > 1)


@inline
def _is_exact(views: Array, view: Array, group: int) -> bool:
    """Whether a group holds the exact values of this view's column."""
    return bool(0 < view[FINER] == group and views[group, SIZE] == 0)


@row_loop
def find_bins(
    batch: Any, tables: Tables, shared: Array, out: tuple[Ints, Array], moves: Array
) -> None:
    """Write a batch's slots and values, with each number of a view of bins replaced by its bin."""
    starts, slots, members, values, labels, weights, _ = batch
    (views, cuts, bins), (out_slots, out_values), rows = tables, out, shared[at.ROWS]
    for r in range(len(labels)):
        learning = not math.isnan(labels[r]) and weights[r] > 0
        rows += learning
        learning &= shared[at.REPEATS] == 0
        for j in range(u(starts[r]), u(starts[r + 1])):  # apart, so that the searches overlap
            view = views[members[j]]
            if view[SIZE] != 0.0:
                out_slots[j] = b = _rank(cuts, int(view[START]), int(view[SIZE]), values[j])
                prefetch(bins, BIN_WIDTH * b), prefetch(bins, BIN_WIDTH * b + HIGH)
        for j in range(u(starts[r]), u(starts[r + 1])):
            view, slot, x = views[members[j]], slots[j], values[j]
            if view[SIZE] == 0.0:
                out_slots[j], out_values[j] = slot, x
                continue
            if learning:
                view[FIRST_SLOT] = slot
            if x == 0.0:
                out_slots[j], out_values[j] = slot, 1.0
                continue
            b = signed(out_slots[j])
            own = bins[u(b)]
            out_slots[j], out_values[j] = slot + int(own[PLACE]), 1.0
            # A value past the range has this bin but no exact value. So that it is predicted as
            # the outermost level is, the bin alone learns that level.
            before = signed(j) - 1
            if _is_outer_level(view, own, b, x) and _is_exact(views, view, members[before]):
                if own[FRESH] >= ENOUGH:
                    out_values[before] = 0.0
                elif own[FRESH] == ENOUGH - 1 and learning:
                    exact = float(slots[before])
                    queue(moves, (rows, exact, exact, 0.0, 0.0, 0.0))
            if learning:
                _take_in(view, own, x)
                has_spread = own[FRESH] >= ENOUGH and own[LOW] < own[HIGH]
                if has_spread and own[COUNT] > _capacity(view, b):
                    _split(view, cuts, bins, b, rows, moves)
