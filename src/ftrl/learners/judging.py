"""The loss of each row, with its slope and curvature."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl._native.compile import loop
from ftrl._native.vectors import softmax_into
from ftrl.learners.base import SOFTMAX, Loss
from ftrl.maths import scores


@loop
def _judge(
    loss: scores.ScoreLoss, row_scores: Array, labels: Array, out: tuple[Array, Array, Array]
) -> None:
    losses, slopes, bends = out
    for row in range(len(labels)):
        s, y = row_scores[row, 0], labels[row]
        if np.isnan(y):
            continue
        if loss[0] == SOFTMAX:
            losses[row] = softmax_into(bends[row], 1.0, row_scores[row]) - row_scores[row, int(y)]
            for k in range(slopes.shape[1]):
                slopes[row, k] = bends[row, k] - (k == y)
        else:
            losses[row] = scores.value(loss, s, y)
            slopes[row, 0], bends[row, 0] = scores.slope(loss, s, y), scores.curvature(loss, s, y)


def judge(loss: Loss, row_scores: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Return each row's loss, and its slope and curvature in each score; 0 without a label.

    Under softmax the probabilities take the curvature's place.
    """
    out = np.zeros(len(labels)), np.zeros(row_scores.shape), np.zeros(row_scores.shape)
    _judge(loss.code, row_scores, labels, out)
    return out
