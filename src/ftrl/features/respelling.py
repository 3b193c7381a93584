"""Known categories in another spelling.

When a model predicts, a value that it never saw is taken for a value that it did see, if just one
of those equals it but for letter case, Unicode form or leading zeros. True and 1 count as equal
too, and a model that knows neither takes true for its t, y or yes.
Nothing is respelled in learning, so values that were both seen stay apart.
"""

from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import fold
from ftrl.features.crosses import cross_token
from ftrl.features.hash_table import Store, is_known
from ftrl.features.indexing import LONGEST_NAME, SIZE, Unindexed
from ftrl.features.letters import MOST_GROWTH, write_caseless
from ftrl.features.schema import Schema
from ftrl.features.vocabulary import Vocabulary
from ftrl.io.batches import Features
from ftrl.io.cells.converting import AS_MIXED, FALSE, TRUE
from ftrl.io.cells.numbers import EACH_BYTE, HIGH_BITS, is_digit
from ftrl.io.cells.text import PADDING, ZERO, ends, trimmed
from ftrl.io.cells.tokens import (
    MISSING,
    MIXER,
    is_hashed,
    is_number,
    short_token,
    whole_token,
    word_token,
)

_PLAIN, _GROUP, _SEEN = range(3)  # an entry; its group is one more than the number, or 0 if empty
_SLOTS, _ENTRIES = range(2)
_FOR_A_FLAG = np.array(
    [list(map(short_token, words.split())) for words in ("f F n N no No NO", "t T y Y yes Yes YES")]
)
_ROOM = (MOST_GROWTH + 1) * LONGEST_NAME + PADDING


class Spellings(NamedTuple):
    """A hash table of the known values that differ from their plain forms, by those forms."""

    table: Ints
    done: Ints  # how many slots it has been through, and how many entries it has
    eligible: Flags  # by group
    room: Bytes


@inline
def _plain_form(token: int, text: Bytes, start: int, end: int, room: Bytes) -> int:
    """Return the token of a value with no case and no leading zeros. A hashed one has its text."""
    if is_hashed(token):
        start, end = trimmed(text, start, end)
        if end - start >= LONGEST_NAME:
            return token
        size = write_caseless(text, start, end, room, 0)
    else:
        if is_number(token) or token & HIGH_BITS:
            return token
        capitals = (token + (0x80 - ord("A")) * EACH_BYTE) & ~(
            token + (0x7F - ord("Z")) * EACH_BYTE
        )
        token |= (capitals & HIGH_BITS) >> 2 & 0x20 * EACH_BYTE
        if token & 0xFF != ZERO:
            return whole_token(1) if token == TRUE else whole_token(0) if token == FALSE else token
        size = 0
        while size < 8 and token >> 8 * size:
            room[size], size = token >> 8 * size & 0xFF, size + 1
    first, only_digits = 0, room[0] == ZERO
    for i in range(size if only_digits else 0):
        only_digits &= is_digit(room[i])
    while only_digits and first < size - 1 and room[first] == ZERO:
        first += 1
    return word_token(room, first, size)


@inline
def _place(table: Ints, group: int, plain: int) -> int:
    place: int = fold(plain + group, MIXER) & len(table) - 1
    while table[place, _GROUP] and (table[place, _GROUP], table[place, _PLAIN]) != (
        group + 1,
        plain,
    ):
        place = place + 1 & len(table) - 1
    return place


@loop
def catch_up(store: Store, spellings: Spellings) -> bool:
    """Enter the slots that are new. Return whether there was room for them."""
    table, done, eligible, room = spellings
    for slot in range(done[_SLOTS], store.counts[SIZE]):
        group, token, name = store.groups[slot], store.tokens[slot], store.names[slot]
        if eligible[group]:
            plain = _plain_form(token, store.text, name >> 8, (name >> 8) + (name & 0xFF), room)
            if plain != token:
                if 2 * done[_ENTRIES] >= len(table):
                    return False
                entry = table[_place(table, group, plain)]
                done[_ENTRIES] += entry[_GROUP] == 0
                entry[_SEEN] = MISSING if entry[_GROUP] else token  # several are as good as none
                entry[_PLAIN], entry[_GROUP] = plain, group + 1
        done[_SLOTS] = slot + 1
    return True


@loop
def _move(old: Ints, new: Ints) -> None:
    for entry in old:
        if entry[_GROUP]:
            place = _place(new, entry[_GROUP] - 1, entry[_PLAIN])
            new[place, _PLAIN], new[place, _GROUP], new[place, _SEEN] = entry[0], entry[1], entry[2]


@inline
def _renew_crosses(store: Store, rows: Unindexed) -> None:
    members, tokens, _, spans = rows.arrays
    for at in range(rows.starts[0], rows.starts[len(rows.starts) - 1]):
        group = rows.numbers[members[at]]
        if group < len(store.is_cross) and store.is_cross[group]:
            left, right = ends(spans[at])
            a, b = tokens[at - left], tokens[at - right]
            swapped = members[at - left] == members[at - right] and b < a
            tokens[at] = cross_token(b, a) if swapped else cross_token(a, b)


@loop
def respell(store: Store, spellings: Spellings, rows: Unindexed, missed: Ints) -> bool:
    """Respell the features that `index_rows` has ``missed``. Return whether any has changed."""
    (members, tokens, _, spans), table, changed = rows.arrays, spellings.table, False
    for at in missed[1 : missed[0] + 1]:
        group, token = rows.numbers[members[at]], tokens[at]
        if spellings.eligible[group]:
            start, end = ends(spans[at])
            plain = _plain_form(token, rows.text, start, end, spellings.room)
            entry = table[_place(table, group, plain)]
            is_seen = plain != token and is_known(store, group, plain)
            if is_seen != (entry[_GROUP] != 0) and (is_seen or entry[_SEEN] != MISSING):
                tokens[at], changed = plain if is_seen else entry[_SEEN], True
            elif token in (TRUE, FALSE):
                for word in _FOR_A_FLAG[1 if token == TRUE else 0]:
                    if is_known(store, group, word):
                        tokens[at], changed = word, True
    if changed:
        _renew_crosses(store, rows)
    return changed


def eligible_groups(vocabulary: Vocabulary, schema: Schema) -> Flags:
    """Return which groups hold categories, with one more entry for the groups that are unknown."""
    columns = schema.views if schema.canonical else {}
    mixed = {name for name in columns if schema.wanted(name).mode == AS_MIXED}
    eligible = [
        not crossed
        and (view.startswith("exact") and column in mixed if view else column in columns)
        for column, view, crossed in vocabulary.groups
    ]
    return np.array([*eligible, False])


def spellings_of(vocabulary: Vocabulary, eligible: Flags, more: int = 0) -> Spellings:
    """Bring a vocabulary's table up to date, with room for ``more`` values.

    A table that is up to date is only read, so threads that predict can share it.
    """
    table, done = vocabulary.spellings or (np.zeros((16, 3), np.int64), np.zeros(2, np.int64))
    spellings = Spellings(table, done, eligible, np.empty(_ROOM, np.uint8))
    while not catch_up(vocabulary.store(), spellings) or 2 * (done[_ENTRIES] + more) > len(table):
        table = np.zeros((4 * len(table), 3), np.int64)
        _move(spellings.table, table)
        spellings = spellings._replace(table=table)
    vocabulary.spellings = table, done
    return spellings


def respelled(vocabulary: Vocabulary, eligible: Flags, features: Features, missed: Ints) -> bool:
    """Do `respell` for a batch."""
    numbers, treatments = vocabulary.numbers(features.groups, False), np.zeros(0, np.int8)
    rows = Unindexed(numbers, features.starts, features.arrays, features.text, treatments)
    return respell(vocabulary.store(), spellings_of(vocabulary, eligible), rows, missed)
