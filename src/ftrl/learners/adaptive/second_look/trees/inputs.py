"""What trees ask about: each column of a row as one number, and that number as a rank.

An amount is taken as it is. A category is replaced by the mean label of its rows, so that one
question parts the high values from the low. A word or a sparse feature is an input of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import choose
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.batches import Group
from ftrl.learners.base import Batch

TOP = 2047  # the highest code; 0 stands for a missing amount
EVEN = 0.3  # a code is this share of the value's place in the range, and the rest is its rank
FREQUENT = 20  # rows; a rarer value of a category is left to the linear part
MOST_INPUTS, MOST_SPARSE, MOST_CELLS, MOST_KNOTS = 1024, 256, 1 << 23, 1 << 16


class Inputs(NamedTuple):
    """Each link takes a slot's value, times a factor, as an input. Its code is then looked up."""

    first_link: Ints  # by slot, and one more: where its links begin
    linked: Ints  # by link: the input
    factors: Array  # by link
    first_knot: Ints  # by input, and one more: where its knots begin
    knots: Array  # rising: a value has the code of the first knot that it does not exceed
    knot_codes: Ints
    absent: Ints  # the codes of a row that has none of the slots

    @property
    def slots(self) -> Ints:
        """The slot of each link."""
        return np.repeat(np.arange(len(self.first_link) - 1), np.diff(self.first_link))

    @property
    def size(self) -> int:
        return len(self.first_knot) - 1

    @property
    def examples(self) -> Ints:
        """One slot of each input."""
        examples = np.zeros(self.size, np.int64)
        examples[self.linked] = self.slots
        return examples

    def with_links(self, slots: Ints, linked: Ints, factors: Array) -> "Inputs":
        order = np.argsort(slots, kind="stable")
        first_link = np.concatenate([[0], np.cumsum(np.bincount(slots))]).astype(np.int32)
        return self._replace(first_link=first_link, linked=linked[order], factors=factors[order])

    def codes(self, rows: Batch) -> Ints:
        codes = np.empty((rows.rows, len(self.absent)), np.uint16)
        _encode_rows(self, rows.starts, rows.slots, rows.values, codes)
        return codes


def no_inputs() -> Inputs:
    none, zero = np.zeros(0, np.int64), np.zeros(1, np.int64)
    codes = np.zeros(0, np.uint16), np.zeros(1, np.uint16)
    return Inputs(zero.astype(np.int32), none, np.zeros(0), zero, np.zeros(0), *codes)


@inline
def _links(inputs: Inputs, slot: int, value: float) -> tuple[int, int]:
    if slot + 1 >= len(inputs.first_link) or value == 0:
        return 0, 0
    return inputs.first_link[u(slot)], inputs.first_link[u(slot + 1)]


@inline
def encode(inputs: Inputs, slots: Ints, values: Array, codes: Ints) -> None:
    """Write one row's codes."""
    for i in range(len(codes)):
        codes[i] = inputs.absent[i]
    for j in range(len(slots)):
        for link in range(*_links(inputs, slots[j], values[j])):
            number, value = inputs.linked[u(link)], values[j] * inputs.factors[u(link)]
            knot = inputs.first_knot[u(number)]
            count = inputs.first_knot[u(number + 1)] - knot
            while count > 1:
                half = count >> 1
                knot = choose(inputs.knots[u(knot + half - 1)] < value, knot + half, knot)
                count -= half
            code = inputs.knot_codes[u(knot)]
            codes[u(2 * number + 1)], codes[u(2 * number + 2)] = code, TOP - code


@loop
def _encode_rows(inputs: Inputs, starts: Ints, slots: Ints, values: Array, codes: Ints) -> None:
    for r in range(len(codes)):
        row = slice(starts[r], starts[r + 1])
        encode(inputs, slots[row], values[row], codes[r])


@loop
def _spread_out(inputs: Inputs, starts: Ints, slots: Ints, values: Array, table: Array) -> None:
    for r in range(table.shape[1]):
        for j in range(starts[r], starts[r + 1]):
            for link in range(*_links(inputs, slots[j], values[j])):
                table[inputs.linked[link], r] = values[j] * inputs.factors[link]


class Census(NamedTuple):
    """The slots that some rows use often."""

    slots: Ints
    counts: Ints
    owners: Ints  # their groups
    single: Flags  # by group: whether it gives a row at most one feature, whose value is 1


@loop
def _count(rows: Batch, counts: Ints, owners: Ints, last_row: Ints, single: Flags) -> None:
    for r in range(len(rows.labels)):
        for j in range(rows.starts[r], rows.starts[r + 1]):
            if rows.values[j] != 0:
                slot, group = rows.slots[j], rows.groups[j]
                counts[slot], owners[slot] = counts[slot] + 1, group
                single[group] &= last_row[group] != r and rows.values[j] == 1
                last_row[group] = r


def census(rows: Batch, groups: int, least: int) -> Census:
    counts, owners = np.zeros((2, int(rows.slots.max(initial=0)) + 1), np.int32)
    single = np.ones(groups, bool)
    _count(rows, counts, owners, np.full(groups, -1), single)
    slots = np.flatnonzero(counts >= least)
    return Census(slots, counts[slots], owners[slots].astype(np.int64), single)


@loop
def _sum_slopes(rows: Batch, places: Ints, slopes: Array, sums: Array) -> None:
    for r in range(len(slopes)):
        for slot in rows.slots[rows.starts[r] : rows.starts[r + 1]]:
            if slot < len(places) and places[slot]:
                for k in range(slopes.shape[1]):
                    sums[places[slot] - 1, k] += slopes[r, k]


def _leanings(rows: Batch, found: Census, slopes: Array) -> Array:
    """Return how far the labels of each slot's rows lie from the best constant.

    With many classes, that is measured along the direction in which its group differs most.
    """
    places = np.zeros(found.slots.max(initial=0) + 1, np.int32)
    places[found.slots] = np.arange(len(found.slots)) + 1
    sums = np.zeros((len(found.slots), slopes.shape[1]))
    _sum_slopes(rows, places, slopes, sums)
    means = -sums / (found.counts[:, None] + FREQUENT)
    if slopes.shape[1] > 1:
        for group in np.unique(found.owners[found.single[found.owners]]):
            own = found.owners == group
            direction = np.linalg.eigh(means[own].T @ -sums[own])[1][:, -1]
            means[own, 0] = means[own] @ direction
    return np.asarray(means[:, 0] / (np.abs(means[:, 0]).max(initial=0.0) + 1e-300)).round(6)


def _ranks(column: Array, is_amount: bool, most: int) -> tuple[Array, Ints, int]:
    """Return a column's knots, their codes, and the code of a row that lacks it."""
    values = np.sort(column[column != 0] if is_amount else column)
    kept: Array = np.unique(values[np.linspace(0, len(values) - 1, most).astype(int)])
    above = values[values.searchsorted(kept[:-1], "right")]
    knots = np.append(kept[:-1] / 2 + above / 2, kept[-1])
    edges = values.searchsorted(np.append(-np.inf, knots), "right") / len(values)
    low, high = values[len(values) // 200], values[-1 - len(values) // 200]
    place = np.clip((kept - low) / (high - low), 0, 1) if high > low else 0.5
    shares = (1 - EVEN) * (edges[:-1] + edges[1:]) / 2 + EVEN * place
    codes: Ints = np.asarray(1.001 + shares * (TOP - 2), np.uint16)
    if is_amount and len(values) < len(column):
        return knots, codes, 0
    usual = values[len(values) // 2] if is_amount else 0.0
    return knots, codes, int(codes[knots[:-1].searchsorted(usual)])


def choose_inputs(rows: Batch, groups: Sequence[Group], slopes: Array) -> tuple[Inputs, Flags]:
    """Return the inputs that vary in these rows, and which of them are numbers with many values.

    ``slopes`` are those of each row's loss at the best constant.
    """
    found = census(rows, len(groups), min(FREQUENT, rows.rows // 20))
    amounts = {group.column for group in groups if group.view == "amount" and not group.crossed}
    is_amount = np.array([g.view == ("amount" if g.column in amounts else "fine") for g in groups])
    wanted = is_amount | np.array([g.column not in amounts for g in groups])
    wanted &= np.array([not g.crossed and g.view not in ("intercept", "coarse") for g in groups])
    as_category = (wanted & ~is_amount & found.single)[found.owners]
    whole = as_category | (wanted & is_amount)[found.owners]
    sparse = np.flatnonzero(wanted[found.owners] & ~whole)
    most_sparse = min(MOST_SPARSE, MOST_CELLS // rows.rows)
    sparse = sparse[np.argsort(-found.counts[sparse], kind="stable")[:most_sparse]]

    owners, linked = np.unique(found.owners[whole], return_inverse=True)
    linked = np.r_[linked, len(owners) + np.arange(len(sparse))]
    owners, used = np.r_[owners, found.owners[sparse]], np.r_[np.flatnonzero(whole), sparse]
    factors = np.where(as_category, _leanings(rows, found, slopes), 1.0)[used]
    inputs = no_inputs().with_links(found.slots[used], linked, factors)
    if len(owners) > MOST_INPUTS:
        return no_inputs(), np.zeros(0, bool)
    table = np.zeros((len(owners), rows.rows))
    _spread_out(inputs, rows.starts, rows.slots, rows.values, table)

    varied = np.flatnonzero(table.min(axis=1, initial=np.inf) < table.max(axis=1, initial=-np.inf))
    if not len(varied):
        return no_inputs(), np.zeros(0, bool)
    most = min(TOP // 2, MOST_KNOTS // len(varied))
    knots, codes, absent = zip(
        *(_ranks(table[i], is_amount[owners[i]], most) for i in varied), strict=True
    )
    kept, sizes = np.isin(linked, varied), np.array(list(map(len, knots)))
    inputs = inputs._replace(
        first_knot=np.r_[0, np.cumsum(sizes)],
        knots=np.concatenate(knots),
        knot_codes=np.concatenate(codes),
        absent=np.r_[0, np.c_[absent, TOP - np.array(absent)].ravel()].astype(np.uint16),
    ).with_links(found.slots[used][kept], varied.searchsorted(linked[kept]), factors[kept])
    return inputs, (sizes > 2) & ~found.single[owners[varied]]
