"""From dicts to cells."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import linkable
from ftrl._native.cpython import call, list_item, release
from ftrl._native.intrinsics import bits_to_float
from ftrl.io.cells.converting import (
    AS_DATE,
    INSTANTS,
    STRAYS,
    Conversion,
    Wanted,
    convert_cells,
    convert_dates,
    finish_instant,
)
from ftrl.io.records.keys import Scanner
from ftrl.io.records.scan import NO_ROOM, READ, Scratch, scan_record
from ftrl.model.dicts.status import UNUSUAL, outcome


class Reading(NamedTuple):
    scanner: Scanner
    scratch: Scratch
    conversion: Conversion
    spans: Ints
    cells: Ints
    faults: Ints
    localise: int  # the address of a `localiser`
    offset_column: int  # or -1
    offsets: Array


@linkable
def read(given: int, reading: Reading, status: Ints) -> float:
    """Fill in the cells of a dict or, if there are several rows, of a list of as many."""
    scanner, scratch, how, spans, cells, faults, localise, offset_column, offsets = reading
    text, _, used = scratch
    used[0] = used[1] = used[2] = how.met[STRAYS] = how.met[INSTANTS] = 0
    for row in range(len(cells)):
        record = list_item(given, row) if len(cells) > 1 else given
        found = scan_record(record, row, scanner, spans, cells, scratch)
        if found != READ:
            return outcome(status, NO_ROOM if found == NO_ROOM else UNUSUAL)
    convert_cells(text, spans, how, cells, faults)
    convert_dates(text, spans, how, cells, faults)
    if how.met[INSTANTS]:
        release(call(localise, given))
    for row in range(len(cells)):
        if offset_column >= 0:
            offsets[row] = bits_to_float(cells[row, offset_column])
        if faults[row] >= 0 or math.isnan(offsets[row]):
            return outcome(status, UNUSUAL)
    return outcome(status, READ)


def localiser(cells: Ints, wanted: list[Wanted]) -> Callable[[object], None]:
    """Return a function that does `finish_instants`, with none of NumPy's overhead."""
    seconds: Any = cells.reshape(-1).view(np.float64).data
    zones = [(i, c.zone) for i, c in enumerate(wanted * len(cells)) if c.mode == AS_DATE]

    def localise(_: object) -> None:
        for place, zone in zones:
            seconds[place] = finish_instant(seconds[place], zone)

    return localise
