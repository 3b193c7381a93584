"""Which pairs of groups are worth trying as crosses, and in what order."""

import itertools
import math
from collections.abc import Sequence

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.features.crosses import parents_of
from ftrl.io.batches import Group
from ftrl.learners.adaptive.crosses.pairs import DISTINCT, USES

MOST_COLUMNS = 100  # only the most helpful columns are crossed
# Two numbers are crossed view by view, and these say how promising each view is.
_PROMISE = {"bin3": 1.0, "fine": 1.0, "amount": 0.5, "exact12": 0.35, "bin0": 0.25, "coarse": 1.0}
_FINER = {"bin0": "bin3", "bin3": "exact12", "coarse": "fine", "fine": "exact12"}

Pair = tuple[int, int]


def _recurs(uses: int, distinct: int) -> bool:
    """Return whether a group's values vary and repeat, so that a cross could learn from them."""
    return 1 < distinct <= 0.9 * uses


def _columns(groups: Sequence[Group], counts: Ints, real: Flags) -> list[dict[str, int]]:
    """Return the group behind each view of each column that has varied so far."""
    columns: dict[tuple[str, str], dict[str, int]] = {}
    for number, group in enumerate(groups):
        if number and not group.crossed and counts[number, USES]:
            if group.view in _PROMISE:
                columns.setdefault((group.column, ""), {})[group.view] = number
            else:  # a category, a namespace, words, or one part of a date
                columns[group.column, "/" + group.view] = dict.fromkeys(_PROMISE, number)
    found = []
    for _, views in sorted(columns.items()):
        for view, finer in reversed(_FINER.items()):  # bins that split no values add nothing
            if {view, finer} <= set(views):
                same = counts[views[view], DISTINCT] == counts[views[finer], DISTINCT]
                views[view] = views[finer] if same else views[view]
        if max(counts[number, DISTINCT] for number in views.values()) > 1:
            found.append({v: n for v, n in views.items() if real[n] or _recurs(*counts[n])})
    return found


def cost(pair: Sequence[int], in_a_row: Sequence[float]) -> float:
    """Return about how many features a cross adds to a row, given how many each group has there."""
    left, right = in_a_row[pair[0]], in_a_row[pair[1]]
    return max(1.0, left * (left + 1) / 2 if pair[0] == pair[1] else left * right)


def candidates(
    groups: Sequence[Group], counts: Ints, real: Flags, helps: Array, rows: int
) -> list[Pair]:
    """Return pairs of groups, the most promising first: columns that help tend to interact."""
    columns, by_group = _columns(groups, counts, real), helps.tolist()
    merits = [max(0.0, sum(by_group[number] for number in set(c.values()))) for c in columns]
    floor = sum(merits) / max(len(merits), 1) + 1e-9
    best = sorted(range(len(columns)), key=lambda i: -merits[i])[:MOST_COLUMNS]
    promise: dict[Pair, float] = {}
    for i, j in itertools.combinations_with_replacement(sorted(best), 2):
        left, right = columns[i], columns[j]
        merit = math.sqrt((merits[i] + floor) * (merits[j] + floor))
        for view, factor in _PROMISE.items():
            # A column is crossed with itself only if it has several features to a row.
            if view in left and view in right and (i != j or counts[left[view], USES] > rows):
                promise.setdefault((left[view], right[view]), factor * merit)
    asked = {frozenset(parents_of(g)) for g in groups if g.crossed}
    ranked = sorted(promise, key=lambda pair: -promise[pair])
    return [p for p in ranked if not asked or frozenset(groups[n] for n in p) not in asked]
