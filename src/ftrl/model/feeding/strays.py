"""Words among numbers or dates: counting them, and telling them from a column that has changed."""

from dataclasses import dataclass, field

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.errors import FtrlError
from ftrl.features.extras import KeyRules, read_extras
from ftrl.features.vocabulary import Vocabulary
from ftrl.io.batches import Group, Table
from ftrl.io.cells.converting import AS_DATE, Wanted
from ftrl.io.cells.extras import ORIGIN, ROW, VALUE
from ftrl.io.cells.faults import date_fault, number_fault
from ftrl.io.cells.text import decode

LONGEST_RUN = 200  # of new words with no number between them, before the column has changed
_LEAST_RUN = 3  # the same, in a source that has no number at all
_MOST_FAMILIAR = 10_000


@dataclass
class _Column:
    """The strays of one column so far."""

    wanted: Wanted
    first: str  # the first of them, and where it is
    has_numbers: bool
    count: int = 0
    unknown: int = 0  # of them, that the model did not know
    familiar: set[int] = field(default_factory=set)  # words that a number has followed
    run: list[int] = field(default_factory=list)  # the others, since the last number
    fault: str = ""  # what to say of that run

    def end_run(self) -> None:
        if len(self.familiar) < _MOST_FAMILIAR:
            self.familiar.update(self.run)
        self.run, self.has_numbers = [], True


class Strays:
    """Watches a source's tables, in order. With ``refuse``, a column that has changed raises.

    If it is ``strict``, a row is bad if it has a word that the model does not know.
    """

    def __init__(self, vocabulary: Vocabulary, refuse: bool, strict: bool = False) -> None:
        self._strict = strict
        self._vocabulary, self._known_slots, self._refuse = vocabulary, len(vocabulary), refuse
        self._columns: dict[str, _Column] = {}
        self._rows = 0

    def add(self, table: Table, wanted: list[Wanted]) -> None:
        extras = None if table.extras is None else table.extras[table.extras[:, ORIGIN] >= 0]
        met = set()
        for place in [] if extras is None else np.unique(extras[:, ORIGIN]).tolist():
            assert extras is not None
            self._add_column(table, wanted[place], extras[extras[:, ORIGIN] == place])
            met.add(wanted[place].name)
        for name in self._columns.keys() - met:
            self._columns[name].end_run()
        self._rows += len(table.cells)

    def _add_column(self, table: Table, wanted: Wanted, strays: Ints) -> None:
        origin, rows, name = table.origin, strays[:, ROW], wanted.name

        def place_of(i: int) -> tuple[str, str]:
            word = decode(table.text, strays[i, VALUE]).strip()
            return word, f"{origin.unit} {origin.numbers[rows[i]]}"

        if name not in self._columns:
            word, where = place_of(0)
            self._columns[name] = _Column(wanted, f"{word[:40]!r} in {where}", self._rows > 0)
        column, tokens = self._columns[name], read_extras(table.text, strays, KeyRules()).tokens
        slots = self._vocabulary.slots_of(Group(name), tokens)
        is_new = (slots < 0) | (slots >= self._known_slots)
        fault_of = date_fault if wanted.mode == AS_DATE else number_fault
        if self._strict and is_new.any():
            bad = np.isin(np.arange(len(table.cells)), rows[is_new])
            origin.refuse(bad, lambda _: fault_of(place_of(int(is_new.argmax()))[0]), name)
            origin.check()
        column.count, column.unknown = column.count + len(rows), column.unknown + int(is_new.sum())
        numbers = np.cumsum(~np.isnan(table.numbers(strays[0, ORIGIN])))
        gaps = np.diff(numbers[rows], prepend=0).tolist()  # numbers since the stray before
        for i, (token, new) in enumerate(zip(tokens.tolist(), is_new.tolist(), strict=True)):
            if gaps[i]:
                column.end_run()
            if new and token not in column.familiar:
                column.run.append(token)
                if len(column.run) == _LEAST_RUN:
                    word, where = place_of(i)
                    column.fault = f"{origin.source}, {where}, column {name!r}: {fault_of(word)}"
                if len(column.run) == LONGEST_RUN and self._refuse:
                    raise FtrlError(f"{column.fault}. From about there on, the column is all words")
        if numbers[-1] > numbers[rows[-1]]:
            column.end_run()

    def finish(self) -> None:
        """Refuse a source in which a column had nothing but new words."""
        for column in self._columns.values() if self._refuse else ():
            if len(column.run) >= _LEAST_RUN and not column.has_numbers:
                raise FtrlError(f"{column.fault}. The column is all words")

    def notes(self, only_unknown: bool) -> list[str]:
        """Return a line for each column with strays, or with strays that the model did not know."""
        return [
            f"{name!r} is mostly {'dates' if column.wanted.mode == AS_DATE else 'numbers'}, but "
            f"{column.count:,} {'cell is' if column.count == 1 else 'cells are'} not, first "
            f"{column.first}. Each counts as a missing one."
            for name, column in self._columns.items()
            if column.unknown or not only_unknown
        ][:10]
