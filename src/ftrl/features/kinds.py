"""What kind of numbers a numeric column holds, as far as its first rows show.

A kind spares a column the views that would repeat each other, or that a wide table cannot afford.
The first rows may mislead, so every kind keeps views that can learn from any number.
"""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import AS_NUMBER, Wanted

WIDE, VERY_WIDE = 500, 2_000  # columns with fractions
ENOUGH = 100  # values; fewer show nothing
LEVELS = 15  # if so few values hold most of the rows, coarse bins add nothing
_LONG = 10_000
_ORDER = "amount", "exact12", "fine", "coarse", "bin0", "bin3"
ID_VIEWS = ("exact12", "fine"), ("exact12", "bin3")  # today's, and those of earlier models


def number_kinds(source: TableSource, names: list[str]) -> dict[str, str]:
    """Return the kind of each of these numeric columns, or "numeric" if it shows none."""
    table = source.sample([Wanted(name, AS_NUMBER) for name in names])
    columns = table.cells.view(np.float64)[~table.origin.bad].T.copy()
    fractional = np.any(columns > np.floor(columns), axis=1)
    width = fractional.sum()
    by_width = "very wide" if width > VERY_WIDE else "wide" if width > WIDE else None
    return {
        name: by_width if by_width and has_fractions else _kind(column[~np.isnan(column)])
        for name, column, has_fractions in zip(names, columns, fractional, strict=True)
    }


def joint_views(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    """Return the views of a column whose first rows showed two models different kinds."""
    if set(theirs) <= set(ours) or not ours:
        return ours or theirs
    return tuple(view for view in dict.fromkeys(_ORDER + ours + theirs) if view in ours + theirs)


def _kind(values: Array) -> str:
    if len(values) < ENOUGH:
        return "numeric"
    distinct, counts = np.unique(values, return_counts=True)
    if np.count_nonzero(distinct != np.floor(distinct)) >= 0.9 * len(values):
        return "continuous"
    steps = np.diff(values)
    if not (steps > 0).any() or not (steps < 0).any():
        return "numeric"  # constant or sorted: the rest of the file may hold anything
    if len(distinct) == 2:
        return "flags"
    if _are_ids(distinct, counts):
        return "ids"
    others = np.sort(counts)[:-1]  # the commonest value is often a zero that says "none"
    return "levels" if others[-LEVELS:].sum() >= 2 / 3 * others.sum() else "numeric"


def _are_ids(distinct: Array, counts: Ints) -> bool:
    """Ids are long, and some recur far more than others. Unlike prices, they are not round."""
    return bool(
        np.array_equal(distinct, np.floor(distinct))
        and counts[distinct >= _LONG].sum() >= 0.9 * counts.sum()
        and counts[counts > 1].sum() >= 0.5 * counts.sum()
        and counts.max() >= 5 * counts.mean()
        and np.isin(distinct % 10, [0, 5, 9]).mean() <= 0.6
    )
