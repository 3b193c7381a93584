"""Low-rank factors for a pair of columns with many values, such as users and items.

Each value has an effect of its own and a few factors. A row's score gains the effects of its two
values and the dot product of their factors.

One number at a time plays the minimiser of its evidence plus its mechanism. Its partners' own
uncertainty counts as evidence for zero, and each factor's centre and strength are learned
(variational Bayes).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import inline, loop
from ftrl.learners.adaptive.second_look.targets import Targets
from ftrl.learners.base import Batch, checked, checked_numbers
from ftrl.maths.scores import LOGISTIC, POISSON

RANK = 10
WIDTH = RANK + 1  # a value's factors, and then its own effect
LEAST_ROWS = 2  # that a value needs, to have factors
MOST_VALUES = 20_000  # of each column
LEAST_GAIN = 3e-4  # of the loss, for a sweep to count
MOST_SWEEPS, PATIENCE, LAST_SWEEPS = 40, 4, 5
MOST_LOG_NOISE = 2.5  # in log-odds or log-rates. Rare events have more, but no larger effects
FIRST_STRENGTH, SETTLING = 10.0, 3  # strengths stay as they began for so many sweeps


class Factors(NamedTuple):
    groups: Ints  # the two that are paired, or none
    places: Ints  # by slot: its row of ``vectors``. Row 0 stands for every other value
    slots: Ints  # by row of ``vectors``, from 1: the first group's values, and then the second's
    vectors: Array  # (values + 1, WIDTH)

    @classmethod
    def of(cls, groups: Ints, slots: Ints, vectors: Array) -> "Factors":
        places = np.zeros(slots.max(initial=0) + 1, np.int32)
        places[slots] = np.arange(len(slots)) + 1
        return cls(groups, places, slots.astype(np.int64), vectors)

    @property
    def examples(self) -> Ints:
        """One slot of each of the groups."""
        return np.concatenate([self.slots[:1], self.slots[-1:]])

    def moved(self, slots: Ints, groups: Ints) -> "Factors":
        """Return factors for a model in which these slots and groups have other numbers."""
        return Factors.of(groups[self.groups], slots[self.slots], self.vectors)

    def saved(self) -> dict[str, np.ndarray]:
        return {"groups": self.groups, "slots": self.slots, "vectors": self.vectors}

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], slots: int, groups: int) -> "Factors":
        used = checked_numbers(arrays, "slots", slots, None)
        pair = checked_numbers(arrays, "groups", groups, 2 if len(used) else 0)
        return cls.of(pair, used, checked(arrays, "vectors", len(used) + 1, WIDTH))

    def pairs(self, rows: Batch) -> Ints:
        """Return the two rows of ``vectors`` that each row uses."""
        pairs = np.zeros((rows.rows, 2), np.int64)
        _find_pairs(self, rows, pairs)
        return pairs

    def parts(self, pairs: Ints) -> Array:
        """Return (2, rows, 1): the sum of each pair's own effects, and its interaction."""
        left, right = self.vectors[pairs.T]
        interaction = np.einsum("ij,ij->i", left[:, :RANK], right[:, :RANK])
        return np.stack([left[:, RANK] + right[:, RANK], interaction])[..., None]

    def by_side(self, rows: Batch) -> Array:
        """Return (rows, 2): each column's own effect, with half of the interaction."""
        pairs = self.pairs(rows)
        return np.asarray(self.vectors[pairs, RANK] + self.parts(pairs)[1] / 2)

    def scaled(self, effects: float, interaction: float) -> "Factors":
        """Return factors whose two `parts` are multiplied by these numbers."""
        return self._replace(vectors=self.vectors * np.r_[[interaction**0.5] * RANK, effects])


def no_factors() -> Factors:
    none = np.zeros(0, np.int64)
    return Factors.of(none, none, np.zeros((1, WIDTH)))


@inline
def _pair(factors: Factors, slots: Ints, groups: Ints) -> tuple[int, int]:
    left = right = 0
    for j in range(len(slots) if len(factors.groups) else 0):
        if slots[j] < len(factors.places):
            left = factors.places[slots[j]] if groups[j] == factors.groups[0] else left
            right = factors.places[slots[j]] if groups[j] == factors.groups[1] else right
    return left, right


@inline
def factor_score(factors: Factors, slots: Ints, groups: Ints) -> float:
    left, right = _pair(factors, slots, groups)
    score: float = factors.vectors[left, RANK] + factors.vectors[right, RANK]
    for f in range(RANK):
        score += factors.vectors[left, f] * factors.vectors[right, f]
    return score


@loop
def _find_pairs(factors: Factors, rows: Batch, pairs: Ints) -> None:
    for r in range(len(pairs)):
        row = slice(rows.starts[r], rows.starts[r + 1])
        pairs[r, 0], pairs[r, 1] = _pair(factors, rows.slots[row], rows.groups[row])


@loop
def _solve(sides: Ints, belief: Array, prior: Array, rows: Array, sums: Array) -> None:
    """Move one factor of the values in ``sides[0]``, whose partners are in ``sides[1]``.

    ``belief`` has each value's mean and variance, and ``prior`` the centre and the strength.
    ``rows`` has their curvatures and their slopes, which follow the move.
    """
    own, partners, means, variances = sides[0], sides[1], belief[0], belief[1]
    for r in range(len(own)):
        i, x, h = own[r], means[partners[r]], rows[0, r]
        sums[i, 0] += (rows[1, r] - h * x * means[i]) * x
        sums[i, 1] += h * (x * x + variances[partners[r]])
    for i in range(len(sums)):
        if sums[i, 1] > 0:
            variances[i] = 1.0 / (prior[1] + sums[i, 1])
            mean = (prior[0] * prior[1] - sums[i, 0]) * variances[i]
            sums[i, 0], means[i] = mean - means[i], mean
    for r in range(len(own)):
        rows[1, r] += rows[0, r] * means[partners[r]] * sums[own[r], 0]


@loop
def _learn_prior(belief: Array, start: int, stop: int, prior: Array) -> None:
    """Set a factor's centre and strength to those of one side's values."""
    centre = spread = 0.0
    for i in range(start, stop):
        centre += belief[0, i] / (stop - start)
    for i in range(start, stop):
        spread += (belief[0, i] - centre) ** 2 + belief[1, i]
    prior[0], prior[1] = centre, 1 / (spread / (stop - start) + 1e-6)


@loop
def _add_products(sides: Ints, means: Array, unit: float, scores: Array) -> None:
    for r in range(len(scores)):
        scores[r, 0] += unit * means[sides[0, r]] * means[sides[1, r]]


class FactorFit:
    """Learns a model of the two columns alone, in units of the labels' noise.

    Each side's rarer values share one more value. A side's own effect is one more factor, whose
    partner is fixed at 1.
    """

    def __init__(self, layout: Factors, left: int, rows: Batch, constant: Array) -> None:
        """``layout`` has the values, of which the first ``left`` are those of its first group."""
        values = len(layout.slots) + 2
        self._layout, self._start = layout, rows.offsets[:, None] + constant
        self._ranges = slice(0, left + 1), slice(left + 1, values)
        sides = layout.pairs(rows).T
        sides[1, sides[1] == 0] = values - 1
        self._sides = sides.astype(np.uint32, order="C")
        self._beliefs = np.zeros((RANK + 2, 2, values))
        self._beliefs[:RANK, 0] = np.random.default_rng(0).normal(0, 0.1, (RANK, values))
        self._beliefs[RANK, 0, self._ranges[1]] = self._beliefs[RANK + 1, 0, self._ranges[0]] = 1.0
        self._priors = np.tile([0.0, FIRST_STRENGTH], (RANK + 2, 2, 1))
        self._scores, self._sweeps = self._start.copy(), 0
        self._unit = self._held_noise = 0.0

    @property
    def factors(self) -> Factors:
        """The fit so far, with factors centred on zero, so that they hold only the interaction."""
        means = self._beliefs[:, 0].T
        centres = [means[side].mean(axis=0) for side in self._sides]
        vectors = np.zeros((len(means), WIDTH))
        for own, centre, other in zip(self._ranges, centres, centres[::-1], strict=True):
            vectors[own, :RANK] = (means[own] - centre)[:, :RANK] * self._unit**0.5
            vectors[own, RANK] = (means[own] - centre / 2) @ other * self._unit
        vectors[0] = 0.0
        return self._layout._replace(vectors=vectors[:-1])

    def sweep(self, targets: Targets) -> None:
        """Go once over the factors, with the first rows."""
        slopes, curvatures = (a[:, 0] for a in targets.derivatives(self._scores[: len(targets)]))
        noise = targets.dispersion(slopes, curvatures)
        most = MOST_LOG_NOISE if targets.kind[0] in (LOGISTIC, POISSON) else np.inf
        self._unit = self._unit or min((noise / (curvatures.mean() + 1e-300)) ** 0.5, most)
        noise = max(noise, (noise * self._held_noise) ** 0.5)
        rows = np.stack([curvatures * self._unit, slopes]) * (self._unit / noise)
        sides = self._sides[:, : len(targets)]
        both = sides.copy(), sides[::-1].copy()
        self._scores[:], self._sweeps = self._start, self._sweeps + 1
        for f, belief in reversed(list(enumerate(self._beliefs))):
            for side in (0, 1) if f < RANK else (f - RANK,):
                prior = self._priors[f, side]
                _solve(both[side], belief, prior, rows, np.zeros((belief.shape[1], 2)))
                if self._sweeps > SETTLING:
                    _learn_prior(belief, self._ranges[side].start, self._ranges[side].stop, prior)
            _add_products(self._sides, belief[0], self._unit, self._scores)

    def search(self, targets: Targets, held: int) -> Array:
        """Sweep while an interaction helps on the last ``held`` rows. Return their `parts`."""
        pairs = self._sides[:, -held:].T % (len(self._layout.slots) + 1)
        fitted, tested, best, idle = targets[:-held], targets[-held:], np.inf, 0
        while idle < PATIENCE and self._sweeps < MOST_SWEEPS:
            self.sweep(fitted)
            scores = self._scores[-held:]
            self._held_noise = tested.dispersion(*(a[:, 0] for a in tested.derivatives(scores)))
            loss = tested.loss(scores)
            best, idle = (loss, 0) if loss < best * (1 - LEAST_GAIN) else (best, idle + 1)
            if self._sweeps == SETTLING + PATIENCE:
                without = tested.loss(scores - self.factors.parts(pairs)[1])
                idle += PATIENCE * (without < loss * (1 + LEAST_GAIN))
        return self.factors.parts(pairs)
