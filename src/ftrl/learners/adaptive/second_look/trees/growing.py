"""Growing one tree on the slopes and curvatures of some rows.

A question is ``codes[first] + codes[second] >= threshold``. A row's codes are a zero, and then for
each input its rank and its rank reversed, so a question can be about one input, or the sum or the
difference of two. Each node tries a few questions on a coarse random grid. That is quick, and many
such trees add up to a smoother function than exact searches give.
"""

import math
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import fold, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.simd import LANES, load, spread, store, where

# The columns of a node. Its children are neighbours. A leaf is its own child, and never says yes.
FIRST, SECOND, THRESHOLD, CHILD = range(4)
NEVER = 0xFFFF
MOST_NODES = 1 << 13

DEPTH = 12
LEAST_ROWS = 20  # in a node that is split
STRENGTH, LEAST_CURVATURE = 10.0, 3.0  # λ, and the least H of a leaf, both in average rows
TRIES = 2 * LANES  # questions that a node tries
CELLS = 16  # of the grid on which a question's threshold is sought
_SAMPLE = 8  # rows, whose range the grid covers
REMEMBERED = 512  # questions that won lately. Most new ones repeat or vary one of these
FRESH, PAIRED = 0.35, 0.4  # the shares of new questions that start afresh, and that add an input
_BLOCK = 256  # rows whose cells are found at a time
_GRID = CELLS * TRIES
# Of a question that is being tried. Its cell is (value - low) * scale >> _SCALE_BITS.
_A, _B, _LOW, _SCALE = range(4)
_SCALE_BITS = 16


class Grower(NamedTuple):
    """What is kept from tree to tree, and room to work in."""

    random: Ints  # (1,): the generator's state
    winners: Ints  # (REMEMBERED, 2)
    pairable: Flags  # by input: whether sums and differences of it mean something
    questions: Ints  # (4, TRIES)
    starts: Ints  # (_BLOCK,): where the codes of a block's rows begin
    answers: Ints  # (TRIES * _BLOCK,): each question's values on those rows, and then their cells
    packed: Ints  # (figures / 2, CELLS * TRIES): sums of pairs of figures. It is left as zeros
    cells: Array  # (CELLS * figures, TRIES): sums of curvatures, then of slopes
    sums: Array  # (2 * figures + 2, TRIES)
    waiting: Ints  # (DEPTH + 2, 4): nodes to split, each with its range of rows and its depth

    @classmethod
    def new(cls, pairable: Flags, figures: int) -> "Grower":
        inputs = np.arange(REMEMBERED) * len(pairable) // REMEMBERED
        return cls(
            np.zeros(1, np.int64),
            np.c_[2 * inputs + 1, 0 * inputs],
            pairable,
            np.zeros((4, TRIES), np.int64),
            np.zeros(_BLOCK, np.uint32),
            np.zeros(TRIES * _BLOCK, np.int32),
            np.zeros((figures // 2, _GRID), np.int64),
            np.zeros((CELLS * figures, TRIES)),
            np.zeros((2 * figures + 2, TRIES)),
            np.zeros((DEPTH + 2, 4), np.int64),
        )


@inline
def draw(random: Ints, below: int) -> int:
    """Return a random whole number, less than one of up to 31 bits."""
    random[0] += 0x2D358DCCAA6C78A5
    bits: int = fold(random[0], random[0] ^ 0x0BB84B93962EACC9) >> 16 & 0xFFFFFFFF
    return bits * below >> 32


@inline
def _happens(random: Ints, chance: float) -> bool:
    return draw(random, 1024) < chance * 1024


@inline
def _new_question(grower: Grower) -> tuple[int, int]:
    random, winners, pairable = grower.random, grower.winners, grower.pairable
    first = 2 * draw(random, len(pairable)) + 1
    if not _happens(random, FRESH):
        winner = draw(random, REMEMBERED)
        first, second = winners[winner, 0], winners[winner, 1]
        if _happens(random, 0.5):
            return first, second
        if second and _happens(random, 0.5):
            first = second - 1 | 1
    other = winners[draw(random, REMEMBERED), 0]
    if (
        other != first
        and pairable[first >> 1]
        and pairable[other >> 1]
        and _happens(random, PAIRED)
    ):
        return first, other + draw(random, 2)
    return first, 0


@inline
def _lay_grids(grower: Grower, codes: Ints, rows: Ints) -> None:
    """Choose questions, and cover the range that each has on a few of the rows with cells."""
    questions, step = grower.questions, max(len(rows) // _SAMPLE, 1)
    start = draw(grower.random, step)
    for q in range(TRIES):
        a, b = _new_question(grower)
        low, high = NEVER, 0
        for i in range(start, len(rows), step):
            value = signed(codes[rows[u(i)], u(a)]) + signed(codes[rows[u(i)], u(b)])
            low, high = min(low, value), max(high, value)
        width = (high - low) // (CELLS - 2) + 1
        questions[_A, q], questions[_B, q], questions[_LOW, q] = a, b, low - width
        questions[_SCALE, q] = int((1 << _SCALE_BITS) / width + 0.999)


@inline
def pack(low: float, high: float) -> int:
    """Round two figures into one number, so that one addition sums both. Sums must fit 31 bits."""
    return round(low) + (round(high) << 32)


@inline
def _find_cells(grower: Grower, codes: Ints, rows: Ints) -> None:
    """Fill ``answers`` with the cells of a block of rows, as places in ``packed``."""
    questions, starts, answers, flat = grower.questions, grower.starts, grower.answers, codes.flat
    for i in range(len(rows)):
        starts[i] = rows[i] * u(codes.shape[1])
    for q in range(TRIES):
        a, b, first = u(questions[_A, q]), u(questions[_B, q]), u(q * _BLOCK)
        if b:
            for i in range(u(len(rows))):
                answers[first + i] = flat[starts[i] + a] + flat[starts[i] + b]
        else:
            for i in range(u(len(rows))):
                answers[first + i] = flat[starts[i] + a]
    for q in range(TRIES):
        low, scale = np.int32(questions[_LOW, q]), np.int32(questions[_SCALE, q])
        first = u(q * _BLOCK)
        for i in range(u(len(rows) + 15 & -16)):  # whole vectors
            cell = np.int32(np.int32((answers[first + i] - low) * scale) >> _SCALE_BITS)
            answers[first + i] = max(np.int32(0), min(np.int32(CELLS - 1), cell)) * TRIES


@inline
def _fill_cells(grower: Grower, codes: Ints, rows: Ints, figures: Ints) -> None:
    answers, packed, cells = grower.answers, grower.packed, grower.cells.flat
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        _find_cells(grower, codes, block)
        for pair in range(len(packed)):
            sums = packed[pair]
            for i in range(u(len(block))):
                both = figures[pair, block[i]]
                for q in range(TRIES):
                    sums[u(answers[u(q * _BLOCK) + i]) + u(q)] += both
    for pair in range(len(packed)):
        for place in range(_GRID):
            both, packed[pair, place] = packed[pair, place], 0
            low = np.int32(both)
            cells[2 * pair * _GRID + place] = low
            cells[(2 * pair + 1) * _GRID + place] = np.int32(both - low >> 32)


@inline
def _best_cut(grower: Grower, unit: float) -> tuple[int, int]:
    """Return the question, or -1, and the last cell of the left side, that save the most loss."""
    cells, sums, count = grower.cells, grower.sums, len(grower.cells) // CELLS
    gains, cuts = 2 * count, 2 * count + 1
    for q in range(0, TRIES, LANES):
        for figure in range(count):
            whole = spread(0.0)
            for cell in range(CELLS):
                whole = whole + load(cells, figure * CELLS + cell, q)
            store(sums, figure, q, whole)
            store(sums, count + figure, q, 0.0)
        curvature, left, unsplit = load(sums, 0, q), spread(0.0), spread(0.0)
        for figure in range(1, count):
            unsplit = unsplit + load(sums, figure, q) * load(sums, figure, q)
        best = unsplit = unsplit / (curvature + STRENGTH * unit)
        cut = spread(0.0)
        for cell in range(CELLS - 1):
            left, lefts, rights = left + load(cells, cell, q), spread(0.0), spread(0.0)
            for figure in range(1, count):
                slope = load(sums, count + figure, q) + load(cells, figure * CELLS + cell, q)
                store(sums, count + figure, q, slope)
                rest = load(sums, figure, q) - slope
                lefts, rights = lefts + slope * slope, rights + rest * rest
            right = curvature - left
            saved = lefts / (left + STRENGTH * unit) + rights / (right + STRENGTH * unit)
            better = (saved > best) * (min(left, right) > LEAST_CURVATURE * unit)
            best, cut = where(better, saved, best), where(better, float(cell), cut)
        store(sums, gains, q, best - unsplit)
        store(sums, cuts, q, cut)
    winner, gain = -1, 0.0
    for q in range(TRIES):
        if sums[gains, q] > gain:
            winner, gain = q, sums[gains, q]
    return winner, int(sums[cuts, max(winner, 0)])


@inline
def says_yes(node: Ints, codes: Ints) -> bool:
    return bool(signed(codes[node[FIRST]]) + signed(codes[node[SECOND]]) >= node[THRESHOLD])


@inline
def _partition(node: Ints, codes: Ints, rows: Ints) -> int:
    """Move the rows that say no to the front, and return how many they are."""
    front = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[u(front)] = rows[u(front)], row
        front += not says_yes(node, codes[row])
    return front


@loop
def grow(grower: Grower, unit: float, codes: Ints, rows: Ints, figures: Ints, nodes: Ints) -> int:
    """Write a tree to ``nodes``, and return how many it has. The ``rows`` are reordered.

    A row's figures are its curvature, and then one slope or several, as whole numbers. ``figures``
    has (pairs, rows) of them; see `pack`. ``unit`` is the curvature of an average row.
    """
    waiting, questions, count, top = grower.waiting, grower.questions, 1, 1
    waiting[0, 0], waiting[0, 1], waiting[0, 2], waiting[0, 3] = 0, 0, len(rows), 0
    while top:
        top -= 1
        at, start, stop, depth = waiting[top, 0], waiting[top, 1], waiting[top, 2], waiting[top, 3]
        node, own = nodes[at], rows[start:stop]
        node[FIRST], node[SECOND], node[THRESHOLD], node[CHILD] = 0, 0, NEVER, at
        if depth == DEPTH or len(own) < LEAST_ROWS or count + 2 > len(nodes):
            continue
        _lay_grids(grower, codes, own)
        _fill_cells(grower, codes, own, figures)
        q, cell = _best_cut(grower, unit)
        if q < 0:
            continue
        after = cell + 1  # the threshold goes in the middle of any empty cells
        while after < CELLS - 1 and grower.cells[after, q] == 0:
            after += 1
        reach = (cell + 1 + after << _SCALE_BITS - 1) / questions[_SCALE, q]
        threshold = questions[_LOW, q] + math.ceil(reach)
        node[FIRST], node[SECOND] = questions[_A, q], questions[_B, q]
        node[THRESHOLD], node[CHILD] = threshold, count
        if draw(grower.random, 64) < len(own):
            winner = grower.winners[draw(grower.random, REMEMBERED)]
            winner[0], winner[1] = node[FIRST], node[SECOND]
        middle = start + _partition(node, codes, own)
        for side in range(2):
            entry = waiting[top + side]
            entry[0], entry[3] = count + side, depth + 1
            entry[1], entry[2] = (middle, stop) if side else (start, middle)
        top, count = top + 2, count + 2
    return count


@loop
def find_leaves(nodes: Ints, codes: Ints, leaves: Ints) -> None:
    """Take rows down one tree. A block goes level by level, so no step waits for another."""
    for start in range(0, len(leaves), 64):
        block, own = leaves[start : start + 64], codes[start : start + 64]
        for i in range(len(block)):
            block[i] = 0
        for _ in range(DEPTH):
            for i in range(len(block)):
                node = nodes[block[i]]
                block[i] = node[CHILD] + says_yes(node, own[i])
