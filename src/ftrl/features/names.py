"""The readable names of features. A name is its column's, and then what a view says of a value."""

import calendar
import struct
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl.features.roles import ROLES, Bag
from ftrl.features.views import (
    ABSENT,
    BIN,
    BIN_COUNTS,
    CALENDAR,
    CATEGORY,
    EXACT,
    VALUE,
    VIEWS,
    is_bin,
)
from ftrl.io.batches import Group
from ftrl.io.cells import dates
from ftrl.io.cells.text import Texts, span
from ftrl.io.cells.tokens import MISSING, is_hashed, is_short_text, is_whole, spell, whole_of


def _bin_range(token: int, bits: int) -> str:
    top = token & (1 << 12 + bits) - 1
    near, far = struct.unpack("2d", struct.pack("2Q", top << 52 - bits, top + 1 << 52 - bits))
    return f"[{near:.6g}, {far:.6g})" if far > 0 else f"({far:.6g}, {near:.6g}]"


def _link(view: str, has_column: bool) -> str | None:
    """Return what stands between the column and a value, if a view shows values as they are."""
    if view == "intercept" or VIEWS.get(view, (CATEGORY, 0))[0] not in (CATEGORY, EXACT):
        return None
    bags = (role for role in ROLES.values() if isinstance(role, Bag))
    return next((bag.link for bag in bags if view and view in bag.views), "=" * has_column)


@lru_cache(1 << 14)
def _ending(view: str, token: int, has_column: bool) -> str:
    """Return what follows the column, for a token that is not hashed."""
    (kind, detail), value = VIEWS.get(view, (CATEGORY, 0)), spell(token)
    if view == "intercept":
        return "(intercept)"
    if kind in (VALUE, ABSENT):
        return "" if kind == VALUE else " is missing"
    if kind in (BIN, EXACT) and is_bin(token):
        return f" in {_bin_range(token, detail)}"
    if token == MISSING and has_column:
        value = "(missing)"
    if kind == BIN:  # zero and missing recur at each width, and every name must be its own
        return f"={value} ({view})"
    if kind == CALENDAR:
        if value.isdigit() and detail == dates.WEEKDAY:
            value = calendar.day_abbr[int(value) % 7]
        elif value.removeprefix("-").isdigit() and detail == dates.DATE:
            value = str(np.datetime64(int(value), "D"))
        return f".{view}={value}"
    return f"{_link(view, has_column)}{value}"


def feature_names(
    groups: list[Group], owners: Ints, tokens: Ints, names: Ints, text: Bytes
) -> list[str]:
    """Name features that are not crosses of two others. ``names`` locate the hashed ones' text."""
    used, owners = np.unique(owners, return_inverse=True)
    heads = [
        (f"{column} × {crossed.column}", "") if crossed else (column, view)
        for column, view, crossed in map(groups.__getitem__, used.tolist())
    ]
    links = [_link(view, bool(column)) for column, view in heads]
    starts = np.array([f"{head[0]}{link}" for head, link in zip(heads, links, strict=True)], object)
    shown = np.array([link is not None for link in links], bool)[owners]
    short, whole, hashed = (
        is_short_text(tokens) & shown,
        is_whole(tokens) & shown,
        is_hashed(tokens),
    )
    values, places = np.full(len(tokens), "", object), names[hashed] >> 8
    values[short] = tokens[short].astype("<i8").view("S8").astype("U8")
    values[whole] = list(map(str, whole_of(tokens[whole]).tolist()))
    spellings = Texts(text, span(places, places + (names[hashed] & 0xFF))).strings()
    values[hashed] = list(map(str.strip, spellings))
    words = np.flatnonzero(hashed & np.array([view == "words" for _, view in heads], bool)[owners])
    values[words] = [unicodedata.normalize("NFC", word) for word in values[words]]
    found = starts[owners] + values
    others = np.flatnonzero(~(short | whole | hashed))
    found[others] = [
        column + _ending(view, token, bool(column))
        for (column, view), token in zip(
            map(heads.__getitem__, owners[others].tolist()), tokens[others].tolist(), strict=True
        )
    ]
    return list(found.tolist())


def name_bins(
    names: list[str],
    groups: list[Group],
    owners: Ints,
    tokens: Ints,
    ranges: Callable[[int], Mapping[int, str]],
) -> list[str]:
    """Finish the names of learned bins, given the ``ranges`` of each group's."""
    binned = [n for n in np.unique(owners).tolist() if groups[n].view in BIN_COUNTS]
    endings = {n: ranges(n) for n in binned if not groups[n].crossed}
    for at in np.flatnonzero(np.isin(owners, list(endings))).tolist():
        (column, view, _), place = groups[owners[at]], int(tokens[at]) >> 8
        ending = endings[int(owners[at])].get(place, f" in spare bin {place}")
        # Two views may have a bin alike, and every name must be its own.
        suffix = "" if view == "fine" and place else f" ({view})"
        names[at] = f"{column}{ending if place else '=(missing)'}{suffix}"
    return names
