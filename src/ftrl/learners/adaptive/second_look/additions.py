"""What the second look adds to a model, and how far the model goes on trusting it.

A row's score is ``linear + trust * correction``, where

    correction = (scale - 1) * (linear - offset) + constant + trees + factors

Trees and factors stay as they were learned. The linear part goes on learning by its own loss, as
if they were not there, and ``trust`` follows the loss of the whole. So when the data moves on, or
the linear part has seen far more of it, the additions fade.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import row_loop
from ftrl.io.batches import Group
from ftrl.learners.adaptive.second_look.factors import Factors, factor_score, no_factors
from ftrl.learners.adaptive.second_look.mean_factors import added_factors, can_be_added
from ftrl.learners.adaptive.second_look.targets import derive
from ftrl.learners.adaptive.second_look.trees.forest import Forest, add_trees, moved, weighted_sum
from ftrl.learners.adaptive.second_look.trees.inputs import no_inputs
from ftrl.learners.base import Batch, checked
from ftrl.maths.scores import ScoreLoss

# The figures. CURVATURE is the evidence behind TRUST, and the two limits bound a usual label.
SCALE, TRUST, CURVATURE, KINK, LOWEST, HIGHEST, HELD_OUT = range(7)
# From HELD_OUT on: the rows that were held out, and their mean loss under a constant, under the
# linear part, and under the whole.
_HELD_OUT = "rows", "constant", "before", "after"
_FIGURES = HELD_OUT + len(_HELD_OUT)
MEMORY = 2000  # rows, over which trust is judged
MOST_MERGED_BYTES = 24_000_000
Room = tuple[tuple[Ints, Ints], Array]


class Additions(NamedTuple):
    figures: Array
    constant: Array  # by output. A class that came later has no additions
    forest: Forest
    factors: Factors

    @classmethod
    def none(cls, outputs: int = 0) -> "Additions":
        figures = np.r_[1.0, 1.0, np.zeros(_FIGURES - 2)]
        return cls(figures, np.zeros(outputs), Forest.of(no_inputs(), [], outputs), no_factors())

    @property
    def exist(self) -> bool:
        return len(self.constant) > 0

    @property
    def trust(self) -> float:
        return float(self.figures[TRUST])

    @property
    def linear_share(self) -> float:
        """The factor on the linear part's score."""
        return 1 + self.trust * (float(self.figures[SCALE]) - 1)

    def describe(self, groups: Sequence[Group]) -> dict[str, Any]:
        if not self.exist:
            return {}
        held_out = dict(zip(_HELD_OUT, self.figures[HELD_OUT:].tolist(), strict=True))
        return {
            "trees": len(self.forest.roots),
            "factors": [groups[group].column for group in self.factors.groups],
            "linear_share": self.linear_share,
            "trust": self.trust,
            "held_out": held_out | {"rows": int(held_out["rows"])},
        }

    def room(self, outputs: int) -> Room:
        return self.forest.room(), np.zeros((3, outputs))

    def by_slot(self, rows: Batch, outputs: int) -> tuple[Ints, Array]:
        """Do `State.added`."""
        common, by_input = self.forest.by_input(rows)
        slots = np.r_[-1, self.forest.inputs.examples, self.factors.examples]
        parts, known = np.zeros((rows.rows, len(slots), outputs)), len(self.constant)
        parts[:, 0, :known] = self.constant + common
        parts[:, 1 : 1 + by_input.shape[1], :known] = by_input
        if len(self.factors.groups):
            parts[:, -2:, 0] = self.factors.by_side(rows)
        parts *= self.trust
        return slots, parts

    def reordered(self, order: Ints) -> "Additions":
        """Return these additions with output k the one that was ``order[k]``."""
        if not self.exist:
            return self
        more = len(order) - len(self.constant)
        values = np.pad(self.forest.values, [(0, 0), (0, more)]).take(order, 1)
        constant = np.pad(self.constant, (0, more))[order]
        return self._replace(constant=constant, forest=self.forest._replace(values=values))

    def merged(self, other: "Additions", share: float, slots: Ints, groups: Ints) -> "Additions":
        """Return the mean of two models' corrections, of which ``other``'s has this share.

        ``slots`` and ``groups`` give its numbers here. There is room for a few forests, and for the
        factors of one pair. Past that, the correction with the larger share stands alone.
        """
        outputs = np.arange(max(len(self.constant), len(other.constant)))
        if not len(outputs):
            return self
        other = other._replace(
            forest=moved(other.forest, slots), factors=other.factors.moved(slots, groups)
        )
        zeros = Additions.none(len(outputs))
        ours, theirs = ((a if a.exist else zeros).reordered(outputs) for a in (self, other))
        larger = theirs if share > 0.5 else ours
        size = sum(a.forest.nodes.nbytes + a.forest.values.nbytes for a in (ours, theirs))
        is_large = size > MOST_MERGED_BYTES or ours.forest.inputs.size > 1 << 13
        if is_large or not can_be_added(ours.factors, theirs.factors):
            return larger
        weights = (1 - share) * ours.trust, share * theirs.trust
        figures = np.maximum(ours.figures, theirs.figures)
        figures[LOWEST] = min(ours.figures[LOWEST], theirs.figures[LOWEST])
        figures[SCALE] = (1 - share) * ours.linear_share + share * theirs.linear_share
        figures[TRUST], figures[HELD_OUT:] = 1.0, larger.figures[HELD_OUT:]
        constant = weights[0] * ours.constant + weights[1] * theirs.constant
        forest = weighted_sum(ours.forest, theirs.forest, weights)
        factors = added_factors(ours.factors, theirs.factors, weights)
        return Additions(figures, constant, forest, factors)

    def saved(self) -> dict[str, np.ndarray]:
        if not self.exist:
            return {}
        return (
            {"additions/figures": self.figures, "additions/constant": self.constant}
            | {f"trees/{name}": array for name, array in self.forest.saved().items()}
            | {f"factors/{name}": array for name, array in self.factors.saved().items()}
        )

    @classmethod
    def restored(
        cls, arrays: Mapping[str, np.ndarray], slots: int, groups: int, outputs: int
    ) -> "Additions":
        def under(folder: str) -> dict[str, np.ndarray]:
            return {n.removeprefix(folder): a for n, a in arrays.items() if n.startswith(folder)}

        if not (own := under("additions/")):
            return cls.none()
        forest = Forest.restored(under("trees/"), slots)
        constant = checked(own, "constant", forest.values.shape[1])
        if len(constant) > outputs:
            raise ValueError("its trees do not match its classes")
        factors = Factors.restored(under("factors/"), slots, groups)
        return cls(checked(own, "figures", _FIGURES), constant, forest, factors)


@row_loop
def correct(additions: Additions, loss: ScoreLoss, rows: Batch, room: Room, out: Array) -> None:
    """Correct the linear scores in ``out``. A row with a label then moves the trust."""
    figures, (tree_room, work), known = additions.figures, room, len(additions.constant)
    correction, slopes, curvatures = work[0], work[1], work[2]
    for r in range(len(out) if known else 0):
        row, scores = slice(rows.starts[r], rows.starts[r + 1]), out[r]
        for k in range(len(scores)):
            correction[k] = (figures[SCALE] - 1.0) * (scores[k] - rows.offsets[r])
            correction[k] += additions.constant[k] if k < known else 0.0
        add_trees(additions.forest, rows.slots[row], rows.values[row], tree_room, correction)
        correction[0] += factor_score(additions.factors, rows.slots[row], rows.groups[row])
        for k in range(len(scores)):
            scores[k] += figures[TRUST] * correction[k]
        if np.isnan(rows.labels[r]) or rows.weights[r] == 0:
            continue
        label = rows.labels[r]
        if figures[LOWEST] < figures[HIGHEST]:
            label = max(figures[LOWEST], min(figures[HIGHEST], label))
        derive(loss, figures[KINK], scores, label, slopes, curvatures)
        slope = curvature = 0.0
        for k in range(len(scores)):
            slope += slopes[k] * correction[k]
            curvature += curvatures[k] * correction[k] * correction[k]
        figures[CURVATURE] += curvature - figures[CURVATURE] / MEMORY
        trust = figures[TRUST] - slope / (figures[CURVATURE] + 1e-300)
        figures[TRUST] = max(0.0, min(1.0, trust))
