"""Choosing crosses: try many at once, and keep those that help.

Each cross is a group with its own strength, so a useless one is soon silent. Each time the rows
double, the least helpful give way to untried ones. In a long run a cross must pay for its time, and
once none does, there are no more reviews.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints, with_spare_outputs
from ftrl._native.compile import loop
from ftrl.io.batches import Group
from ftrl.learners.adaptive import binning
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive.amounts import MODE
from ftrl.learners.adaptive.crosses.candidates import candidates, cost
from ftrl.learners.adaptive.crosses.pairs import (
    DISTINCT,
    LEFT,
    MOST_IN_A_GROUP,
    STOCK,
    USES,
    parents,
)
from ftrl.learners.adaptive.crosses.store import NEVER, Crosses
from ftrl.learners.adaptive.engine import Engine, Prior
from ftrl.learners.adaptive.scaling import Scaler
from ftrl.learners.base import cap_for

FIRST_REVIEW, SECOND_REVIEW = 64, 2048  # rows; after that, a review comes each time they double
MOST_FEATURES = 2_000_000
IN_A_ROW = 128  # crossed features
SMALL_MODEL, LEAST_FEATURES = 120_000, 20_000  # features in all, and crossed ones
FIRST_STRENGTH = 100.0
# From so many rows on, a cross must save this much loss for each feature that it adds to a row, or
# have been tuned to this weak a strength. Crosses of columns that do not interact reach neither.
JUDGED_ROWS, LEAST_HELP, MOST_STRENGTH = 32_768, 2e-4, 60.0


class Budget(NamedTuple):
    """What the crosses may cost, from a review on."""

    in_a_row: int  # crossed features
    in_all: int
    shares: int  # one cross may have so many times its even share of those
    is_strict: bool  # whether each must pay for its time


def budget(rows: int, outputs: int, features: int) -> Budget:
    """``features`` counts those that are not crossed."""
    in_all = min(MOST_FEATURES, max(LEAST_FEATURES, SMALL_MODEL - (outputs + 1) * features) + rows)
    return Budget(IN_A_ROW, in_all // outputs, 4, rows >= JUDGED_ROWS)


def first_edition_budget(rows: int, outputs: int, _: int) -> Budget:
    in_a_row = max(64, min(1024, (1 << 24) // rows))
    return Budget(in_a_row, cap_for(MOST_FEATURES, outputs), 1, False)


def next_review(rows: int) -> int:
    return FIRST_REVIEW if rows < FIRST_REVIEW else max(SECOND_REVIEW, 1 << rows.bit_length())


@loop
def _take_out_means(
    evidence: tuple[Array, int], members: Ints, parents: Ints, rests: Array, by_slot: Any
) -> None:
    """Move the mean weight of each parent's crossed features from ``rests`` to its effect.

    ``evidence`` has the features, and the first crossed one. The sums and totals are left as zeros.
    """
    (features, first), (sums, totals, effects) = evidence, by_slot
    for k in range(rests.shape[1]):
        for i, slot in enumerate(parents):
            own = features[first + members[i], k, at.H]
            sums[slot, k] += rests[members[i], k] * own
            totals[slot, k] += own
        for i, slot in enumerate(parents):
            if totals[slot, k] != 0:  # its first feature: the sum becomes a mean
                sums[slot, k] /= max(totals[slot, k], features[slot, k, at.H]) + 1e-9
                effects[slot, k] += sums[slot, k]
                totals[slot, k] = 0.0
            rests[members[i], k] -= sums[slot, k]
        for slot in parents:
            sums[slot, k] = 0.0


class Review:
    """One review of a model's crosses."""

    def __init__(self, crosses: Crosses, engine: Engine, scaler: Scaler, edition: int) -> None:
        self._crosses, self._engine, self._edition = crosses, engine, edition
        self._helps, self._real = engine.figures()["help"], scaler.by_group[:, MODE] > 0
        binned = np.flatnonzero(scaler.bins.views[:, binning.SIZE])
        crosses.counts[binned, DISTINCT] = scaler.bins.views[binned, binning.USED]
        sizes = engine.rows, len(engine.totals), int(crosses.counts[:, DISTINCT].sum())
        self._budget = (first_edition_budget if edition == 1 else budget)(*sizes)
        in_a_row = np.minimum(crosses.counts[:, USES] / engine.rows, MOST_IN_A_GROUP)
        self._price = partial(cost, in_a_row=in_a_row.tolist())

    def choose(self, groups: Sequence[Group]) -> None:
        """Choose the crosses for the next stretch of rows."""
        crosses, rows, allowed = self._crosses, self._engine.rows, self._budget.in_a_row
        own, tried = self._helps[: crosses.first_group], set(crosses.tried)
        ranked = candidates(groups, crosses.counts, self._real, own, rows)
        prices = {pair: self._price(pair) for pair in ranked if pair not in tried}
        untried = {pair: price for pair, price in prices.items() if price <= allowed}
        left = self.keep_the_best(sum(untried.values()))
        if self._budget.is_strict:  # new crosses get as much room as the old have earned
            left = min(left, allowed - left)
        used, chosen = sum(map(self._price, crosses.pairs[crosses.active].tolist())), []
        for pair, price in untried.items():
            if price <= left:
                left, used = left - price, used + price
                chosen.append(pair)
        strength = max(40.0, used) if self._edition == 1 else FIRST_STRENGTH
        priors = [Prior(strength * (3 if self._real[list(pair)].any() else 1)) for pair in chosen]
        places = free_places(crosses, self._engine, len(chosen))
        crosses.pairs[places, :STOCK] = np.array(chosen, np.int64).reshape(-1, 2)
        self._engine.restart_groups(crosses.first_group + places, priors)
        crosses.tried += chosen
        self.set_limits()
        if self._budget.is_strict and not len(crosses.active):
            crosses.next_review = NEVER

    def set_limits(self) -> None:
        crosses, most = self._crosses, self._budget.in_all
        crosses.limit(self._budget.shares * most // max(len(crosses.active), 1), most)

    def keep_the_best(self, wanted: float = 0.0) -> float:
        """Drop crosses, to make room for some that cost ``wanted``. Return the room left."""
        crosses, allowed = self._crosses, self._budget.in_a_row
        helps, left, dropped = self._helps[crosses.first_group :], float(allowed), []
        strengths = self._engine.figures()["strength"][crosses.first_group :]
        for cross in sorted(crosses.active, key=lambda cross: -helps[cross]):
            price = self._price(crosses.pairs[cross].tolist())
            # The untried may take half of the budget, and a quarter from crosses that help.
            reserved = min(wanted, allowed / (4 if helps[cross] > 0 else 2))
            pays = helps[cross] > LEAST_HELP * price * (strengths[cross] > MOST_STRENGTH)
            if left - price >= reserved and (pays or not self._budget.is_strict):
                left -= price
            else:
                dropped.append(cross)
        if dropped:
            self._drop(np.array(dropped))
        return left

    def _main_effects(self, which: Ints) -> Array:
        """Return, by slot, the part of these crosses' weights that a parent could carry alone."""
        crosses, engine = self._crosses, self._engine
        rests = engine.decisions(crosses.first_group + crosses.owners, crosses.slots)
        effects, sums, totals = np.zeros((3, crosses.slots.start, rests.shape[1]))
        one_hot = ~self._real & (crosses.counts[:, USES] <= engine.rows)
        order = np.argsort(crosses.owners.astype(np.uint16), kind="stable")
        firsts = np.cumsum(crosses.pairs[:, STOCK]) - crosses.pairs[:, STOCK]
        evidence = with_spare_outputs(engine.features), crosses.slots.start
        for cross in which:
            members = order[firsts[cross] : firsts[cross] + crosses.pairs[cross, STOCK]]
            partners = crosses.pairs[cross, 1::-1]
            for parent, partner in zip(parents(crosses.keys[members]), partners, strict=True):
                if one_hot[partner]:
                    _take_out_means(evidence, members, parent, rests, (sums, totals, effects))
        return np.asarray(effects)

    def _drop(self, which: Ints) -> None:
        """Free some crosses. Their parents take over what they can of the weights."""
        crosses, engine = self._crosses, self._engine
        effects, groups = self._main_effects(which), np.zeros(crosses.slots.start, np.int64)
        for side, slots in enumerate(parents(crosses.keys)):
            groups[slots] = crosses.pairs[crosses.owners, side]
        engine.shift_weights(groups, effects)
        kept: Flags = ~np.isin(crosses.owners, which)
        engine.driver.edited(np.r_[np.ones(crosses.slots.start, bool), kept])
        evidence = crosses.evidence(engine)[kept]
        engine.features[crosses.slots], crosses.pairs[which] = 0.0, 0
        crosses.pairs = crosses.pairs[: crosses.active.max(initial=-1) + 1].copy()
        crosses.take_features(crosses.keys[kept], crosses.owners[kept])
        engine.features[crosses.slots], engine.slots = evidence, crosses.slots.stop
        engine.keep_groups(crosses.first_group + len(crosses.pairs))


def free_places(crosses: Crosses, engine: Engine, count: int) -> Ints:
    """Return the places of so many idle crosses, adding some if need be."""
    more = max(count - int((crosses.pairs[:, LEFT] == 0).sum()), 0)
    crosses.pairs = np.pad(crosses.pairs, [(0, more), (0, 0)])
    engine.add_groups([Prior(1.0)] * more, len(engine.groups))
    return np.flatnonzero(crosses.pairs[:, LEFT] == 0)[:count]
