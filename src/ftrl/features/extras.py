"""The features of values that have no cell: keys that are no columns, and stray words.

They are read as VW reads ``name:value``. A number is the value of a feature with the key's name.
Text, and each item of a list, is a category in the namespace of the key or column.
"""

import math
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import bits_to_float, load_word
from ftrl.io.batches import UNGROUPED, Features, Group, Table
from ftrl.io.cells.converting import FALSE, TRUE
from ftrl.io.cells.extras import ITEM, KEY, NAME, NUMBER, ORIGIN, ROW, VALUE
from ftrl.io.cells.faults import number_fault
from ftrl.io.cells.numbers import PLAIN
from ftrl.io.cells.text import CONVERTED, DOT, MINUS, PLUS, Texts, decode, ends, span, trimmed
from ftrl.io.cells.tokens import MISSING, cell_token, short_token, word_token
from ftrl.io.limits import LARGEST_NUMBER

_INF, _MINUS_INF, _INFINITY = map(short_token, ["inf", "-inf", "infinity"])
_LOWER_CASE = 0x2020202020202020


class KeyRules(NamedTuple):
    """How a model reads the keys that are no columns."""

    flags_are_numbers: bool = False  # whether true and false are 1 and 0
    # A number under the key ``user.age`` is the feature ``age`` of the namespace ``user``, if
    # that is one of these; see `Vocabulary.namespaces`.
    nested: Ints = np.zeros((0, 2), np.int64)


@inline
def group_named(namespaces: Ints, token: int) -> int:
    """Return the group of a namespace, or -1. The rows are (token, group), by rising token."""
    low, high = 0, len(namespaces)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if namespaces[middle, 0] < token else (low, middle)
    return int(namespaces[low, 1]) if low < len(namespaces) and namespaces[low, 0] == token else -1


@loop
def stray_token(text: Bytes, written: int) -> int:
    """Return the token of a word among numbers. All spellings of an infinity are one."""
    start, end = trimmed(text, *ends(written))
    first = start + ((text[start] == MINUS) | (text[start] == PLUS))
    word = load_word(text, first) | _LOWER_CASE
    if (end - first == 3 and word & 0xFFFFFF == _INF) or (end - first == 8 and word == _INFINITY):
        return _MINUS_INF if text[start] == MINUS else _INF
    return cell_token(text, start, end, PLAIN)


@inline
def extra_feature(text: Bytes, extra: Ints, rules: KeyRules) -> tuple[int, int, float, int]:
    """Return the token of an extra's namespace, then its own token, its value and its span.

    A number has the namespace `MISSING`. The value is 0 if there is no feature.
    """
    name, written, (first, last) = extra[NAME], extra[VALUE], ends(extra[NAME])
    key = word_token(text, first, last)
    if written == CONVERTED:
        number: float = bits_to_float(extra[NUMBER])
    elif extra[ORIGIN] >= 0:
        return key, stray_token(text, written), 1.0, written
    else:
        start, end = trimmed(text, *ends(written))
        is_item = extra[ORIGIN] == ITEM
        token = word_token(text, start, end) if is_item else cell_token(text, start, end, PLAIN)
        if is_item or not (rules.flags_are_numbers and (token == TRUE) | (token == FALSE)):
            return key, token, 0.0 if token == MISSING else 1.0, written
        number = 1.0 if token == TRUE else 0.0
    number = 0.0 if math.isnan(number) else number
    for at in range(first, last - 1 if len(rules.nested) else first):
        if text[at] == DOT and group_named(rules.nested, word_token(text, first, at)) > 0:
            inner = span(at + 1, last)
            return word_token(text, first, at), word_token(text, at + 1, last), number, inner
    return MISSING, key, number, name


class Extras(NamedTuple):
    """What `extra_feature` returns, for each of a table's extras."""

    keys: Ints
    tokens: Ints
    values: Array
    spans: Ints


@loop
def _read(text: Bytes, extras: Ints, rules: KeyRules, out: Extras) -> None:
    for i in range(len(extras)):
        out.keys[i], out.tokens[i], out.values[i], out.spans[i] = extra_feature(
            text, extras[i], rules
        )


def read_extras(text: Bytes, extras: Ints, rules: KeyRules) -> Extras:
    keys, tokens, spans = np.empty((3, len(extras)), np.int64)
    found = Extras(keys, tokens, np.empty(len(extras)), spans)
    _read(text, extras, rules, found)
    return found


def extra_features(table: Table, rules: KeyRules) -> Features | None:
    """Return the features of a table's extras, and mark the rows whose numbers are too large."""
    if (extras := table.extras) is None or not len(extras):
        return None
    rows, (keys, tokens, values, spans) = extras[:, ROW], read_extras(table.text, extras, rules)
    if (large := np.flatnonzero(np.abs(values) > LARGEST_NUMBER)).size:
        bad = np.isin(np.arange(len(table.cells)), rows[large])
        name = decode(table.text, extras[large[0], NAME])
        table.origin.refuse(bad, lambda _: number_fault(values[large[0]]), name)
    named = np.flatnonzero((keys != MISSING) & (values != 0))
    _, firsts, places = np.unique(keys[named], return_index=True, return_inverse=True)
    members = np.zeros(len(extras), np.uint32)
    members[named] = 1 + firsts.argsort().argsort()[places]  # in order of appearance
    firsts = named[np.sort(firsts)]
    (starts, stops), inner = ends(extras[firsts, NAME]), ends(spans[firsts])[0]
    is_nested = (extras[firsts, ORIGIN] == KEY) & (starts < inner) & (inner < stops)
    namespaces = Texts(table.text, span(starts, np.where(is_nested, inner - 1, stops))).strings()
    kept = slice(None) if values.all() else np.flatnonzero(values)
    return Features(
        [UNGROUPED, *map(Group, namespaces)],
        rows[kept].searchsorted(np.arange(len(table.cells) + 1)),
        *(members[kept], tokens[kept], values[kept], spans[kept], table.text),
        repeats=True,
    )
