"""Finished trees, laid out for prediction."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.learners.adaptive.second_look.trees.boosting import Tree, add_by_leaf, leaves_of
from ftrl.learners.adaptive.second_look.trees.growing import (
    CHILD,
    DEPTH,
    FIRST,
    NEVER,
    SECOND,
    THRESHOLD,
    says_yes,
)
from ftrl.learners.adaptive.second_look.trees.inputs import TOP, Inputs, encode, no_inputs
from ftrl.learners.base import Batch, checked, checked_numbers

_LARGEST = np.iinfo(np.int16).max


class Forest(NamedTuple):
    """Values are whole multiples of ``unit``, so they are small, and their sums are exact."""

    inputs: Inputs
    roots: Ints  # where each tree's nodes begin; a node's CHILD counts from there
    nodes: Ints  # (nodes, 4) uint16
    values: Ints  # (nodes, outputs) int16
    unit: float

    @classmethod
    def of(cls, inputs: Inputs, trees: Sequence[Tree], outputs: int) -> "Forest":
        nodes = np.concatenate([np.zeros((0, 4), np.uint16), *(tree.nodes for tree in trees)])
        values = np.concatenate([np.zeros((0, outputs)), *(tree.values for tree in trees)])
        unit = float(np.abs(values).max(initial=0.0)) / _LARGEST or 1.0
        roots = np.cumsum([0, *(len(tree.nodes) for tree in trees)])[:-1]
        inputs = inputs if trees else no_inputs()
        return cls(inputs, roots, nodes, np.rint(values / unit).astype(np.int16), unit)

    def trees(self, factor: float = 1.0) -> list[Tree]:
        """Return the trees, with their values times a factor."""
        parts = np.split(self.nodes, self.roots)[1:], np.split(self.values, self.roots)[1:]
        return [
            Tree(n, v.astype(float) * (factor * self.unit)) for n, v in zip(*parts, strict=True)
        ]

    def room(self) -> tuple[Ints, Ints]:
        """Return room for one row's codes, and for its place in each tree."""
        return np.zeros(len(self.inputs.absent), np.uint16), np.zeros(len(self.roots), np.int64)

    def by_input(self, rows: Batch) -> tuple[Array, Array]:
        """Split each row's scores: return what all rows get, and (rows, inputs, outputs)."""
        parts = np.zeros((rows.rows, len(self.inputs.absent), self.values.shape[1]), np.int32)
        _attribute(self, rows, self.room(), parts)
        common = self.values[self.roots].sum(axis=0) * self.unit
        return common, (parts[:, 1::2] + parts[:, 2::2]) * (self.unit / 2)

    def add_gradient(self, rows: Batch, seeds: Array, out: Array) -> None:
        """Add each row's ``seeds`` to its leaves' rows of ``out``."""
        codes = self.inputs.codes(rows)
        for root, nodes in zip(self.roots, np.split(self.nodes, self.roots[1:]), strict=True):
            add_by_leaf(leaves_of(nodes, codes), seeds, out[root:])

    def saved(self) -> dict[str, np.ndarray]:
        inputs = self.inputs._asdict() | {"slots": self.inputs.slots}
        del inputs["first_link"]
        own = {"roots": self.roots, "nodes": self.nodes, "values": self.values}
        return inputs | own | {"unit": np.array([self.unit])}

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], slots: int) -> "Forest":
        """Undo `saved`, checking everything that a kernel will trust."""
        count, knots = max(len(arrays["first_knot"]) - 1, 0), checked(arrays, "knots", None)
        first_knot = checked_numbers(arrays, "first_knot", len(knots) + 1, count + 1)
        factors = checked(arrays, "factors", None)
        inputs = no_inputs()._replace(
            first_knot=first_knot,
            knots=knots,
            knot_codes=checked_numbers(arrays, "knot_codes", TOP + 1, len(knots)).astype(np.uint16),
            absent=checked_numbers(arrays, "absent", TOP + 1, 2 * count + 1).astype(np.uint16),
        )
        inputs = inputs.with_links(
            checked_numbers(arrays, "slots", slots, len(factors)),
            checked_numbers(arrays, "linked", count, len(factors)),
            factors,
        )
        nodes = checked_numbers(arrays, "nodes", NEVER + 1, None, 4)
        roots = checked_numbers(arrays, "roots", len(nodes), None)
        sizes = np.diff(np.r_[roots, len(nodes)])
        values = np.require(arrays["values"], np.int16, ["C", "W"])
        if (
            (np.diff(first_knot) < 1).any()
            or (sizes < 1).any()
            or sizes.sum() != len(nodes)
            or values.shape[:-1] != (len(nodes),)
            or nodes[:, :THRESHOLD].max(initial=0) > 2 * count
            or (nodes[:, CHILD] + (nodes[:, THRESHOLD] < NEVER) >= np.repeat(sizes, sizes)).any()
        ):
            raise ValueError("its trees are broken")
        unit = float(checked(arrays, "unit", 1)[0])
        return cls(inputs, roots, nodes.astype(np.uint16), values, unit)


@inline
def add_trees(
    forest: Forest, slots: Ints, values: Array, room: tuple[Ints, Ints], out: Array
) -> None:
    """Add the trees' values for one row. All go down level by level, so no step waits."""
    (codes, places), roots = room, forest.roots
    encode(forest.inputs, slots, values, codes)
    for t in range(len(roots)):
        places[t] = roots[t]
    for _ in range(DEPTH):
        for t in range(len(roots)):
            node = forest.nodes[u(places[t])]
            places[t] = roots[t] + node[CHILD] + says_yes(node, codes)
    for k in range(forest.values.shape[1]):
        total = 0
        for t in range(len(roots)):
            total += forest.values[u(places[t]), k]
        out[k] += forest.unit * total


@loop
def _attribute(forest: Forest, rows: Batch, room: tuple[Ints, Ints], parts: Ints) -> None:
    """Credit each step down a tree to the codes that it asked about, in halves of the unit."""
    (codes, places), roots, values = room, forest.roots, forest.values
    for r in range(len(parts)):
        row, own = slice(rows.starts[r], rows.starts[r + 1]), parts[r]
        encode(forest.inputs, rows.slots[row], rows.values[row], codes)
        for t in range(len(roots)):
            places[t] = roots[t]
        for _ in range(DEPTH):
            for t in range(len(roots)):
                place = places[t]
                node = forest.nodes[u(place)]
                places[t] = child = roots[t] + node[CHILD] + says_yes(node, codes)
                first, second = node[FIRST], node[SECOND] if node[SECOND] else node[FIRST]
                for k in range(values.shape[1]):
                    step = values[u(child), k] - values[u(place), k]
                    own[first, k] += step
                    own[second, k] += step


def moved(forest: Forest, slots: Ints) -> Forest:
    """Return a forest for a model in which its slots have these numbers."""
    inputs = forest.inputs
    return forest._replace(
        inputs=inputs.with_links(slots[inputs.slots], inputs.linked, inputs.factors)
    )


def weighted_sum(ours: Forest, theirs: Forest, weights: tuple[float, float]) -> Forest:
    """Return one forest with the trees of two. Each keeps its own inputs."""
    a, b = ours.inputs, theirs.inputs
    inputs = a._replace(
        first_knot=np.r_[a.first_knot, b.first_knot[1:] + len(a.knots)],
        knots=np.r_[a.knots, b.knots],
        knot_codes=np.r_[a.knot_codes, b.knot_codes],
        absent=np.r_[a.absent, b.absent[1:]],
    ).with_links(
        np.r_[a.slots, b.slots],
        np.r_[a.linked, b.linked + a.size],
        np.r_[a.factors, b.factors],
    )
    nodes = theirs.nodes.copy()
    nodes[:, :THRESHOLD] += np.uint16(2 * a.size) * (nodes[:, :THRESHOLD] > 0)
    trees = ours.trees(weights[0]) + theirs._replace(nodes=nodes).trees(weights[1])
    return Forest.of(inputs, trees, ours.values.shape[1])
