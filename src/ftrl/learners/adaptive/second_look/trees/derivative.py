"""Each training row's influence through the trees' values, with their shapes held as they are."""

import numpy as np

from ftrl._native.arrays import Array
from ftrl.learners.adaptive.second_look.targets import Targets
from ftrl.learners.adaptive.second_look.trees import boosting
from ftrl.learners.adaptive.second_look.trees.boosting import RATE, add_to_rows, by_leaf, leaves_of
from ftrl.learners.adaptive.second_look.trees.forest import Forest
from ftrl.learners.base import Batch


def influences(forest: Forest, rows: Batch, targets: Targets, gradient: Array) -> Array:
    """Return a target's slope in the logarithm of each row's weight.

    ``gradient`` is its slope in each node's value. A name that ends in ``_bar`` is such a slope.
    The sweep goes back from the last tree, since later trees make up for changes in earlier ones.
    """
    codes = forest.inputs.codes(rows)
    trees, scores = boosting.fit([(tree.nodes, None) for tree in forest.trees()], codes, targets)
    share = forest.unit / Forest.of(forest.inputs, trees, targets.outputs).unit
    scores_bar, found = np.zeros_like(scores), np.zeros(rows.rows)
    for root, (nodes, values) in zip(forest.roots[::-1], trees[::-1], strict=True):
        leaves = leaves_of(nodes, codes)
        add_to_rows(leaves, -values, scores)
        slopes, curvatures = targets.derivatives(scores)
        values_bar = share * gradient[root : root + len(nodes), : targets.outputs]
        values_bar += by_leaf(leaves, scores_bar, len(nodes))
        pull = (values_bar / boosting.precisions(leaves, curvatures, len(nodes)))[leaves]
        found -= (pull * (RATE * slopes + values[leaves] * curvatures)).sum(axis=1)
        scores_bar -= RATE * pull * curvatures
    return found
