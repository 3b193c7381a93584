"""Moves: changes to the evidence that the scaler calls for, and the learning loop makes.

The scaler works on a whole batch before any of it is learned. So when it splits a bin or changes
a unit, it queues the matching change for the row at which that happened.
"""

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import formula, inline
from ftrl.learners.adaptive.layout import FEATURE_WIDTH

# Once AFTER_ROW rows are learned, the slot TARGET gains GIVEN times the evidence of SOURCE, whose
# z and H are then multiplied by KEPT_Z and KEPT_H.
WIDTH = 6
AFTER_ROW, SOURCE, TARGET, GIVEN, KEPT_Z, KEPT_H = range(WIDTH)
DONE, LAST = 0, 1  # row 0 of a queue holds these places in it

Move = tuple[float, float, float, float, float, float]
Clock = tuple[float, Array]  # the rows learned before a tile, and the queue


def empty_queue(size: int) -> Array:
    """Return room for so many moves."""
    moves = np.empty((1 + size, WIDTH))
    moves[0] = 0.0
    return moves


def waiting(moves: Array) -> Array:
    """Return a view of the moves that have yet to be made."""
    return moves[int(moves[0, DONE]) + 1 : int(moves[0, LAST]) + 1]


@formula
def queue(moves: Array, move: Move) -> None:
    """Add a move, after all others of its row and of earlier rows."""
    moves[0, LAST] += 1
    place = int(moves[0, LAST])
    while place > 1 and moves[place - 1, AFTER_ROW] > move[AFTER_ROW]:
        for figure in range(WIDTH):
            moves[place, figure] = moves[place - 1, figure]
        place -= 1
    for figure in range(WIDTH):
        moves[place, figure] = move[figure]


@inline
def make_moves(features: Array, moves: Array, row: float) -> None:
    """Make the moves that are due after this row."""
    while moves[0, DONE] < moves[0, LAST] and moves[int(moves[0, DONE]) + 1, AFTER_ROW] <= row:
        moves[0, DONE] += 1
        move = moves[int(moves[0, DONE])]
        source, target = features[int(move[SOURCE])], features[int(move[TARGET])]
        for k in range(len(source)):
            for figure in range(FEATURE_WIDTH):  # z and H, and then two figures like them
                target[k, figure] += move[GIVEN] * source[k, figure]
                source[k, figure] *= move[KEPT_Z + figure % 2]
