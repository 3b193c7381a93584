"""The arrays that the adaptive learner's loop works on, and what can be read from them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import (
    Array,
    Ints,
    aligned_zeros,
    grown,
    room_for,
    with_first_axis_last,
    with_outputs,
    with_spare_outputs,
)
from ftrl._native.simd import padded
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive import tuning
from ftrl.learners.adaptive.loop import LIVE_ROWS, run
from ftrl.learners.base import Batch, Loss, checked

FIRST_EPOCH = 16  # rows
DRIFT_ROWS = 1000  # drift is reported over this many uses of a weight


class Prior(NamedTuple):
    """Where a group's mechanism starts."""

    strength: float
    drift: float = 6e-5  # for a live learner
    follows: float = 0.0  # for any other: its share of the level's drift
    least: float = 0.05
    live_factor: float = 1.0  # on the strength, for a live learner


class Driver:
    """Runs the loop. A backward sweep is a driver that also takes notes."""

    def run(self, *arguments: Any) -> None:
        run(*arguments)

    def again(self) -> None:
        """Be told that the rows of the first run are about to be learned once more."""

    def edited(self, change: np.ndarray) -> None:
        """Note an edit of the evidence between rows.

        It is given as flags of the slots that stay, as a factor, or as moves.
        """


class Engine:
    """Evidence by slot and mechanism by group; see `ftrl.learners.adaptive.layout`."""

    def __init__(self, loss: Loss, ahead: float, sparsity: float) -> None:
        self.loss = (loss.code[0], 0.0) if loss.open_shape else loss.code
        self.ahead, self.sparsity = ahead, sparsity
        self.driver = Driver()
        self.slots = 0  # in use
        self.features: Array = np.zeros((0, 1, at.FEATURE_WIDTH))
        self.groups: Array = np.zeros((0, at.GROUP_WIDTH))
        self.tallies: Array = np.zeros((0, 1, at.TALLY_WIDTH))  # it may have spare outputs
        self.totals: Array = np.zeros((1, at.TOTAL_WIDTH))
        self.shared: Array = np.zeros(at.SHARED_WIDTH)
        self.shared[[at.COMMON, at.CONFIDENCE, at.UNIT, at.GAIN]] = 1.0
        self.shared[at.COMMON_SQUARES] = tuning.FIRST_SQUARES
        self.shared[at.EPOCH_END] = FIRST_EPOCH

    @property
    def live(self) -> bool:
        return self.ahead <= LIVE_ROWS

    @property
    def rows(self) -> int:
        """How many rows have been learned."""
        return int(self.shared[at.ROWS])

    def label_range(self) -> tuple[float, float]:
        """Return the range of the labels that were not wild. One outside it counts as its edge."""
        if not self.shared[at.TAMES]:
            return -math.inf, math.inf
        return float(self.shared[at.LABEL_LOW]), float(self.shared[at.LABEL_HIGH])

    def make_room(self, slots: int, outputs: int) -> None:
        if (more := outputs - len(self.totals)) > 0:
            self.features = with_outputs(self.features, self.slots, outputs)
            self.totals = np.pad(self.totals, [(0, more), (0, 0)])
        if outputs > self.tallies.shape[1]:
            more = room_for(outputs, self.slots > 0) - self.tallies.shape[1]
            self.tallies = np.pad(self.tallies, [(0, 0), (0, more), (0, 0)])
        self.features = grown(self.features, slots)
        self.slots = max(self.slots, slots)

    def add_groups(self, priors: list[Prior], first: int) -> None:
        """Insert groups before the one that is now ``first``."""
        places = np.full(len(priors), first)
        self.groups, self.tallies = (
            np.insert(a, places, 0, 0) for a in (self.groups, self.tallies)
        )
        self.restart_groups(first + np.arange(len(priors)), priors)

    def keep_groups(self, count: int) -> None:
        self.groups, self.tallies = self.groups[:count], self.tallies[:count]

    def restart_groups(self, numbers: Ints, priors: list[Prior]) -> None:
        strength, drift, follows, least, live_factor = np.array(priors, float).reshape(-1, 5).T
        groups = np.zeros((len(priors), at.GROUP_WIDTH))
        groups[:, at.STRENGTH] = strength * live_factor if self.live else strength
        groups[:, at.DRIFT] = drift * self.live
        groups[:, at.FOLLOWS], groups[:, at.LEAST] = follows, least
        groups[:, at.STRENGTH_SQUARES] = tuning.FIRST_SQUARES
        groups[:, at.DRIFT_SQUARES] = tuning.FIRST_DRIFT_SQUARES
        self.groups[numbers], self.tallies[numbers] = groups, 0.0

    def repeat(self, times: int, rows: int) -> None:
        """Scale the evidence down before rows are learned again, so that each counts once."""
        if times:
            first_time = max(self.rows - (times - 1) * rows, rows, 1)
            kept = self.features[: self.slots, :, : None if self.live else at.STALE_Z]
            kept *= (share := 1 - rows / first_time / (times + 1))
            self.driver.edited(np.array([share]))
        elif self.shared[at.REPEATS]:
            self.shared[at.EPOCH_END] = self.rows
        self.shared[at.REPEATS] = times

    def arguments(self, batch: Batch, out: Array, longest: int) -> tuple[Any, ...]:
        """Return the arguments of `ftrl.learners.adaptive.loop.run`."""
        self.groups, groups = with_first_axis_last(self.groups)
        self.tallies, tallies = with_first_axis_last(self.tallies)
        features = with_spare_outputs(self.features[: self.slots])
        state = features, groups, tallies, self.totals, self.shared
        scratch = aligned_zeros(
            len(self.totals), at.SCRATCH_WIDTH, padded(max(longest, at.SUMS_WIDTH))
        )
        return state, self.loss, self.ahead, self.sparsity, tuple(batch), scratch, out

    def precisions(self, owners: Ints, slots: slice | None = None) -> Array:
        """Return ``strength + H`` for some slots, or the first, whose groups are ``owners``."""
        strengths = self.groups[owners, at.STRENGTH] * self.shared[at.COMMON]
        return np.asarray(strengths[:, None] + self.features[slots or slice(len(owners)), :, at.H])

    def shift_weights(self, owners: Ints, change: Array) -> None:
        """Add to the weights of the first slots, in the snapshot too."""
        features, precisions = self.features[: len(owners)], self.precisions(owners)
        features[..., at.Z] -= change * precisions
        if not self.live:
            stale = precisions - features[..., at.H] + features[..., at.STALE_H]
            features[..., at.STALE_Z] -= change * stale

    def decisions(self, owners: Ints, slots: slice | None = None) -> Array:
        """Return the (slots, outputs) minimisers of evidence plus mechanism."""
        z = self.features[slots or slice(len(owners)), :, at.Z]
        threshold, precisions = self.sparsity * self.shared[at.UNIT], self.precisions(owners, slots)
        if threshold == 0:
            return np.asarray((0.0 - z) / precisions)
        limit = threshold * np.sqrt(precisions)
        return np.asarray((np.clip(z, -limit, limit) - z) / precisions)

    def weights(self, owners: Ints, intercept: bool) -> Array:
        """Return the weights that give the score, with the confidence and the label's origin."""
        confidence = self.shared[at.CONFIDENCE]
        weights: Array = confidence * self.decisions(owners)
        if intercept:
            weights[0] += (
                confidence * self.shared[at.ORIGIN] + (1 - confidence) * self.shared[at.PIVOT]
            )
        return weights

    def figures(self) -> dict[str, Array]:
        """Return each group's strength, drift and help, as the manual defines them."""
        groups, shared = self.groups, self.shared
        variance = groups[:, at.DRIFT]
        if not self.live:
            variance = np.maximum(groups[:, at.MOVEMENT], 0.0) / max(shared[at.AGE], 1.0)
        return {
            "strength": groups[:, at.STRENGTH] * shared[at.COMMON],
            "drift": shared[at.UNIT] * np.sqrt(DRIFT_ROWS * variance),
            "help": groups[:, at.HELP] / max(shared[at.RECENT_STEPS], 1.0),
        }

    def merge(self, other: "Engine", slots: Ints, groups: Ints) -> None:
        """Add another engine's evidence, and average the mechanisms by their rows."""
        if not other.rows:
            return
        share, outputs = other.rows / (self.rows + other.rows), len(other.totals)
        ours, theirs = self.shared.copy(), other.shared
        origin = ours[at.ORIGIN] if self.rows else theirs[at.ORIGIN]
        evidence = other.features[: len(slots)].copy()
        evidence[:1, :, at.Z] -= (theirs[at.ORIGIN] - origin) * evidence[:1, :, at.H]
        np.add.at(self.features[:, :outputs], slots, evidence)
        if not self.live:  # a snapshot; if an epoch has just begun, the other slots have theirs
            changed = slots if ours[at.EPOCH_START] == self.rows else slice(self.slots)
            self.features[changed, :, at.STALE_Z :] = self.features[changed, :, : at.STALE_Z]

        here, there = self.groups[groups], other.groups[: len(groups)]
        shares = np.where(here[:, at.DUE] == 0, 1.0, share * (there[:, at.DUE] > 0))
        merged = here + shares[:, None] * (there - here)
        merged[:, at.STRENGTH] = (
            here[:, at.STRENGTH] ** (1 - shares) * there[:, at.STRENGTH] ** shares
        )
        self.groups[groups] = merged
        self.tallies[groups, :outputs] += share * (
            other.tallies[: len(groups), :outputs] - self.tallies[groups, :outputs]
        )
        self.totals[:outputs] += share * (other.totals - self.totals[:outputs])
        self.shared += share * (theirs - ours)
        rows = ours[at.ROWS] + theirs[at.ROWS]
        self.shared[at.ORIGIN], self.shared[at.ROWS] = origin, rows
        if ours[at.ROWS]:
            self.shared[at.LABEL_LOW] = min(ours[at.LABEL_LOW], theirs[at.LABEL_LOW])
            self.shared[at.LABEL_HIGH] = max(ours[at.LABEL_HIGH], theirs[at.LABEL_HIGH])
        self.shared[at.LABEL_SQUARES] = ours[at.LABEL_SQUARES] + theirs[at.LABEL_SQUARES]
        self.shared[at.FLOOR] = min(ours[at.FLOOR], theirs[at.FLOOR])
        self.shared[at.EPOCH_START], self.shared[at.EPOCH_END] = rows, rows + 1
        self.tallies[..., at.MARK] = self.totals[:, : at.CURVATURE] = 0.0

    def saved(self, slots: int) -> dict[str, Array]:
        tallies = self.tallies[:, : len(self.totals)]
        kept = {"features": self.features[:slots], "groups": self.groups, "tallies": tallies}
        return kept | {"totals": self.totals, "shared": self.shared}

    def restore(self, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> None:
        self.features, self.slots = (
            checked(arrays, "features", slots, None, at.FEATURE_WIDTH),
            slots,
        )
        outputs = self.features.shape[1]
        self.groups = checked(arrays, "groups", groups, at.GROUP_WIDTH)
        self.tallies = checked(arrays, "tallies", groups, outputs, at.TALLY_WIDTH)
        self.totals = checked(arrays, "totals", outputs, at.TOTAL_WIDTH)
        self.shared = checked(arrays, "shared", at.SHARED_WIDTH)
