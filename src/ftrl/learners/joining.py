"""Joining two learners that went on from the same state, each with rows of its own.

Adding their steps is right for a feature that only one of them met. Features that both met often
are correlated, and each learner has already corrected their common error in full, so there the
sum overshoots and the average is right. The join moves between the two, feature by feature.
"""

import numpy as np

from ftrl._native.arrays import Array

LEAST_STIFFNESS = 4.0


def overlap(ours: Array, theirs: Array, precision: Array) -> Array:
    """Return, from 0 to 1, how far each feature's steps should be averaged instead of added.

    ``ours`` and ``theirs`` are the curvature that each learner added to the common ``precision``.
    If a row's d features move together, a step is d times as strong as its diagonal says.
    Damping by d/2 keeps the joint step below twice the right one, so that the rounds converge.
    """
    both = np.minimum(ours, theirs)
    features_in_a_row = both.sum(axis=0) / (both.max(axis=0, initial=0.0) + 1e-300)
    both *= np.maximum(features_in_a_row / 2, LEAST_STIFFNESS)
    return np.asarray(both / (both + precision + 1e-300))


def joint_weight(start: Array, z: Array, summed: Array, joint: Array, averaging: Array) -> Array:
    """Return the weights after both learners' steps from the weights ``start``.

    ``z`` and ``summed`` add up the two learners' linear terms and precisions. ``joint`` is that
    precision with the common part counted once.

    >>> [joint_weight(0.0, z=-4.0, summed=4.0, joint=2.0, averaging=a).item() for a in (0, 1)]
    [2.0, 1.0]
    """
    damped = joint + averaging * (summed - joint)
    return np.asarray(start - (z + summed * start) / (damped + 1e-300))


def padded_to(array: Array, shape: tuple[int, ...]) -> Array:
    """Return an array of this shape: as much of ``array`` as fits, then zeros."""
    result = np.zeros(shape)
    common = tuple(slice(min(sizes)) for sizes in zip(array.shape, shape, strict=True))
    result[common] = array[common]
    return result
