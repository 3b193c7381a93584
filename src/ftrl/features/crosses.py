"""Interactions: a feature for each pair of features from two groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ftrl._native.arrays import Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import fold
from ftrl._native.intrinsics import unsigned as u
from ftrl.features.assembly import FeatureArrays, empty_arrays
from ftrl.io import batches
from ftrl.io.batches import Features, Grid, Group, Rows
from ftrl.io.cells.text import span
from ftrl.io.cells.tokens import MIXER, hashed_token
from ftrl.io.limits import MOST_FEATURES_IN_A_ROW

_MOST = 2  # times the usual size of a batch, once it is crossed


def cross_of(left: Group, right: Group) -> Group:
    """Return the group that crosses two others. Their order does not matter."""
    left, right = sorted([left, right])
    return left._replace(crossed=right)


@loop
def count_crossed(starts: Ints, members: Ints, pairs: Ints, sizes: Ints, lengths: Ints) -> None:
    """Fill in each row's length with its crosses. ``sizes`` starts and ends as zeros."""
    for row in range(len(lengths)):
        length = starts[row + 1] - starts[row]
        for at in range(starts[row], starts[row + 1]):
            sizes[members[u(at)]] += 1
        for pair in range(len(pairs)):
            left, right = pairs[pair, 0], pairs[pair, 1]
            twice = sizes[left] * (sizes[left] + 1 if left == right else 2 * sizes[right])
            length += twice >> 1
        for at in range(starts[row], starts[row + 1]):
            sizes[members[u(at)]] = 0
        lengths[row] = length


@inline
def cross_token(left: int, right: int) -> int:
    return hashed_token(fold(left ^ 0x3C6EF372FE94F82B, MIXER) ^ right)


@loop
def fill_crosses(
    starts: Ints,
    skipped: Flags,
    pairs: Ints,
    chains: tuple[Ints, Ints],
    source: FeatureArrays,
    target: FeatureArrays,
) -> int:
    """Copy each row and append its crosses. A row of ``pairs`` is two groups and their cross.

    Two arrays chain together the features of each group: ``latest`` (by group, all -1 at first)
    and ``earlier`` (by place in the row). Return how many features there are in all.
    """
    (latest, earlier), (members, tokens, values, spans) = chains, target
    to = 0
    for row in range(len(starts) - 1):
        if skipped[row]:
            continue
        top, start, length = to, u(starts[row]), starts[row + 1] - starts[row]
        for i in range(length):
            at, member = start + u(i), source[0][start + u(i)]
            members[u(to)], tokens[u(to)] = member, source[1][at]
            values[u(to)], spans[u(to)] = source[2][at], source[3][at]
            earlier[i], latest[member] = latest[member], to
            to += 1
        for pair in range(len(pairs)):
            itself = pairs[pair, 0] == pairs[pair, 1]
            i = latest[pairs[pair, 0]]
            while i >= top:
                j = i if itself else latest[pairs[pair, 1]]
                while j >= top:
                    a, b = (j, i) if itself and tokens[j] < tokens[i] else (i, j)
                    members[u(to)] = pairs[pair, 2]
                    tokens[u(to)] = cross_token(tokens[u(a)], tokens[u(b)])
                    values[u(to)], spans[u(to)] = values[u(a)] * values[u(b)], span(to - a, to - b)
                    to, j = to + 1, earlier[u(j - top)]
                i = earlier[u(i - top)]
    return to


@loop
def _cross_grid(source: tuple[Ints, Ints], pairs: Ints, target: tuple[Ints, Ints]) -> None:
    """Do `fill_crosses` for the tokens and spans of a grid. ``pairs`` has the parents' columns."""
    (old_tokens, old_spans), (tokens, spans), width = source, target, source[0].shape[1]
    for row in range(len(tokens)):
        for i in range(width):
            tokens[row, i], spans[row, i] = old_tokens[row, i], old_spans[row, i]
        for pair in range(len(pairs)):
            a, b, to = pairs[pair, 0], pairs[pair, 1], width + pair
            tokens[row, u(to)] = cross_token(old_tokens[row, u(a)], old_tokens[row, u(b)])
            spans[row, u(to)] = span(to - a, to - b)


def _on_grid(features: Features, grid: Grid, groups: list[Group], pairs: Ints) -> Features | None:
    """Cross features on their grid, unless a parent is fixed or there would be too many."""
    columns, width, rows = np.full(len(groups), -1), len(grid.members), len(features)
    columns[grid.members[grid.listed]] = np.arange(len(grid.listed))
    parents, whole = columns[pairs[:, :2]], width + len(pairs)
    if parents.min() < 0 or whole > min(MOST_FEATURES_IN_A_ROW, _MOST * batches.BATCH_CELLS / rows):
        return None
    tokens, spans = np.empty((2, rows, len(grid.listed) + len(pairs)), np.int64)
    source = features.by_row(features.tokens), features.by_row(features.spans)
    _cross_grid(source, parents, (tokens, spans))
    wider = Grid(
        np.concatenate([grid.members, pairs[:, 2]]),
        np.concatenate([grid.tokens, np.zeros(len(pairs), np.int64)]),
        np.concatenate([grid.listed, np.arange(width, whole)]),
        None if grid.values is None else np.hstack([grid.values, np.ones((rows, len(pairs)))]),
    )
    return Features.on_grid(groups, wider, tokens, spans, features.text)


def parents_of(cross: Group) -> tuple[Group, Group]:
    return cross._replace(crossed=None), cross.crossed or cross


def pair_table(groups: list[Group], crosses: Sequence[Group]) -> Ints:
    """Return the places of each cross's parents, and its own if appended to ``groups``."""
    places = {group: place for place, group in reversed(list(enumerate(groups)))}
    pairs = [
        (*map(places.get, parents_of(cross)), len(groups) + i) for i, cross in enumerate(crosses)
    ]
    return np.array([pair for pair in pairs if None not in pair], np.uint32).reshape(-1, 3)


def crossed(rows: Rows, crosses: Sequence[Group]) -> Iterator[Rows]:
    """Yield the rows with their crosses, in parts of bounded size."""
    features = rows.features
    pairs = pair_table(features.groups, crosses) if crosses else np.empty(0, np.uint32)
    if not len(pairs) or not len(features):
        yield rows
        return
    groups, lengths = [*features.groups, *crosses], np.empty(len(features), np.int64)
    if features.grid and (whole := _on_grid(features, features.grid, groups, pairs)):
        yield replace(rows, features=whole)
        return
    rows = replace(rows, features=(features := features.in_full()))
    count_crossed(
        features.starts, features.members, pairs, np.zeros(len(groups), np.int64), lengths
    )
    rows.origin.refuse(
        lengths > MOST_FEATURES_IN_A_ROW,
        lambda row: (
            f"crossing gives it {lengths[row]:,} features; the limit is "
            f"{MOST_FEATURES_IN_A_ROW:,}. Cross smaller namespaces"
        ),
    )
    starts = np.concatenate([[0], np.cumsum(lengths * ~rows.origin.bad)])
    earlier = np.empty(np.diff(features.starts).max(), np.int64)
    first = 0
    while first < len(features):
        room = starts[first] + _MOST * batches.BATCH_CELLS
        last = max(int(starts.searchsorted(room, "right")) - 1, first + 1)
        part = rows.part(slice(first, last))
        edges = starts[first : last + 1] - starts[first]
        arrays, latest = empty_arrays(edges[-1]), np.full(len(groups), -1)
        fill_crosses(
            part.features.starts, part.origin.bad, pairs, (latest, earlier), features.arrays, arrays
        )
        whole = Features(
            groups, edges, *arrays, features.text, features.repeats, None, features.one_hot
        )
        yield replace(part, features=whole)
        first = last
