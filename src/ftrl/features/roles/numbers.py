"""Columns of numbers."""

import re

import numpy as np

from ftrl.features.kinds import ID_VIEWS, number_kinds
from ftrl.features.roles.base import Measure, Role, Views
from ftrl.features.roles.sample import Sample
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import AS_MIXED, AS_NUMBER

_MOSTLY = 0.8
_TOO_FEW = 20  # rows, to tell a column of numbers from codes that happen to be all digits
AMOUNT = re.compile(r"[-−]?([$€£]) ?-?\d[\d.,]*|[-−]?\d[\d.,]*[ \xa0]?([$€£%])")
_NEGATIVE = re.compile(r"\((\D{0,2}\d[\d.,]*\D{0,2})\)|−(\d[\d.,]*)|(\D{0,2}\d[\d.,]*)-")
_NO_NUMBER = re.compile(
    r"-\d[\d.,]*|-|--|\.|None|none|na|[-+]?[1-9]\d*[eE]\d\d?|[-+]?inf(inity)?", re.I
)


def _all_read_as_numbers(column: Sample) -> bool:
    """Whether each value is a number, an amount in one currency, or a way to say "missing"."""
    if column.only_numbers:
        return True
    words = [_NEGATIVE.sub(r"-\1\2\3", w) if _NEGATIVE.fullmatch(w) else w for w in column.words]
    if column.numeric.any() and all(map(_NO_NUMBER.fullmatch, words)):
        return True
    symbols = {found[1] or found[2] if found else "" for found in map(AMOUNT.fullmatch, words)}
    return len(symbols) == 1 and "" not in symbols


class Numeric(Measure):
    """Amounts, in any unit."""

    name, mode, views = "numeric", AS_NUMBER, ("exact4", "bin1")

    def claims(self, column: Sample) -> bool:
        in_doubt = len(column.present) < _TOO_FEW and column.source.may_turn_to_text(column.name)
        return _all_read_as_numbers(column) and not in_doubt

    def kinds(self, source: TableSource, names: list[str]) -> dict[str, str]:
        return number_kinds(source, names)

    def shown(self, views: Views) -> str:
        return "numeric ids" if views in ID_VIEWS else self.name


class Mixed(Measure):
    """Numbers, and other values as categories. It also takes a column that shows nothing yet."""

    name, mode, views = "mixed", AS_MIXED, Numeric.views

    def claims(self, column: Sample) -> bool:
        if not column.present.any() or _all_read_as_numbers(column):
            return True
        if any(word.isascii() and word.isdigit() for word in column.words):
            return False  # codes, with leading zeros or too many digits for an amount
        numbers = column.tokens[column.numeric]
        few_words = len(column.words) <= 2 and len(np.unique(numbers)) > 20
        return few_words or len(numbers) >= _MOSTLY * int(column.present.sum())

    def remark(self, column: Sample) -> str | None:
        if not column.words or _all_read_as_numbers(column):
            return None
        row, origin = int((column.present & ~column.numeric).argmax()), column.table.origin
        return (
            f"{column.name!r} is mostly numbers, so other values are read as categories, such as "
            f"{column.spelling(row)[:40]!r} in {origin.unit} {origin.numbers[row]}. "
            "--numeric makes them errors."
        )


class Linear(Role):
    """A number that is used as it is, like a column of a matrix."""

    name, mode, views = "linear", AS_NUMBER, ("linear",)
