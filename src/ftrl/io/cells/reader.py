"""Rows of cells as a `Table`, with their faults marked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import (
    AS_DATE,
    AS_TEXT,
    STRAY,
    STRAYS,
    Notation,
    Wanted,
    conversion_of,
    convert_batch,
    convert_dates,
    finish_instants,
)
from ftrl.io.cells.extras import EXTRA_WIDTH, NAME, ORIGIN, ROW, VALUE
from ftrl.io.cells.faults import date_fault, number_fault
from ftrl.io.cells.text import Texts, decode, span


class CellReader:
    """Converts the ``fields`` of rows of text, batch after batch, on any thread."""

    def __init__(self, fields: Ints, wanted: Sequence[Wanted], notation: Notation) -> None:
        self._wanted, self._how = wanted, conversion_of(wanted, fields, notation)

    def table(
        self,
        origin: Origin,
        text: Bytes,
        spans: Ints,
        cells: Ints | None = None,
        extras: Ints | None = None,
        finished: Flags | None = None,
    ) -> Table:
        """Convert some rows, marking those with unreadable cells.

        A record's ``extras``, and the ``cells`` that are converted already, are given with them.
        The columns that are ``finished`` are passed over.
        """
        wanted, how = self._wanted, self._how.with_own_room()
        if finished is not None:
            how = how._replace(modes=np.where(finished, AS_TEXT, how.modes))
        cells = np.empty((len(spans), len(wanted)), np.int64) if cells is None else cells
        faults = np.empty(len(spans), np.int64)
        convert_batch(text, spans, how, cells, faults)
        if len(how.dated):
            convert_dates(text, spans, how, cells, faults)
            finish_instants(cells, wanted, how)
        if (bad := faults >= 0).any():
            column = faults[bad.argmax()]
            fault = date_fault if wanted[column].mode == AS_DATE else number_fault
            written = decode(text, spans[bad.argmax(), how.fields[column]])
            origin.refuse(bad, lambda _: fault(written), wanted[column].name)
        table = Table(origin, cells, text, spans, how.fields, extras)
        if how.met[STRAYS]:
            _list_strays(table, wanted, how.lenient)
        return table


def read_cells(
    origin: Origin,
    text: Bytes,
    spans: Ints,
    fields: Ints,
    wanted: Sequence[Wanted],
    notation: Notation,
    **more: Any,
) -> Table:
    """Convert one batch; see `CellReader`."""
    return CellReader(fields, wanted, notation).table(origin, text, spans, **more)


def _list_strays(table: Table, wanted: Sequence[Wanted], lenient: Flags) -> None:
    """Add a table's stray words to its extras, under the names of their columns."""
    rows, columns = np.nonzero((table.cells == STRAY) & lenient)
    used, places = np.unique(columns, return_inverse=True)
    names, size = Texts.of([wanted[column].name for column in used]), len(table.text)
    extras = np.zeros((len(rows), EXTRA_WIDTH), np.int64)
    extras[:, ROW], extras[:, NAME] = rows, names.spans[places] + span(size, size)
    extras[:, VALUE], extras[:, ORIGIN] = table.spans[rows, table.fields[columns]], columns
    if table.extras is not None:
        extras = np.concatenate([table.extras, extras])
    table.extras = extras[extras[:, ROW].argsort(kind="stable")]
    table.text = np.concatenate([table.text, names.text])
