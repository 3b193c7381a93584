"""Boosting: each tree takes a short step on what the trees before it left unexplained.

A leaf plays the minimiser of its evidence plus its mechanism, ``-G/(H + λ)``, as a feature does.
Trees are added for as long as they help on rows that are held out. Then their shapes are kept, and
their values are learned again from all the rows.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import loop
from ftrl.learners.adaptive.second_look.targets import Targets
from ftrl.learners.adaptive.second_look.trees.growing import (
    CHILD,
    MOST_NODES,
    Grower,
    draw,
    find_leaves,
    grow,
    pack,
)

RATE = 0.1  # the share of its minimiser that a leaf plays
STRENGTH = 25.0  # λ, in average rows
SHARE = 0.5  # of the rows, that shape a tree
MIXED = 3  # trees are shaped by at most so many random mixtures of the classes' slopes
PATIENCE = 10  # trees in a row that do not help
# These bound the time of a prediction, and the file. Many rows may have more bytes.
MOST_TREES, MOST_BYTES, BYTES_A_ROW = 250, 4_000_000, 100
KEPT_LEAVES = 1 << 25  # of rows in trees, from the search. Any others are found again

Shape = tuple[Ints, Ints | None]  # a tree's nodes, and perhaps each row's leaf


class Tree(NamedTuple):
    nodes: Ints  # (nodes, 4) uint16; see `growing`
    values: Array  # (nodes, outputs): what a leaf adds to its rows' scores


@loop
def _sample(
    random: Ints, slopes: Array, curvatures: Array, mixing: Array, out: tuple[Ints, Array]
) -> int:
    """Draw the rows that shape a tree, and write their figures. Return how many they are.

    A row with a steep slope is more likely to be drawn, and then counts for less. ``mixing`` turns
    the slopes of many classes into a few.
    """
    rows, figures = out
    squares = lengths = 0.0
    for r in range(len(rows)):
        square = 0.0
        for k in range(slopes.shape[1]):
            square += slopes[r, k] * slopes[r, k]
        figures[r, 0], squares = square, squares + square
    for r in range(len(rows)):
        figures[r, 0] = math.sqrt(figures[r, 0] + squares / len(rows))
        lengths += figures[r, 0]
    count, scale = 0, SHARE * len(rows) / (lengths + 1e-300)
    for r in range(len(rows)):
        chance = min(1.0, figures[r, 0] * scale)
        rows[count], figures[r, 0] = r, chance
        count += draw(random, 1 << 20) < chance * (1 << 20)
    for r in rows[:count]:
        weight, curvature = SHARE / figures[r, 0], 0.0
        for k in range(slopes.shape[1]):
            curvature += curvatures[r, k]
        figures[r, 0] = weight * curvature / slopes.shape[1]
        for mixed in range(len(mixing)):
            slope = 0.0
            for k in range(slopes.shape[1]):
                slope += mixing[mixed, k] * slopes[r, k]
            figures[r, 1 + mixed] = weight * slope
    return count


@loop
def _round_off(rows: Ints, figures: Array, packed: Ints) -> float:
    """Pack these rows' figures, as large as their sums allow. Return the factor on curvatures."""
    curvature = slope = 1e-290
    for r in rows:
        curvature += figures[r, 0]
        for figure in range(1, figures.shape[1]):
            slope += abs(figures[r, figure])
    curvature, slope = (1 << 30) / curvature, (1 << 30) / slope
    for pair in range(len(packed)):
        for r in rows:
            low = figures[r, 2 * pair] * (slope if pair else curvature)
            packed[pair, r] = pack(low, figures[r, 2 * pair + 1] * slope)
    return curvature


@loop
def add_by_leaf(leaves: Ints, by_row: Array, sums: Array) -> None:
    for r in range(len(by_row)):
        for k in range(by_row.shape[1]):
            sums[leaves[r], k] += by_row[r, k]


@loop
def add_to_rows(leaves: Ints, values: Array, by_row: Array) -> None:
    for r in range(len(by_row)):
        for k in range(by_row.shape[1]):
            by_row[r, k] += values[leaves[r], k]


def by_leaf(leaves: Ints, by_row: Array, nodes: int) -> Array:
    sums = np.zeros((nodes, by_row.shape[1]))
    add_by_leaf(leaves, by_row, sums)
    return sums


def leaves_of(nodes: Ints, codes: Ints) -> Ints:
    leaves = np.empty(len(codes), np.uint16)
    find_leaves(nodes, codes, leaves)
    return leaves


def precisions(leaves: Ints, curvatures: Array, nodes: int) -> Array:
    """Return each leaf's ``H + λ``."""
    evidence = by_leaf(leaves, curvatures, nodes)
    return np.asarray(evidence + (STRENGTH * evidence.sum() / curvatures.size + 1e-300))


def _step(leaves: Ints, nodes: int, slopes: Array, curvatures: Array, scores: Array) -> Array:
    """Return a tree's values, and add them to the scores."""
    values: Array = -RATE * by_leaf(leaves, slopes, nodes) / precisions(leaves, curvatures, nodes)
    add_to_rows(leaves, values, scores)
    return values


def _shapes(codes: Ints, pairable: Flags, targets: Targets, scores: Array) -> Iterator[Shape]:
    """Yield tree after tree, grown on the first rows, and add each to all scores."""
    rows, outputs = len(targets), scores.shape[1]
    width = 1 if outputs == 1 else MIXED
    grower = Grower.new(pairable, 1 + width)
    drawn, figures = np.empty(rows, np.uint32), np.empty((rows, 1 + width))
    packed = np.empty(((1 + width) // 2, rows), np.int64)
    room, random = np.empty((MOST_NODES, 4), np.uint16), np.random.default_rng(0)
    while True:
        slopes, curvatures = targets.derivatives(scores[:rows])
        shape = width, outputs
        mixing = np.eye(*shape) if outputs <= width else random.normal(size=shape)
        count = _sample(grower.random, slopes, curvatures, mixing, (drawn, figures))
        unit = float(curvatures.mean()) * _round_off(drawn[:count], figures, packed) + 1e-300
        nodes = room[: grow(grower, unit, codes, drawn[:count], packed, room)].copy()
        leaves = leaves_of(nodes, codes)
        _step(leaves, len(nodes), slopes, curvatures, scores)
        yield nodes, leaves


def search(
    codes: Ints, pairable: Flags, targets: Targets, held: int, goes_on: Callable[[int, Array], bool]
) -> tuple[list[Shape], Array]:
    """Return the shapes of the trees that help on the last ``held`` rows, and their sum there.

    ``goes_on`` is asked after each tree, with their number and that sum.
    """
    fitted, tested = targets[:-held], targets[-held:]
    scores = targets.offsets[:, None] + fitted.best_constant()
    start = best_scores = scores[-held:].copy()
    best, count, size, shapes = tested.loss(start), 0, 0, list[Shape]()
    for nodes, leaves in _shapes(codes, pairable, fitted, scores):
        shapes.append((nodes, leaves if len(shapes) * len(codes) < KEPT_LEAVES else None))
        size += nodes.nbytes + 2 * len(nodes) * targets.outputs
        if size > max(MOST_BYTES, BYTES_A_ROW * len(targets)):
            break
        if (loss := tested.loss(scores[-held:])) < best:
            best, count, best_scores = loss, len(shapes), scores[-held:].copy()
        if len(shapes) >= min(count + PATIENCE, MOST_TREES):
            break
        if not goes_on(len(shapes), best_scores - start):
            break
    return shapes[:count], best_scores - start


def fit(shapes: list[Shape], codes: Ints, targets: Targets) -> tuple[list[Tree], Array]:
    """Return trees of these shapes, learned from all the rows, and the rows' scores."""
    scores, trees = targets.offsets[:, None] + targets.best_constant(), []
    for nodes, kept in shapes:
        leaves = leaves_of(nodes, codes) if kept is None else kept
        values = _step(leaves, len(nodes), *targets.derivatives(scores), scores)
        _average_upwards(nodes, by_leaf(leaves, targets.weights.reshape(-1, 1), len(nodes)), values)
        trees.append(Tree(nodes, values))
    return trees, scores


@loop
def _average_upwards(nodes: Ints, weights: Array, values: Array) -> None:
    """Give each inner node the mean value of its rows, which shows what each question adds."""
    for at in range(len(nodes) - 1, -1, -1):
        no = nodes[at, CHILD]
        if no != at:
            weights[at, 0] = weights[no, 0] + weights[no + 1, 0]
            share = weights[no + 1, 0] / (weights[at, 0] + 1e-300)
            for k in range(values.shape[1]):
                values[at, k] = values[no, k] + share * (values[no + 1, k] - values[no, k])
