"""The second look: learn trees and factors, and keep what helps on rows that they have not seen.

The last tenth of the rows is held out. The linear part scored each of those before it learned it,
so all three can be compared there, and mixed in the shares that do best.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.io.batches import Group
from ftrl.learners.adaptive.second_look import factors as factoring
from ftrl.learners.adaptive.second_look.additions import MEMORY, Additions
from ftrl.learners.adaptive.second_look.factors import FactorFit, Factors, no_factors
from ftrl.learners.adaptive.second_look.targets import Targets
from ftrl.learners.adaptive.second_look.trees import boosting
from ftrl.learners.adaptive.second_look.trees.forest import Forest
from ftrl.learners.adaptive.second_look.trees.inputs import census, choose_inputs
from ftrl.learners.adaptive.second_look.window import Window
from ftrl.learners.base import Batch
from ftrl.maths.scores import HUBER, ScoreLoss

LEAST_ROWS = 200
TRIAL_ROWS = 20_000  # of a large source, this many rows show first whether more are worth the time
LEAST_GAIN = 0.001  # of the loss
LEAST_EVIDENCE = 0.5  # nats
MANY_VALUES = 100  # in each of two columns, for factors to be tried
# The parts of a score. The first three are rivals, whose shares add up to about 1.
LINEAR, TREES, EFFECTS, INTERACTION = range(4)
HeldOut = tuple[Batch, Array, Array]  # rows not yet learned, their linear scores, and the mix's


@dataclass(frozen=True)
class FirstLook:
    """What the second look needs of the linear part."""

    loss: ScoreLoss
    kink: float
    label_range: tuple[float, float]  # labels outside it are wild
    outputs: int
    groups: Sequence[Group]
    helps: Array  # by group
    pair: tuple[str, ...] = ()  # the columns that the user wants factors for


def _mix(tested: Targets, parts: Array, rest: Array, evidence: float) -> tuple[Array, float]:
    """Return the shares of ``parts`` that score best, and their loss. Unused parts are zeros.

    On few rows the shares stay near an even mix.
    """
    used, axes = np.array([True, *(part.any() for part in parts[1:])]), np.eye(len(parts))
    are_rivals = used & (np.arange(len(parts)) < INTERACTION)
    shares = start = np.where(are_rivals, 1 / are_rivals.sum(), 1.0 * used)
    swaps = [a - b for a, b in combinations(axes[are_rivals], 2)]
    moves = np.array([*swaps, start * are_rivals, *axes[used & ~are_rivals]])

    def cost(shares: Array) -> tuple[float, float]:
        loss = tested.loss(rest + np.tensordot(shares, parts, 1))
        prior = 10 * (shares[are_rivals].sum() - 1) ** 2 + ((shares - start) ** 2).sum() / 2
        return evidence * math.log(loss + 1e-300) + prior, loss

    best = cost(shares)
    for step in 0.5 ** np.arange(2, 8):
        for _ in range(4):
            tries = np.maximum(shares + step * np.r_[moves, -moves], 0.0)
            found, which = min((cost(each), i) for i, each in enumerate(tries))
            if found >= best:
                break
            best, shares = found, tries[which]
    return shares, best[1]


def _shares(tested: Targets, parts: Array, rest: Array, must_pair: bool) -> Array:
    """Admit the trees and then the factors, each if it clearly lowers the loss."""
    shares, losses = np.eye(len(parts))[LINEAR], tested.losses(rest + parts[LINEAR])
    best = losses.sum() + 1e-300
    # Rare events and heavy tails put most of the loss in a few rows, which then show less.
    evidence = 1.5 / max(np.square(losses / best).sum(), 1 / len(losses))
    for new in [TREES], [EFFECTS, INTERACTION]:
        if parts[new].any():
            admitted = (shares > 0) | np.isin(np.arange(len(parts)), [LINEAR, *new])
            mixed, loss = _mix(tested, parts * admitted[:, None, None], rest, evidence)
            helps = 1 - loss / best > max(LEAST_GAIN, LEAST_EVIDENCE / evidence)
            if helps or (must_pair and INTERACTION in new):
                best, shares = loss + 1e-300, mixed
    return np.asarray(shares)


def _factor_fit(first: FirstLook, rows: Batch, constant: Array) -> FactorFit | None:
    """Prepare factors for the two most helpful columns that have many values which recur."""
    found = census(rows, len(first.groups), factoring.LEAST_ROWS)
    values, covered = (
        np.bincount(found.owners, weights, len(first.groups)) for weights in (None, found.counts)
    )
    usable = found.single & (values > 0) & np.array([not g.crossed for g in first.groups])
    large = usable & (values >= MANY_VALUES) & (2 * covered > rows.rows)
    pair = np.flatnonzero(large)[np.argsort(-first.helps[large], kind="stable")][:2].tolist()
    if first.pair:
        named = (usable & np.equal([g.column for g in first.groups], name) for name in first.pair)
        pair = [int((values * own).argmax()) for own in named if own.any()]
        if len(set(pair)) < 2:
            raise FtrlError(
                f"factors need two columns whose values recur, and {' and '.join(first.pair)} are "
                "not such columns. Name ids with --categorical, or leave out --factors"
            )
    if first.outputs > 1 or len(pair) < 2:
        return None
    frequent = np.argsort(-found.counts, kind="stable")
    left, right = (
        found.slots[frequent[found.owners[frequent] == group][: factoring.MOST_VALUES]]
        for group in pair
    )
    layout = Factors.of(np.array(pair), np.r_[left, right], np.zeros((0, 0)))
    return FactorFit(layout, len(left), rows, constant)


def targets_of(first: FirstLook, rows: Batch) -> Targets:
    labels, weights = np.clip(rows.labels, *first.label_range), rows.weights / rows.weights.mean()
    is_open = first.loss == (HUBER, 0)  # its threshold is the one that the linear part found
    loss = (HUBER, first.kink) if is_open else first.loss
    return Targets(loss, first.kink, first.outputs, labels, weights, rows.offsets)


def _additions(first: FirstLook, rows: Batch, linear: Array) -> tuple[Additions, HeldOut | None]:
    """``linear`` has the progressive scores of the last rows."""
    held, targets = max(rows.rows // 10, min(rows.rows // 5, 400)), targets_of(first, rows)
    fitted, tested = targets[:-held], targets[-held:]
    constant, parts = fitted.best_constant(), np.zeros((INTERACTION + 1, held, first.outputs))
    rest = tested.offsets[:, None] + constant
    parts[LINEAR] = linear[-held:] - rest

    slopes, _ = fitted.derivatives(fitted.offsets[:, None] + constant)
    inputs, pairable = choose_inputs(rows.part(0, len(fitted)), first.groups, slopes)
    codes, shapes = inputs.codes(rows), list[Ints]()
    if inputs.size:
        shapes, parts[TREES] = boosting.search(codes, pairable, targets, held)
    if factor_fit := _factor_fit(first, rows, constant):
        parts[EFFECTS:] = factor_fit.search(targets, held)
    shares = _shares(tested, parts, rest, bool(first.pair))
    if not shares[TREES:].any():
        return Additions.none(), None

    trees, _ = boosting.fit(shapes if shares[TREES] else [], codes, targets)
    forest, factors = Forest.of(inputs, trees, first.outputs), no_factors()
    if factor_fit and shares[EFFECTS:].any():
        for _ in range(factoring.LAST_SWEEPS):
            factor_fit.sweep(targets)
        factors = factor_fit.factors.scaled(*shares[EFFECTS:])
    scores = rest + np.tensordot(shares, parts, 1)
    curvature = (tested.derivatives(scores)[1] * (scores - linear[-held:]) ** 2).sum() / held
    figures = shares[LINEAR], 1.0, MEMORY * curvature, first.kink, *np.nan_to_num(first.label_range)
    losses = [tested.loss(each) / tested.weights.sum() for each in (rest, linear[-held:], scores)]
    shift = shares[TREES] * (targets.best_constant() - constant)  # as the trees learned all rows
    forest = forest._replace(unit=forest.unit * shares[TREES])
    constant = (1 - shares[LINEAR]) * constant + shift
    added = Additions(np.array([*figures, held, *losses]), constant, forest, factors)
    return added, (rows.part(len(fitted), rows.rows), linear[-held:], scores)


def second_look(first: FirstLook, window: Window) -> tuple[Additions, HeldOut | None]:
    """Return what is worth adding to the linear part and, if anything is, its test."""
    count, linear = window.fitting(first.outputs), window.scores(first.outputs)
    if count < LEAST_ROWS:
        return Additions.none(), None
    is_large = TRIAL_ROWS < count < window.rows and not first.pair
    if is_large and not _additions(first, window.last_rows(TRIAL_ROWS), linear)[0].exist:
        return Additions.none(), None
    return _additions(first, window.last_rows(count), linear)
