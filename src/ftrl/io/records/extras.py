"""Keys of a record that are not columns. They are read as VW reads ``name:value``.

A number is the value of a feature with the key's name. Text is a category in the key's namespace.
"""

import math

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import bits_to_float
from ftrl.io.batches import UNGROUPED, Features, Group, Table
from ftrl.io.cells.converting import number_fault
from ftrl.io.cells.numbers import PLAIN
from ftrl.io.cells.text import CONVERTED, Texts, decode, ends, trimmed
from ftrl.io.cells.tokens import MISSING, cell_token, word_token
from ftrl.io.limits import LARGEST_NUMBER

# The columns of a table's extras. NAME and VALUE are spans; if VALUE is CONVERTED, see NUMBER.
EXTRA_WIDTH = 4
ROW, NAME, VALUE, NUMBER = range(EXTRA_WIDTH)


@inline
def extra_feature(text: Bytes, extras: Ints, i: int) -> tuple[int, int, float, int]:
    """Return the token of an extra's namespace, then its own token, its value and its span.

    A number has the namespace `MISSING`. The value is 0 if there is no feature.
    """
    name, written = extras[i, NAME], extras[i, VALUE]
    key = word_token(text, *ends(name))
    if written == CONVERTED:
        number: float = bits_to_float(extras[i, NUMBER])
        return MISSING, key, 0.0 if math.isnan(number) else number, name
    start, end = trimmed(text, *ends(written))
    token = cell_token(text, start, end, PLAIN)
    return key, token, 0.0 if token == MISSING else 1.0, written


@loop
def _read(text: Bytes, extras: Ints, keys: Ints, tokens: Ints, values: Array, spans: Ints) -> None:
    for i in range(len(extras)):
        keys[i], tokens[i], values[i], spans[i] = extra_feature(text, extras, i)


def extra_features(table: Table) -> Features | None:
    """Return the features of a table's extras, and mark the rows whose numbers are too large."""
    if (extras := table.extras) is None or not len(extras):
        return None
    (keys, tokens, spans), values = np.empty((3, len(extras)), np.int64), np.empty(len(extras))
    _read(table.text, extras, keys, tokens, values, spans)
    rows = extras[:, ROW]
    if (large := np.flatnonzero(np.abs(values) > LARGEST_NUMBER)).size:
        bad = np.isin(np.arange(len(table.cells)), rows[large])
        name = decode(table.text, spans[large[0]])
        table.origin.refuse(bad, lambda _: number_fault(values[large[0]]), name)
    members, named = (
        np.zeros(len(extras), np.uint32),
        np.flatnonzero((keys != MISSING) & (values != 0)),
    )
    _, firsts, places = np.unique(keys[named], return_index=True, return_inverse=True)
    members[named] = 1 + firsts.argsort().argsort()[places]  # in order of appearance
    namespaces = Texts(table.text, extras[named[np.sort(firsts)], NAME]).strings()
    kept = slice(None) if values.all() else np.flatnonzero(values)
    return Features(
        [UNGROUPED, *map(Group, namespaces)],
        rows[kept].searchsorted(np.arange(len(table.cells) + 1)),
        *(members[kept], tokens[kept], values[kept], spans[kept], table.text),
        repeats=True,
    )
