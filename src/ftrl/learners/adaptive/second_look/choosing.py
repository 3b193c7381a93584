"""The second look: learn trees and factors, and keep what helps on rows that they have not seen.

The last tenth of the rows is held out. The linear part scored each of those before it learned it,
so all three can be compared there, and mixed in the shares that do best.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.io.batches import Group
from ftrl.learners.adaptive.second_look import factors as factoring
from ftrl.learners.adaptive.second_look.additions import MEMORY, Additions
from ftrl.learners.adaptive.second_look.copies import are_copies
from ftrl.learners.adaptive.second_look.factors import FactorFit, Factors, no_factors
from ftrl.learners.adaptive.second_look.mixing import (
    EFFECTS,
    INTERACTION,
    LEAST_EVIDENCE,
    LINEAR,
    TREES,
    adds_to,
    best_shares,
)
from ftrl.learners.adaptive.second_look.targets import Targets
from ftrl.learners.adaptive.second_look.trees import boosting
from ftrl.learners.adaptive.second_look.trees.forest import Forest
from ftrl.learners.adaptive.second_look.trees.inputs import Inputs, census, choose_inputs, no_inputs
from ftrl.learners.adaptive.second_look.window import Window
from ftrl.learners.base import Batch
from ftrl.maths.scores import HUBER, ScoreLoss

LEAST_ROWS = 200
MANY_VALUES = 100  # in each of two columns, for factors to be tried
# Trees cost far more than the linear part, so on many rows they must soon show that they add to it.
JUDGED_ROWS, JUDGED_TREES = 3_000, (16, 32, 64, 128)
# A source that is larger than the window first gets a trial: a few trees, on a few of its rows.
TRIAL_ROWS, TRIAL_EVIDENCE = 30_000, 3.0
# Past so many rows, factors need a window with this share of the source's rows, and two columns
# with this share of all that the linear part has found.
MANY_ROWS, LEAST_SHARE = 100_000, 1 / 5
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

    @property
    def columns(self) -> Ints:
        """A number for each group's column."""
        return np.unique([group.column for group in self.groups], return_inverse=True)[1]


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


def _two_columns_lead(first: FirstLook) -> bool:
    helps = np.sort(np.bincount(first.columns, np.maximum(first.helps, 0.0)))
    return bool(helps[-2:].sum() >= LEAST_SHARE * helps.sum())


def targets_of(first: FirstLook, rows: Batch) -> Targets:
    labels, weights = np.clip(rows.labels, *first.label_range), rows.weights / rows.weights.mean()
    weights[labels != rows.labels] *= 1e-6  # a wild label says nothing
    is_open = first.loss == (HUBER, 0)  # its threshold is the one that the linear part found
    loss = (HUBER, first.kink) if is_open else first.loss
    return Targets(loss, first.kink, first.outputs, labels, weights, rows.offsets)


class _Trees(NamedTuple):
    inputs: Inputs
    codes: Ints
    shapes: list[boosting.Shape]
    tested: Array | float  # their sum on the rows that were held out


_NO_TREES = _Trees(no_inputs(), np.zeros((0, 1), np.uint16), [], 0.0)


def _search(
    first: FirstLook, rows: Batch, held: int, goes_on: Callable[[int, Array], bool]
) -> _Trees:
    targets = targets_of(first, rows)
    fitted = targets[:-held]
    slopes, _ = fitted.derivatives(fitted.offsets[:, None] + fitted.best_constant())
    inputs, pairable = choose_inputs(rows.part(0, len(fitted)), first.groups, slopes)
    if not inputs.size:
        return _NO_TREES
    codes = inputs.codes(rows)
    return _Trees(inputs, codes, *boosting.search(codes, pairable, targets, held, goes_on))


def _passes_trial(first: FirstLook, rows: Batch, linear: Array) -> bool:
    """Return whether a few trees add to the ``linear`` scores of the last rows."""
    trees = _search(first, rows, len(linear), lambda count, _: count < JUDGED_TREES[0])
    tested = targets_of(first, rows)[-len(linear) :]
    return bool(trees.shapes) and adds_to(tested, linear, np.asarray(trees.tested), TRIAL_EVIDENCE)


def _held_out(rows: int) -> int:
    return max(rows // 10, min(rows // 5, 400))


def _additions(
    first: FirstLook, rows: Batch, linear: Array, with_trees: bool, with_factors: bool
) -> tuple[Additions, HeldOut | None]:
    """``linear`` has the progressive scores of the last rows."""
    held, targets = _held_out(rows.rows), targets_of(first, rows)
    fitted, tested, linear = targets[:-held], targets[-held:], linear[-held:]
    constant, parts = fitted.best_constant(), np.zeros((INTERACTION + 1, held, first.outputs))
    rest = tested.offsets[:, None] + constant
    parts[LINEAR] = linear - rest

    def goes_on(count: int, part: Array) -> bool:
        is_judged = held >= JUDGED_ROWS and count in JUDGED_TREES
        return not is_judged or adds_to(tested, linear, part, LEAST_EVIDENCE)

    inputs, codes, shapes, parts[TREES] = (
        _search(first, rows, held, goes_on) if with_trees else _NO_TREES
    )
    if factor_fit := _factor_fit(first, rows, constant) if with_factors else None:
        parts[EFFECTS:] = factor_fit.search(targets, held)
    shares = best_shares(tested, parts, rest, bool(first.pair))
    if not shares[TREES:].any():
        return Additions.none(), None

    trees, _ = boosting.fit(shapes if shares[TREES] else [], codes, targets)
    forest, factors = Forest.of(inputs, trees, first.outputs), no_factors()
    if factor_fit and shares[EFFECTS:].any():
        for _ in range(factoring.LAST_SWEEPS):
            factor_fit.sweep(targets)
        factors = factor_fit.factors.scaled(*shares[EFFECTS:])
    scores = rest + np.tensordot(shares, parts, 1)
    scores += (bias := tested.shortfall(scores))
    curvature = (tested.derivatives(scores)[1] * (scores - linear) ** 2).sum() / held
    figures = shares[LINEAR], 1.0, MEMORY * curvature, first.kink, *np.nan_to_num(first.label_range)
    plain = replace(tested, kink=0.0)  # so that a Poisson loss is the one that users see
    losses = [plain.loss(each) / tested.weights.sum() for each in (rest, linear, scores)]
    shift = shares[TREES] * (targets.best_constant() - constant)  # as the trees learned all rows
    forest = forest._replace(unit=forest.unit * shares[TREES])
    constant = (1 - shares[LINEAR]) * constant + shift + bias
    added = Additions(np.array([*figures, held, *losses]), constant, forest, factors)
    return added, (rows.part(len(fitted), rows.rows), linear, scores)


def second_look(first: FirstLook, window: Window) -> tuple[Additions, HeldOut | None]:
    """Return what is worth adding to the linear part and, if anything is, its test."""
    count, linear = window.fitting(first.outputs), window.scores(first.outputs)
    if count < LEAST_ROWS:
        return Additions.none(), None
    with_trees, with_factors = True, bool(first.pair) or count < MANY_ROWS
    with_factors |= count >= LEAST_SHARE * window.rows and _two_columns_lead(first)
    if TRIAL_ROWS < count < window.rows:
        held = min(TRIAL_ROWS // 3, count // 10)
        with_trees = _passes_trial(first, window.last_rows(TRIAL_ROWS), linear[-held:])
    if not (with_trees or with_factors):
        return Additions.none(), None
    rows = window.last_rows(count)
    if not first.pair and are_copies(rows, _held_out(count), first.columns):
        return Additions.none(), None
    return _additions(first, rows, linear, with_trees, with_factors)
