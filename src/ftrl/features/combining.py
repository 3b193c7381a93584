"""Operations on whole batches of features."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl.io.batches import Features
from ftrl.io.cells.text import span


@loop
def _place(
    starts: Ints,
    before: Ints,
    first_group: int,
    shift: int,
    source: tuple[Ints, Ints, Array, Ints],
    target: tuple[Ints, Ints, Array, Ints],
) -> None:
    """Copy each row's features to ``before[row]`` places further on in the target."""
    members, tokens, values, spans = source
    to_members, to_tokens, to_values, to_spans = target
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            to = at + before[row]
            to_members[to], to_tokens[to] = members[at] + first_group, tokens[at]
            to_values[to], to_spans[to] = values[at], spans[at] + shift


def empty_arrays(count: int) -> tuple[Ints, Ints, Array, Ints]:
    """Return room for the members, tokens, values and spans of so many features."""
    return (
        np.empty(count, np.uint32),
        np.empty(count, np.int64),
        np.empty(count),
        np.empty(count, np.int64),
    )


def side_by_side(left: Features, right: Features) -> Features:
    """Return each row's left features followed by its right ones."""
    if not left.groups:
        return right
    starts = left.starts + right.starts
    arrays = empty_arrays(starts[-1])
    _place(left.starts, right.starts[:-1], 0, 0, left.arrays, arrays)
    shift = span(len(left.text), len(left.text))
    _place(right.starts, left.starts[1:], len(left.groups), shift, right.arrays, arrays)
    text = np.concatenate([left.text, right.text])
    return Features(left.groups + right.groups, starts, *arrays, text, True)
