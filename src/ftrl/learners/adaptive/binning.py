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
from ftrl._native.intrinsics import choose, count_bits, flat, signed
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
    start, is_fine, pivots = finder
    rank: int = LANES - count_bits(bits(pivots > x) | 1)  # the first takes all that lie below it
    if is_fine:
        start += LANES * rank
        rank = LANES - count_bits(bits(load(cuts[None], 0, u(start)) > x) | 1)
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
    return float(own[LOW] if (own[LOW] == own[HIGH]) & (own[FRESH] >= ENOUGH) else 0.0)


@inline
def _muted_levels(view: Array, bins: Array, follows_exact: bool) -> tuple[float, float]:
    """Return the levels of the first and the last bin, whose exact values are silenced.

    A value past the range has that bin but no exact value. So that it is predicted as the
    outermost level is, the bin alone learns that level.
    """
    if not (follows_exact and view[USED] > 1):
        return 0.0, 0.0
    return _level(bins[u(int(view[START]))]), _level(bins[u(int(view[START] + view[USED]) - 1)])


@inline
def _next_counted(view: Array, row: int) -> int:
    """Return the first row from this one on that fills a bin. The hash keeps clear of periods."""
    first = row & -SAMPLE
    while view[VALUES] >= EVERY_VALUE:
        sampled = first + (first * 0x1E3779B97F4A7C15 >> 40 & SAMPLE - 1)
        if sampled >= row:
            return sampled
        first += SAMPLE
    return row


@inline
def _fill(tables: Tables, view: Array, b: int, x: float, exact: int, clock: Clock) -> bool:
    """Count a value in its bin. Return whether the cuts or the muted levels have changed.

    ``exact`` is the slot of its exact value, or -1. The clock has counted its row.
    """
    (_, cuts, bins), (row, moves), own = tables, clock, tables[2][u(b)]
    is_outer = (b == view[START]) | (b == view[START] + view[USED] - 1)
    level = _level(own) if exact >= 0 else 0.0
    _take_in(view, own, x, 1.0 if view[VALUES] < EVERY_VALUE else SAMPLE)
    has_changed = exact >= 0 and _level(own) != level and is_outer and view[USED] > 1
    if has_changed and level == 0.0:
        queue(moves, (row, float(exact), float(exact), 0.0, 0.0, 0.0))
    (inner, outer), has_spread = _capacities(view), (own[FRESH] >= ENOUGH) & (own[LOW] < own[HIGH])
    if has_spread & (own[COUNT] > view[VALUES] * (outer if is_outer else inner)):
        _split(view, cuts, bins, b, row, moves)
        return True
    return bool(has_changed)


@inline
def _place(tables: Tables, view: Array, column: Tile, rows: Rows, follows_exact: bool) -> None:
    """Replace a column's numbers by their bins, with no branch on any of them."""
    (_, cuts, bins), (first, width, count), (raw_slots, raw, slots, values) = tables, column, rows
    finder, (lowest, highest) = _finder(cuts, view), _muted_levels(view, bins, follows_exact)
    missing = signed(raw_slots[u(first)])  # its slot, which those of the bins follow
    for r in range(count):
        j = u(first + r * width)
        x, values[j] = raw[j], 1.0
        place = int(flat(bins)[u(_rank(cuts, finder, x) * BIN_WIDTH + PLACE)])
        slots[j] = missing + choose(x != 0.0, place, 0)
        if follows_exact:
            values[j - u(1)] = raw[j - u(1)] * ((x == 0.0) | (x != lowest) & (x != highest))


@inline
def find_bins(
    tables: Tables, members: Ints, tile: Tile, rows: Rows, learning: bool, clock: Clock
) -> None:
    """Replace each number of a view of bins by its bin, in a tile whose groups are ``members``.

    Rows are placed ahead of being counted, and placed again if that changes the bins.
    """
    (views, cuts, _), (first, width, count), (raw_slots, raw, _, _) = tables, tile, rows
    row, moves = int(clock[0]), clock[1]
    for column in range(width):
        view = views[members[column]]
        if view[SIZE] == 0.0:
            continue
        before, counted, done = members[u(max(column - 1, 0))], count, 0
        follows_exact = 0 < view[FINER] == before and views[before, SIZE] == 0
        if learning:
            view[FIRST_SLOT], counted = raw_slots[u(first + column)], _next_counted(view, row) - row
        while done < count:
            stop = min(done + ENOUGH, count) if learning and view[VALUES] < EVERY_VALUE else count
            ahead = first + done * width + column, width, stop - done
            _place(tables, view, ahead, rows, follows_exact)
            finder = _finder(cuts, view)
            while counted < stop:
                j, now = first + counted * width + column, row + counted + 1
                x, exact = raw[u(j)], signed(raw_slots[u(j - 1)]) if follows_exact else -1
                if x != 0.0 and _fill(
                    tables, view, _rank(cuts, finder, x), x, exact, (float(now), moves)
                ):
                    stop = counted + 1
                counted = _next_counted(view, now) - row
            done = stop
