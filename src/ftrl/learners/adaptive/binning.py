"""The kernel that finds each number's bin, and splits bins as they fill.

A view starts as one bin. A bin that holds more than its share of the values is split near their
mean, and if all bins are in use, two light neighbours are joined first. Only comparisons and means
are used, so the bins of ``a*x + b`` hold the same rows as those of ``x``.

Once a view has many values its bins seldom change, and a sample of the rows is enough to fill them.

A bin's evidence follows it: see `ftrl.learners.adaptive.moves`.
"""

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import formula, inline
from ftrl._native.gathering import spaced
from ftrl._native.intrinsics import count_bits, flat
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, Lanes, bits, load
from ftrl.learners.adaptive.moves import Clock, queue
from ftrl.learners.tiles import Tile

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
EVERY_VALUE, SAMPLE = 65_536.0, 16  # past so many values, one row stands for so many

Tables = tuple[Array, Array, Array]  # views, cuts and bins
Rows = tuple[Ints, Array, Ints, Array]  # a batch's raw slots and values, and copies to change
Finder = tuple[int, bool, Lanes]  # where a view starts, if it has 64 bins, and every eighth cut


@inline
def _finder(cuts: Array, view: Array) -> Finder:
    start, size = int(view[START]), int(view[SIZE])
    return start, size > LANES, spaced(cuts, start, size // LANES)


@inline
def _rank(cuts: Array, finder: Finder, x: float) -> int:
    """Return the bin that holds ``x``: one of eight, or of eight times eight."""
    (start, is_fine, pivots), x = finder, max(-BEYOND, x)
    rank: int = LANES - 1 - count_bits(bits(pivots > x))
    if is_fine:
        start += LANES * rank
        rank = LANES - 1 - count_bits(bits(load(cuts[None], 0, u(start)) > x))
    return start + rank


@inline
def _capacities(view: Array) -> tuple[float, float]:
    """Return the share of the values that an inner bin may hold, and the first or the last.

    It is less while many bins are unused, so that rare levels get their own, and at the ends,
    where tails are steep and a counter's future lies.
    """
    each = 1.0 / view[SIZE]
    inner = 2.0 * each * (view[USED] * each) * (view[USED] * each)
    return inner, inner * min(1.0, OUTER_SIZE * each)


@inline
def _copy_bin(cuts: Array, bins: Array, source: int, target: int) -> None:
    cuts[target] = cuts[source]
    for figure in range(BIN_WIDTH):
        bins[target, figure] = bins[source, figure]


@inline
def _lightest_pair(view: Array, bins: Array, but: int) -> int:
    """Return the lower of two neighbours that one bin could hold, or -1."""
    found, least, (inner, outer) = -1, 0.9, _capacities(view)
    first, last = int(view[START]), int(view[START] + view[USED]) - 2
    for b in range(first, last + 1):
        room = view[VALUES] * (outer if b in (first, last) else inner)
        load = (bins[u(b), COUNT] + bins[u(b + 1), COUNT]) / room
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
def _take_in(view: Array, own: Array, x: float, weight: float) -> None:
    is_first, is_fresh = view[VALUES] == 0.0, own[FRESH] == 0.0
    view[LEAST] = x if is_first else min(view[LEAST], x)
    view[MOST] = x if is_first else max(view[MOST], x)
    own[LOW] = x if is_fresh else min(own[LOW], x)
    own[HIGH] = x if is_fresh else max(own[HIGH], x)
    own[SUM] = x if is_fresh else own[SUM] + x
    view[VALUES] += weight
    own[COUNT] += weight
    own[FRESH] += 1.0


@inline
def _level(own: Array) -> float:
    """Return the value that has a bin to itself, or else 0."""
    return float(own[LOW] * ((own[LOW] == own[HIGH]) & (own[FRESH] >= ENOUGH)))


@inline
def _next_sampled(row: int) -> int:
    """Return the first sampled row from this one on. The hash keeps clear of any period."""
    first = row - row % SAMPLE
    while True:
        sampled = first + (first * 0x1E3779B97F4A7C15 >> 40) % SAMPLE
        if sampled >= row:
            return sampled
        first += SAMPLE


@inline
def _fill(
    tables: Tables, view: Array, column: Tile, rows: Rows, mutes: bool, clock: Clock
) -> tuple[int, int]:
    """Count a column's numbers in their bins, until one is overfull or a muted level changes.

    Return how many rows are done, and the overfull bin or -1.
    """
    (_, cuts, bins), (first, width, count), (raw_slots, raw, _, _) = tables, column, rows
    (row, moves), finder, (inner, outer) = clock, _finder(cuts, view), _capacities(view)
    start, last, done = finder[0], int(view[START] + view[USED]) - 1, 0
    while True:
        weight = 1 if view[VALUES] < EVERY_VALUE else SAMPLE
        r = done if weight == 1 else _next_sampled(int(row) + done) - int(row)
        if r >= count:
            return count, -1
        j, done = first + r * width, r + 1
        if raw[u(j)] == 0.0:
            continue
        b = _rank(cuts, finder, raw[u(j)])
        own, is_outer = bins[u(b)], (b == start) | (b == last)
        level = _level(own) if mutes else 0.0
        _take_in(view, own, raw[u(j)], weight)
        has_spread = (own[FRESH] >= ENOUGH) & (own[LOW] < own[HIGH])
        if has_spread & (own[COUNT] > view[VALUES] * (outer if is_outer else inner)):
            return done, b
        if mutes and _level(own) != level and is_outer:
            if level == 0.0:
                exact = float(raw_slots[j - 1])
                queue(moves, (row + done, exact, exact, 0.0, 0.0, 0.0))
            return done, -1


@inline
def _replace(tables: Tables, view: Array, column: Tile, rows: Rows) -> None:
    (_, cuts, bins), (first, width, count), (_, raw, slots, values) = tables, column, rows
    finder = _finder(cuts, view)
    for r in range(count):
        j = u(first + r * width)
        x, values[j] = raw[j], 1.0
        if x != 0.0:  # a missing number has the first slot
            slots[j] += int(flat(bins)[u(_rank(cuts, finder, x) * BIN_WIDTH + PLACE)])


@inline
def _mute(levels: tuple[float, float], column: Tile, rows: Rows) -> None:
    """Silence the exact value of a level that has the first or the last bin to itself.

    A value past the range has that bin but no exact value. So that it is predicted as the
    outermost level is, the bin alone learns that level.
    """
    (first, width, count), (_, raw, _, values) = column, rows
    for level in levels:
        for r in range(count if level else 0):
            j = first + r * width
            values[u(j - 1)] *= raw[u(j)] != level


@inline
def find_bins(
    tables: Tables, members: Ints, tile: Tile, rows: Rows, learning: bool, clock: Clock
) -> None:
    """Replace each number of a view of bins by its bin, in a tile whose groups are ``members``."""
    (views, cuts, bins), (first, width, count), (row, moves) = tables, tile, clock
    for j in range(width):
        view, done = views[members[j]], 0
        if view[SIZE] == 0.0:
            continue
        if learning:
            view[FIRST_SLOT] = rows[0][first + (count - 1) * width + j]
        before = members[j - 1]
        follows_exact = j > 0 and 0 < view[FINER] == before and views[before, SIZE] == 0
        while done < count:
            place, more, overfull = first + done * width + j, count - done, -1
            mutes, levels = follows_exact and view[USED] > 1, (0.0, 0.0)
            if mutes:
                lowest, highest = int(view[START]), int(view[START] + view[USED]) - 1
                levels = _level(bins[u(lowest)]), _level(bins[u(highest)])
            if learning:
                now = row + done, moves
                more, overfull = _fill(tables, view, (place, width, more), rows, mutes, now)
            _replace(tables, view, (place, width, more), rows)
            _mute(levels, (place, width, more), rows)
            done += more
            if overfull >= 0:
                _split(view, cuts, bins, overfull, row + done, moves)
